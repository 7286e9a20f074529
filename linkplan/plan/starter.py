"""A first plan for what a folder holds: its IR, or else its compilation database, or its sources.

The plan is meant to run as written. Each input that defines `main` becomes a program of its own.
IR is read, to see which files can be linked, but nothing is compiled.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping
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
    object_format,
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
class Draft:
    description: str
    programs: dict[str, Keys] = field(default_factory=dict)  # each is written out
    libraries: dict[str, Keys] = field(default_factory=dict)  # any program may need them
    defined: str = "main"  # what each program is expected to define, if anything
    left_out: list[str] = field(default_factory=list)  # files, each with the reason

    def add(self, section: dict[str, Keys], wanted_name: str, keys: Keys) -> None:
        name = re.sub(r"\W", "-", wanted_name, flags=re.ASCII).strip("-") or "program"
        sections = self.programs, self.libraries
        is_taken = any(name in one for one in sections)
        section[f"{name}.{sum(map(len, sections)) + 1}" if is_taken else name] = keys

    def text(self) -> str:
        plan = {
            "libraries": _spelled(self.libraries),
            "modules": _spelled(self.programs),
            "edges": [
                # Whole members, so that a program behaves as the one that a native linker makes.
                {"from": list(self.libraries), "to": name, "take": "members"}
                for name in self.programs
                if self.libraries
            ],
            "outputs": [{"module": name, "file": f"{name}.ll"} for name in self.programs],
            "expect": [
                {"module": name, "defines": [self.defined]}
                for name in self.programs
                if self.defined
            ],
        }
        head = ["version: 1", f"description: {self.description}"]
        head += [f"# Left out {printable(reason)}." for reason in self.left_out]
        sections = (plan_yaml({key: value}) for key, value in plan.items() if value)
        return "\n".join([*head, "", *sections])


def _spelled(section: dict[str, Keys]) -> dict[str, Keys]:
    return {
        name: {
            key: literal_path(value) if isinstance(value, str) else list(map(literal_path, value))
            for key, value in keys.items()
        }
        for name, keys in section.items()
    }


class Starter(NamedTuple):
    text: str
    left_out: list[str]  # files, each with the reason
    is_example: bool = False


def starter_plan(folder: Path) -> Starter:
    found = {
        text_from(path.relative_to(folder).as_posix()): path
        for path in Glob(folder, PurePath("**")).search({})
    }
    files = {file: path for file, path in found.items() if not _PROBE.search(file)}
    unnamed = [file for file in files if not file.isprintable()]
    left_out = [f"{file}: its name is not printable UTF-8" for file in unnamed]
    for draft in _drafts({file: files[file] for file in files if file.isprintable()}, folder):
        left_out += draft.left_out
        if draft.programs:
            draft.left_out = left_out
            return Starter(draft.text(), left_out)
    return Starter(f"version: 1\n{_EXAMPLE}", left_out, is_example=True)


def _drafts(files: dict[str, Path], folder: Path) -> Iterator[Draft]:
    yield draft_for_ir({file: path for file, path in files.items() if _may_hold_ir(path)})
    databases = [file for file, path in files.items() if path.name == "compile_commands.json"]
    for file in sorted(databases, key=len):
        yield draft_for_database(file, files[file], folder)
    sources = {file: path for file, path in files.items() if path.suffix in _SOURCES}
    yield draft_for_sources(sources, [file for file in files if file.endswith(_HEADERS)])


def _may_hold_ir(path: Path) -> bool:
    """Of a file that is there as both text and bitcode, only the text counts."""
    if path.suffix in _MAY_HOLD_IR:
        return path.suffix != ".bc" or not path.with_suffix(".ll").exists()
    with suppress(OSError), path.open("rb") as stream:
        start = stream.read(32)
        if object_format(start):  # a program or a shared library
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


def draft_for_database(file: str, path: Path, folder: Path) -> Draft:
    draft = Draft("Compiles and links the entries of a compilation database.")
    try:
        entries = parse_compile_commands(read_input(path, file), path, file)
    except LinkplanError as failed:
        draft.left_out.append(f"{file}: {failed.diagnostics[0].message}")
        return draft
    entries = [entry for entry in entries if not (entry.is_header or entry.is_assembly)]
    mains = [entry for entry in entries if _defines_main(entry.source)]
    # A library that is built both static and shared has each source twice.
    has_repeats = len({entry.source for entry in entries}) < len(entries)
    targets = {found[1] for entry in entries if (found := _TARGET.search(entry.output))}
    if len(mains) <= 1 and not has_repeats and not (mains and len(targets) > 1):
        draft.add(draft.programs, "linked", {"compile-commands": file})
        draft.defined = "main" if mains else ""
        return draft
    groups: dict[tuple[str, str], list[DatabaseEntry]] = defaultdict(list)
    for entry in entries:
        groups[_group_of(entry, entry in mains, folder)].append(entry)
    for (name, glob), members in groups.items():
        globs = [glob] if glob else [_relative(entry.source, folder) for entry in members]
        is_program = not mains or any(entry in mains for entry in members)
        section = draft.programs if is_program else draft.libraries
        draft.add(section, name, {"compile-commands": file, "entries": globs})
    draft.defined = "main" if mains else ""
    return draft


def draft_for_sources(files: Mapping[str, Path], headers: Iterable[str]) -> Draft:
    draft = Draft("Compiles and links the sources in this folder.")
    flags = ["-O2", *sorted({f"-I{_include_folder(PurePath(header))}" for header in headers})]
    mains = [file for file, path in files.items() if _defines_main(path)]

    def compiled(sources: Iterable[str]) -> Keys:
        return {"compile": list(sources), "flags": flags}

    if len(mains) > 1:
        for file in mains:
            draft.add(draft.programs, PurePath(file).stem, compiled([file]))
        if others := [file for file in files if file not in mains]:
            draft.add(draft.libraries, "common", compiled(others))
    elif files:
        draft.add(draft.programs, "linked", compiled(files))
        draft.defined = "main" if mains else ""
    return draft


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
