"""What a plan reads, gathered before anything is linked, so that every key is known beforehand."""

import os
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from linkplan.bitcode.blocks import is_bitcode
from linkplan.bitcode.reading.reader import producer_version
from linkplan.diagnostics import Diagnostic, LinkplanError, Place, warning
from linkplan.load.archives import archive_members
from linkplan.load.formats import is_archive, read_input
from linkplan.load.libraries import library_files
from linkplan.load.soundness import SMALL_MODULE_BYTES, is_small_typed_text
from linkplan.plan.model import (
    Compile,
    CompileCommands,
    Content,
    File,
    Files,
    InlineIR,
    LibraryPlan,
    Plan,
)
from linkplan.run.cache import digest, key_of
from linkplan.run.compiling import Compilation, Request
from linkplan.run.job import Archive, LibraryHandle
from linkplan.run.options import STANDARD_STREAM, Direct
from linkplan.run.value import Unread, Value
from linkplan.toolchain.compiler import CompileJob
from linkplan.toolchain.tools import Toolchain

_TEXT_FOR_BITCODE = 5  # about how many times larger a module is as text


class Piece(NamedTuple):
    """One file, archive member, compiled source or block of IR."""

    name: str
    value: Value
    identity: str  # equal only for equal content
    size: int  # as text, roughly
    is_bitcode: bool = False
    version: int = 0  # of the LLVM that wrote it, where that shows without parsing


@dataclass
class Gathered:
    """A module's own content."""

    is_whole: bool = False  # one piece, kept as it is
    inputs: list[Value | Archive] = field(default_factory=list)
    pieces: list[Piece] = field(default_factory=list)
    diagnostics: list[Diagnostic] = field(default_factory=list)

    def add(self, piece: Piece) -> None:
        self.pieces.append(piece)
        self.inputs.append(piece.value)


