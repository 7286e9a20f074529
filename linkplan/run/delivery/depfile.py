"""A rule of what a run wrote and read, for Make, Ninja or CMake.

All three read Make's syntax, but only Make gives a meaning to `=`, `;`, `|`, `%` and wildcards, and
only Make understands their escapes. So those are left out in a build folder of Ninja or CMake.
"""

import os
import re
from collections.abc import Iterable
from pathlib import Path

from linkplan.diagnostics import failure

# No backslash hides `=` from Make, but a function call does. It unescapes `;` twice.
_ANYWHERE_IN_MAKE = {"=": "$(strip =)", ";": r"\\\;", "*": r"\*", "?": r"\?", "[": r"\["}
_MAKE_TARGET = str.maketrans(_ANYWHERE_IN_MAKE | {"%": r"\%"})
_MAKE_PREREQUISITE = str.maketrans(_ANYWHERE_IN_MAKE | {"|": r"\|"})


def depfile_text(depfile: Path, targets: Iterable[Path], prerequisites: Iterable[Path]) -> bytes:
    is_for_make = not any(map(_is_generated_build, (Path(), depfile.parent)))
    left, right = (_MAKE_TARGET, _MAKE_PREREQUISITE) if is_for_make else ({}, {})
    listed = [_escaped(path) for path in prerequisites]
    head = " ".join(_escaped(path).translate(left) for path in targets)
    rule = " \\\n  ".join([f"{head}:", *(path.translate(right) for path in listed)])
    # With an empty rule of its own, a deleted input reruns the plan instead of stopping Make.
    empty_rules = (f"{path.translate(left)}:\n" for path in listed)
    return os.fsencode("".join([f"{rule}\n", *empty_rules]))


def _is_generated_build(folder: Path) -> bool:
    return (folder / "CMakeFiles").is_dir() or any(folder.glob("*.ninja"))


def _escaped(path: Path) -> str:
    if "\n" in str(path):
        raise failure("cannot-write", f"a depfile cannot name `{path}`: it has a line break")
    # Backslashes are doubled only where they stand before an escape.
    return re.sub(r"(\\*)([ #:])", r"\1\1\\\2", str(path)).replace("$", "$$")
