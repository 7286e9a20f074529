"""A plan's libraries, as the graph holds them.

Every member is part of the key of a module that links from the library.

Which members a link needs is known only as it goes, and it is often a few among hundreds. So a
member in bitcode has no step: its symbols can be listed without decoding it, and the link opens it
if it needs it. Text has to be parsed even to list its symbols. So when there is a cache, each
member in text has a step. So has a very large one in bitcode, whose index is worth keeping.
"""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from linkplan.bitcode.blocks import is_bitcode
from linkplan.diagnostics import Diagnostic, LinkplanError
from linkplan.host import relative_path
from linkplan.ir.input_file import InputFile
from linkplan.load.formats import ImageChoice, could_be_text_ir, stored_files
from linkplan.load.modules import open_input
from linkplan.load.serialization import deserialize, serialize_for_searching
from linkplan.plan.model import LibraryPlan, Plan
from linkplan.run.inputs import InputStore, RawInput, display_name
from linkplan.run.options import RunOptions
from linkplan.run.step import PLAIN, Action, Graph, NotInKey, Outcome, Step, Values, digest
from linkplan.toolchain.tools import Toolchain

if TYPE_CHECKING:
    from linkplan.load.libraries import Loader, ModuleLibrary

_LARGE_BITCODE = 2_000_000  # bytes
_SECONDS_A_BYTE = 2e-7

# The value of a member's step: its name, its digest, and its `InputFile` serialized. A compiled
# member has its library's name in place of the digest.
ReadMember = tuple[str, str, bytes]


@dataclass(eq=False, repr=False)
class LazyLibrary:
    """What a link needs to open a library. All the links of one process share the opened one."""

    plan: LibraryPlan
    folder: Path  # the plan's
    toolchain: Toolchain
    verifies_text: bool
    verifies_bitcode: bool
    _opened: "ModuleLibrary | None" = field(default=None, init=False)

    def open(self, members: Iterable[ReadMember] = ()) -> "ModuleLibrary":
        if not self._opened and self.plan.kind == "compile":
            own = [(name, content) for name, owner, content in members if owner == self.plan.name]
            self._opened = compiled_library(self.plan.name, own, _deserialized)
        elif not self._opened:
            read = {(name, identity): serialized for name, identity, serialized in members}
            self._opened = opened_library(self.plan, self.folder, partial(self._load, read))
        return self._opened

    def read_by_imports(self) -> Iterator[str]:
        """An import also looks beside a library's folder: at other folders and their indexes."""
        from linkplan.load.indexes import index_file

        siblings = self.open().sibling_folders()
        own = self.plan.paths if self.plan.kind == "dir" else ()
        indexes = map(index_file, [*own, *siblings])
        for paths, ending in ((siblings, "/"), (indexes, "")):
            for path in paths:
                yield f"{self.folder / relative_path(path, self.folder)}{ending}"

    def _load(
        self,
        read: dict[tuple[str, str], bytes],
        content: bytes,
        name: str,
        *,
        is_taken: bool,
        warnings: list[Diagnostic],
    ) -> InputFile:
        if read and (serialized := read.get((name, digest(content)))):
            return deserialize(serialized)
        verifies = self.verifies_bitcode if is_bitcode(content) else self.verifies_text
        return open_input(
            content,
            name,
            checked=is_taken and verifies,
            toolchain=self.toolchain,
            warnings=warnings,
        )


class LibrarySteps(NamedTuple):
    """A library, and what it adds to the step of a module that links from it."""

    library: LazyLibrary
    members: list[Step]
    digests: dict[str, str]
    reads: list[str]


