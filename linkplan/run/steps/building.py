"""The step that builds one module. The work itself is in `linking.py`, which a warm run skips."""

import os
from collections.abc import Iterator, Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from linkplan.diagnostics import LinkplanError
from linkplan.load.formats import ImageChoice
from linkplan.plan.model import Edge, ModulePlan
from linkplan.run.scheduling.step import Codec, Context, Kind, Outcome
from linkplan.run.steps.facts import pack_facts, unpack_facts
from linkplan.run.steps.reading import MODULE
from linkplan.toolchain.tools import Toolchain

if TYPE_CHECKING:
    from linkplan.load.libraries import Loader, ModuleLibrary, Replacements

BUILDING = Kind(3, "linking", MODULE, Codec(pack_facts, unpack_facts))


class Archive(NamedTuple):
    """As in llvm-link, its members are first linked into a module of their own."""

    name: str
    members: Sequence[str]


class LibraryHandle:
    """A library that is opened once, by the first step that needs it."""

    def __init__(
        self,
        name: str,
        paths: dict[str, Path],
        load: "Loader",
        replaced: "Replacements",
        *,
        is_folder: bool,
        image: str,
    ) -> None:
        """`paths` are by what messages call them."""
        self._name, self._paths, self._load = name, paths, load
        self._replaced, self._images = replaced, ImageChoice(image) if image else None
        self.folders = [*paths.values()] if is_folder else []

    @cached_property
    def opened(self) -> "ModuleLibrary":
        from linkplan.load.libraries import files_library, folder_library

        if not self.folders:
            return files_library(self._name, self._paths, self._load, self._images)
        [(shown, folder)] = self._paths.items()
        return folder_library(self._name, folder, shown, self._load, self._replaced, self._images)


class Recipe(NamedTuple):
    """How a module is built. Each string is the key of a step whose value is a module."""

    plan: ModulePlan
    whole: str  # content that is kept as it is, or ""
    inputs: Sequence[str | Archive]  # content that is linked, in order
    edges: Sequence[tuple[Edge, Sequence[str | LibraryHandle]]]
    folder: Path  # the plan's
    toolchain: Toolchain
    verify_each: bool
    is_brief: bool  # as in RunOptions
    stays_undecoded: bool  # it is bitcode that edges only pick from


def build(recipe: Recipe, context: Context) -> Outcome:
    from linkplan.run.steps.linking import Build

    progress = Build(recipe, context)
    try:
        module = progress.finished_module()
    except LinkplanError as failed:
        progress.note(failed.diagnostics)
        return Outcome(None, progress.facts)
    return Outcome(module, progress.facts, read=tuple(_read_by_imports(recipe)))


def _read_by_imports(recipe: Recipe) -> Iterator[str]:
    """An import also looks beside a library's folder: at other folders, and at their indexes."""
    imported = (each for edge, given in recipe.edges if edge.kind == "import" for each in given)
    for library in (each for each in imported if isinstance(each, LibraryHandle)):
        from linkplan.load.indexes import index_file

        siblings = library.opened.sibling_folders()
        indexes = map(index_file, [*library.folders, *siblings])
        for paths, ending in ((siblings, "/"), (indexes, "")):
            for path in paths:
                yield f"{recipe.folder / os.path.relpath(path, recipe.folder)}{ending}"
