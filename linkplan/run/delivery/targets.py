"""Where outputs and reports may go: not outside the output folder, and not over an input."""

import os
import stat
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from linkplan.diagnostics import Diagnostic, LinkplanError, error
from linkplan.plan.model import NOWHERE, Origin


class Target(NamedTuple):
    path: Path
    origin: Origin = NOWHERE
    within: Path | None = None  # the folder that it may not leave


def check_targets(targets: Iterable[Target], inputs: Iterable[Path]) -> None:
    """Judges by what the paths lead to, so that no symbolic link gets around it."""
    read = {identity: path for path in inputs if (identity := _identity(path))}
    if refusals := list(_refusals(targets, read)):
        raise LinkplanError(*refusals)


def _refusals(targets: Iterable[Target], read: dict[tuple[int, int], Path]) -> Iterator[Diagnostic]:
    taken: dict[Path, Path] = {}
    for path, origin, within in targets:
        real = Path(os.path.realpath(path))
        identity = _identity(path)
        if within and not real.is_relative_to(os.path.realpath(within)):
            message = f"`{path}` leads to {real}, which is outside the output folder"
            advice = "remove the symbolic link, or choose another --out-dir"
            yield origin.locate(error("output-escapes", message, help=advice))
        elif identity and identity in read:
            message = f"writing `{path}` would overwrite the input {read[identity]}"
            advice = "give it another name, or write it to another folder"
            yield origin.locate(error("output-overwrites-input", message, help=advice))
        elif real in taken and (identity or not path.exists()):
            message = f"`{path}` and `{taken[real]}` are one file, which would be written twice"
            yield origin.locate(error("output-clash", message))
        taken[real] = path


def _identity(path: Path) -> tuple[int, int] | None:
    """What tells one regular file from another, whatever it is called."""
    try:
        status = path.stat()
    except OSError:
        return None
    return (status.st_dev, status.st_ino) if stat.S_ISREG(status.st_mode) else None
