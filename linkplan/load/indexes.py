"""The index files through which PostgreSQL finds definitions.

bitcode/postgres/...      bitcode/postgres.index.bc
bitcode/citext/citext.bc  bitcode/citext.index.bc     lists `citext/citext.bc`
"""

import os
from collections.abc import Iterable
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from linkplan.bitcode.reading.thin_index import FunctionSummary, ThinIndex
from linkplan.diagnostics import LinkplanError, Place, failure
from linkplan.host import with_slashes

INDEX_SUFFIX = ".index.bc"
REBUILD_INDEX = "install the bitcode again, which rebuilds its index"


def index_file(folder: Path) -> Path:
    """Where the index of this folder of bitcode would be."""
    return Path(os.path.normpath(folder) + INDEX_SUFFIX)


class Located(NamedTuple):
    """Where a definition that an index lists really is."""

    summary: FunctionSummary | None  # None in a replaced file, of which the index knows nothing
    folder: str
    member: str  # "" if the file is missing


class Indexes:
    """The index files beside a library's folder. Each is read when it is first asked for."""

    def __init__(self, shown: str, folder: Path, replaced: Iterable[str] = ()) -> None:
        """`replaced` are the members that other files stand in for, as paths from `folder`."""
        self._shown = shown
        self._root, self.own_name = os.path.split(os.path.normpath(folder))
        self.replaced = [
            with_slashes(os.path.normpath(Path(self.own_name, member))) for member in replaced
        ]
        self._read: dict[str, ThinIndex | None] = {}
        self.located: dict[tuple[str, str], list[Located]] = {}  # by folder and function

    def of(self, name: str) -> ThinIndex | None:
        if name not in self._read:
            file = name + INDEX_SUFFIX
            self._read[name] = (
                ThinIndex(Path(self._root, file).read_bytes(), self.shown(file))
                if self.has_file(file) and not name.startswith("/") and ".." not in name
                else None
            )
        return self._read[name]

    @cached_property
    def lists_every_own_file(self) -> bool:
        files = sum(len(files) for *_, files in os.walk(Path(self._root, self.own_name)))
        index = self.of(self.own_name)
        return index is not None and len(index.paths) == files

    def has_file(self, path: str) -> bool:
        return os.path.isfile(Path(self._root, path))  # noqa: PTH113 (never raises)

    def shown(self, path: str) -> str:
        return with_slashes(os.path.normpath(Path(self._shown, "..", path)))

    def missing_member(self, name: str, path: str, function: str) -> LinkplanError:
        return failure(
            "indexed-member-missing",
            f"this index says that `{function}` is in {path}, and there is no such bitcode",
            Place(self.shown(name + INDEX_SUFFIX)),
            notes=["PostgreSQL ends the session here, with `FATAL: failed to open bitcode file`"],
            help=REBUILD_INDEX,
        )
