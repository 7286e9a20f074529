"""Tells whether the files that a step used are still as they were.

Some files are not in a step's key, since only running it tells of them: a source's headers, for
one. The cache stores a `Snapshot` of those with the step's outcome.

A digest only describes what a step read if the file did not change in between. So an outcome is not
cached if one of its files was touched after the run began.
"""

import os
import time
from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from linkplan.host import change_time, relative_path, with_slashes
from linkplan.run.step import Outcome, file_digest, key_of

if TYPE_CHECKING:
    from linkplan.toolchain.dependencies import Search

_IN_PLAN = "$(plan)/"  # stands for the plan's folder, so that an entry stays true when that moves


class Snapshot(NamedTuple):
    """The digests of an outcome's `read` and `searched`."""

    read: dict[str, str]
    searched: list[str]


class Watcher:
    """It looks at each file and folder once in a run."""

    def __init__(self, folder: Path) -> None:
        """`folder` is the plan's."""
        self._prefix = f"{with_slashes(folder)}/"
        self._began = time.time()
        self.members_of, self.digest = cache(_members_of), cache(self._digest)
        self._found, self._entries = cache(self._find), cache(_entries)
        self._is_file = cache(os.path.isfile)

    def snapshot(self, outcome: Outcome) -> Snapshot:
        read = {self._name_of(path): self.digest(path) for path in outcome.read}
        return Snapshot(read, [key_of(self._found(search)) for search in outcome.searched])

    def files_of(self, snapshot: Snapshot) -> tuple[str, ...]:
        """Where the files that were read are now."""
        return tuple(map(self._path_of, snapshot.read))

    def first_change(self, outcome: Outcome, snapshot: Snapshot) -> str:
        """Why the outcome of an earlier run no longer holds, or "" if it does."""
        if outcome.why_volatile:
            return outcome.why_volatile
        for name, digest in snapshot.read.items():
            if self.digest(self._path_of(name)) != digest:
                if name.endswith("/"):
                    return f"the library `{Path(name).name}` changed"
                return f"`{name.removeprefix(_IN_PLAN)}` changed"
        if [key_of(self._found(search)) for search in outcome.searched] != snapshot.searched:
            return "a file appeared or went in a folder that it searched"
        if any(self.digest(path) != digest for path, digest in outcome.wrote):
            return "the file is missing or was changed"
        return ""

    def changed_during_run(self, paths: Iterable[str], searches: "Iterable[Search]") -> bool:
        """Whether any of these files did, or any that the searches find."""
        now = time.time()  # a later stamp comes from a wrong clock, and says nothing
        for path in set(paths).union(*map(self._found, searches)):
            members = self.members_of(Path(path)) if path.endswith("/") else ()
            if path.endswith("/") and members != _members_of(Path(path)):
                return True
            for each in map(str, (path, *members, *{member.parent for member in members})):
                with suppress(OSError):
                    if self._began <= change_time(each) <= now:
                        return True
        return False

    def _digest(self, path: str) -> str:
        """Of a file, or of all the members of a library's folder. "" if there is none."""
        if not path.endswith("/"):
            return file_digest(path)
        members = self.members_of(Path(path))
        digests = {relative_path(file, path): self.digest(str(file)) for file in members}
        return key_of(digests) if digests else ""

    def _find(self, search: "Search") -> list[str]:
        """The files that a search finds now."""
        if not search.names:
            listings = (self._entries(f"{folder}/") for folder in search.folders)
            return sorted(path for each in listings for paths in each.values() for path in paths)
        # Listing each folder once is far quicker than asking for every name in every folder.
        by_subfolder = defaultdict(set)
        for name in search.names:
            subfolder, slash, last = name.rpartition("/")
            by_subfolder[subfolder + slash].add(last.casefold())
        files = []
        for subfolder, wanted in by_subfolder.items():
            for folder in ("",) if os.path.isabs(subfolder) else search.folders:  # noqa: PTH117
                if entries := self._entries(f"{folder}/{subfolder}" if folder else subfolder):
                    files += [path for name in entries.keys() & wanted for path in entries[name]]
        return sorted(filter(self._is_file, files))

    def _name_of(self, path: str) -> str:
        path = with_slashes(path)
        return _IN_PLAN + path.removeprefix(self._prefix) if path.startswith(self._prefix) else path

    def _path_of(self, name: str) -> str:
        return self._prefix + name.removeprefix(_IN_PLAN) if name.startswith(_IN_PLAN) else name


def _members_of(folder: Path) -> list[Path]:
    from linkplan.load.libraries import library_files  # slow to import; most links have no library

    return library_files(folder)


def _entries(folder: str) -> dict[str, list[str]]:
    """The paths in a folder, by their names in lower case, as some file systems ignore case."""
    entries: dict[str, list[str]] = {}
    with suppress(OSError, ValueError):
        for name in os.listdir(folder):  # noqa: PTH208 (a Path for each is slow)
            entries.setdefault(name.casefold(), []).append(folder + name)
    return entries
