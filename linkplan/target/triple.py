"""Target triples: which spellings mean one target, and what a triple says about the object file."""

import re
from functools import lru_cache
from typing import NamedTuple

from linkplan.regexes import regex

_ARCHITECTURE_ALIASES = {
    "amd64": "x86_64",
    "arm64": "aarch64",
    "arm64_32": "aarch64_32",
    "i486": "i386",
    "i586": "i386",
    "i686": "i386",
    "ppc": "powerpc",
    "ppc64": "powerpc64",
    "ppc64le": "powerpc64le",
    "systemz": "s390x",
}
_GENERIC_VENDORS = frozenset({"", "unknown", "pc", "none", "w64", "redhat", "suse", "alpine"})
_SYSTEM_ALIASES = {
    "darwin": "macosx",
    "macos": "macosx",
    "wasi": "wasip1",
    "win": "windows",
    "none": "",
    "unknown": "",
}
_DEFAULT_ENVIRONMENTS = {"linux": "gnu", "windows": "msvc"}
# What shows that the vendor was left out, as in `x86_64-linux-gnu` and `arm-none-eabi`.
_SYSTEM = regex(r"linux|windows|win32|mingw|darwin|macos|wasi|emscripten|fuchsia|\w+bsd|cuda")
_ENVIRONMENT = regex(r"eabi|elf|gnu|musl|android")
_VERSIONED = regex(r"(.*?)((?:[0-9]{1,9}(?:\.[0-9]{1,9})*)?)", re.DOTALL)
_LIBRARY_VERSION = regex(r"[0-9](?:\.[0-9]+)+$")  # as in Zig's `gnu2.31.0` and `gnux322.31.0`
_FORMATS_BY_ARCHITECTURE = {"wasm": "Wasm", "nvptx": "PTX", "spir": "SPIR-V", "dxil": "DXContainer"}
_FORMATS_BY_SYSTEM = {"windows": "COFF", "uefi": "COFF", "aix": "XCOFF", "zos": "GOFF"}
_FORMATS_BY_SYSTEM |= dict.fromkeys("macosx ios tvos watchos xros driverkit".split(), "Mach-O")
_FORMATS_BY_SUFFIX = {"xcoff": "XCOFF", "coff": "COFF", "elf": "ELF", "macho": "Mach-O"}


class Triple(NamedTuple):
    """A triple's parts, each in one spelling. What is unknown or generic is ""."""

    architecture: str
    vendor: str
    system: str
    environment: str
    version: tuple[int, ...]  # of the system


@lru_cache(maxsize=256)
def parse_triple(text: str) -> Triple:
    architecture, *rest = text.split("-")
    if rest and _SYSTEM.match(rest[0]):
        rest.insert(0, "")
    if len(rest) == 2 and _ENVIRONMENT.match(rest[1]):
        rest.insert(1, "")
    vendor, written_system = (*rest, "", "")[:2]
    system, version = _split_version(written_system)
    environment = "-".join(rest[2:]).removeprefix("unknown")
    if system == "mingw":
        system, environment = "windows", "gnu"
    if system == "darwin" and version:
        version = (10, version[0] - 4) if version[0] < 20 else (version[0] - 9,)
    system = _SYSTEM_ALIASES.get(system, system)
    if environment.startswith(("msvc", "android")):
        environment = _split_version(environment)[0]
    environment = _LIBRARY_VERSION.sub("", environment)
    return Triple(
        _ARCHITECTURE_ALIASES.get(architecture, architecture),
        "" if vendor in _GENERIC_VENDORS else vendor,
        system,
        environment or _DEFAULT_ENVIRONMENTS.get(system, ""),
        version,
    )


def same_target(first: str, second: str) -> bool:
    """Whether code for both may be linked."""
    return not differing_parts(first, second)


def differing_parts(first: str, second: str) -> list[str]:
    """What keeps two triples from being one target, such as ["architecture", "system"]."""
    if _fits_any(first, like=second) or _fits_any(second, like=first):
        return []
    parts = zip(Triple._fields, _identity(first), _identity(second), strict=True)
    return [name for name, ours, theirs in parts if ours != theirs]


def merged_triple(destination: str, source: str) -> str:
    """The triple of a link's result: the destination's, unless the source's says more."""
    if not destination or _fits_any(source, like=destination):
        return destination or source
    ours, theirs = parse_triple(destination), parse_triple(source)
    is_later = theirs.vendor == "apple" and theirs.version > ours.version
    return source if is_later or _fits_any(destination, like=source) else destination


def is_unknown(triple: str) -> bool:
    """Whether it names no target at all, as llvmlite's `unknown-unknown-unknown`."""
    return set(triple.split("-")) == {"unknown"}


def is_of_libdevice(triple: str) -> bool:
    """CUDA's libdevice is written to fit every NVPTX target."""
    return triple in ("nvptx64-nvidia-gpulibs", "nvptx-unknown-unknown")


def architecture(triple: str) -> str:
    """`x86_64`, `i386`, `aarch64`, ...; "" for an empty triple."""
    return parse_triple(triple).architecture


def object_format(triple: str) -> str:
    """`ELF`, `Mach-O`, `COFF`, `Wasm`, `XCOFF`, `PTX`, ... An empty triple counts as ELF."""
    parts = parse_triple(triple)
    for suffix, name in _FORMATS_BY_SUFFIX.items():
        if parts.environment.endswith(suffix):
            return name
    for prefix, name in _FORMATS_BY_ARCHITECTURE.items():
        if parts.architecture.startswith(prefix):
            return name
    return _FORMATS_BY_SYSTEM.get(parts.system, "ELF")


def _fits_any(triple: str, *, like: str) -> bool:
    """Whether `triple` is so vague that it goes with the target `like`."""
    return not triple or is_unknown(triple) or (is_of_libdevice(triple) and like[:5] == "nvptx")


def _identity(triple: str) -> Triple:
    """Equal for two triples just if they are one target."""
    parts = parse_triple(triple)
    # ARM and Thumb code call each other; each function's features say which it is.
    architecture = re.sub("^thumb", "arm", parts.architecture)
    # Without a profile, a version from 7 on means the application profile: `armv8` is `armv8a`.
    architecture = re.sub(r"^(arm(?:eb)?v[7-9](?:\.\d)?)a$", r"\1", architecture)
    return parts._replace(architecture=architecture, version=())


def _split_version(text: str) -> tuple[str, tuple[int, ...]]:
    found = _VERSIONED.fullmatch(text)
    if not found or not found[2] or found[1] in ("wasip", "ps"):
        return text, ()
    return found[1], tuple(map(int, found[2].split(".")))
