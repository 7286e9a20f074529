"""Libraries: sets of modules that are searched by symbol and read only as needed.

Bitcode lists its symbols in a table, so indexing a member decodes none of it. A library keeps all
that it has loaded or worked out, which is what makes the second link from it quick.

An `import` edge finds definitions through a folder's index file (`indexes.py`), if it has one. Then
only the files that it asks for are read, and one *sample* from each compiler that wrote any, which
tells the library's dialects.
"""

import os
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property, partial
from pathlib import Path, PurePosixPath
from typing import Any, NamedTuple, Protocol

from linkplan.bitcode.blocks import MAGIC, is_bitcode
from linkplan.bitcode.reading.reader import producer_version
from linkplan.bitcode.reading.symtab import Defined, defined_by, defined_symbols
from linkplan.diagnostics import Diagnostic, LinkplanError, Place, failure, warning
from linkplan.host import relative_path, with_slashes
from linkplan.ir.input_file import InputFile
from linkplan.ir.names import NAME
from linkplan.load.bitcode import is_beyond_reader
from linkplan.load.dialects.dialect import Dialect, dialect_of
from linkplan.load.formats import (
    EMBED_BITCODE,
    ImageChoice,
    Member,
    Target,
    could_be_text_ir,
    read_input,
    unpack,
)
from linkplan.load.indexes import INDEX_SUFFIX, Indexes, index_file
from linkplan.load.modules import open_input

# By a member's path from the library's folder: the name and the path of the file to read instead.
ReplacedMembers = Mapping[str, tuple[str, Path]]
# By the name that messages use: a file's path, or a member's content, for the loader to read.
LibraryFiles = Mapping[str, Path | bytes]

_MOST_LISTED = 10
_PRODUCER_BYTES = 32  # bitcode starts with the name of what wrote it
_SUFFIXES = (".bc", ".ll", ".o", ".obj")  # an LTO build keeps bitcode in files named like objects
_INDEXES = (INDEX_SUFFIX, ".thinlto.bc")  # ThinLTO's summaries, which hold no IR
_APPARENT_DEFINITION = re.compile(
    rf"^(?:define (?!internal|private)[^@\n]*|(?=\S+ = (?!internal|private|extern)))(@{NAME})",
    re.MULTILINE,
)


class Loader(Protocol):
    """Opens a member. It may verify one that a link takes, but not one that is only indexed."""

    def __call__(
        self, content: bytes, name: str, *, is_taken: bool, warnings: list[Diagnostic]
    ) -> InputFile: ...


def _load_member(
    content: bytes, name: str, *, is_taken: bool, warnings: list[Diagnostic]
) -> InputFile:
    return open_input(
        content, name, checked=is_taken and not is_bitcode(content), warnings=warnings
    )


@dataclass
class _LibraryIndex:
    members: dict[str, bytes] = field(default_factory=dict)
    definers: dict[str, list[str]] = field(default_factory=dict)
    # The member of each name whose first definition is in assembly. The name is a key of
    # `definers` too, which keeps the order of all names.
    assembled: dict[str, str] = field(default_factory=dict)
    samples: list[str] = field(default_factory=list)
    left_out: list[str] = field(default_factory=list)  # members that are not IR
    has_images: bool = False
    broken: list[Diagnostic] = field(default_factory=list)  # the first error of each bad member


class UpgradedMembers(NamedTuple):
    """What the links in one dialect have computed for a library's members, by member name."""

    files: dict[str, InputFile]
    analyses: dict[str, Any]  # the `MemberAnalysis` that an `import` edge made