def add_library(
    library: LibraryPlan, plan: Plan, compiled: Sequence[RawInput], inputs: InputStore, graph: Graph
) -> LibrarySteps:
    """`compiled` are the members of a library of sources."""
    library = library._replace(content=None, depends=())  # a link sees only what clang made
    options, is_folder = inputs.options, library.kind == "dir"
    files = inputs.members_of(library.paths[0]) if is_folder else library.paths
    verifies = options.verifies(is_bitcode=False), options.verifies(is_bitcode=True)
    reads = [f"{library.paths[0]}/"] if is_folder else list(map(str, files))
    steps = LibrarySteps(
        LazyLibrary(library, plan.folder, inputs.toolchain(plan), *verifies), [], {}, reads
    )
    for each in compiled:
        read = inputs.read_step(each, plan, library.name, is_whole=True, as_sections=False)
        action = PrepareCompiled(library.name, each.name, read.action)
        steps.members.append(graph.add(replace(read, action=action, codec=PLAIN)))
    for member, file in library.replaced:
        steps.digests[f"`{inputs.name_of(file)}`, in place of `{member}`"] = inputs.digest(file)
        reads.append(str(file))
    for file in files:
        if is_folder and not inputs.watcher and file.suffix in (".bc", ".ll"):
            continue  # it needs no digest, and leads to no other file
        name = inputs.name_of(file)
        try:
            parts = stored_files(inputs.read(file), name, file.parent)
        except LinkplanError:  # the edge that opens the library reports the damage
            steps.digests[f"`{name}` of `{library.name}`"] = "damaged"
            continue
        for part in parts:
            given, subject = inputs.input_of(part, file), f"`{part.name}` of `{library.name}`"
            steps.digests[subject] = given.identity
            reads += map(str, part.other_files)
            inputs.paths |= dict.fromkeys(part.other_files)
            is_slow = (
                given.size >= _LARGE_BITCODE if given.is_bitcode else could_be_text_ir(part.content)
            )
            if is_slow and inputs.watcher:
                steps.members.append(graph.add(_member_step(given, library.name, subject, options)))
    return steps


def opened_library(library: LibraryPlan, folder: Path, load: "Loader") -> "ModuleLibrary":
    """`folder` is the plan's."""
    from linkplan.load.libraries import files_library, folder_library

    paths = {"." if path == folder else display_name(path, folder): path for path in library.paths}
    images = ImageChoice(library.image) if library.image else None
    if library.kind != "dir":
        return files_library(library.name, paths, load, images)
    [(name, path)] = paths.items()
    replaced = {member: (display_name(file, folder), file) for member, file in library.replaced}
    return folder_library(library.name, path, name, load, replaced, images)


def compiled_library(
    name: str, members: Iterable[tuple[str, bytes]], load: "Loader"
) -> "ModuleLibrary":
    """A compilation database may have one source twice, with different flags."""
    from linkplan.load.libraries import files_library

    files: dict[str, bytes] = {}
    for member, content in members:
        files[f"{member} #{len(files) + 1}" if member in files else member] = content
    return files_library(name, files, load)


def _deserialized(content: bytes, name: str, **_: object) -> InputFile:
    return deserialize(content).called(name)


class PrepareCompiled(NamedTuple):
    """Reads what clang made of one source of a library. The value is a `ReadMember`."""

    library: str
    name: str
    read: Action

    def run(self, values: Values, jobs: int) -> Outcome:
        outcome = self.read.run(values, jobs)
        member = self.name, self.library, serialize_for_searching(outcome.value)
        return outcome._replace(value=member)


def _member_step(member: RawInput, library: str, subject: str, options: RunOptions) -> Step:
    is_verified = options.verifies(is_bitcode=member.is_bitcode)
    return Step(
        f"{'index' if member.is_bitcode else 'parse'} {member.name} of {library}",
        "reading",
        PrepareMember(member.name, member.identity, NotInKey(member), is_verified),
        subject=subject,
        runs_in="this machine",
        seconds=_SECONDS_A_BYTE * member.size,
    )


class PrepareMember(NamedTuple):
    """Reads a member ahead of any link. The value is a `ReadMember`.

    A fault in a member matters only to a link that takes it. So this step never fails: it leaves a
    member with any error or warning for the link to read.
    """

    name: str
    content: str  # its digest
    member: NotInKey[RawInput]
    is_verified: bool

    def run(self, values: Values, jobs: int) -> Outcome:
        warnings: list[Diagnostic] = []
        serialized = b""
        with suppress(LinkplanError):
            content = self.member.item.read()
            file = open_input(content, self.name, checked=self.is_verified, warnings=warnings)
            serialized = b"" if warnings else serialize_for_searching(file)
        return Outcome((self.name, self.content, serialized))
