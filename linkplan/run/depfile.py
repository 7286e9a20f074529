"""A rule of what a run wrote and read, for Make, Ninja or CMake.

All three read Make's syntax, but only Make gives a meaning to `=`, `;`, `|`, `%` and wildcards, and
only Make understands their escapes. So those are left out in a build folder of Ninja or CMake.

Some paths cannot be spelled at all: Make takes `lib (copy)` for a member of an archive. A folder
then gets a `/.` at its end. A file is replaced by a name that is never up to date, so the build
always calls linkplan, and the cache answers.
"""

import os
import re
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from itertools import filterfalse, product
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from linkplan.diagnostics import failure
from linkplan.globs import nearest_folder
from linkplan.host import relative_path, with_slashes

if TYPE_CHECKING:
    from linkplan.toolchain.dependencies import Search

# No backslash hides `=` from Make, but a function call does. It unescapes `;` twice.
_ANYWHERE_IN_MAKE = {"=": "$(strip =)", ";": r"\\\;", "*": r"\*", "?": r"\?", "[": r"\["}
_MAKE_TARGET = str.maketrans(_ANYWHERE_IN_MAKE | {"%": r"\%"})
_MAKE_PREREQUISITE = str.maketrans(_ANYWHERE_IN_MAKE | {"|": r"\|"})

_AWKWARD_END = re.compile(r"[)&:\\ ]\Z")
_BEYOND_MAKE = re.compile(r"[\n\t]|\\[;|%]|\\.*[*?[]|[*?[].*\\|[)&\\ ]\Z")
_BEYOND_NINJA = re.compile(r"\n|[:\\]\Z")
_PLAIN_PATH = re.compile(r"[-+\w./]+")
_ALWAYS_STALE = "linkplan-cannot-name-an-input"


class Prerequisites(NamedTuple):
    """All that can make a run's outputs stale."""

    files: Sequence[Path]
    folders: Sequence[Path]  # in these, any new file would be an input
    sought: Mapping[Path, set[str]]  # in these, only a new file with one of these names would
    cache: Path | None  # its folders change with every run


def depfile_text(
    depfile: Path, outputs: list[Path], reports: list[Path], needs: Prerequisites
) -> bytes:
    is_for_make = not any(map(_is_generated_build, (Path(), depfile.parent)))
    # A folder that the build writes to would keep looking changed. So in place of such a folder,
    # Make is given the names of the headers that were sought in it.
    written_to = {path.resolve().parent for path in (depfile, *outputs, *reports)}
    by_name = [each for each in needs.sought if is_for_make and each.resolve() in written_to]
    awaited = [folder / name for folder in by_name for name in sorted(needs.sought[folder])]
    unlisted = by_name if is_for_make else _root_for_clang_alone(needs.sought)
    folders = (
        folder
        for folder in (*needs.folders, *filterfalse(unlisted.__contains__, needs.sought))
        if not (needs.cache and folder.resolve().is_relative_to(needs.cache.resolve()))
    )
    # Ninja refuses a target that its build statement lacks, and that may well lack the reports.
    targets = outputs or reports or [depfile]
    return _rule(targets, [*needs.files, *folders], awaited, is_for_make=is_for_make)


def _root_for_clang_alone(sought: Mapping[Path, set[str]]) -> list[Path]:
    """`/`, if all that was sought there is `/include`, which clang always tries.

    Ninja reads `/` as an empty name, and would then never be up to date.
    """
    return [
        folder
        for folder, names in sought.items()
        if folder.resolve() == folder.resolve().parent
        if names and all(Path(name).is_relative_to("include") for name in names)
    ]


def names_by_folder(searches: "Iterable[Search]") -> dict[Path, set[str]]:
    """For each file that was sought, the nearest folder that exists, and the path from there."""
    subfolders: dict[tuple[str, str], set[str]] = defaultdict(set)
    for folders, names in searches:
        by_subfolder = defaultdict(set, {} if names else {"": set[str]()})
        for subfolder, name in map(os.path.split, names):
            by_subfolder[subfolder].add(name)
        for folder, subfolder in product(folders, by_subfolder):
            subfolders[folder, subfolder] |= by_subfolder[subfolder]
    found: dict[Path, set[str]] = defaultdict(set)
    for parts, files in subfolders.items():
        existing = nearest_folder(wanted := Path(*parts))
        found[existing].update(str(wanted.relative_to(existing) / file) for file in files)
    return found


def _rule(
    targets: Iterable[Path],
    prerequisites: Iterable[Path],
    awaited: Iterable[Path],
    *,
    is_for_make: bool,
) -> bytes:
    """Each of `awaited` is a prerequisite if it comes to exist. Only Make can be told that."""
    left, right = (_MAKE_TARGET, _MAKE_PREREQUISITE) if is_for_make else ({}, {})
    beyond = _BEYOND_MAKE if is_for_make else _BEYOND_NINJA
    names = map(_spelling, prerequisites)
    listed = dict.fromkeys(_ALWAYS_STALE if beyond.search(n) else _escaped(n) for n in names)
    head = " ".join(_escaped(with_slashes(path)).translate(left) for path in targets)
    rule = " \\\n  ".join([f"{head}:", *(path.translate(right) for path in listed)])
    # With an empty rule of its own, a deleted input reruns the plan instead of stopping Make.
    empty_rules = (f"{path.translate(left)}:\n" for path in listed)
    absent = [relative_path(path) for path in awaited if not path.exists()]
    if patterns := " ".join(filter(_PLAIN_PATH.fullmatch, absent)):
        rule += f" \\\n  $(wildcard {patterns})"
    return os.fsencode("".join([f"{rule}\n", *empty_rules]))


def _is_generated_build(folder: Path) -> bool:
    return (folder / "CMakeFiles").is_dir() or any(folder.glob("*.ninja"))


def _spelling(path: Path) -> str:
    name = with_slashes(path)
    return f"{name}/." if _AWKWARD_END.search(name) and path.is_dir() else name


def _escaped(path: str) -> str:
    if "\n" in path:
        raise failure("cannot-write", f"a depfile cannot name `{path}`: it has a line break")
    # Backslashes are doubled only where they stand before an escape.
    return re.sub(r"(\\*)([ #:])", r"\1\1\\\2", path).replace("$", "$$")
