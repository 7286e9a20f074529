"""A first plan for the IR files in a folder.

It is meant to run as written. So the files are read: each that defines `main` becomes a program of
its own, and one that could not be linked with the others is left out, with a comment that says why.
"""

import json
import re
from collections import Counter
from collections.abc import Iterator
from pathlib import Path, PurePath
from typing import NamedTuple

from linkplan.diagnostics import LinkplanError, printable
from linkplan.ir.names import plain
from linkplan.load.modules import load_file
from linkplan.plan.inputs import matching_files, text_from
from linkplan.target.triple import same_target

_EXAMPLE = """\
# No IR file here could be used. Put your own in place of these two: `app: main.ll`.
modules:
  app:
    ir: |
      declare i32 @answer()
      define i32 @main() {
        %result = call i32 @answer()
        ret i32 %result
      }
  library:
    ir: |
      define i32 @answer() {
        ret i32 42
      }

edges:
  - {from: library, to: app}

outputs:
  - {module: app, file: app.ll}

expect:
  - {module: app, defines: [main, answer]}"""


class _Input(NamedTuple):
    file: str
    triple: str
    definitions: list[str]  # the strong ones, which no other file may have too


def starter_plan(folder: Path) -> str:
    programs, parts, left_out = _sort_files(folder)
    lines = ["version: 1", "description: Links the IR files in this folder.", ""]
    lines += [f"# Left out {printable(reason)}." for reason in left_out]
    if len(programs) > 1:
        lines += _several_programs(programs, parts)
    elif programs or parts:
        lines += _one_module([*programs, *parts])
    else:
        lines.append(_EXAMPLE)
    return "\n".join(lines) + "\n"


def _sort_files(folder: Path) -> tuple[list[_Input], list[_Input], list[str]]:
    """The files that define `main`, the others, and why any is in neither list."""
    usable, left_out = [], []
    for path in sorted(path for kind in ("ll", "bc") for path in _files(folder, kind)):
        file = text_from(path.relative_to(folder).as_posix())
        if not file.isprintable():
            left_out.append(f"{file}: its name is not printable UTF-8")
            continue
        try:
            usable.append(_read(path, file))
        except LinkplanError as failed:
            left_out.append(f"{file}: {failed.diagnostics[0].message}")

    programs, parts, definer = [], [], dict[str, str]()
    triples = Counter(one.triple for one in usable if one.triple)
    triple = max(triples, key=triples.__getitem__, default="")
    # The smallest first, so that an earlier link's result yields to the files that it was made of.
    for one in sorted(usable, key=lambda one: ("main" in one.definitions, len(one.definitions))):
        if clash := next((name for name in one.definitions if name in definer), None):
            left_out.append(f"{one.file}: it defines `{clash}`, as {definer[clash]} does")
            continue
        if not same_target(triple, one.triple):
            left_out.append(f"{one.file}: it is for {one.triple}, not {triple}")
            continue
        if "main" in one.definitions:
            programs.append(one)
        else:
            parts.append(one)
            definer |= dict.fromkeys(one.definitions, one.file)
    return sorted(programs), sorted(parts), left_out


def _files(folder: Path, extension: str) -> list[Path]:
    """Of a file that is there as both text and bitcode, only the text."""
    found = matching_files(folder, PurePath(f"**/*.{extension}"))
    return [path for path in found if extension == "ll" or not path.with_suffix(".ll").exists()]


def _read(path: Path, file: str) -> _Input:
    module = load_file(path, file)
    strong = [
        plain(symbol.name)
        for symbol in module.symbols.values()
        if symbol.linkage == "external" and not symbol.is_declaration and not symbol.comdat
    ]
    return _Input(file, module.triple, strong)


def _one_module(inputs: list[_Input]) -> Iterator[str]:
    yield from ("modules:", "  linked:", "    files:")
    yield from (f"      - {_path(one.file)}" for one in inputs)
    yield from ("", "outputs:", "  - {module: linked, file: linked.ll}")
    names = [name for one in inputs for name in one.definitions if _is_word(name)]
    if names:
        claim = "main" if "main" in names else names[0]
        yield from ("", "expect:", f"  - {{module: linked, defines: [{claim}]}}")


def _several_programs(programs: list[_Input], parts: list[_Input]) -> Iterator[str]:
    files: dict[str, str] = {}
    for program in programs:
        name = re.sub(r"\W", "-", program.file.rpartition(".")[0]).strip("-") or "program"
        is_taken = name in files or name == "common"
        files[f"{name}.{len(files) + 1}" if is_taken else name] = program.file
    if parts:
        yield from ("libraries:", "  common:", "    files:")
        yield from (f"      - {_path(one.file)}" for one in parts)
        yield ""
    yield "modules:"
    yield from (f"  {name}: {_path(file)}" for name, file in files.items())
    if parts:
        yield from ("", "edges:", *(f"  - {{from: common, to: {name}}}" for name in files))
    yield from ("", "outputs:", *(f"  - {{module: {name}, file: {name}.ll}}" for name in files))
    yield from ("", "expect:", *(f"  - {{module: {name}, defines: [main]}}" for name in files))


def _is_word(text: str) -> bool:
    return bool(re.fullmatch(r"[A-Za-z_][\w./-]*", text))


def _path(file: str) -> str:
    """`file` as a plan spells it, so that nothing in it reads as YAML, a variable or a list."""
    literal = ("./" * file.startswith("@") + file).replace("$(", "$$(")
    return literal if _is_word(literal) else json.dumps(literal, ensure_ascii=False)
