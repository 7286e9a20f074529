"""A draft for IR files, objects and archives. They are read, to see which can be linked."""

from collections import Counter
from collections.abc import Mapping
from pathlib import Path, PurePath
from typing import NamedTuple

from linkplan.diagnostics import LinkplanError
from linkplan.ir.names import plain
from linkplan.load.formats import is_archive, read_input, unpack
from linkplan.load.modules import load_module
from linkplan.plan.starter.draft import Draft
from linkplan.target.triple import same_target
from linkplan.toolchain.tools import Toolchain


class _Input(NamedTuple):
    file: str
    triple: str
    definitions: list[str]  # the strong ones, which no other file may have too
    is_archive: bool


def draft_for_ir(files: Mapping[str, Path]) -> Draft:
    draft = Draft("Links the IR in this folder.")
    usable = _of_one_target(_readable(files, draft), draft)
    loose = [one for one in usable if not one.is_archive]
    # Beside other files an archive is searched; by itself it is linked whole.
    programs, parts = _without_clashes(loose or usable, draft)
    if len(programs) > 1:
        for program in programs:
            name = PurePath(program.file).name.partition(".")[0]
            draft.add(draft.programs, name, {"files": [program.file]})
        if parts:
            draft.add(draft.libraries, "common", {"files": [one.file for one in parts]})
    elif inputs := [*programs, *parts]:
        draft.add(draft.programs, "linked", {"files": [one.file for one in inputs]})
        names = (name for one in inputs for name in one.definitions if name.isidentifier())
        draft.defined = "main" if programs else next(names, "")
    for archive in (one for one in usable if one.is_archive and loose):
        draft.add(draft.libraries, PurePath(archive.file).stem, {"archive": archive.file})
    return draft


def _readable(files: Mapping[str, Path], draft: Draft) -> list[_Input]:
    inputs = []
    for file, path in files.items():
        try:
            inputs.append(_read(path, file))
        except LinkplanError as failed:
            draft.left_out.append(f"{file}: {failed.diagnostics[0].message}")
    return inputs


def _read(path: Path, file: str) -> _Input:
    content = read_input(path, file)
    members = unpack(content, file, path.parent)
    toolchain = Toolchain.from_environment()
    modules = [load_module(one.content, one.name, toolchain=toolchain) for one in members]
    strong = [
        plain(symbol.name)
        for module in modules
        for symbol in module.symbols.values()
        if symbol.linkage == "external" and not symbol.is_declaration and not symbol.comdat
    ]
    return _Input(file, modules[0].triple if modules else "", strong, is_archive(content))


def _of_one_target(inputs: list[_Input], draft: Draft) -> list[_Input]:
    triples = Counter(one.triple for one in inputs if one.triple)
    triple = max(triples, key=triples.__getitem__, default="")
    others = {one.file: one.triple for one in inputs if not same_target(triple, one.triple)}
    draft.left_out += [f"{file}: it is for {other}, not {triple}" for file, other in others.items()]
    return [one for one in inputs if one.file not in others]


def _without_clashes(inputs: list[_Input], draft: Draft) -> tuple[list[_Input], list[_Input]]:
    """Those that define `main`, and the others."""
    programs, parts, definer = [], [], dict[str, str]()
    # The smallest first, so that an earlier link's result yields to the files that it was made of.
    for one in sorted(inputs, key=lambda one: ("main" in one.definitions, len(one.definitions))):
        if clash := next((name for name in one.definitions if name in definer), None):
            draft.left_out.append(f"{one.file}: it defines `{clash}`, as {definer[clash]} does")
        elif "main" in one.definitions:
            programs.append(one)
        else:
            parts.append(one)
            definer |= dict.fromkeys(one.definitions, one.file)
    return sorted(programs), sorted(parts)