class ModuleLibrary:
    """Opens no file until it is first asked something. `files` lists the members."""

    def __init__(
        self,
        name: str,
        files: Callable[[], LibraryFiles],
        folder: tuple[str, Path] | None = None,
        load: Loader = _load_member,
        replaced: ReplacedMembers | None = None,
        images: ImageChoice | None = None,
    ) -> None:
        """Without `images`, it has every target's image of a file, until `for_link` chooses."""
        self._images = images
        self._by_target: dict[Target | None, ModuleLibrary] = {}
        self.name, self._load, self._replaced = name, load, replaced or {}
        self.member_warnings: dict[str, list[Diagnostic]] = {}  # from verifying each that is taken
        self.upgraded: dict[Dialect, UpgradedMembers] = {}
        self.indexes = Indexes(*folder, self._replaced) if folder else None
        self._files, self._folder = files, folder
        self._contents: dict[str, bytes] = {}  # of the members that have been scanned
        self._file_indexes: dict[str, _LibraryIndex] = {}
        self._siblings_asked_for: dict[Path, None] = {}
        self._loaded: dict[tuple[str, bool], InputFile] = {}  # by name, and whether it is taken
        self._siblings: dict[str, ModuleLibrary] = {}

    def for_link(self, modules: Iterable[InputFile]) -> "ModuleLibrary":
        """The library with only those images that have the target of a link of these modules."""
        if self._images or not self._sample_index.has_images:
            return self
        from linkplan.load.images import first_target, target_of

        target = first_target(map(target_of, modules))
        if target not in self._by_target:
            images = ImageChoice(destination=lambda: target)
            library = self._by_target[target] = ModuleLibrary(
                self.name, self._files, self._folder, self._load, self._replaced, images
            )
            library._siblings_asked_for = self._siblings_asked_for
        return self._by_target[target]

    def defined_names(self) -> Sequence[str]:
        """Every non-local symbol that a member defines, as `@f`, in the order of the members."""
        return list(self._index.definers)

    def definers(self, symbol: str) -> Sequence[str]:
        """The members whose IR defines the non-local `symbol`, in search order."""
        return self._index.definers.get(symbol, ())

    def supplier(self, symbol: str) -> str:
        """The first member that defines `symbol`, in IR or in assembly, or "" if none does."""
        return self._index.assembled.get(symbol) or next(iter(self.definers(symbol)), "")

    def definer_in(self, file: str, symbol: str) -> str:
        """The first member in this file of the folder that defines `symbol`, or "" if none does.

        Unlike `definers`, it reads no other file.
        """
        name = _prefix(self._folder[0]) + file if self._folder else file
        name = self._replaced[file][0] if file in self._replaced else name
        members = self._index_of_file(name).definers.get(symbol) if name in self._paths else None
        return members[0] if members else ""

    def load(self, member: str) -> InputFile:
        """Opens a member for a link. Asked again, it returns the same InputFile."""
        content = self._contents.get(member) or self._index.members[member]
        return self._module(member, content, is_taken=True)

    def sibling(self, name: str) -> "ModuleLibrary | None":
        """The folder of this name beside the library's own, such as an extension's bitcode."""
        relative = PurePosixPath(name)
        if not self._folder or not relative.parts or relative.is_absolute() or ".." in name:
            return None
        shown, path = (os.path.normpath(Path(own, "..", name)) for own in self._folder)
        self._siblings_asked_for[Path(path)] = None
        if name not in self._siblings and os.path.isdir(path):  # noqa: PTH112 (never raises)
            replaced = {
                relative_path(self._folder[1] / member, path): file
                for member, file in self._replaced.items()
            }
            images = self._images or ImageChoice()
            self._siblings[name] = folder_library(
                name, Path(path), shown, self._load, replaced, images
            )
        return self._siblings.get(name)

    def samples(self) -> list[InputFile]:
        """Members that show the library's dialects: all in text, and each producer's smallest."""
        return [self._module(name, self._contents[name]) for name in self._sample_index.samples]

    @cached_property
    def dialects(self) -> list[Dialect]:
        return list(dict.fromkeys(map(dialect_of, self.samples())))

    def sibling_folders(self) -> list[Path]:
        """Every folder that has been asked for as a sibling, whether it was there or not."""
        return list(self._siblings_asked_for)

    def warnings(self) -> list[Diagnostic]:
        left_out = self._sample_index.left_out
        message = f"the library `{self.name}` has a member that cannot be read"
        found = [
            warning("member-ignored", message, each.place, notes=[each.message])
            for each in self._sample_index.broken[:_MOST_LISTED]
        ]
        if left_out:
            some = f"{len(left_out)} members that are" if left_out[1:] else "a member that is"
            message = f"the library `{self.name}` leaves out {some} not LLVM IR"
            listed = left_out[:_MOST_LISTED]
            found.append(warning("member-ignored", message, Place(left_out[0]), notes=listed))
        return found

    @cached_property
    def _paths(self) -> LibraryFiles:
        return self._files()

    @cached_property
    def _index(self) -> _LibraryIndex:
        return self._scan(self._paths)

    @cached_property
    def _sample_index(self) -> _LibraryIndex:
        """Indexes enough files to show every dialect, and each file that is not bitcode."""
        if not (self._folder and index_file(self._folder[1]).is_file()):
            return self._index
        chosen = set()
        for names in _by_producer(self._paths):
            defining = (one for one in names if not names[1:] or self._index_of_file(one).definers)
            chosen.add(next(defining, names[0]))
        return self._scan(name for name in self._paths if name in chosen)

    def _index_of_file(self, file: str) -> _LibraryIndex:
        if file not in self._file_indexes:
            self._file_indexes[file] = self._scan([file])
        return self._file_indexes[file]

    def _scan(self, files: Iterable[str]) -> _LibraryIndex:
        index = _LibraryIndex()
        by_producer: dict[int, list[str]] = {}
        for member, may_be_native in self._members(files):
            name, content = member.name, member.content
            index.has_images |= member.target is not None
            if is_bitcode(content):
                try:
                    if any(symbols := defined_symbols(content, name)):
                        by_producer.setdefault(producer_version(content, name), []).append(name)
                except LinkplanError as refusal:
                    if not is_beyond_reader(refusal.diagnostics[0]):
                        raise
                    symbols = defined_by(self._module(name, content))  # through `llvm-dis`
                    index.samples.append(name)
            elif may_be_native and not could_be_text_ir(content):
                index.left_out.append(name)
                continue
            else:
                symbols = self._index_text(name, content, index)
            index.members[name] = self._contents[name] = content
            for symbol in symbols.in_ir:
                index.definers.setdefault(symbol, []).append(name)
            for symbol in symbols.in_assembly:
                if not index.definers.setdefault(symbol, []):
                    index.assembled.setdefault(symbol, name)
        for names in map(by_producer.__getitem__, sorted(by_producer)):
            index.samples.append(min(names, key=lambda name: len(index.members[name])))
        if index.broken and len(index.broken) == len(index.members):
            raise LinkplanError(*index.broken[:_MOST_LISTED])
        if index.left_out and not index.members:
            for_target = " for the target of the link" if self._images else ""
            raise failure(
                "not-ir",
                f"no member of the library `{self.name}` is LLVM IR{for_target}",
                Place(index.left_out[0]),
                help=EMBED_BITCODE,
            )
        return index

    def _index_text(self, member: str, content: bytes, index: _LibraryIndex) -> Defined:
        """A broken member fails only the link that needs something which it seems to define."""
        try:
            names = defined_by(self._module(member, content))
        except LinkplanError as broken:
            index.broken.append(broken.diagnostics[0])
            return Defined(_APPARENT_DEFINITION.findall(content.decode("latin-1")))
        index.samples.append(member)
        return names

    def _members(self, files: Iterable[str]) -> Iterator[tuple[Member, bool]]:
        """Yields each member, and whether it is left out rather than refused if it is not IR."""
        for name in files:
            path = self._paths[name]
            if isinstance(path, bytes):
                yield Member(name, path), False
                continue
            content = read_input(path, name)
            is_found_object = bool(self._folder) and path.suffix in (".o", ".obj")
            for member in unpack(content, name, path.parent, self._images):
                yield member, is_found_object or member.is_in_archive

    def _module(self, member: str, content: bytes, *, is_taken: bool = False) -> InputFile:
        is_taken |= is_bitcode(content)  # bitcode is opened in the same way for both purposes
        if (member, is_taken) not in self._loaded:
            warnings = self.member_warnings.setdefault(member, [])
            self._loaded[member, is_taken] = self._load(
                content, member, is_taken=is_taken, warnings=warnings
            )
        return self._loaded[member, is_taken]


