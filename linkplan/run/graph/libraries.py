"""A plan's libraries. Every member is hashed beforehand, and read only when a link asks for it."""

from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple, cast

from linkplan.bitcode.blocks import is_bitcode
from linkplan.diagnostics import Diagnostic, LinkplanError
from linkplan.ir.input_file import InputFile
from linkplan.plan.model import LibraryPlan, Plan
from linkplan.run.graph.inputs import Inputs, shown
from linkplan.run.graph.tools import Tools
from linkplan.run.options import RunOptions
from linkplan.run.scheduling.cache import digest, key_of
from linkplan.run.scheduling.scheduler import Scheduler
from linkplan.run.scheduling.step import Ingredients
from linkplan.run.steps.building import LibraryHandle
from linkplan.run.steps.reading import Fallback, Piece, read_step

if TYPE_CHECKING:
    from linkplan.load.libraries import Loader


class HashedLibrary(NamedTuple):
    handle: LibraryHandle
    ingredients: Ingredients  # one for each member
    paths: tuple[str, ...]


class Libraries:
    def __init__(
        self, inputs: Inputs, tools: Tools, scheduler: Scheduler, options: RunOptions
    ) -> None:
        """`scheduler` is called from inside other steps, so it must use no workers."""
        self._inputs, self._tools, self._scheduler = inputs, tools, scheduler
        self._verifies = options.verifies
        self._is_cached = options.cache_dir is not None
        self._hashed: dict[LibraryPlan, HashedLibrary] = {}

    def hashed(self, library: LibraryPlan, plan: Plan) -> HashedLibrary:
        if library not in self._hashed:
            self._hashed[library] = self._hash(library, plan)
        return self._hashed[library]

    def _hash(self, library: LibraryPlan, plan: Plan) -> HashedLibrary:
        is_folder = library.kind == "dir"
        files = self._inputs.members_of(library.paths[0]) if is_folder else library.paths
        members = []
        for file in files:
            if is_folder and not self._is_cached and file.suffix in (".bc", ".ll"):
                members.append((shown(file, plan), "", file))  # it leads to no other file
            else:
                members += self._inputs.hashed_members(file, plan)
        ingredients = {f"`{name}` of `{library.name}`": found for name, found, _ in members}
        ingredients[f"`{library.name}`"] = key_of(
            library.kind, library.image, _names(library, plan)
        )
        for member, file in library.replaced:
            ingredients[f"`{shown(file, plan)}`, in place of `{member}`"] = self._inputs.digest(
                file
            )
        ingredients["`--disable-verify`"] = key_of(self._verifies(is_bitcode=False))
        own = [f"{library.paths[0]}/"] if is_folder else list(map(str, files))
        own += [str(file) for _, file in library.replaced]
        listed = map(str, {path for *_, path in members} - {*files})
        handle = library_handle(library, plan, partial(self._read, self._tools.fallback(plan)))
        return HashedLibrary(handle, ingredients, (*own, *listed))

    def _read(
        self,
        fallback: Fallback,
        content: bytes,
        name: str,
        *,
        is_taken: bool,
        warnings: list[Diagnostic],
    ) -> InputFile:
        is_checked = is_taken and self._verifies(is_bitcode=is_bitcode(content))
        piece = Piece(name, content, digest(content), len(content), is_bitcode(content), is_checked)
        step = read_step(piece, None, fallback, whole=False)
        module = self._scheduler.value(step)
        if (result := self._scheduler.result(step)) and result.has_failed:
            raise LinkplanError(*result.diagnostics)
        warnings += result.diagnostics if result else ()
        return cast(InputFile, module)


def library_handle(library: LibraryPlan, plan: Plan, load: "Loader") -> LibraryHandle:
    paths = dict(zip(_names(library, plan), library.paths, strict=True))
    replaced = {member: (shown(file, plan), file) for member, file in library.replaced}
    return LibraryHandle(
        library.name, paths, load, replaced, is_folder=library.kind == "dir", image=library.image
    )


def folder_members(folder: Path) -> list[Path]:
    from linkplan.load.libraries import library_files  # slow to import; most links have no library

    return library_files(folder)


def _names(library: LibraryPlan, plan: Plan) -> list[str]:
    return ["." if path == plan.folder else shown(path, plan) for path in library.paths]
