"""A rule in Make's syntax, which Ninja and CMake read too, of what a run wrote and read."""

import os
import re
from collections.abc import Iterable
from pathlib import Path

from linkplan.diagnostics import failure


def depfile_text(targets: Iterable[Path], prerequisites: Iterable[Path]) -> bytes:
    listed = [_escaped(path) for path in prerequisites]
    rule = " \\\n  ".join([f"{' '.join(map(_escaped, targets))}:", *listed])
    # With an empty rule of its own, a deleted input reruns the plan instead of stopping Make.
    return os.fsencode("".join([f"{rule}\n", *(f"{path}:\n" for path in listed)]))


def _escaped(path: Path) -> str:
    if "\n" in str(path):
        raise failure("cannot-write", f"a depfile cannot name `{path}`: it has a line break")
    return re.sub(r"[ #:]", r"\\\g<0>", str(path)).replace("$", "$$")
