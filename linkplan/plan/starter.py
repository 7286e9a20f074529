"""A first plan for what a folder holds: its IR, or else its compilation database, or its sources.

The plan is meant to run as written. Each input that defines `main` becomes a program of its own.
IR is read, to see which files can be linked, but nothing is compiled.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path, PurePath
from typing import NamedTuple

from linkplan.bitcode.blocks import is_bitcode
from linkplan.diagnostics import LinkplanError, printable
from linkplan.globs import Glob, is_file
from linkplan.host import relative_path
from linkplan.ir.names import plain
from linkplan.load.formats import (
    MAX_INPUT_BYTES,
    image_format,
    is_archive,
    may_lead_to_ir,
    native_format,
    read_input,
    unpack,
)
from linkplan.load.modules import load_module
from linkplan.plan.inputs import text_from
from linkplan.plan.writing import literal_path, plan_yaml
from linkplan.target.triple import same_target
from linkplan.toolchain.compile_commands import DatabaseEntry, parse_compile_commands
from linkplan.toolchain.tools import Toolchain

Keys = dict[str, str | list[str]]

_MAY_HOLD_IR = (".ll", ".bc", ".o", ".obj")
_SOURCES = (".c", ".cc", ".cpp", ".cxx")
_HEADERS = (".h", ".hh", ".hpp", ".hxx")
# What CMake and Meson compile only to learn about the compiler.
_PROBE = re.compile(r"(^|/)(CMakeFiles/(?![^/]+\.dir/)|meson-private/)")
_EXAMPLE = """\
version: 1
description: An example.

# Put your own files in place of these two: `app: main.ll`.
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
  - {module: app, defines: [main, answer]}
