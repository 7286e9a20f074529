"""What differs between Windows and POSIX systems, for the machine that linkplan runs on."""

import os
import re
import sys
import time
from pathlib import Path, PurePath

from linkplan.regexes import regex

IS_WINDOWS = os.name == "nt"

_SECONDS_A_DAY = 24 * 60 * 60
# Backslashes before a quote, a quote, blanks, or any other one character.
_WINDOWS_TOKEN = regex(r'(?P<backslashes>\\+)(?=")|(?P<quote>")|(?P<blank>[ \t\r\n])|.', re.DOTALL)


def machine_name() -> str:
    """`platform.node` would do, but it is slow to import."""
    return os.uname().nodename if hasattr(os, "uname") else os.environ.get("COMPUTERNAME", "")


def usable_processes(wanted: int) -> int:
    """Workers are forked, so without `fork` all work is done in this process."""
    return wanted if hasattr(os, "fork") else 1


def is_abandoned(file: Path, process: int) -> bool:
    """Whether the process that was writing `file` has ended."""
    if IS_WINDOWS:  # where signal 0 would be Ctrl-C, so only the file's age can tell
        return time.time() - file.stat().st_mtime > _SECONDS_A_DAY
    try:
        os.kill(process, 0)  # signal 0 only asks if it lives
    except ProcessLookupError:
        return True
    return False


def change_time(path: str) -> float:
    """On POSIX systems no program can set this back, unlike the time of modification."""
    status = os.stat(path)  # noqa: PTH116 (speed)
    # On Windows, `st_ctime` is when the file was created.
    return max(status.st_ctime, status.st_mtime) if IS_WINDOWS else status.st_ctime


def with_slashes(path: str | PurePath) -> str:
    """A path as plans, messages and cache keys spell it on every system."""
    return str(path).replace("\\", "/") if IS_WINDOWS else str(path)


def path_within(path: str | PurePath, folder: str | PurePath) -> str:
    """With slashes: the rest of `path` if it starts with `folder`, or else all of it."""
    return with_slashes(path).removeprefix(f"{with_slashes(folder)}/")


def relative_path(path: str | PurePath, start: str | PurePath = ".") -> str:
    """With slashes: the way from `start` to `path`, which may go through `..`."""
    try:
        return with_slashes(os.path.relpath(path, start))
    except ValueError:  # they are on different drives
        return with_slashes(path)


def quoted_argument(argument: str) -> str:
    """As the user would type it here."""
    import shlex
    import subprocess

    return subprocess.list2cmdline([argument]) if IS_WINDOWS else shlex.quote(argument)


def split_command_line(line: str) -> list[str]:
    """By this system's rule. A POSIX shell's raises ValueError for a quote that is left open."""
    import shlex

    return _split_for_windows(line) if IS_WINDOWS else shlex.split(line)


def _split_for_windows(line: str) -> list[str]:
    r"""A backslash is ordinary, as in `C:\include`, unless a run of them stands before a quote.

    There each pair gives one backslash, and one that is left over makes the quote ordinary. Between
    quotes, `""` is an ordinary quote too.
    """
    arguments: list[str] = []
    is_quoted, is_between, position = False, True, 0
    while token := _WINDOWS_TOKEN.match(line, position):
        text, position = token[0], token.end()
        if token["blank"] and not is_quoted:
            is_between = True
            continue
        if token["backslashes"]:
            pairs, odd = divmod(len(text), 2)
            text, position = "\\" * pairs + '"' * odd, position + odd
        elif token["quote"] and is_quoted and line.startswith('"', position):
            position += 1
        elif token["quote"]:
            text, is_quoted = "", not is_quoted
        if is_between:
            arguments.append("")
        arguments[-1] += text
        is_between = False
    return arguments


def lock_file(file: int) -> None:
    """Raises OSError if another has the lock. Closing the file releases it."""
    if sys.platform == "win32":
        import msvcrt

        msvcrt.locking(file, msvcrt.LK_NBLCK, 1)
    else:
        import fcntl

        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
