"""A `compile_commands.json` as jobs for clang. The compiler that an entry names is never run."""

import json
import os
import re
import shlex
from itertools import dropwhile
from pathlib import Path

from linkplan.diagnostics import LinkplanError, Place, failure
from linkplan.toolchain.compiler import CompileJob
from linkplan.toolchain.driver_names import driver_named

_LAUNCHER = re.compile(r"(.*/)?(s?ccache|buildcache|distcc|icecc|gomacc|env|time)|\w+=.*")
_NAMES_TARGET = re.compile(r"-target|--target=.+")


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
    driver, folder = driver_named(words[0]), beside / directory
    source = os.path.normpath(folder / file)
    # The command's own spelling of the file is kept, since it shows in __FILE__.
    spellings = [word for word in words[1:] if os.path.normpath(folder / word) == source]
    flags = [word for word in words[1:] if word != "--" and word not in spellings]
    if driver.is_for_cpp:
        flags.insert(0, "--driver-mode=g++")
    if driver.target:
        flags.insert(0, f"--target={driver.target}")
    elif driver.target is None and not any(map(_NAMES_TARGET.fullmatch, flags)):
        raise failure(
            "unknown-compiler",
            f"{file} is compiled by `{words[0]}`, and its target cannot be told from that name",
            help="add `--target=TRIPLE` to the module's `flags`",
        )
    spelling = spellings[0] if spellings else file
    return CompileJob(spelling, tuple(flags), str(folder), driver.clang_version)


def _invalid(problem: str, place: Place) -> LinkplanError:
    return failure("invalid-compile-commands", f"not a compilation database: {problem}", place)