"""

_DEFINES_MAIN = re.compile(rb"(?:^|\b(?:int|void|auto)[ \t]+)main[ \t]*\([^;{]{0,200}\{", re.M)
# The folder that CMake or Meson makes for the objects of one target.
_TARGET = re.compile(r"(?:CMakeFiles/(?=[^/]+\.dir/)|(?:^|/)(?=[^/]+\.p/))([^/]+)\.(dir|p)/")


@dataclass
class Starter:
    """The plan so far. If it gets no program, it is an example."""

    left_out: list[str]  # files, each with the reason
    description: str = ""
    programs: dict[str, Keys] = field(default_factory=dict)  # each is written out
    libraries: dict[str, Keys] = field(default_factory=dict)  # any program may need them
    defined: str = ""  # what each program is expected to define, if anything

    def add(self, section: dict[str, Keys], wanted_name: str, keys: Keys) -> None:
        name = re.sub(r"\W", "-", wanted_name, flags=re.ASCII).strip("-") or "program"
        if name in self.programs or name in self.libraries:
            name += f".{len(self.programs) + len(self.libraries) + 1}"
        section[name] = {
            key: literal_path(value) if isinstance(value, str) else list(map(literal_path, value))
            for key, value in keys.items()
        }

    def text(self) -> str:
        if not self.programs:
            return _EXAMPLE
        plan: dict[str, object] = {"libraries": self.libraries, "modules": self.programs}
        if self.libraries:
            # Whole members, so that a program behaves as the one that a native linker makes.
            plan["edges"] = [
                {"from": list(self.libraries), "to": name, "take": "members"}
                for name in self.programs
            ]
        plan["outputs"] = [{"module": name, "file": f"{name}.ll"} for name in self.programs]
        if self.defined:
            plan["expect"] = [{"module": name, "defines": [self.defined]} for name in self.programs]
        head = ["version: 1", f"description: {self.description}"]
        head += [f"# Left out {printable(reason)}." for reason in self.left_out]
        sections = (plan_yaml({key: value}) for key, value in plan.items() if value)
        return "\n".join([*head, "", *sections])


def starter_plan(folder: Path) -> Starter:
    starter, files = Starter([]), {}
    for path in Glob(folder, PurePath("**")).search({}):
        file = text_from(path.relative_to(folder).as_posix())
        if _PROBE.search(file):
            continue
        if file.isprintable():
            files[file] = path
        else:
            starter.left_out.append(f"{file}: its name is not printable UTF-8")
    _add_ir(starter, {file: path for file, path in files.items() if _may_hold_ir(path)})
    for file in sorted(files, key=len):
        if files[file].name == "compile_commands.json" and not starter.programs:
            _add_database(starter, file, files[file], folder)
    if not starter.programs:
        _add_sources(starter, files)
    return starter


def _may_hold_ir(path: Path) -> bool:
    """Of a file that is there as both text and bitcode, only the text counts."""
    if path.suffix in _MAY_HOLD_IR:
        return path.suffix != ".bc" or not path.with_suffix(".ll").exists()
    with suppress(OSError), path.open("rb") as stream:
        start = stream.read(32)
        if native_format(start):  # a program or a shared library
            return may_lead_to_ir(stream.read(MAX_INPUT_BYTES))
        if image_format(start):
            return True
        return is_bitcode(start) or is_archive(start) or start.startswith(b"; ModuleID")
    return False


class _Input(NamedTuple):
    file: str
    triple: str
    definitions: list[str]  # the strong ones, which no other file may have too
    is_archive: bool


def _add_ir(starter: Starter, files: Mapping[str, Path]) -> None:
    starter.description, starter.defined = "Links the IR in this folder.", "main"
    readable = []
    for file, path in files.items():
        try:
            readable.append(_read(path, file))
        except LinkplanError as failed:
            starter.left_out.append(f"{file}: {failed.diagnostics[0].message}")
    usable = _of_one_target(readable, starter)
    loose = [one for one in usable if not one.is_archive]
    # Beside other files an archive is searched; by itself it is linked whole.
    programs, parts = _without_clashes(loose or usable, starter)
    if len(programs) > 1:
        for program in programs:
            name = PurePath(program.file).name.partition(".")[0]
            starter.add(starter.programs, name, {"files": [program.file]})
        if parts:
            starter.add(starter.libraries, "common", {"files": [one.file for one in parts]})
    elif inputs := [*programs, *parts]:
        starter.add(starter.programs, "linked", {"files": [one.file for one in inputs]})
        names = (name for one in inputs for name in one.definitions if name.isidentifier())
        starter.defined = "main" if programs else next(names, "")
    for archive in (one for one in usable if one.is_archive and loose):
        starter.add(starter.libraries, PurePath(archive.file).stem, {"archive": archive.file})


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


def _of_one_target(inputs: list[_Input], starter: Starter) -> list[_Input]:
    triples = Counter(one.triple for one in inputs if one.triple)
    triple = max(triples, key=triples.__getitem__, default="")
    others = {one.file: one.triple for one in inputs if not same_target(triple, one.triple)}
    starter.left_out += [
        f"{file}: it is for {other}, not {triple}" for file, other in others.items()
    ]
    return [one for one in inputs if one.file not in others]


def _without_clashes(inputs: list[_Input], starter: Starter) -> tuple[list[_Input], list[_Input]]:
    """Those that define `main`, and the others."""
    programs, parts, definer = [], [], dict[str, str]()
    # The smallest first, so that an earlier link's result yields to the files that it was made of.
    for one in sorted(inputs, key=lambda one: ("main" in one.definitions, len(one.definitions))):
        if clash := next((name for name in one.definitions if name in definer), None):
            starter.left_out.append(f"{one.file}: it defines `{clash}`, as {definer[clash]} does")
        elif "main" in one.definitions:
            programs.append(one)
        else:
            parts.append(one)
            definer |= dict.fromkeys(one.definitions, one.file)
    return sorted(programs), sorted(parts)


def _add_database(starter: Starter, file: str, path: Path, folder: Path) -> None:
    try:
        entries = parse_compile_commands(read_input(path, file), path, file)
    except LinkplanError as failed:
        starter.left_out.append(f"{file}: {failed.diagnostics[0].message}")
        return
    entries = [entry for entry in entries if not (entry.is_header or entry.is_assembly)]
    mains = [entry for entry in entries if _defines_main(entry.source)]
    starter.description = "Compiles and links the entries of a compilation database."
    starter.defined = "main" if mains else ""
    # A library that is built both static and shared has each source twice.
    has_repeats = len({entry.source for entry in entries}) < len(entries)
    targets = {found[1] for entry in entries if (found := _TARGET.search(entry.output))}
    if len(mains) <= 1 and not has_repeats and not (mains and len(targets) > 1):
        starter.add(starter.programs, "linked", {"compile-commands": file})
        return
    groups: dict[tuple[str, str], list[DatabaseEntry]] = defaultdict(list)
    for entry in entries:
        groups[_group_of(entry, entry in mains, folder)].append(entry)
    for (name, glob), members in groups.items():
        globs = [glob] if glob else [_relative(entry.source, folder) for entry in members]
        is_program = not mains or any(entry in mains for entry in members)
        section = starter.programs if is_program else starter.libraries
        starter.add(section, name, {"compile-commands": file, "entries": globs})


def _add_sources(starter: Starter, files: Mapping[str, Path]) -> None:
    sources = [file for file, path in files.items() if path.suffix in _SOURCES]
    headers = [PurePath(file) for file in files if file.endswith(_HEADERS)]
    flags = ["-O2", *sorted({f"-I{_include_folder(header)}" for header in headers})]
    mains = [file for file in sources if _defines_main(files[file])]
    starter.description = "Compiles and links the sources in this folder."
    starter.defined = "main" if mains else ""
    if len(mains) > 1:
        for file in mains:
            starter.add(starter.programs, PurePath(file).stem, {"compile": [file], "flags": flags})
        if others := [file for file in sources if file not in mains]:
            starter.add(starter.libraries, "common", {"compile": others, "flags": flags})
    elif sources:
        starter.add(starter.programs, "linked", {"compile": sources, "flags": flags})


def _defines_main(source: Path) -> bool:
    return is_file(source) and bool(_DEFINES_MAIN.search(read_input(source)))


def _group_of(entry: DatabaseEntry, is_main: bool, folder: Path) -> tuple[str, str]:
    """The name of its module or library, and a glob for all of its entries, if there is one."""
    if target := _TARGET.search(entry.output):
        return target[1], f"**/{target[1]}.{target[2]}/**"
    return (entry.source.stem, _relative(entry.source, folder)) if is_main else ("common", "")


def _relative(source: Path, folder: Path) -> str:
    return text_from(relative_path(source.resolve(), folder.resolve()))


def _include_folder(header: PurePath) -> PurePath:
    return next((above for above in header.parents if above.name == "include"), header.parent)
