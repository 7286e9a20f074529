"""The plan's input paths: relative to its folder, with globs and "@FILE" lists expanded."""

import os
import re
import stat
from collections.abc import Iterator
from pathlib import Path, PurePath

from linkplan.diagnostics import LinkplanError, error
from linkplan.plan.document import read_text
from linkplan.plan.model import DEFAULT_OUTPUT_FOLDER
from linkplan.plan.nodes import Findings, Node
from linkplan.regexes import regex

_WILDCARD = regex(r"[*?[]")


def path_from(text: str) -> Path:
    """A plan is Unicode in every locale, and names files as UTF-8 does."""
    return Path(os.fsdecode(text.encode("utf-8", "surrogateescape")))


def text_from(system_text: str | PurePath) -> str:
    """A path or a command-line argument, as a plan would spell it."""
    return os.fsencode(system_text).decode("utf-8", "surrogateescape")


def matching_files(folder: Path, pattern: PurePath) -> list[Path]:
    """Sorted. Wildcards pass over hidden names, as a shell's do, and over earlier outputs."""
    parts = list(pattern.parts)
    while len(parts) > 1 and (not _WILDCARD.search(parts[0]) or _mode(folder / parts[0])):
        folder /= parts.pop(0)
    parts = [part if part == "**" else re.sub(r"\*+", "*", part) for part in parts]
    parts += ["*"] * (parts[-1] == "**")
    wants_hidden = any(part.startswith(".") for part in parts)

    def is_passed_over(name: str) -> bool:
        is_hidden = name.startswith(".") and not wants_hidden
        return is_hidden or (name == DEFAULT_OUTPUT_FOLDER and name not in parts)

    matches = folder.glob("/".join(parts)) if stat.S_ISDIR(_mode(folder)) else ()
    depth = len(folder.parts)
    wanted = (path for path in matches if not any(map(is_passed_over, path.parts[depth:])))
    return sorted((path for path in wanted if is_file(path)), key=os.fsencode)


def is_file(path: Path) -> bool:
    return stat.S_ISREG(_mode(path))


def _mode(path: Path) -> int:
    """0 if there is no such file, or it cannot be reached."""
    try:
        return path.stat().st_mode
    except (OSError, ValueError):
        return 0


class Inputs:
    """Each method reports what is missing, and then gives what it can."""

    def __init__(self, folder: Path, findings: Findings) -> None:
        self.folder = folder
        self.lists_read: dict[Path, list[str]] = {}
        self.globs: dict[str, list[Path]] = {}
        self._findings = findings

    def file(self, node: Node, advice: str = "") -> Path:
        path = self.folder / path_from(node.value)
        if not is_file(path):
            self._report_missing(node, path, "file", advice)
        return path

    def directory(self, node: Node) -> Path:
        path = self.folder / path_from(node.value)
        if not (node.value and stat.S_ISDIR(_mode(path))):
            self._report_missing(node, path, "folder")
        return path

    def files(self, node: Node) -> tuple[Path, ...]:
        reported = len(self._findings.diagnostics)
        paths = tuple(path for item in self._items(node) for path in self._matches(item))
        if not paths and not node.damaged and len(self._findings.diagnostics) == reported:
            self._findings.add(error("no-match", "this lists no file"), node)
        return paths

    def names(self, node: Node) -> tuple[str, ...]:
        return tuple(item.value for item in self._items(node))

    def _items(self, node: Node) -> Iterator[Node]:
        for item in node.as_list():
            if item.value.startswith("@"):
                yield from map(item.holding, self._lines(item))
            else:
                yield item

    def _lines(self, item: Node) -> list[str]:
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
                self._findings.include(failed.diagnostics, item)
                return []
            self.lists_read[path] = [line for line in lines if line and not line.startswith("#")]
        listed = self.lists_read[path]
        self._findings.expand(len(listed), 0, item)
        if marked := next((line for line in listed if line.startswith("@")), None):
            advice = "names are written without `@`, and a list cannot include another"
            diagnostic = error("invalid-value", f"{shown} lists `{marked}`", help=advice)
            self._findings.add(diagnostic, item)
            return []
        return listed

    def _matches(self, item: Node) -> list[Path]:
        pattern = path_from(item.value)
        if not _WILDCARD.search(item.value) or _mode(self.folder / pattern):
            return [self.file(item)]
        if item.value not in self.globs:
            try:
                self.globs[item.value] = matching_files(self.folder, pattern)
            except OSError as failed:
                message = f"cannot search for `{item.value}`: {failed.strerror}"
                self._findings.add(error("unreadable-input", message), item)
                return []
        if not self.globs[item.value]:
            notes = [f"paths are relative to {text_from(self.folder)}"]
            self._findings.add(
                error("no-match", f"no file matches `{item.value}`", notes=notes), item
            )
        self._findings.expand(len(self.globs[item.value]), 0, item)
        return self.globs[item.value]

    def _report_missing(self, node: Node, path: Path, kind: str, advice: str = "") -> None:
        text, mode = node.value, _mode(path)
        message = f"there is no {kind} `{text}`"
        if not text:
            message, advice = (
                "this path is empty",
                "if it is a variable, give it a value with --set",
            )
        elif mode:
            message = f"`{text}` is not a {kind}"
            if stat.S_ISDIR(mode):
                advice = f'for the files in a folder, write `files: ["{text.rstrip("/")}/*.ll"]`'
        elif not advice:
            advice = _advice_for_spelling(text) or self._nearest(path)
        notes = [] if mode else [f"paths are relative to {text_from(self.folder)}"]
        self._findings.add(error("missing-file", message, notes=notes, help=advice), node)

    def _nearest(self, path: Path) -> str:
        if not self._findings.can_suggest:
            return ""
        try:
            beside = sorted(text_from(other.name) for other in path.parent.iterdir())
        except (OSError, ValueError):
            return ""
        return self._findings.suggest(text_from(path.name), beside)


def _advice_for_spelling(text: str) -> str:
    if "*" in text:
        return "only `files` and `compile` take globs"
    if "\\" in text:
        return "write `/` between folders, not `\\`"
    if text.startswith("~") or "$" in text:
        return "a plan does not read the environment: use `$(name)`, with `vars` and --set"
    return ""
