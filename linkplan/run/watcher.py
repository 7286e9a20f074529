"""Hashes the files that steps read on their own, and notices if one changes during the run.

A digest only describes what a step read if the file did not change in between. So a result is not
cached if one of its files was touched after the run began.
"""

import hashlib
import os
import time
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from functools import cache
from itertools import chain
from pathlib import Path

from linkplan.host import change_time, relative_path, with_slashes
from linkplan.run.step import Outcome, Search, key_of

# How a file is remembered, so that an entry stays true when the plan's folder moves.
_IN_PLAN, _WRITTEN = "$(plan)/", "$(written)/"
# What is remembered beside files: a search for names in folders, and a reason to run every time.
_SEARCH, _VOLATILE = "$(search)/", "$(volatile)/"


class Watcher:
    def __init__(self, folder: Path) -> None:
        """`folder` is the plan's."""
        self._prefix = f"{with_slashes(folder)}/"
        self._began = time.time()
        self.members_of = cache(_members_of)
        self.digest = cache(self._digest)
        self._entries, self._is_file = cache(_entries), cache(os.path.isfile)
        self._search, self._search_digest = cache(_search), cache(self._digest_of_search)

    def digests(self, outcome: Outcome) -> dict[str, str]:
        """What the step read, sought and wrote, as `first_change` takes it in a later run."""
        watched = {_VOLATILE: outcome.why_volatile} if outcome.why_volatile else {}
        watched |= {self._remembered(path): self.digest(path) for path in outcome.read}
        for search in outcome.searched:
            name = _SEARCH + "\0\0".join(map("\0".join, search))
            watched[name] = self._search_digest(name)
        return watched | {_WRITTEN + path: digest for path, digest in outcome.wrote}

    def found(self, folders: Sequence[str], names: Sequence[str]) -> list[str]:
        """The files with these names in these folders. With no names, all that the folders hold."""
        if not names:
            return sorted(chain(*(p for one in folders for p in self._entries(f"{one}/").values())))
        # Listing each folder once is far quicker than asking for every name in every folder.
        by_subfolder = defaultdict(set)
        for name in names:
            subfolder, slash, last = name.rpartition("/")
            by_subfolder[subfolder + slash].add(last.casefold())
        files = []
        for subfolder, wanted in by_subfolder.items():
            for folder in ("",) if os.path.isabs(subfolder) else folders:  # noqa: PTH117
                if entries := self._entries(f"{folder}/{subfolder}" if folder else subfolder):
                    files += [path for name in entries.keys() & wanted for path in entries[name]]
        return sorted(filter(self._is_file, files))

    def first_change(self, watched: Mapping[str, str]) -> str:
        """Why a result no longer holds, or "" if it does."""
        for name, digest in watched.items():
            if name == _VOLATILE:
                return digest
            if name.startswith(_SEARCH):
                if self._search_digest(name) != digest:
                    return "a file appeared or went in a folder that it searched"
                continue
            if self.digest(self._path(name)) == digest:
                continue
            if name.startswith(_WRITTEN):
                return "the file is missing or was changed"
            if name.endswith("/"):
                return f"the library `{Path(name).name}` changed"
            return f"`{name.removeprefix(_IN_PLAN)}` changed"
        return ""

    def files_read(self, watched: Mapping[str, str]) -> list[str]:
        """The files among `watched` that a step read, and that exist."""
        found = (name for name, digest in watched.items() if digest)
        others = (_WRITTEN, _SEARCH, _VOLATILE)
        return [self._path(name) for name in found if not name.startswith(others)]

    def searches(self, watched: Mapping[str, str]) -> list[Search]:
        return [self._search(name) for name in watched if name.startswith(_SEARCH)]

    def any_changed_during_run(self, paths: Iterable[str]) -> bool:
        now = time.time()  # a later stamp comes from a wrong clock, and says nothing
        for path in paths:
            members = self.members_of(Path(path)) if path.endswith("/") else ()
            if path.endswith("/") and members != _members_of(Path(path)):
                return True
            for each in map(str, (path, *members, *{member.parent for member in members})):
                with suppress(OSError):
                    if self._began <= change_time(each) <= now:
                        return True
        return False

    def _digest(self, path: str) -> str:
        if not path.endswith("/"):
            return file_digest(path)
        names = {relative_path(file, path): file for file in self.members_of(Path(path))}
        return key_of({name: self.digest(str(file)) for name, file in names.items()}) * bool(names)

    def _digest_of_search(self, name: str) -> str:
        return key_of(self.found(*self._search(name)))

    def _remembered(self, path: str) -> str:
        path = with_slashes(path)
        return _IN_PLAN + path[len(self._prefix) :] if path.startswith(self._prefix) else path

    def _path(self, name: str) -> str:
        if name.startswith(_IN_PLAN):
            return self._prefix + name.removeprefix(_IN_PLAN)
        return name.removeprefix(_WRITTEN)


def file_digest(path: str) -> str:
    """The digest of a regular file's content, or "" if there is none to read."""
    if not os.path.isfile(path):  # noqa: PTH113 (Path.is_file raises on a long name)
        return ""
    try:
        with open(path, "rb", buffering=0) as stream:  # noqa: PTH123 (speed)
            return hashlib.file_digest(stream, "sha256").hexdigest()
    except OSError:
        return ""


def _search(remembered: str) -> Search:
    folders, _, names = remembered.removeprefix(_SEARCH).partition("\0\0")
    return folders.split("\0") if folders else (), names.split("\0") if names else ()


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
