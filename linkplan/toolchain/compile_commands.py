"""A `compile_commands.json` as its entries. The compiler that an entry names is never run."""

import json
import os
import re
from itertools import pairwise, takewhile
from pathlib import Path, PurePath, PureWindowsPath
from typing import NamedTuple

from linkplan import host
from linkplan.diagnostics import LinkplanError, Place, failure
from linkplan.host import split_command_line

# shlex keeps the backslash of `\$` and of a backtick in double quotes. CMake writes `$` as `\$$`.
_ESCAPE = re.compile(r"(?<!\S)'[^']*'(?!\S)|\\(?P<bare>[$`])(?:(?<=\$)\$)?|\\.")
_LANGUAGES_BY_SUFFIX = {
    **dict.fromkeys((".s", ".sx", ".asm", ".nasm"), "assembler"),
    **dict.fromkeys((".h", ".hh", ".hpp", ".hxx"), "c-header"),
}

# Each launcher, and those of its options that take the next word as their value.
_LAUNCHERS = {
    **dict.fromkeys(("ccache", "sccache", "buildcache", "distcc", "icecc", "gomacc"), ()),
    "env": ("-u", "--unset"),
    "time": ("-f", "-o"),
    "nice": ("-n",),
    "xcrun": ("-sdk", "--sdk", "-toolchain", "--toolchain"),
    "cmake -E env": ("--modify",),
    "cmake -E time": (),
}
_ASSIGNMENT = re.compile(r"(\w+)=(.*)", re.S)
_MODIFICATION = re.compile(r"(\w+)=(\w+):(.*)", re.S)

# The parts of a compiler's name.
_DRIVER = re.compile(r".*(?:clang|cc|cpp|cl|\+\+)[0-9.]*")
_CLANG_VERSION = re.compile(r"clang(?:\+\+|-cl)?-?(\d\d)(?:\.\d+)*$")
_ARCHITECTURE = re.compile(
    r"x86_64h?|amd64|i[3-9]86|(?:aarch64|arm64)(?:_be|_32|e|ec)?|(?:arm|thumb)(?:eb)?(?:v\d[\w.]*)?"
    r"|riscv(?:32|64)(?:be)?|loongarch(?:32|64)|mips(?:isa)?(?:32|64)?(?:r6)?(?:el)?|s390x|systemz"
    r"|(?:powerpc|ppc)(?:32|64)?(?:le|spe)?|sparc(?:64|v9|el)?|wasm(?:32|64)|nvptx(?:64)?|amdgcn"
    r"|r600|spirv?(?:32|64)?|bpf(?:e[bl])?|avr|hexagon|lanai|m68k|msp430|ve|xcore|xtensa|csky|arc"
)
# As in `musl-gcc`: wrappers that compile for the machine that they run on.
_NATIVE_PREFIXES = ("c89", "c99", "musl", "llvm", "afl", "hfuzz", "ccache")
_EMSCRIPTEN = ("emcc", "em++")
# The cross compilers of Arm, TI, IAR, Green Hills, Renesas, Microchip and others name no triple.
_VENDORS_COMPILER = re.compile(
    r"armcc|(?:ti)?armclang|armcl|cl(?:6x|7x|55|430|2000|pru)|c29clang|icc\w+|xc(?:8|16|32)"
    r"|c[cx](?:arm|thumb|ppc|mips|rh850|v850|riscv|tri|rx|rl|rh)\w*|cctc|dcc|sdcc|qcc|q\+\+"
    r"|wasi(?:cc|c\+\+)"
)
_CL = re.compile(r"(?:.*clang-)?cl(?:-[0-9.]+)?")
_ZIG = re.compile(r"zig(?: cc| c\+\+)?")
_EXTENSION = re.compile(r"\.(?:exe|bat|cmd|py|sh)(?= |$)")


