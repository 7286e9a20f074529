"""A `compile_commands.json` as jobs for clang. The compiler that an entry names is never run."""

import json
import os
import re
import shlex
from itertools import dropwhile
from pathlib import Path, PurePath

from linkplan.diagnostics import LinkplanError, Place, failure
from linkplan.toolchain.compiler import CompileJob

_LAUNCHER = re.compile(r"(.*/)?(s?ccache|buildcache|distcc|icecc|gomacc|env|time)|\w+=.*")


def parse_compile_commands(content: bytes, path: Path, name: str = "") -> list[CompileJob]:
    """The entries of the database at `path`, in order. Messages call it `name`."""
    name = name or str(path)
    try:
        entries = json.loads(content)
    except json.JSONDecodeError as problem:
        raise _invalid(problem.msg, Place(name, problem.lineno, problem.colno)) from None
    except (ValueError, RecursionError) as problem:
        raise _invalid(str(problem), Place(name)) from None
    if not isinstance(entries, list) or not entries:
        raise _invalid("it must be a list of one entry or more", Place(name))
    jobs = []
    for number, entry in enumerate(entries, 1):
        try:
            jobs.append(_job(entry, path.parent))
        except ValueError as problem:
            raise _invalid(f"entry {number}: {problem}", Place(name)) from None
    return jobs


def _job(entry: object, beside: Path) -> CompileJob:
    match entry:
        case {"directory": str(directory), "file": str(file), "arguments": list(words)}:
            pass
        case {"directory": str(directory), "file": str(file), "command": str(command)}:
            words = shlex.split(command)
        case _:
            raise ValueError("it needs `directory`, `file`, and `arguments` or `command`")
    if not all(isinstance(word, str) for word in words):
        raise ValueError("its `arguments` must all be strings")
    words = list(dropwhile(_LAUNCHER.fullmatch, words))
    if not words:
        raise ValueError("its command names no compiler")
    compiler, folder = PurePath(words[0]).name, beside / directory
    source = os.path.normpath(folder / file)
    # The command's own spelling of the file is kept, since it shows in __FILE__.
    spellings = [word for word in words[1:] if os.path.normpath(folder / word) == source]
    flags = [word for word in words[1:] if word != "--" and word not in spellings]
    if "++" in compiler:
        flags.insert(0, "--driver-mode=g++")
    if prefix := re.fullmatch(r"(\w+(?:-\w+){1,3})-(?:gcc|g\+\+|clang|clang\+\+)(-\d+)?", compiler):
        flags.insert(0, f"--target={prefix[1]}")
    versioned = re.search(r"clang(?:\+\+)?-(\d\d)$", compiler)
    version = int(versioned[1]) if versioned else None
    return CompileJob(spellings[0] if spellings else file, tuple(flags), str(folder), version)


def _invalid(problem: str, place: Place) -> LinkplanError:
    return failure("invalid-compile-commands", f"not a compilation database: {problem}", place)
