"""What a plan reads, hashed before anything is linked, so that every key is known beforehand."""

import os
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from linkplan.bitcode.blocks import is_bitcode
from linkplan.diagnostics import Diagnostic, LinkplanError, Place, warning
from linkplan.load.formats import ImageChoice, Member, read_input, stored_files, unpack
from linkplan.plan.model import Compile, CompileCommands, InlineIR, Plan
from linkplan.run.options import STANDARD_STREAM, Direct, RunOptions
from linkplan.run.scheduling.cache import digest, key_of
from linkplan.run.scheduling.step import Ingredients
from linkplan.run.scheduling.watcher import Watcher
from linkplan.run.steps.reading import OnDisk, Piece

if TYPE_CHECKING:
    from linkplan.toolchain.compiler import CompileJob
    from linkplan.toolchain.database_jobs import Jobs


class Opened(NamedTuple):
    """A file as a piece for each module in it."""

    pieces: list[Piece]
    archive: str = ""  # its name, unless it is just one module
    warnings: tuple[Diagnostic, ...] = ()


class Inputs:
    """Reads each file once, however many modules and combinations use it."""

    def __init__(
        self, watcher: Watcher, options: RunOptions, direct: Direct | None, *, needs_versions: bool
    ) -> None:
        self.paths: dict[Path, None] = {}  # every file read, in order
        self.folders: dict[Path, None] = {}  # where a new file would be read too
        self.watcher, self._direct = watcher, direct
        # Only a cache needs digests, and only another machine needs content instead of paths.
        self._is_cached, self._is_shipped = options.cache_dir is not None, bool(options.scheduler)
        self._needs_versions = needs_versions
        self._opened: dict[Path, Opened] = {}  # but for files whose images each link chooses from
        self._piped: dict[Path, bytes] = {}  # what cannot be read twice
        self._jobs: dict[CompileCommands, Jobs] = {}

    def open(self, path: Path, plan: Plan, images: ImageChoice) -> Opened:
        if path in self._opened:
            return self._opened[path]
        members = self.members(plan, path, None)
        if has_images := any(member.target for member in members):
            members = self.members(plan, path, images)
        pieces = [self._piece(member, path) for member in members]
        is_one_module = len(members) == 1 and not members[0].is_in_archive
        opened = Opened(pieces) if is_one_module else self._archive(pieces, shown(path, plan))
        return opened if has_images else self._opened.setdefault(path, opened)

    def members(self, plan: Plan, path: Path, images: ImageChoice | None) -> list[Member]:
        name = shown(path, plan)
        return self._noted(unpack(self._read(path, name), name, path.parent, images))

    def compile_jobs(self, content: Compile | CompileCommands, plan: Plan) -> "Jobs":
        from linkplan.toolchain.compile_commands import parse_compile_commands
        from linkplan.toolchain.compiler import CompileJob
        from linkplan.toolchain.database_jobs import Jobs, database_jobs

        if isinstance(content, Compile):
            sources = ((shown(path, plan), flags) for path, flags in content.sources())
            return Jobs([CompileJob(one, flags, str(plan.folder)) for one, flags in sources], [])
        if content not in self._jobs:
            path, name = content.path, shown(content.path, plan)
            entries = parse_compile_commands(self._read(path, name), path, name)
            folders = plan.folder, path.parent
            self._jobs[content] = database_jobs(
                entries, Place(name), content.flags, content.entries, folders, content.file_flags
            )
        return self._jobs[content]

    def digests(self, paths: Iterable[Path], plan: Plan) -> Ingredients:
        """The digest of each of these files, which only a tool will read, by its name."""
        return {f"`{shown(path, plan)}`": self.digest(path) for path in paths}

    def digest(self, path: Path) -> str:
        self.paths[path] = None
        return self.watcher.digest(str(path)) if self._is_cached else ""

    def members_of(self, folder: Path) -> list[Path]:
        files = list(self.watcher.members_of(folder))
        self.paths |= dict.fromkeys(files)
        self.folders |= dict.fromkeys(file.parent for file in files)
        return files

    def hashed_members(self, file: Path, plan: Plan) -> list[tuple[str, str, Path]]:
        """The name, digest and file of a library's member, or of each member of an archive."""
        name = shown(file, plan)
        try:
            members = self._noted(stored_files(self._read(file, name), name, file.parent))
        except LinkplanError:
            return [(name, "damaged", file)]  # the edge that opens the library says how
        return [
            (one.name, digest(one.content) if self._is_cached else "", (file, *one.other_files)[-1])
            for one in members
        ]

    def _archive(self, pieces: list[Piece], name: str) -> Opened:
        if not (self._direct and self._direct.ignore_non_bitcode):
            return Opened(pieces, name)
        message = "this member is not bitcode, so it is left out"
        others = [Place(piece.name) for piece in pieces if not piece.is_bitcode]
        warnings = tuple(warning("member-ignored", message, place) for place in others)
        return Opened([piece for piece in pieces if piece.is_bitcode], name, warnings)

    def _noted(self, members: list[Member]) -> list[Member]:
        self.paths |= dict.fromkeys(file for member in members for file in member.other_files)
        return members

    def _piece(self, member: Member, file: Path) -> Piece:
        name, content = member.name, member.content
        path = (file, *member.other_files)[-1] if member.is_whole_file else None
        identity = digest(content) if self._is_cached or path is None else str(path)
        piece = Piece(name, content, identity, len(content))
        if path and not self._is_shipped and path != STANDARD_STREAM and path.is_file():
            piece = piece._replace(content=OnDisk(path, identity if self._is_cached else ""))
        if is_bitcode(content):
            version = _producer(content, name) if self._needs_versions else 0
            return piece._replace(is_bitcode=True, version=version)
        return piece

    def _read(self, path: Path, name: str) -> bytes:
        if path in self._piped:
            return self._piped[path]
        if self._direct and path == STANDARD_STREAM:
            return self._piped.setdefault(path, self._direct.standard_input.buffer.read())
        self.paths[path] = None
        content = read_input(path, name)
        return content if path.is_file() else self._piped.setdefault(path, content)


def inline_piece(content: InlineIR) -> Piece:
    text = content.text.encode(errors="surrogateescape")
    start = content.origin.place
    name = start.file if start else "<inline>"
    return Piece(name, text, key_of(text, start), len(text), start=start)


def source_of(job: "CompileJob") -> Path:
    return Path(os.path.normpath(Path(job.folder, job.source)))


def shown(path: Path, plan: Plan) -> str:
    """What messages call an input. It does not depend on the folder that the plan is run from."""
    if path == STANDARD_STREAM:
        return "<stdin>"
    return str(path).removeprefix(f"{plan.folder}/")


def _producer(bitcode: bytes, name: str) -> int:
    from linkplan.bitcode.reading.reader import producer_version

    try:
        return producer_version(bitcode, name)
    except LinkplanError:
        return 0  # decoding it says what is wrong
