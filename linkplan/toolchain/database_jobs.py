"""The entries of a compilation database that a module takes, as jobs for clang."""

import os
import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path, PurePath
from typing import NamedTuple

from linkplan.diagnostics import Diagnostic, Place, failure, warning
from linkplan.globs import WILDCARD, Glob
from linkplan.host import relative_path
from linkplan.toolchain.compile_commands import DatabaseEntry, driver_named
from linkplan.toolchain.compiler import CompileJob

_NAMES_TARGET = re.compile(r"-target|--target=.+")
# GCC's value is the number of processes at link time. clang's is the kind of LTO.
_GCCS_LTO = re.compile(r"-flto=(?:\d+|auto|jobserver)")
_INCLUDES = ("-include", "-include-pch")
_ZIGS_DEFAULT_ABI = {"linux": "musl", "windows": "gnu"}


class Jobs(NamedTuple):
    jobs: list[CompileJob]
    warnings: list[Diagnostic]


def database_jobs(
    entries: Sequence[DatabaseEntry],
    place: Place,
    flags: Sequence[str],
    globs: Sequence[str],
    folders: Sequence[Path],
    file_flags: Sequence[tuple[str, Sequence[str]]],
) -> Jobs:
    """`flags` follow each entry's own, and then the `file_flags` of each glob that matches it.

    Of `globs`, the last that matches an entry decides whether it is taken. One that starts with `!`
    leaves it out. Every glob is relative to any of `folders`.
    """
    headers = [entry for entry in entries if entry.is_header]
    chosen = [entry for entry in entries if not entry.is_header]
    if globs and chosen:
        matching = _matcher(chosen, folders, place)
        is_taken = dict.fromkeys(chosen, globs[0].startswith("!"))
        for glob in globs:
            is_taken |= dict.fromkeys(matching(glob.removeprefix("!")), not glob.startswith("!"))
        chosen = [entry for entry in chosen if is_taken[entry]]
    compiled = [entry for entry in chosen if not entry.is_assembly]
    if not compiled:
        raise failure("no-match", "no entry that is left compiles to IR", place)
    more = {entry: list(flags) for entry in compiled}
    if file_flags:
        matching = _matcher(compiled, folders, place)
        for glob, added in file_flags:
            for entry in matching(glob):
                more[entry] += added
    jobs = [_job(entry, more[entry], headers, place) for entry in compiled]
    advice = "assemble it as the build does, and link its object with the generated one"
    warnings = [
        warning("entry-skipped", f"{entry.spelling} is assembly, not IR", place, help=advice)
        for entry in chosen
        if entry.is_assembly
    ]
    return Jobs(jobs, warnings)


def _matcher(
    entries: Sequence[DatabaseEntry], folders: Sequence[Path], place: Place
) -> Callable[[str], set[DatabaseEntry]]:
    """Returns a function that finds the entries whose source or output matches a glob."""
    starts = [folder.resolve() for folder in folders]
    by_file: dict[Path, list[DatabaseEntry]] = defaultdict(list)
    for entry in entries:
        for file in filter(None, (entry.spelling, entry.output)):
            by_file[entry.path(file).resolve()].append(entry)

    def matching(glob: str) -> set[DatabaseEntry]:
        files = [Path(os.path.normpath(start / glob)) for start in starts]
        if WILDCARD.search(glob):
            # A leading `**` also reaches sources that lie outside the folders.
            roots = {Path(file.anchor) for file in by_file if glob.startswith("**")}
            for start in {*starts, *roots}:
                files += filter(Glob(start, PurePath(glob)).matches, by_file)
        if found := {entry for file in files for entry in by_file.get(file, ())}:
            return found
        own = (file for file in by_file if by_file[file][0] is entries[0])
        names = dict.fromkeys(relative_path(file, start) for file in own for start in starts)
        message = f"no entry has a source or an output that matches `{glob}`"
        note = f"the first entry is matched by {', '.join(names)}"
        raise failure("no-match", message, place, notes=[note])

    return matching


