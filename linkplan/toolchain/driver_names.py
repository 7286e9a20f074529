"""What a compiler's name says, read as clang reads its own.

`i686-w64-mingw32-g++-posix` is a target, then the driver, then words that tell builds apart.
"""

import re
from itertools import takewhile
from pathlib import PureWindowsPath
from typing import NamedTuple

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
_ZIGS_DEFAULT_ABI = {"linux": "musl", "windows": "gnu"}
_EXTENSION = re.compile(r"\.(?:exe|bat|cmd|py|sh)(?= |$)")


class Driver(NamedTuple):
    target: str | None = ""  # "" is this machine, and None cannot be told
    is_for_cpp: bool = False
    clang_version: int | None = None
    is_clang: bool = False
    is_cl: bool = False  # it takes the options of Microsoft's cl
    is_zig: bool = False


def driver_named(program: str) -> Driver:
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


def triple_of_zig_target(target: str) -> str:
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
