"""A plan's input files, and the step that makes an `InputFile` of each module in them.

With a cache, every file is hashed while the graph is made. It is parsed or decoded only when its
step runs.
"""

from collections.abc import Callable, Hashable, Iterable
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar, cast

from linkplan.bitcode.blocks import is_bitcode
from linkplan.diagnostics import Diagnostic, LinkplanError, Place, failure, warning
from linkplan.host import path_within
from linkplan.ir.input_file import InputFile
from linkplan.load.formats import ImageChoice, Member, read_input, unpack
from linkplan.load.modules import open_input
from linkplan.load.serialization import deserialize, serialize_for_linking, serialize_for_searching
from linkplan.plan.model import GENERATED_FOLDER, InlineIR, Plan
from linkplan.run.options import STANDARD_STREAM, Direct, RunOptions
from linkplan.run.step import Codec, NotInKey, Outcome, Step, Values, digest, key_of
from linkplan.toolchain.tools import Toolchain

if TYPE_CHECKING:
    from linkplan.run.watcher import Watcher

Made = TypeVar("Made")

# Bitcode that linkplan cannot read goes through these tools. That is not known beforehand, so they
# are in the key of every step that opens bitcode.
TRANSLATORS = ("llvm-as", "llvm-dis")
TEXT_FOR_BITCODE = 5  # about how many times larger a module is as text
# The last part of the real path of `$(generated)`. No message or output has the parts before it.
GENERATED_FOLDER_NAME = "linkplan-generated"

# For a byte of IR text.
_SECONDS_TO_PARSE, _SECONDS_TO_DECODE, _SECONDS_TO_VERIFY = 2e-8, 2e-7, 2e-7

_UNDECODED = Codec(serialize_for_searching, deserialize)


class OnDisk(NamedTuple):
    """A file to be read again, so that a large link need not hold all its inputs twice."""

    path: Path
    digest: str  # "" if no key depends on it


class RawInput(NamedTuple):
    """One module's worth of input: a file, an archive member, a compiled source or inline IR."""

    name: str
    content: bytes | OnDisk | None  # None for the value of the step `made_by`
    identity: str = ""  # equal only for equal content
    size: int = 0
    is_bitcode: bool = False
    made_by: Step | None = None
    source: str = ""  # the file that it was compiled from
    start: Place | None = None  # of text that is part of another file

    def read(self) -> bytes:
        if not isinstance(self.content, OnDisk):
            return self.content or b""
        content = read_input(self.content.path, self.name)
        if self.content.digest and digest(content) != self.content.digest:
            message = "this file changed while the plan ran"
            raise failure("unreadable-input", message, Place(self.name), help="run it again")
        return content


class InputGroup(NamedTuple):
    """The inputs that one file holds, or that one command line compiles."""

    inputs: list[RawInput]
    archive: str = ""  # the file's name, if it is an archive or holds several modules
    warnings: tuple[Diagnostic, ...] = ()