def _job(
    entry: DatabaseEntry, more: Sequence[str], headers: list[DatabaseEntry], place: Place
) -> CompileJob:
    driver = driver_named(entry.compiler)
    own = ["-flto" if _GCCS_LTO.fullmatch(f) else f for f in _with_headers_as_text(entry, headers)]
    if driver.is_zig:
        own = list(_without_zigs_spellings(own))
    if not driver.is_clang:  # clang warns of other things than the compiler that the project knows
        own = [flag for flag in own if flag not in ("-Werror", "/WX", "-WX")]
    flags = [*own, *more]
    if driver.is_for_cpp or driver.is_cl:
        flags.insert(0, "--driver-mode=cl" if driver.is_cl else "--driver-mode=g++")
    # xcrun chooses the target by the SDK, and only Xcode knows its SDKs by name.
    is_for_device = entry.sdk and "macosx" not in entry.sdk.lower() and "-isysroot" not in flags
    if driver.target:
        flags.insert(0, f"--target={driver.target}")
    elif (driver.target is None or is_for_device) and not any(map(_NAMES_TARGET.fullmatch, flags)):
        raise failure(
            "unknown-compiler",
            f"{entry.spelling} is compiled by `{entry.compiler}`, whose target cannot be told",
            place,
            help="add `--target=TRIPLE` to the module's `flags`",
        )
    foreign = () if driver.is_clang else tuple(own)
    folder, version = str(entry.folder), driver.clang_version
    return CompileJob(entry.spelling, tuple(flags), folder, version, foreign, entry.environment)


def _without_zigs_spellings(flags: Sequence[str]) -> Iterator[str]:
    """`zig cc` is clang, but for its own names of targets and CPUs."""
    remaining = iter(flags)
    for flag in remaining:
        if _NAMES_TARGET.fullmatch(flag):
            triple = _triple_of_zig_target(flag.partition("=")[2] or next(remaining, ""))
            yield from [f"--target={triple}"] if triple else []
        elif flag.startswith(("-mcpu=", "-march=")):
            if not flag.endswith("=baseline"):
                yield flag.replace("_", "-").replace("-mcpu=x86-64", "-march=x86-64")
        else:
            yield flag


def _triple_of_zig_target(target: str) -> str:
    """Zig writes `x86-linux-gnu.2.17` for `i386-unknown-linux-gnu`. It is "" for this machine."""
    architecture, *others = target.split("-")
    if not others or "native" in (architecture, *others):
        return "" if architecture == "native" else target
    system, _, versions = others[0].partition(".")
    abi = others[1].partition(".")[0] if others[1:] else _ZIGS_DEFAULT_ABI.get(system, "none")
    is_apple = system in ("macos", "ios", "tvos", "watchos", "visionos")
    if is_apple:
        system += versions.partition("...")[0]
    words = [
        "i386" if architecture == "x86" else architecture,
        "apple" if is_apple else "unknown",
        "unknown" if system == "freestanding" else system,
    ]
    return "-".join(words if abi == "none" else [*words, abi])


def _with_headers_as_text(entry: DatabaseEntry, makers: Sequence[DatabaseEntry]) -> list[str]:
    """The flags of `entry`, changed to read each precompiled header's text instead.

    The precompiled file may not be built yet, or be stale, or be GCC's or another clang's. `makers`
    are the entries that precompile headers.
    """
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


def _included(file: str, entry: DatabaseEntry, makers: Sequence[DatabaseEntry]) -> str:
    """Meson gives GCC a bare name, and has only the precompiled file on the include path."""
    if entry.path(file).is_file():
        return file
    folders = [flag[2:] for flag in entry.flags if flag.startswith("-I")]
    found = (_maker(entry.path(folder) / f"{file}.gch", makers) for folder in (".", *folders))
    return next((str(maker.source) for maker in found if maker), file)


def _maker(precompiled: Path, makers: Sequence[DatabaseEntry]) -> DatabaseEntry | None:
    return next((one for one in makers if one.path(one.output) == precompiled), None)


def _made_from(precompiled: Path, makers: Sequence[DatabaseEntry]) -> list[str]:
    """The files whose text it holds; none if that cannot be told."""
    if maker := _maker(precompiled, makers):
        # CMake precompiles an empty source, with the real header forced into it.
        forced = [file for option, file in _options(maker.flags) if option == "-include" and file]
        return [*forced, str(maker.source)]
    header = precompiled.parent / precompiled.stem
    return [str(header)] if precompiled.suffix in (".pch", ".gch") and header.is_file() else []
