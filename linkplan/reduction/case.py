"""A case is a plan that stands alone with its inputs: as a value, and as files in a folder.

The first case is one combination of the user's plan, with a copy of all that it reads.
"""

import os
import posixpath
import re
from collections.abc import Iterable, Mapping
from contextlib import suppress
from functools import cache, partial
from itertools import product
from pathlib import Path, PurePath
from typing import Any, NamedTuple

from linkplan.host import relative_path
from linkplan.link.importing.search_path import LIBDIR
from linkplan.load.formats import ImageChoice, Member, Target, member_name, read_input, unpack
from linkplan.load.images import target_of_members
from linkplan.load.indexes import index_file
from linkplan.load.libraries import library_files
from linkplan.plan.model import (
    GENERATED_FOLDER,
    Compile,
    CompileCommands,
    File,
    InlineIR,
    LibraryPlan,
    ModulePlan,
    Plan,
    unquoted_name,
)
from linkplan.plan.standalone import Document
from linkplan.plan.writing import literal_plan, plan_yaml
from linkplan.run.executor import compiled_sources
from linkplan.run.images import link_target
from linkplan.run.options import RunOptions

PLAN_FILE = "reduced.plan.yaml"
# In a case's document, an entry with one of these keys has its inputs in `Case.inputs`.
INPUT_KEYS = ("file", "files", "dir")
_LEFT_OUT = ("name", "description", "reports", "generated", "modules", "libraries")
# A module's other keys say where its content comes from, which is now the case's own files.
_MODULE_KEYS = ("duplicates", "target-mismatch", "attributes", "pipeline")
_EXTENSION = re.compile(re.escape(LIBDIR.encode()) + rb"([\w-]+)")  # in text or in a string table

_NamedFiles = Iterable[tuple[str, bytes]]


class CaseInput(NamedTuple):
    owner: str  # a module or library, or "" for an output's template or embedded file
    path: str  # from the plan's folder
    content: bytes


class Case(NamedTuple):
    """Neither part is ever changed in place."""

    document: Document
    inputs: tuple[CaseInput, ...]

    def plan_text(self) -> str:
        paths: dict[str, list[str]] = {}
        for owner, path, _ in self.inputs:
            paths.setdefault(owner, []).append(path)
        document = dict(self.document)
        for section in document.keys() & {"modules", "libraries"}:
            entries = document[section].items()
            document[section] = {
                name: _with_paths(each, paths.get(name, [])) for name, each in entries
            }
        return plan_yaml(literal_plan(document))


class CaseFolder:
    """Holds one case after another, and writes only what differs from the one before."""

    def __init__(self, path: Path) -> None:
        self.plan = path / PLAN_FILE
        self._path = path
        self._held: dict[str, bytes] = {}

    def write(self, case: Case) -> None:
        files = {path: content for _, path, content in case.inputs}
        files[PLAN_FILE] = case.plan_text().encode()
        for name in self._held.keys() - files.keys():
            (self._path / name).unlink(missing_ok=True)
            with suppress(OSError):  # a trial sees no empty folder, as the result has none
                os.removedirs((self._path / name).parent)
        for name, content in files.items():
            if self._held.get(name) is not content:
                (self._path / name).parent.mkdir(parents=True, exist_ok=True)
                (self._path / name).write_bytes(content)
        self._held = files


def _with_paths(entry: dict[str, Any], paths: list[str]) -> dict[str, Any]:
    if "file" in entry:
        return entry | {"file": paths[0]}
    if "replace" in entry:  # such a member may be gone, or have become text
        stems = {Path(path).with_suffix("") for path in entry["replace"].values()}
        left = [path for path in paths if Path(path).with_suffix("") in stems]
        return entry | {"replace": {relative_path(path, entry["dir"]): path for path in left}}
    return entry | {"files": paths} if "files" in entry else entry


