"""What the fields of a record stand for: strings, signed numbers, keywords and flags.

The text of what is optional comes with a space before it.
"""

from collections.abc import Sequence
from functools import cache

from linkplan.bitcode.reading.faults import Malformed, Unknown, known
from linkplan.bitcode.records import FunctionCode
from linkplan.ir.tables.keywords import CALLING_CONVENTIONS, LINKAGES, Enumeration
from linkplan.ir.tables.opcodes import FAST_MATH, GEP_FLAGS, OPCODES, PREDICATES, Opcode

ALIGNMENTS = (0, *(1 << power for power in range(33)))
ALIGN_CLAUSES = tuple(f", align {size}" if size else "" for size in ALIGNMENTS)
# Zig still writes the codes that these four had until LLVM 3.6.
LINKAGE_NAMES = {1: "weak", 4: "linkonce", 10: "weak_odr", 11: "linkonce_odr"} | LINKAGES.names


def characters(operands: Sequence[int]) -> str:
    """One character for each byte. Where `char` is signed, LLVM sign-extends those above 127."""
    try:
        return bytes(operands).decode("latin-1")
    except ValueError:
        return bytes(operand & 255 for operand in operands).decode("latin-1")


def decode_signed(operand: int) -> int:
    """The sign is the lowest bit, and minus zero stands for the least 64-bit number."""
    return (-(operand >> 1) or -(1 << 63)) if operand & 1 else operand >> 1


def as_signed(value: int, width: int = 64) -> int:
    """From two's complement."""
    sign = 1 << width - 1
    return (value % (2 * sign) ^ sign) - sign


def wide_integer(words: Sequence[int], width: int) -> int:
    """A signed number of `width` bits, from its 64-bit words."""
    if not width:
        raise Malformed("an integer has no bits")
    raw = b"".join((decode_signed(word) % (1 << 64)).to_bytes(8, "little") for word in words)
    value = int.from_bytes(raw, "little")
    return value if value.bit_length() < width else as_signed(value, width)


def read_range(record: Sequence[int], at: int, width: int) -> tuple[str, int]:
    """The text `low, high` of the range that starts at field `at`, and the index after it."""
    if width <= 64:
        return f"{decode_signed(record[at])}, {decode_signed(record[at + 1])}", at + 2
    high_words, low_words = divmod(record[at], 1 << 32)
    middle = at + 1 + low_words
    low = wide_integer(record[at + 1 : middle], width)
    high = wide_integer(record[middle : middle + high_words], width)
    return f"{low}, {high}", middle + high_words


def word(words: Enumeration, code: int) -> str:
    return known(words.names, code, words.what)


@cache
def optional_word(words: Enumeration, code: int) -> str:
    """The keyword with this code, or "" for the code 0."""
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
