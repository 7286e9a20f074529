"""Files that steps read on their own: what each holds, and whether it has held still.

A digest only describes what a step read if the file did not change in between. So a result is not
cached if one of its files was touched after the run began.
"""

import os
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path

from linkplan.run.scheduling.cache import file_digest, key_of

# How a file is remembered, so that an entry stays true when the plan's folder moves.
_IN_PLAN, _WRITTEN = "$(plan)/", "$(written)/"


class Watcher:
    def __init__(self, folder: Path, members_of: Callable[[Path], Sequence[Path]]) -> None:
        """`folder` is the plan's. `members_of` lists the files of a library's folder."""
        self._prefix = f"{folder}/"
        self._began = time.time()
        self._list_members = members_of
        self.members_of = cache(members_of)
        self.digest = cache(self._digest)

    def digests(self, read: Iterable[str], wrote: Iterable[tuple[str, str]]) -> dict[str, str]:
        """What to remember with a result."""
        watched = {self._remembered(path): self.digest(path) for path in read}
        return watched | {_WRITTEN + path: digest for path, digest in wrote}

    def first_change(self, watched: Mapping[str, str]) -> str:
        """Why a result no longer holds, or "" if it does."""
        for name, digest in watched.items():
            if self.digest(self._path(name)) == digest:
                continue
            if name.startswith(_WRITTEN):
                return "the file is missing or was changed"
            if name.endswith("/"):
                return f"the library `{Path(name).name}` changed"
            return f"`{name.removeprefix(_IN_PLAN)}` changed"
        return ""

    def files_read(self, watched: Mapping[str, str]) -> list[str]:
        """Those that are there."""
        found = (name for name, digest in watched.items() if digest)
        return [self._path(name) for name in found if not name.startswith(_WRITTEN)]

    def any_changed_during_run(self, paths: Iterable[str]) -> bool:
        now = time.time()  # a later stamp comes from a wrong clock, and says nothing
        for path in paths:
            members = self.members_of(Path(path)) if path.endswith("/") else ()
            if path.endswith("/") and members != self._list_members(Path(path)):
                return True
            for each in map(str, (path, *members, *{member.parent for member in members})):
                with suppress(OSError):
                    # Unlike the time of modification, no program can set this one back.
                    if self._began <= os.stat(each).st_ctime <= now:  # noqa: PTH116 (speed)
                        return True
        return False

    def _digest(self, path: str) -> str:
        if not path.endswith("/"):
            return file_digest(path)
        names = {os.path.relpath(file, path): file for file in self.members_of(Path(path))}
        return key_of({name: self.digest(str(file)) for name, file in names.items()}) * bool(names)

    def _remembered(self, path: str) -> str:
        return _IN_PLAN + path[len(self._prefix) :] if path.startswith(self._prefix) else path

    def _path(self, name: str) -> str:
        if name.startswith(_IN_PLAN):
            return self._prefix + name.removeprefix(_IN_PLAN)
        return name.removeprefix(_WRITTEN)
