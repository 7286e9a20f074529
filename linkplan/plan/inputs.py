"""What a plan's lists stand for: paths with their globs, "@FILE" lists and command-line words."""

import os
import posixpath
import re
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path, PurePath, PureWindowsPath

from linkplan.diagnostics import LinkplanError
from linkplan.globs import WILDCARD, Glob, file_mode, is_file, is_folder, nearest_folder
from linkplan.host import path_within, split_command_line
from linkplan.plan.document import read_text
from linkplan.plan.model import GENERATED_FOLDER
from linkplan.plan.nodes import Findings, YamlNode, listing
from linkplan.plan.writing import listed_path
from linkplan.toolchain.named_files import named_by_flags


def path_from(text: str) -> Path:
    """A plan is Unicode in every locale, and names files as UTF-8 does."""
    return Path(os.fsdecode(text.encode("utf-8", "surrogateescape")))


def text_from(system_text: str | PurePath) -> str:
    """A path or a command-line argument, as a plan would spell it."""
    return os.fsencode(system_text).decode("utf-8", "surrogateescape")


def words(parent: YamlNode, key: str) -> tuple[str, ...]:
    """A list of command-line words, or one line of them. An empty variable stands for no word."""
    node = parent.child(key)
    if node is None or not isinstance(node.value, str):
        return tuple(filter(None, parent.texts(key)))
    try:
        return tuple(split_command_line(node.value))
    except ValueError as wrong:
        message = f"`{key}` cannot be split into words: {str(wrong).lower()}"
        node.error("invalid-value", message, help="write it as a list")
        return ()


def written_file(node: YamlNode | None, *, is_generated: bool = False) -> Path | None:
    """The name of an output, a report or a generated file, which must stay inside its folder."""
    if node is None or node.value is None:
        return None
    text, normal = node.value, posixpath.normpath(node.value)
    spelled = PureWindowsPath(normal)  # which takes both kinds of slash, and drives
    if spelled.anchor or ".." in spelled.parts:
        folder = "the folder of generated files" if is_generated else "the output folder"
        advice = "give a path inside it"
        advice += "" if is_generated else ", and choose the folder with --out-dir"
        node.error("output-escapes", f"`{text}` is outside {folder}", help=advice)
    elif normal == "." or text.endswith("/") or "\0" in text:
        node.error("invalid-value", f"`{text}` cannot name a file")
    elif "*" in text:
        message = f"`{text}` has a `*`, but it is the name of one file"
        advice = "for a file from each input, use `for-each` with `{files: GLOB}`"
        node.error("invalid-value", message, help=advice)
    else:
        return path_from(normal)
    return None