def first_case(document: Document, plan: Plan, options: RunOptions) -> Case:
    """Sources are compiled, and archives are replaced by their members."""
    names, compiled = _FileNames(), _compiled(plan, options)
    inputs: list[CaseInput] = []
    modules: Document = {}
    libraries: Document = {}

    def sources(module: ModulePlan) -> Target | None:
        return target_of_members(Member(*source) for source in compiled.get(module.name, ()))

    def images(name: str, image: str) -> ImageChoice:
        return ImageChoice(image, cache(partial(link_target, name, plan, _members, sources)))

    def texts(name: str) -> list[tuple[str, bytes]]:
        return [(f"{PurePath(source).stem}.ll", text) for source, text in compiled.get(name, ())]

    for name, module in plan.modules.items():
        files = texts(name) or list(_files_of(module, images(name, module.image)))
        inputs += [CaseInput(name, names.fresh(file), content) for file, content in files]
        modules[name] = _entry(module, document["modules"][name], len(files))
    imported = {name for edge in plan.edges if edge.kind == "import" for name in edge.sources}
    for name, library in plan.libraries.items():
        if library.kind == "dir":
            folder = Path(os.path.normpath(library.paths[0]))
            beside = _read_beside(folder, inputs) if name in imported else []
            # An index knows the folders by their names, so those stay, in a folder of their own.
            copy = f"{names.fresh(name)}/{folder.name}" if beside else names.fresh(folder.name)
            libraries[name], members = _copy_of_folder(library, folder, beside, copy)
            inputs += members
        else:
            files = texts(name) or list(_unpacked(library.paths, images(name, library.image)))
            inputs += [CaseInput(name, names.fresh(file), content) for file, content in files]
            libraries[name] = {"files": []}
    rest = {key: value for key, value in document.items() if key not in _LEFT_OUT}
    # What such an edge brings is in the compiled sources by now.
    rest["edges"] = [edge for edge in rest.get("edges", ()) if edge.get("kind") != "builtin"]
    rest["outputs"] = [
        {key: value for key, value in output.items() if key != "depends"}
        for output in rest.get("outputs", ())
    ]
    for output, key in product(rest["outputs"], ("template", "embed")):
        if key in output:
            path = plan.folder / output[key].replace(GENERATED_FOLDER, str(plan.generated_folder))
            output[key] = names.fresh(path.name)
            inputs.append(CaseInput("", output[key], read_input(path)))
    sections = {"version": 1, "libraries": libraries, "modules": modules} | rest
    return Case({key: value for key, value in sections.items() if value}, tuple(inputs))


def _compiled(plan: Plan, options: RunOptions) -> Mapping[str, _NamedFiles]:
    """The plan's fault may be in its edges, so they are left out unless clang needs one."""
    contents = [module.content for module in plan.modules.values()]
    contents += [library.content for library in plan.libraries.values()]
    if not any(isinstance(content, Compile | CompileCommands) for content in contents):
        return {}
    edges = plan.edges if any(edge.kind == "builtin" for edge in plan.edges) else ()
    return compiled_sources(plan._replace(edges=edges, outputs=(), expectations=()), options)


def _entry(module: ModulePlan, written: Any, files: int) -> dict[str, Any]:
    given = written if isinstance(written, dict) else {}
    options = {key: value for key, value in given.items() if key in _MODULE_KEYS}
    if module.content is None:
        return options
    is_one = isinstance(module.content, File | InlineIR) and files == 1
    return {"file" if is_one else "files": [], **options}


def _files_of(module: ModulePlan, images: ImageChoice) -> _NamedFiles:
    if isinstance(module.content, InlineIR):
        return [(f"{module.name}.ll", module.content.text.encode(errors="surrogateescape"))]
    return _unpacked(module.files, images)


def _copy_of_folder(
    library: LibraryPlan, folder: Path, beside: list[Path], copy: str
) -> tuple[Document, list[CaseInput]]:
    """A library's entry and its inputs, if its `folder` is copied to the path `copy`."""
    replaced, inputs = dict(library.replaced), []
    for path in [*library_files(folder), *beside]:
        member = relative_path(path, folder)
        content = read_input(replaced.get(member, path))
        inputs.append(CaseInput(library.name, posixpath.normpath(f"{copy}/{member}"), content))
    # The copy of a replaced member has the new content, but its index must still be ignored.
    in_place = {member: posixpath.normpath(f"{copy}/{member}") for member in replaced}
    entry = {"dir": copy, "replace": in_place, "image": library.image}
    return {key: value for key, value in entry.items() if value}, inputs


def _read_beside(folder: Path, inputs: list[CaseInput]) -> list[Path]:
    """What an import also looks at: the extensions that `inputs` name, and each folder's index."""
    named = {name for each in inputs for name in _EXTENSION.findall(each.content)}
    siblings = [
        path
        for path in sorted(folder.parent.iterdir())
        if os.fsencode(path.name) in named and path.is_dir() and path != folder
    ]
    indexes = [index for index in map(index_file, [folder, *siblings]) if index.is_file()]
    return indexes + [file for sibling in siblings for file in library_files(sibling)]


def _unpacked(paths: Iterable[Path], images: ImageChoice) -> _NamedFiles:
    for path in paths:
        for member in _members(path, images):
            yield member_name(member.name, str(path)) or member.name, member.content


def _members(path: Path, images: ImageChoice) -> list[Member]:
    return unpack(read_input(path), str(path), path.parent, images)


class _FileNames:
    """Names that a plan can list as they are. Their stems differ, since bitcode may become text."""

    def __init__(self) -> None:
        self._stems = {PurePath(PLAN_FILE).stem}

    def fresh(self, wanted: str) -> str:
        name = PurePath(unquoted_name(PurePath(wanted).name))
        stem, number = name.stem, 1
        while stem.lower() in self._stems:
            number += 1
            stem = f"{name.stem}-{number}"
        self._stems.add(stem.lower())
        return stem + name.suffix