class DatabaseEntry(NamedTuple):
    compiler: str
    flags: tuple[str, ...]
    spelling: str  # of the source, as the command has it, since that shows in __FILE__
    folder: Path  # where the command runs
    output: str  # "" if the entry does not say
    environment: tuple[tuple[str, str | None], ...] = ()  # what the command sets or unsets
    sdk: str = ""  # as given to xcrun

    def path(self, file: str) -> Path:
        return Path(os.path.normpath(self.folder / file))

    @property
    def source(self) -> Path:
        return self.path(self.spelling)

    @property
    def is_assembly(self) -> bool:
        return self._language.startswith("assembler")

    @property
    def is_header(self) -> bool:
        """Whether it makes a precompiled header."""
        return self._language.endswith("-header") or "-emit-pch" in self.flags

    @property
    def _language(self) -> str:
        by_suffix = _LANGUAGES_BY_SUFFIX.get(PurePath(self.spelling).suffix.lower(), "")
        return value_of("-x", self.flags) or by_suffix


def parse_compile_commands(content: bytes, path: Path, name: str) -> list[DatabaseEntry]:
    """The entries of the database at `path`, in order. Messages call it `name`."""
    try:
        written = json.loads(content)
    except json.JSONDecodeError as problem:
        raise _invalid(problem.msg, Place(name, problem.lineno, problem.colno)) from None
    except (ValueError, RecursionError) as problem:
        raise _invalid(str(problem), Place(name)) from None
    if not isinstance(written, list) or not written:
        raise _invalid("it must be a list of one entry or more", Place(name))
    entries = []
    for number, entry in enumerate(written, 1):
        try:
            entries.append(_entry(entry, path.parent))
        except ValueError as problem:
            raise _invalid(f"entry {number}: {problem}", Place(name)) from None
    return entries


def _entry(entry: object, beside: Path) -> DatabaseEntry:
    match entry:
        case {"directory": str(directory), "file": str(file), "arguments": list(words), **others}:
            pass
        case {"directory": str(directory), "file": str(file), "command": str(command), **others}:
            words = _words_of(command)
        case _:
            raise ValueError("it needs `directory`, `file`, and `arguments` or `command`")
    if not all(isinstance(word, str) for word in words):
        raise ValueError("its `arguments` must all be strings")
    (compiler, *words), environment, sdk = _without_launchers(words)
    driver = driver_named(compiler)
    if driver.is_zig and words:  # `zig cc` or `zig c++`
        compiler = f"{compiler} {words.pop(0)}"
    is_cl = driver.is_cl or "--driver-mode=cl" in words
    if is_cl:
        words = [part for word in words for part in _with_source_apart(word)]
    folder = beside / directory
    source = os.path.normpath(folder / file)
    spellings = [word for word in words if os.path.normpath(folder / word) == source]
    flags = tuple(word for word in words if word != "--" and word not in spellings)
    # The flag comes first: CMake's Makefiles give an `output` that is not relative to `directory`.
    output = (value_of("/Fo", flags) or value_of("-Fo", flags)) if is_cl else value_of("-o", flags)
    output = output.removeprefix(":") or str(others.get("output", ""))
    spelling = spellings[0] if spellings else file
    return DatabaseEntry(compiler, flags, spelling, folder, output, tuple(environment.items()), sdk)


def _with_source_apart(word: str) -> list[str]:
    """cl's `/Tca.x` names a source and says that it is C. That is `/TC a.x`."""
    found = re.fullmatch(r"[/-]T([cp])(.*)", word)
    return [f"/T{found[1].upper()}", *filter(None, [found[2]])] if found else [word]


def _words_of(command: str) -> list[str]:
    if not host.IS_WINDOWS:
        command = _ESCAPE.sub(lambda found: found["bare"] or found[0], command)
    return split_command_line(command)


def value_of(option: str, flags: tuple[str, ...]) -> str:
    """The last value of an option that is written as `-x c`, or as `-xc`."""
    values = [
        following if flag == option else flag.removeprefix(option)
        for flag, following in pairwise((*flags, ""))
        if flag.startswith(option)
    ]
    return values[-1] if values else ""