class Inputs:
    """Reads each file once, however many modules and combinations use it."""

    def __init__(
        self, direct: Direct | None, *, needs_digests: bool, verify_each: bool = False
    ) -> None:
        self._verify_each = verify_each
        self._checks_all = False  # of the module that is being gathered
        self.paths: dict[Path, None] = {}  # every file read, in order
        self.folders: dict[Path, None] = {}  # where a new file would be read too
        self.compiled: dict[Request, Compilation] = {}
        self._direct, self._needs_digests = direct, needs_digests
        self._files: dict[tuple[Path, str, bool, bool], Piece | list[Piece]] = {}
        self._libraries: dict[LibraryPlan, tuple[LibraryHandle, str]] = {}
        self._folder_identities: dict[Path, str] = {}

    def gather(
        self, content: Content | None, plan: Plan, toolchain: Toolchain, *, lazily: bool
    ) -> Gathered:
        """`lazily` keeps a file apart from its uses that decode all of it."""
        gathered = Gathered(is_whole=isinstance(content, File | InlineIR))
        self._checks_all = self._verify_each or _total_size(content) <= SMALL_MODULE_BYTES
        try:
            match content:
                case File(path):
                    piece = self._file(path, plan, lazily=lazily)
                    gathered.add(piece if isinstance(piece, Piece) else self._as_is(path, plan))
                case Files(paths):
                    for path in paths:
                        self._add_file(gathered, path, plan)
                case InlineIR():
                    gathered.add(_inline(content, self._checks_all))
                case Compile() | CompileCommands():
                    for request in self.requests(content, plan, toolchain):
                        self._add_compiled(gathered, request, plan)
        except LinkplanError as failed:
            gathered.diagnostics += failed.diagnostics
        return gathered

    def requests(
        self, content: Compile | CompileCommands, plan: Plan, toolchain: Toolchain
    ) -> list[Request]:
        if isinstance(content, Compile):
            folder = str(plan.folder)
            jobs = [CompileJob(shown(path, plan), content.flags, folder) for path in content.paths]
        else:
            from linkplan.toolchain.compile_commands import parse_compile_commands

            name = shown(content.path, plan)
            entries = parse_compile_commands(self._read(content.path, name), content.path, name)
            jobs = [job._replace(flags=job.flags + content.flags) for job in entries]
        return [Request(job, toolchain) for job in jobs]

    def library(self, library: LibraryPlan, plan: Plan) -> tuple[LibraryHandle, str]:
        """The library, and an identity that covers all its members."""
        if library not in self._libraries:
            paths = {shown(path, plan): path for path in library.paths}
            handle = LibraryHandle(library.name, paths, is_folder=library.kind == "dir")
            if handle.is_folder:
                identity = self.folder_identity(library.paths[0])
            else:
                identity = key_of(*self._member_identities(library.paths))
            self._libraries[library] = handle, key_of(list(paths), identity)
        return self._libraries[library]

    def folder_identity(self, folder: Path) -> str:
        if folder not in self._folder_identities:
            files = library_files(folder)
            self.paths |= dict.fromkeys(files)
            self.folders |= dict.fromkeys(file.parent for file in files)
            names = [file.parts[len(folder.parts) :] for file in files]
            members = self._member_identities(files) if self._needs_digests else [str(folder)]
            self._folder_identities[folder] = key_of(names, *members)
        return self._folder_identities[folder]

    def release(self) -> None:
        """From here on, an input lives only as long as a module still needs it."""
        self._files.clear()
        self._libraries.clear()
        self.compiled.clear()

    def _member_identities(self, files: Iterable[Path]) -> Iterator[str]:
        for path in files:
            try:
                content = self._read(path, str(path))
                yield self._identity(content, path)
                if is_archive(content):
                    yield from (
                        piece.identity for piece in self._members(content, "", path, lazily=True)
                    )
            except LinkplanError:
                yield "damaged"  # the edge that opens the library says how

    def _add_file(self, gathered: Gathered, path: Path, plan: Plan) -> None:
        found = self._file(path, plan, lazily=False)
        if isinstance(found, Piece):
            gathered.add(found)
            return
        if self._direct and self._direct.ignore_non_bitcode:
            message = "this member is not bitcode, so it is left out"
            others = [Place(piece.name) for piece in found if not piece.is_bitcode]
            gathered.diagnostics += [warning("member-ignored", message, place) for place in others]
            found = [piece for piece in found if piece.is_bitcode]
        gathered.pieces += found
        gathered.inputs.append(Archive(shown(path, plan), [piece.value for piece in found]))

    def _add_compiled(self, gathered: Gathered, request: Request, plan: Plan) -> None:
        text, version, included, diagnostics = self.compiled[request]
        source = Path(os.path.normpath(Path(request.job.folder, request.job.source)))
        self.paths |= dict.fromkeys([source, *included])
        gathered.diagnostics += diagnostics
        # Lines are those of clang's IR, not of the source.
        name = f"{shown(source, plan)} (compiled)"
        identity = "not compiled yet" if text is None else digest(text)
        unread = Unread(name, text or b"", version=version)
        gathered.add(Piece(name, Value(unread), identity, len(text or b""), False, version or 0))

    def _file(self, path: Path, plan: Plan, *, lazily: bool) -> Piece | list[Piece]:
        """The file, or its members if it is an archive."""
        name = shown(path, plan)
        key = path, name, lazily and path != STANDARD_STREAM, self._checks_all
        if key not in self._files:
            content = self._read(path, name)
            if is_archive(content):
                self._files[key] = list(self._members(content, name, path))
            else:
                self._files[key] = self._piece(name, content, path, lazily=lazily)
        return self._files[key]

    def _as_is(self, path: Path, plan: Plan) -> Piece:
        """An archive where one module must be, for the reader to refuse."""
        name = shown(path, plan)
        return self._piece(name, self._read(path, name), path)

    def _members(
        self, content: bytes, name: str, archive: Path, *, lazily: bool = False
    ) -> Iterator[Piece]:
        for member in archive_members(content, name, archive.parent):
            if member.path:
                self.paths[member.path] = None
            yield self._piece(member.name, member.content, member.path, lazily=lazily)

    def _piece(
        self, name: str, content: bytes, path: Path | None, *, lazily: bool = False
    ) -> Piece:
        digest = self._identity(content, path)
        is_checked = self._checks_all or is_small_typed_text(content)
        identity = key_of(digest, is_checked)
        if is_bitcode(content):
            size = len(content) * _TEXT_FOR_BITCODE
            value = Value(Unread(name, content, is_checked=is_checked))
            return Piece(name, value, identity, size, True, _producer(content, name))
        if path and path != STANDARD_STREAM and path.is_file():
            unread = Unread(name, path, digest if self._needs_digests else "")
        else:
            unread = Unread(name, content)
        unread = unread._replace(is_checked=is_checked)
        return Piece(name, Value(unread), identity, len(content))

    def _identity(self, content: bytes, path: Path | None) -> str:
        return digest(content) if self._needs_digests or path is None else str(path)

    def _read(self, path: Path, name: str) -> bytes:
        if self._direct and path == STANDARD_STREAM:
            return self._direct.standard_input.buffer.read()
        self.paths[path] = None
        return read_input(path, name)


def shown(path: Path, plan: Plan) -> str:
    """What messages call an input. It does not depend on the folder that the plan is run from."""
    if path == STANDARD_STREAM:
        return "<stdin>"
    return str(path.relative_to(plan.folder) if path.is_relative_to(plan.folder) else path)


def _total_size(content: Content | None) -> int:
    if isinstance(content, File | Files):
        paths = [content.path] if isinstance(content, File) else content.paths
        return sum(path.stat().st_size for path in paths if path.is_file())
    return len(content.text) if isinstance(content, InlineIR) else 0


def _producer(bitcode: bytes, name: str) -> int:
    try:
        return producer_version(bitcode, name) or 0
    except LinkplanError:
        return 0  # decoding it says what is wrong


def _inline(content: InlineIR, checks_all: bool) -> Piece:
    text = content.text.encode(errors="surrogateescape")
    start = content.origin.place
    name = start.file if start else "<inline>"
    unread = Unread(name, text, start=start, is_checked=checks_all or is_small_typed_text(text))
    return Piece(name, Value(unread), key_of(text, start), len(text))
