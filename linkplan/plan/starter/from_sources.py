"""Drafts for a compilation database and for bare sources. Nothing is compiled to make them."""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping
from pathlib import Path, PurePath

from linkplan.diagnostics import LinkplanError
from linkplan.host import relative_path
from linkplan.load.formats import read_input
from linkplan.plan.inputs import is_file, text_from
from linkplan.plan.starter.draft import Draft, Keys
from linkplan.toolchain.compile_commands import DatabaseEntry, parse_compile_commands

_DEFINES_MAIN = re.compile(rb"(?:^|\b(?:int|void|auto)[ \t]+)main[ \t]*\([^;{]{0,200}\{", re.M)
# The folder that CMake or Meson makes for the objects of one target.
_TARGET = re.compile(r"(?:CMakeFiles/(?=[^/]+\.dir/)|(?:^|/)(?=[^/]+\.p/))([^/]+)\.(dir|p)/")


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