class InputFinder:
    """Finds the files that a plan names.

    Each method reports what is missing, and then returns what it did find.
    """

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.updates_exports = False  # if true, the list of an `exports` need not exist yet
        self.generated: list[Path] = []  # the files that the run will make, before it reads any
        # The templates that have passed their check, which a loop may ask for hundreds of times.
        self.checked_templates: set[tuple[Path, bool, bool]] = set()
        self.lists_read: dict[Path, list[str]] = {}
        self.folders_searched: dict[Path, None] = {}
        # For `linkplan expand`: what the nodes that have globs or lists of names came to.
        self.expansions: dict[YamlNode, object] = {}
        self._searches: dict[tuple[Path, str], list[Path]] = {}  # each run repeats the globs

    def relative(self, path: Path) -> str:
        """`path` as the plan would write it."""
        return text_from(path_within(path, self.folder))

    def file(self, node: YamlNode, advice: str = "") -> Path:
        path = self.folder / path_from(node.value)
        if not self._is_file(path):
            self._report_missing(node, path, "file", advice)
        return path

    def directory(self, node: YamlNode) -> Path:
        path = self.folder / path_from(node.value)
        if not (node.value and self._is_folder(path)):
            self._report_missing(node, path, "folder")
        return path

    def folders(self, parent: YamlNode) -> tuple[Path, ...]:
        """Where the relative paths of a module, library or axis are looked for."""
        if not parent.each("folders"):
            return (self.folder,)
        first, *overlays = parent.each("folders")
        paths = [self.folder / path_from(node.value) for node in overlays if node.value]
        return (self.directory(first), *paths)

    def files(self, node: YamlNode, folders: Sequence[Path] = ()) -> tuple[Path, ...]:
        """The files of a list of paths. `!GLOB` takes out those that are listed before it."""
        reported, folders = len(node.findings.diagnostics), folders or (self.folder,)
        if not self._is_folder(folders[0]):
            return ()  # `folders` has reported it
        paths: list[Path] = []
        for item in self._items(node):
            if item.value.startswith("!") and not file_mode(self.folder / path_from(item.value)):
                paths = self._without(paths, item, folders)
            else:
                paths += self._matches(item, folders)
        if not (paths or node.damaged or node.findings.has_error_after(reported)):
            node.error("no-match", "this lists no file")
        self.expansions[node] = [listed_path(self.relative(path)) for path in paths]
        return tuple(paths)

    def matcher(self, glob: str, folders: Sequence[Path]) -> Callable[[Path], bool]:
        """Whether a path matches `glob`, taken from one of `folders` or from the plan's own."""
        globs = [Glob(one, path_from(glob)) for one in dict.fromkeys((*folders, self.folder))]
        return lambda path: any(one.matches(path) for one in globs)

    def names(self, node: YamlNode) -> tuple[str, ...]:
        names = tuple(item.value for item in self._items(node))
        if list(names) != [item.value for item in node.as_list()]:
            self.expansions[node] = list(names)
        return names

    def tool_flags(self, parent: YamlNode) -> tuple[str, ...]:
        """The `flags` for opt or llc. Those may run anywhere, so a file gets its full path."""
        flags = []
        for flag in words(parent, "flags"):
            option, equals, value = flag.partition("=") if flag.startswith("-") else ("", "", flag)
            path = self.folder / path_from(value)
            flags.append(f"{option}{equals}{text_from(path)}" if is_file(path) else flag)
        if node := parent.child("flags"):
            self.expansions[node] = flags
        return tuple(flags)

    def depends(self, parent: YamlNode, flags: Sequence[str] = ()) -> tuple[Path, ...]:
        """The files that `depends` lists, and those that a program's arguments, `flags`, name."""
        listed = self.files(parent.value["depends"]) if parent.get("depends") else ()
        line = " ".join(flags)
        generated = (
            path
            for path in (self.generated if GENERATED_FOLDER in line else ())
            if re.search(re.escape(self.relative(path)) + r"(?![\w./-])", line)
        )
        return (*listed, *named_by_flags(flags, self.folder), *generated)

    def _is_file(self, path: Path) -> bool:
        return is_file(path) or path in self.generated

    def _is_folder(self, path: Path) -> bool:
        return is_folder(path) or any(path in file.parents for file in self.generated)

    def _items(self, node: YamlNode) -> Iterator[YamlNode]:
        for item in node.as_list():
            if item.value.startswith("@"):
                yield from map(item.holding, self._lines(item))
            elif item.value.startswith("!@"):
                lines = self._lines(item.holding(item.value[1:]))
                yield from (item.holding(f"!{line}") for line in lines)
            else:
                yield item

    def _lines(self, item: YamlNode) -> list[str]:
        shown = item.value[1:]
        path = self.folder / path_from(shown)
        if not is_file(path):
            advice = f'"@FILE" is a file of names; a symbol is written without `@`, as `{shown}`'
            self._report_missing(item.holding(shown), path, "file", advice)
            return []
        if path not in self.lists_read:
            try:
                lines = map(str.strip, read_text(path, shown).split("\n"))
            except LinkplanError as failed:
                item.report(*failed.diagnostics)
                return []
            self.lists_read[path] = [line for line in lines if line and not line.startswith("#")]
        listed = self.lists_read[path]
        item.add_to_size(len(listed))
        if marked := next((line for line in listed if line.startswith("@")), None):
            advice = "names are written without `@`, and a list cannot include another"
            item.error("invalid-value", f"{shown} lists `{marked}`", help=advice)
            return []
        return listed

    def _without(self, paths: list[Path], item: YamlNode, folders: Sequence[Path]) -> list[Path]:
        is_excluded = self.matcher(item.value[1:], folders)
        item.add_to_size(len(paths) // 4)
        kept = [path for path in paths if not is_excluded(path)]
        if len(kept) == len(paths) and not WILDCARD.search(item.value):
            message = f"`{item.value}` leaves out nothing, since no such file is listed before it"
            item.warn("no-effect", message)
        return kept

    def _matches(self, item: YamlNode, folders: Sequence[Path]) -> list[Path]:
        """If several `folders` have a file at one relative path, the last folder's is taken."""
        pattern = path_from(item.value)
        if pattern.parts[:1] == (GENERATED_FOLDER,):
            folders = (self.folder,)
        folders = folders[:1] if pattern.is_absolute() else folders
        if not WILDCARD.search(item.value) or any(file_mode(one / pattern) for one in folders):
            candidates = [folder / pattern for folder in folders]
            self.folders_searched |= {nearest_folder(one.parent): None for one in candidates[1:]}
            if found := list(filter(self._is_file, candidates))[-1:]:
                return found
            self._report_missing(item, candidates[0], "file", folders=folders)
            return candidates[:1]
        by_name: dict[bytes, Path] = {}
        for folder in folders:
            try:
                matches = self._search(folder, item.value)
            except OSError as failed:
                message = f"cannot search for `{item.value}`: {failed.strerror}"
                item.error("unreadable-input", message)
                return []
            item.add_to_size(len(matches))
            by_name |= {os.fsencode(path_within(path, folder)): path for path in matches}
        if not by_name:
            message, notes = f"no file matches `{item.value}`", [self._where_looked(folders)]
            item.error("no-match", message, notes=notes)
        return [by_name[name] for name in sorted(by_name)]

    def _search(self, folder: Path, glob: str) -> list[Path]:
        if GENERATED_FOLDER in (folder / glob).parts and self.generated:
            return list(filter(Glob(folder, path_from(glob)).matches, self.generated))
        if (folder, glob) not in self._searches:
            found = Glob(folder, path_from(glob)).search(self.folders_searched)
            self._searches[folder, glob] = found
        return self._searches[folder, glob]

    def _where_looked(self, folders: Sequence[Path]) -> str:
        if list(folders) in ([], [self.folder]):
            return f"paths are relative to {text_from(self.folder)}"
        return f"paths are relative to {listing(list(map(self.relative, folders)), 'and')}"

    def _report_missing(
        self, node: YamlNode, path: Path, kind: str, advice: str = "", folders: Sequence[Path] = ()
    ) -> None:
        text, exists = node.value, file_mode(path)
        message = f"there is no {kind} `{text}`"
        if not text:
            message = "this path is empty"
            advice = "if it is a variable, give it a value with --set"
        elif exists:
            message = f"`{text}` is not a {kind}"
            if is_folder(path):
                advice = f'for the files in a folder, write `files: ["{text.rstrip("/")}/*.ll"]`'
        elif self.generated and text.startswith(GENERATED_FOLDER):
            if path in self.generated:
                message, advice = f"`{text}` is needed before it is generated", ""
            else:
                advice = node.findings.suggest(text, list(map(self.relative, self.generated)))
                advice = advice or "each generated file is a key of `generated`"
        elif not advice:
            advice = _advice_for_spelling(text) or _nearest(path, node.findings)
        notes = [] if exists or GENERATED_FOLDER in text else [self._where_looked(folders)]
        node.error("missing-file", message, notes=notes, help=advice)


def _advice_for_spelling(text: str) -> str:
    if "*" in text:
        return "only `files` and `compile` take globs"
    if "\\" in text:
        return "write `/` between folders, not `\\`"
    if text.startswith("~") or "$" in text:
        return "a plan does not read the environment: use `$(name)`, with `vars` and --set"
    return ""


def _nearest(path: Path, findings: Findings) -> str:
    if findings.suggestion_budget < 0:
        return ""  # without listing the folder
    try:
        beside = sorted(text_from(other.name) for other in path.parent.iterdir())
    except (OSError, ValueError):
        return ""
    return findings.suggest(text_from(path.name), beside)