def _invalid(problem: str, place: Place) -> LinkplanError:
    return failure("invalid-compile-commands", f"not a compilation database: {problem}", place)


def _without_launchers(words: list[str]) -> tuple[list[str], dict[str, str | None], str]:
    """Takes `ccache`, `env` and the like off a command. Raises ValueError if it cannot.

    Returns the rest, the variables that they set (None for unset), and the SDK that xcrun is given.
    """
    rest, sdk, launcher = list(words), "", ""
    environment: dict[str, str | None] = {}
    while rest:
        program = PureWindowsPath(rest[0]).name.removesuffix(".exe")  # either kind of slash
        name = " ".join([program, *rest[1:3]]) if program == "cmake" else program
        if assignment := _ASSIGNMENT.fullmatch(rest[0]):
            environment[assignment[1]] = assignment[2]
            del rest[0]
        elif launcher and rest[0].startswith("-"):
            option, _, value = rest.pop(0).partition("=")
            if option in _LAUNCHERS[launcher] and rest and not value:
                value = rest.pop(0)
            if option in ("-u", "--unset"):
                environment[value] = None
            elif option in ("-sdk", "--sdk"):
                sdk = value
            elif option == "--modify":
                _modify(environment, value)
            elif launcher == "env" and option.startswith(("-C", "--chdir", "-S", "--split")):
                raise ValueError(f"`env {option}` is not supported")
        elif name in _LAUNCHERS:
            launcher = name
            del rest[: len(name.split())]
        else:
            return rest, environment, sdk
    raise ValueError("its command names no compiler")


def _modify(environment: dict[str, str | None], change: str) -> None:
    """CMake's `NAME=OPERATION:VALUE`. A list starts empty: the build's own value is not known."""
    found = _MODIFICATION.fullmatch(change)
    if not found:
        raise ValueError(f"`--modify {change}` is not NAME=OPERATION:VALUE")
    name, operation, value = found.groups()
    if operation == "reset":
        environment.pop(name, None)
    elif operation in ("set", "unset"):
        environment[name] = value if operation == "set" else None
    else:
        separator = {"path": os.pathsep, "cmake": ";"}.get(operation.partition("_")[0], "")
        old = environment.get(name)
        parts = (old, value) if operation.endswith("append") else (value, old)
        environment[name] = separator.join(filter(None, parts))


class Driver(NamedTuple):
    target: str | None = ""  # "" for this machine; None if the name does not tell
    is_for_cpp: bool = False
    clang_version: int | None = None
    is_clang: bool = False
    is_cl: bool = False  # it takes the options of Microsoft's cl
    is_zig: bool = False


def driver_named(program: str) -> Driver:
    """What a compiler's name says, read as clang reads its own.

    `i686-w64-mingw32-g++-posix` is a target, then the driver, then words that tell builds apart.
    """
    name = _EXTENSION.sub("", PureWindowsPath(program).name.lower())  # either kind of slash
    version = _CLANG_VERSION.search(name)
    is_zig = bool(_ZIG.fullmatch(name))
    return Driver(
        target="" if is_zig else _target_in(name),
        is_for_cpp="++" in name,
        clang_version=int(version[1]) if version else None,
        is_clang="clang" in name or is_zig,
        is_cl=bool(_CL.fullmatch(name)),
        is_zig=is_zig,
    )


def _target_in(name: str) -> str | None:
    words = name.split("-")
    if name in _EMSCRIPTEN:
        return "wasm32-unknown-emscripten"
    if _VENDORS_COMPILER.fullmatch(words[0]):
        return None
    prefix = list(takewhile(lambda word: not _DRIVER.fullmatch(word), words))
    if not prefix or prefix == words:
        return None if any(map(_ARCHITECTURE.fullmatch, words)) else ""
    if _ARCHITECTURE.fullmatch(words[0]):
        return "-".join(prefix)
    return "" if prefix[0] in _NATIVE_PREFIXES else None