def folder_library(
    name: str,
    folder: Path,
    shown: str = "",
    load: Loader = _load_member,
    replaced: ReplacedMembers | None = None,
    images: ImageChoice | None = None,
) -> ModuleLibrary:
    """A library of the modules in and below `folder`, which messages call `shown`."""
    shown = shown or str(folder)
    files = partial(_named_files, folder, shown, replaced or {})
    return ModuleLibrary(name, files, (shown, folder.absolute()), load, replaced, images)


def files_library(
    name: str,
    files: LibraryFiles,
    load: Loader = _load_member,
    images: ImageChoice | None = None,
) -> ModuleLibrary:
    """A library of these modules and archives, in this order."""
    return ModuleLibrary(name, partial(dict, files), load=load, images=images)


def library_files(folder: Path) -> list[Path]:
    """The files that a library of this folder consists of, in search order."""
    return [folder / file for file in _relative_files(folder)]


def _relative_files(folder: Path) -> list[str]:
    found = []
    for parent, _, files in os.walk(folder):
        below = Path(parent).relative_to(folder).parts
        found += [
            (*below, file)
            for file in files
            if file.endswith(_SUFFIXES) and not file.endswith(_INDEXES) and file[0] != "."
        ]
    return ["/".join(parts) for parts in sorted(found)]


def _named_files(folder: Path, shown: str, replaced: ReplacedMembers) -> dict[str, Path]:
    files = _relative_files(folder)
    if not files:
        problem = "has no .bc or .ll file" if folder.is_dir() else "is not a folder"
        raise failure("unreadable-input", f"this library {problem}", Place(shown))
    return dict(replaced.get(file, (_prefix(shown) + file, folder / file)) for file in files)


def _prefix(shown: str) -> str:
    return f"{with_slashes(shown).rstrip('/')}/".removeprefix("./")


def _by_producer(paths: LibraryFiles) -> list[list[str]]:
    """Groups bitcode files by producer, smallest first. Any other file is a group by itself."""
    groups: dict[bytes | str, list[tuple[int, str]]] = {}
    for name, path in paths.items():
        head, size = b"", 0
        assert isinstance(path, Path)  # only a folder has an index
        with suppress(OSError), path.open("rb", buffering=0) as file:  # the scan will report it
            head, size = file.read(_PRODUCER_BYTES), file.seek(0, os.SEEK_END)
        groups.setdefault(head if head.startswith(MAGIC) else name, []).append((size, name))
    return [[name for _, name in sorted(group)] for group in groups.values()]
