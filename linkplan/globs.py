"""Patterns for files, with `*`, `?`, `[...]` and `**`."""

import os
import re
import stat
from collections.abc import Callable
from fnmatch import fnmatchcase
from pathlib import Path, PurePath

from linkplan.host import with_slashes
from linkplan.regexes import regex

DEFAULT_OUTPUT_FOLDER = "linkplan-out"
WILDCARD = regex(r"[*?[]")
# A folder with one of these changes with every build. It is watched only if it has a match.
_SIGNS_OF_BUILD_FOLDER = ("CMakeCache.txt", "build.ninja", "CACHEDIR.TAG")


class Glob:
    """A pattern for files, split into the folder where it starts and the parts that follow.

    Wildcards pass over hidden names, as a shell's do, and over earlier outputs.
    """

    def __init__(self, folder: Path, pattern: PurePath) -> None:
        parts = list(pattern.parts) or ["."]
        while len(parts) > 1 and (not WILDCARD.search(parts[0]) or file_mode(folder / parts[0])):
            folder /= parts.pop(0)
        parts = [part if part == "**" else re.sub(r"\*+", "*", part) for part in parts]
        self._start, self._parts = folder, parts + ["*"] * (parts[-1] == "**")
        self._wants_hidden = any(part.startswith(".") for part in parts)
        self._start_parts = PurePath(os.path.normpath(folder)).parts

    def search(self, watched: dict[Path, None]) -> list[Path]:
        """The files that match, sorted. `watched` gets the folders where a new one could appear."""
        files = []
        pending = [(self._start, self._skipping_stars({0}), False)]
        watched[nearest_folder(self._start)] = None
        while pending:
            folder, positions, is_in_build = pending.pop()
            names = _names_in(folder) + [".."] * (".." in self._parts)
            is_in_build |= any(sign in names for sign in _SIGNS_OF_BUILD_FOLDER)
            if not is_in_build and folder != self._start:
                watched[folder] = None
            for name in filter(self._is_visible, names):
                path = folder / name
                after = self._after(positions, name, is_link=path.is_symlink)
                if len(self._parts) in after and is_file(path):
                    files.append(path)
                    watched[folder] = None
                elif after - {len(self._parts)} and is_folder(path):
                    pending.append((path, after, is_in_build))
        return sorted(files, key=lambda path: os.fsencode(with_slashes(path)))

    def matches(self, path: Path) -> bool:
        """Judges by the name alone, so the file need not exist."""
        parts, depth = PurePath(os.path.normpath(path)).parts, len(self._start_parts)
        if parts[:depth] != self._start_parts:
            return False
        positions = self._skipping_stars({0})
        for name in parts[depth:]:
            positions = self._after(positions, name)
        return len(self._parts) in positions or list(parts[depth:]) == self._parts

    def _after(
        self, positions: set[int], name: str, is_link: Callable[[], bool] = lambda: False
    ) -> set[int]:
        """The parts that may match next, if those at `positions` may match `name`."""
        after = set()
        for position in positions - {len(self._parts)}:
            part = self._parts[position]
            if name == "..":
                after |= {position + 1} if part == name else set()
            elif part != "**":
                after |= {position + 1} if fnmatchcase(name, part) else set()
            elif not is_link():  # which could lead round in a circle
                after.add(position)
        return self._skipping_stars(after)

    def _skipping_stars(self, positions: set[int]) -> set[int]:
        """`**` may match no folder at all, so the part after it may be next too."""
        for position, part in enumerate(self._parts):
            if part == "**" and position in positions:
                positions.add(position + 1)
        return positions

    def _is_visible(self, name: str) -> bool:
        is_hidden = name.startswith(".") and not self._wants_hidden
        return not is_hidden and (name != DEFAULT_OUTPUT_FOLDER or name in self._parts)


def _names_in(folder: Path) -> list[str]:
    try:
        return [path.name for path in folder.iterdir()]
    except (FileNotFoundError, NotADirectoryError, PermissionError, ValueError):
        return []


def nearest_folder(path: Path) -> Path:
    """`path` if it is a folder, or else the folder that would change if it were created."""
    return next((one for one in (path, *path.parents) if is_folder(one)), path)


def is_file(path: Path) -> bool:
    return stat.S_ISREG(file_mode(path))


def is_folder(path: Path) -> bool:
    return stat.S_ISDIR(file_mode(path))


def file_mode(path: Path) -> int:
    """0 if there is no such file, or it cannot be reached. `Path.is_file` may raise for that."""
    try:
        return path.stat().st_mode
    except (OSError, ValueError):
        return 0
