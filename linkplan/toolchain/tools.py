"""Finding LLVM's programs.

A Toolchain holds only the user's settings, so it can be sent to another machine, where it finds
that machine's programs. A program's version is read from its path, or else it is run once to ask.
"""

import os
import re
import time
from collections.abc import Iterator
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from linkplan.diagnostics import LinkplanError, failure
from linkplan.ir.tables.keywords import OLDEST
from linkplan.regexes import regex
from linkplan.toolchain.process import Tool, ask_version

PATH_VARIABLE = "LINKPLAN_LLVM_PATH"

_SECONDS_TO_SETTLE = 2
_VERSION_IN_PATH = regex(r"/llvm[-@]?(\d\d)/bin/[^/]+$")


class Toolchain(NamedTuple):
    version: int | None = None  # the plan's `llvm`; None takes the oldest that reads the input
    allowed: bool = True  # False under --no-tools
    folders: tuple[str, ...] = ()  # searched instead of PATH

    @classmethod
    def from_environment(cls, version: int | None = None, *, allowed: bool = True) -> "Toolchain":
        listed = os.environ.get(PATH_VARIABLE, "").split(os.pathsep)
        return cls(version, allowed, tuple(str(Path(path).absolute()) for path in listed if path))

    def candidates(self, program: str, file: str = "", needs: int | None = None) -> list[Tool]:
        """Every `program` that may read `file`, oldest first. Raises if there is none."""
        if not self.allowed:
            raise failure(
                "tools-refused",
                f"`{program}` is needed{file and ' for '}{file}, and --no-tools forbids running it",
                help="leave out --no-tools if you trust the plan",
            )
        installed = self.installed(program)
        allowed = [tool for tool in installed if self.version in (None, tool.version)]
        if not allowed:
            raise self._missing(program, file, needs, installed)
        if needs and allowed[-1].version < needs:
            raise self._too_old(allowed[-1], file, needs)
        return [tool for tool in allowed if tool.version >= (needs or 0)]

    def installed(self, program: str) -> list[Tool]:
        """The first `program` on the search path of each supported version, oldest first."""
        by_version: dict[int, Tool] = {}
        for path in self._paths(program):
            version = _version_of(path, path.stat().st_mtime_ns)
            if version and version >= OLDEST:
                by_version.setdefault(version, Tool(program, str(path), version))
        return [by_version[version] for version in sorted(by_version)]

    def fingerprint(self, program: str) -> str:
        """For cache keys: it changes when any `program` that could be chosen does."""
        builds = [
            f"{tool.version}:{status.st_size}:{status.st_mtime_ns}"
            for tool in (self.installed(program) if self.allowed else ())
            if self.version in (None, tool.version)
            for status in [Path(tool.path).stat()]
        ]
        return " ".join([program, *builds])

    def _paths(self, program: str) -> Iterator[Path]:
        for folder in self.folders or os.get_exec_path():
            try:
                names = _programs_in(folder or ".", program)
            except OSError:
                continue
            for name in names:
                path = Path(folder, name)
                if path.is_file() and os.access(path, os.X_OK):
                    yield path.absolute()

    def _missing(
        self, program: str, file: str, needs: int | None, installed: list[Tool]
    ) -> LinkplanError:
        wanted = f"`{program}` of LLVM {self.version}" if self.version else f"`{program}`"
        where = f"in {PATH_VARIABLE}" if self.folders else "on PATH"
        return failure(
            "tool-missing",
            f"{wanted} is needed{file and ' for '}{file}, and is not {where}",
            notes=[f"found LLVM {tool.version}'s: {tool.path}" for tool in installed],
            help=_how_to_install(program, self.version or needs),
        )

    def _too_old(self, tool: Tool, file: str, needs: int) -> LinkplanError:
        return failure(
            "tool-too-old",
            f"{file or 'the input'} needs LLVM {needs} or later, "
            f"and {tool.path} is of LLVM {tool.version}",
            help=f"remove `llvm: {self.version}` from the plan, or raise it to {needs}"
            if self.version
            else _how_to_install(tool.program, needs),
        )


def _programs_in(folder: str, program: str) -> list[str]:
    """The folder's entries that are named like `program`.

    Every compile asks, so a folder is listed again only if it has changed. A stamp that is very
    recent proves nothing, since the clock may not tick before the next change.
    """
    status = Path(folder).stat()
    is_settled = time.time() - status.st_ctime > _SECONDS_TO_SETTLE
    listing = _listing if is_settled else _listing.__wrapped__
    names = listing(folder, (status.st_dev, status.st_ino, status.st_mtime_ns))
    is_named = re.compile(rf"{re.escape(program)}(-\d+)?(\.exe)?").fullmatch
    return sorted(name for name in names if program in name and is_named(name))


@lru_cache(maxsize=256)
def _listing(folder: str, _stamp: object) -> list[str]:
    return os.listdir(folder)  # noqa: PTH208 (a Path for each is slow)


@lru_cache(maxsize=256)
def _version_of(path: Path, _modified: int) -> int | None:
    found = re.search(r"-(\d+)$", path.stem) or _VERSION_IN_PATH.search(path.resolve().as_posix())
    return int(found[1]) if found else ask_version(path)


def _how_to_install(program: str, version: int | None) -> str:
    package = ("clang" if program == "clang" else "llvm") + (f"-{version}" if version else "")
    return f"install it (Debian: `apt install {package}`), or name its folder in {PATH_VARIABLE}"
