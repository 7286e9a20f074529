"""The text that bitcode's small numbers stand for. What is optional comes with a space before."""

from functools import cache

from linkplan.bitcode.reading.faults import Unknown, known
from linkplan.bitcode.records import FunctionCode
from linkplan.ir.tables.keywords import CALLING_CONVENTIONS, LINKAGES, Enumeration
from linkplan.ir.tables.opcodes import FAST_MATH, GEP_FLAGS, OPCODES, PREDICATES, Opcode

ALIGNMENTS = (0, *(1 << power for power in range(33)))
ALIGN_CLAUSES = tuple(f", align {size}" if size else "" for size in ALIGNMENTS)
# Zig still writes the codes that these four had until LLVM 3.6.
LINKAGE_NAMES = {1: "weak", 4: "linkonce", 10: "weak_odr", 11: "linkonce_odr"} | LINKAGES.names


def word(words: Enumeration, code: int) -> str:
    return known(words.names, code, words.what)


@cache
def optional_word(words: Enumeration, code: int) -> str:
    """Where 0 stands for no word."""
    return word(words, code) if code else ""


def set_bits(words: Enumeration, flags: int) -> list[str]:
    """The words of the bits that are set, lowest first."""
    return [word(words, bit) for bit in range(flags.bit_length()) if flags >> bit & 1]


def split_masks(masks: dict[str, int], flags: int) -> tuple[list[str], int]:
    """The first names whose masks make up `flags`, and the bits that have no name."""
    names = []
    for name, mask in masks.items():
        if mask and flags & mask == mask:
            names.append(name)
            flags ^= mask
    return names, flags


@cache
def calling_convention(code: int, version: int) -> str:
    return f" {CALLING_CONVENTIONS.name_in(version, code) or f'cc{code}'}" if code else ""


@cache
def fast_math(flags: int) -> str:
    words = set_bits(FAST_MATH, flags)
    if "fast" in words or len(words) == len(FAST_MATH.words) - 1:
        return " fast"
    return "".join(f" {each}" for each in sorted(words, key=lambda each: each != "reassoc"))


@cache
def gep_flags(flags: int) -> str:
    words = set_bits(GEP_FLAGS, flags)
    return "".join(f" {each}" for each in words if each != "nusw" or "inbounds" not in words)


@cache
def operator(record: int, code: int, flags: int = 0, is_floating: bool = False) -> str:
    """A unary or binary operator or a cast, with its flags."""
    for opcode in OPCODES.values():
        fits = record != FunctionCode.BINARY or is_floating == (opcode.takes == "float")
        if fits and (opcode.record, opcode.operator) == (record, code):
            return _with_flags(opcode, flags)
    raise Unknown(f"operator {code} of instruction record {record}")


@cache
def comparison(predicate: int, flags: int = 0) -> str:
    opcode = "icmp" if predicate in PREDICATES["icmp"].names else "fcmp"
    return f"{_with_flags(OPCODES[opcode], flags)} {word(PREDICATES[opcode], predicate)}"


def _with_flags(opcode: Opcode, flags: int) -> str:
    if "fast" in opcode.flags:
        return opcode.name + fast_math(flags)
    return " ".join([opcode.name, *set_bits(opcode.flags, flags)])