class InputStore:
    """The files and tools that a run depends on. Each is read, hashed or found only once."""

    def __init__(
        self, folder: Path, options: RunOptions, direct: Direct | None, watcher: "Watcher | None"
    ) -> None:
        """`folder` is the plan's. Without a cache there is no `watcher`, and nothing is hashed."""
        self._folder = folder
        self.paths: dict[Path, None] = {}  # every file read, in order
        self.folders: dict[Path, None] = {}  # where a new file would be read too
        self.options, self.watcher, self._direct = options, watcher, direct
        self._opened: dict[Path, InputGroup] = {}  # except those that have images to choose from
        self._piped: dict[Path, bytes] = {}  # what cannot be read twice
        self._made: dict[Hashable, Any] = {}

    def once(self, key: Hashable, make: Callable[[], Made]) -> Made:
        """What `make` gives. Every run of the matrix that asks with this key gets the same."""
        if key not in self._made:
            self._made[key] = make()
        return cast(Made, self._made[key])

    def name_of(self, path: Path) -> str:
        return display_name(path, self._folder)

    def open(self, path: Path, images: ImageChoice) -> InputGroup:
        if path in self._opened:
            return self._opened[path]
        members = self.members(path, None)
        if has_images := any(member.target for member in members):
            members = self.members(path, images)
        inputs = [self.input_of(member, path) for member in members]
        is_one_module = len(members) == 1 and not members[0].is_in_archive
        group = InputGroup(inputs) if is_one_module else self._archive(inputs, self.name_of(path))
        return group if has_images else self._opened.setdefault(path, group)

    def members(self, path: Path, images: ImageChoice | None) -> list[Member]:
        members = unpack(self.read(path), self.name_of(path), path.parent, images)
        self.paths |= dict.fromkeys(file for member in members for file in member.other_files)
        return members

    def read(self, path: Path) -> bytes:
        if path in self._piped:
            return self._piped[path]
        if self._direct and path == STANDARD_STREAM:
            return self._piped.setdefault(path, self._direct.standard_input.buffer.read())
        self.paths[path] = None
        content = read_input(path, self.name_of(path))
        return content if path.is_file() else self._piped.setdefault(path, content)

    def input_of(self, member: Member, file: Path) -> RawInput:
        content: bytes | OnDisk = member.content
        path = (file, *member.other_files)[-1] if member.is_whole_file else None
        identity = digest(member.content) if self.watcher or path is None else str(path)
        # A cluster's machines cannot open this one's files, so they are sent the content.
        if path and not self.options.scheduler and path != STANDARD_STREAM and path.is_file():
            content = OnDisk(path, identity if self.watcher else "")
        return RawInput(
            member.name, content, identity, len(member.content), is_bitcode(member.content)
        )

    def digest(self, path: Path) -> str:
        """The digest of a file that only a tool or a library will read."""
        self.paths[path] = None
        return self.watcher.digest(str(path)) if self.watcher else ""

    def digests(self, paths: Iterable[Path]) -> dict[str, str]:
        return {f"`{self.name_of(path)}`": self.digest(path) for path in paths}

    def depends_digest(self, paths: Iterable[Path]) -> dict[str, str]:
        """For `Step.digests`: one entry for all the files of a `depends`."""
        return {"what it `depends` on": key_of(self.digests(paths))}

    def members_of(self, folder: Path) -> list[Path]:
        """The files of a library's folder."""
        from linkplan.load.libraries import library_files

        files = list((self.watcher.members_of if self.watcher else library_files)(folder))
        self.paths |= dict.fromkeys(files)
        self.folders |= dict.fromkeys(file.parent for file in files)
        return files

    def toolchain(self, plan: Plan) -> Toolchain:
        find = partial(Toolchain.from_environment, plan.llvm, allowed=self.options.tools)
        return self.once(("toolchain", plan.llvm), find)

    def tools_digest(self, programs: tuple[str, ...], plan: Plan) -> str:
        """A digest that changes whenever one of these programs does."""
        builds = map(self.toolchain(plan).fingerprint, programs if self.watcher else ())
        return self.once((programs, plan.llvm), lambda: key_of(*builds))

    def read_step(
        self, given: RawInput, plan: Plan, module: str, *, is_whole: bool, as_sections: bool
    ) -> Step:
        """Without `is_whole`, only parts will be used, and the bodies of bitcode stay undecoded."""
        # A compiled source is stored whole, since its bitcode lacks its symbols' origins.
        is_whole = is_whole or not given.is_bitcode or bool(given.source)
        is_verified = not given.source and self.options.verifies(is_bitcode=given.is_bitcode)
        action = Read(
            given.name,
            given.identity,
            NotInKey(given._replace(made_by=None)),
            given.source,
            given.start,
            is_verified,
            is_whole,
            as_sections and given.is_bitcode,
            self.toolchain(plan) if given.is_bitcode else None,
        )
        rate = _SECONDS_TO_DECODE if given.is_bitcode else _SECONDS_TO_PARSE
        is_inline, verb = bool(given.start), "decode" if given.is_bitcode else "parse"
        return Step(
            "" if is_inline else f"{verb} {given.name}",
            "reading",
            action,
            inputs=(given.made_by,) if given.made_by else (),
            subject=f"`{given.name}`",
            digests={"an LLVM tool": self.tools_digest(TRANSLATORS * given.is_bitcode, plan)},
            codec=Codec(_serialize_whole, deserialize, series=module) if is_whole else _UNDECODED,
            caches="facts" if is_inline else "facts and value",
            size=given.size * (TEXT_FOR_BITCODE if given.is_bitcode else 1),
            seconds_a_byte=rate * is_whole + _SECONDS_TO_VERIFY * is_verified,
        )

    def _archive(self, members: list[RawInput], name: str) -> InputGroup:
        if not (self._direct and self._direct.ignore_non_bitcode):
            return InputGroup(members, name)
        message = "this member is not bitcode, so it is left out"
        others = [Place(member.name) for member in members if not member.is_bitcode]
        warnings = tuple(warning("member-ignored", message, place) for place in others)
        return InputGroup([member for member in members if member.is_bitcode], name, warnings)


