"""Commands that use a precompiled header, changed to read the header itself.

The precompiled file may not be built yet, or be stale, or be GCC's or another clang's.
"""

from collections.abc import Iterator, Sequence
from pathlib import Path

from linkplan.toolchain.compile_commands import Entry

_INCLUDES = ("-include", "-include-pch")


def with_headers_as_text(entry: Entry, makers: Sequence[Entry]) -> list[str]:
    """The flags of `entry`. `makers` are the entries that precompile headers."""
    flags, headers = [], []
    for option, file in _options(entry.flags):
        if not file:
            flags.append(option)
        elif option == "-include":
            headers.append(_included(file, entry, makers))
        elif sources := _made_from(entry.path(file), makers):
            headers += sources
        else:
            flags += [option, file]
    # Given to the driver, `-include a.h` would pick up an a.h.gch or a.h.pch beside it.
    for header in dict.fromkeys(headers):
        flags += ["-Xclang", "-include", "-Xclang", header]
    return flags


def _options(flags: Sequence[str]) -> Iterator[tuple[str, str]]:
    """Each of _INCLUDES with its file, with or without `-Xclang`, and each other word with ""."""
    rest = list(reversed(flags))
    while rest:
        if rest[-1] == "-Xclang" and len(rest) >= 4 and rest[-2] in _INCLUDES:
            yield rest[-2], rest[-4]
            del rest[-4:]
        elif rest[-1] in _INCLUDES and len(rest) >= 2:
            yield rest.pop(), rest.pop()
        else:
            yield rest.pop(), ""


def _included(file: str, entry: Entry, makers: Sequence[Entry]) -> str:
    """Meson gives GCC a bare name, and has only the precompiled file on the include path."""
    if entry.path(file).is_file():
        return file
    folders = [flag[2:] for flag in entry.flags if flag.startswith("-I")]
    found = (_maker(entry.path(folder) / f"{file}.gch", makers) for folder in (".", *folders))
    return next((str(maker.source) for maker in found if maker), file)


def _maker(precompiled: Path, makers: Sequence[Entry]) -> Entry | None:
    return next((one for one in makers if one.path(one.output) == precompiled), None)


def _made_from(precompiled: Path, makers: Sequence[Entry]) -> list[str]:
    """The files whose text it holds; none if that cannot be told."""
    if maker := _maker(precompiled, makers):
        # CMake precompiles an empty source, with the real header forced into it.
        forced = [file for option, file in _options(maker.flags) if option == "-include" and file]
        return [*forced, str(maker.source)]
    header = precompiled.parent / precompiled.stem
    return [str(header)] if precompiled.suffix in (".pch", ".gch") and header.is_file() else []
