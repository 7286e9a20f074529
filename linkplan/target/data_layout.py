"""Whether a data layout is well formed, and whether two are those of one target.

LLVM's releases have changed most targets' layouts. Each form that a layout has had is an edition,
and all its editions are one target. The steps between them are those that LLVM's bitcode reader
takes (UpgradeDataLayoutString), and those seen in clang's layouts.
"""

import re
from functools import lru_cache
from typing import NamedTuple

from linkplan.ir.data_layout import DEFAULT_ALIGNMENTS
from linkplan.regexes import regex
from linkplan.target.triple import parse_triple

_PART = regex(
    r"[eE]|m:[a-z]|[SPAG]\d+|F[in]\d+|p[ue]*\d*(?:\([^():]+\))?(?::\d+){2,4}|[ifv]\d+(?::\d+){1,2}"
    r"|a\d*(?::\d+){1,2}|s[\d:]*|n\d+(?::\d+)*|ni(?::\d+)+"
)
_LATER_PART = regex(r"(?![eEmSPAGFpifvasn])[a-zA-Z][\w:]*")


@lru_cache(maxsize=64)
def layout_fault(layout: str, *, is_open: bool = False) -> str:
    """What is wrong with it, or "". If `is_open`, it may have a later LLVM's kinds of part."""
    for part in layout.split("-") if layout else ():
        if not (_PART.fullmatch(part) or (is_open and _LATER_PART.fullmatch(part))):
            return f"the data layout has a bad part `{part}`"
        if part[0] in "pifva" and not all(map(_is_alignment, _alignments(part))):
            return f"the data layout has a bad part `{part}`: an alignment is 2^n bytes, in bits"
    return ""


def _alignments(part: str) -> list[str]:
    numbers = part.split(":")[1:]
    return numbers[1:3] if part[0] == "p" else numbers


def _is_alignment(bits: str) -> bool:
    return len(bits) < 8 and int(bits) % 8 == 0 and int(bits).bit_count() <= 1


class LayoutDifference(NamedTuple):
    """One part of a layout, in two editions. "" is a part that is left out."""

    old: str
    new: str


_X86, _AARCH64 = "x86_64|i386", "aarch64|arm64"
# For the triples that start so: a part that was added, or `old>new`.
_STEPS = (
    (f"{_X86}|{_AARCH64}", "p270:32:32 p271:32:32 p272:64:64"),
    (f"(?!.*iamcu)(?:{_X86}|sparc|mips(?:isa)?64|powerpc64|wasm|nvptx|bpf)", "i128:128"),
    ("i386-windows-msvc", "f80:32>f80:128"),
    ("powerpc64-", "Fi64"),
    (f"{_AARCH64}|powerpc", "Fn32"),
    ("powerpc.*-aix", "f64:32:64"),
    ("arm(?!64)|thumb", "Fi8"),
    ("riscv64|loongarch64", "n64>n32:64"),
    ("s390x", "v128:64 S64"),
    ("avr", "n8>n8:16"),
    ("wasm", "m:e p10:8:8 p20:8:8 ni:1:10:20 ni:1>ni:1:10:20 ni:1"),
    ("nvptx", "p6:32:32 p7:32:32 i256:256"),
    ("spir", "G1"),
    ("spirv", "n8:16:32:64"),
    ("amdgcn|r600", "m:e G1"),
    ("amdgcn", "ni:7:8:9 ni:7:8 ni:7 ni:7>ni:7:8:9 ni:7:8>ni:7:8:9 ni:7>ni:7:8"),
    ("amdgcn", "p7:160:256:256:32 p8:128:128:128:48 p8:128:128 p8:128:128>p8:128:128:128:48"),
    ("amdgcn", "p9:192:256:256:32 " + " ".join(f"p{space}:32:32" for space in range(10, 16))),
)
_AFTER_LLVM_22 = regex(r"S64|p1[0-5]:32:32")
_SUBJECT = regex(r"ni|(?:p[ue]*|[ifv])\d*|.", re.DOTALL)


def layout_differences(first: str, second: str) -> list[LayoutDifference]:
    """The parts in which two layouts differ, however they are ordered or spelled."""
    ours, theirs = _parts(first), _parts(second)
    pairs = (LayoutDifference(ours.get(key, ""), theirs.get(key, "")) for key in ours | theirs)
    return [pair for pair in pairs if pair.old != pair.new]


@lru_cache(maxsize=256)
def conflicts(first: str, second: str, triple: str) -> tuple[LayoutDifference, ...]:
    """The differences between two data layouts that no release of LLVM explains."""
    steps = _steps(triple)
    return tuple(
        c for c in layout_differences(first, second) if c not in steps and c[::-1] not in steps
    )


@lru_cache(maxsize=256)
def is_later_edition(layout: str, than: str, triple: str) -> bool:
    changes = set(layout_differences(than, layout))
    return bool(than and changes) and changes.issubset(_steps(triple))


@lru_cache(maxsize=64)
def latest_edition(layout: str, triple: str) -> str:
    """`layout` as LLVM 22 has it. Of two steps from one part, the first is taken."""
    parts = {_subject(part): part for part in layout.split("-")}
    for old, new in _steps(triple) if layout else ():
        if parts.get(_subject(new), "") == old and not _AFTER_LLVM_22.fullmatch(new):
            parts[_subject(new)] = new
    return "-".join(parts.values())


def _steps(triple: str) -> tuple[LayoutDifference, ...]:
    parts = parse_triple(triple)
    name = f"{parts.architecture}-{parts.system}-{parts.environment}"
    steps = (step for start, some in _STEPS if re.match(start, name) for step in some.split())
    return tuple(LayoutDifference(*step.rpartition(">")[::2]) for step in steps)


def _parts(layout: str) -> dict[str, str]:
    """By what each is about, in its shortest spelling. One that states the default is left out."""
    parts = {_subject(part): part for part in map(_shortest, layout.split("-")) if part}
    defaults = f"{DEFAULT_ALIGNMENTS}-e-p:64:64-S0-P0-A0-G0".split("-")
    return {key: part for key, part in parts.items() if part not in defaults}


def _subject(part: str) -> str:
    """`i64` for `i64:32:64`, `p7` for `p7:160:256`, `S` for `S128`."""
    return "e" if part == "E" else "".join(_SUBJECT.findall(part)[:1])


def _shortest(part: str) -> str:
    """A preferred alignment defaults to the required one, and an index's width to the pointer's."""
    head, *numbers = part.split(":")
    head = {"p0": "p", "a0": "a"}.get(head, head)
    is_pointer = head.startswith("p")
    if is_pointer and len(numbers) == 4 and numbers[3] == numbers[0]:
        numbers.pop()
    is_aligned = is_pointer or head.startswith(("i", "f", "v"))
    if is_aligned and len(numbers) == 2 + is_pointer and numbers[-1] == numbers[-2]:
        numbers.pop()
    return ":".join([head, *numbers])