def inline_input(content: InlineIR) -> RawInput:
    text, start = content.text.encode(errors="surrogateescape"), content.origin.place
    return RawInput(start.file if start else "<inline>", text, digest(text), len(text), start=start)


def display_name(path: Path, folder: Path) -> str:
    """What messages call an input. It starts from the plan's `folder`, wherever the plan is run."""
    if generated := generated_folder_of(path, folder):
        return f"{GENERATED_FOLDER}/{path.relative_to(generated).as_posix()}"
    return "<stdin>" if path == STANDARD_STREAM else path_within(path, folder)


def generated_folder_of(path: Path, plan_folder: Path) -> Path | None:
    """The real `$(generated)`, if `path` is that or is in it."""
    if GENERATED_FOLDER_NAME not in path.parts or GENERATED_FOLDER_NAME in plan_folder.parts:
        return None
    return Path(*path.parts[: path.parts.index(GENERATED_FOLDER_NAME) + 1])


class Read(NamedTuple):
    """Parses or opens one input. The value is an `InputFile`."""

    name: str
    content: str  # the input's `identity`, which stands for it in the key
    input: NotInKey[RawInput]
    source: str  # this and `start` are the input's too
    start: Place | None
    is_verified: bool
    is_whole: bool
    as_sections: bool  # its bodies are to be relocated, and not decoded
    toolchain: Toolchain | None

    def content_and_version(self, values: Values) -> tuple[bytes, int]:
        """The version is that of the clang that made the content, or else 0."""
        return values[0] if values else (self.input.item.read(), 0)

    def run(self, values: Values, jobs: int) -> Outcome:
        content, version = self.content_and_version(values)
        warnings: list[Diagnostic] = []
        load = partial(
            open_input,
            content,
            self.name,
            version,
            checked=self.is_verified,
            toolchain=self.toolchain,
            jobs=jobs,
            warnings=warnings,
        )
        file = _load_inline(load, self.start, warnings) if self.start else load()
        if self.source:
            from linkplan.analysis.source_lines import with_source_origins

            file = with_source_origins(file, self.source)
        return Outcome(
            file.with_sections() if self.as_sections else file, diagnostics=tuple(warnings)
        )


def _serialize_whole(file: InputFile, seen: set[str] | None = None) -> bytes:
    # Damage in a body is left for the link to find, since it may never need that body.
    with suppress(LinkplanError):
        return serialize_for_linking(file, set() if seen is None else seen)
    return serialize_for_searching(file)


def _load_inline(
    load: Callable[[], InputFile], start: Place, warnings: list[Diagnostic]
) -> InputFile:
    """Loads IR that begins at `start` in a plan. Its lines and columns become the plan's."""

    def moved(place: Place) -> Place:
        column = place.column and place.column + max(start.column - 1, 0)
        return Place(start.file, start.line + max(place.line - 1, 0), column)

    try:
        module = load().module()
    except LinkplanError as failed:
        found = (one._replace(place=moved(one.place or Place(""))) for one in failed.diagnostics)
        raise LinkplanError(*found) from None
    warnings[:] = [one._replace(place=moved(one.place or Place(""))) for one in warnings]
    symbols = {key: one._replace(origin=moved(one.origin)) for key, one in module.symbols.items()}
    origins = {key: moved(place) for key, place in module.origins.items()}
    return InputFile.of(replace(module, symbols=symbols, origins=origins))
