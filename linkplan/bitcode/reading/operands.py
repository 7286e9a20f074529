"""Strings and signed numbers, from a record's operands."""

from collections.abc import Sequence

from linkplan.bitcode.reading.faults import Malformed


def characters(operands: Sequence[int]) -> str:
    """One character for each byte. Where `char` is signed, LLVM sign-extends those above 127."""
    try:
        return bytes(operands).decode("latin-1")
    except ValueError:
        return bytes(operand & 255 for operand in operands).decode("latin-1")


def signed(operand: int) -> int:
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
    raw = b"".join((signed(word) % (1 << 64)).to_bytes(8, "little") for word in words)
    value = int.from_bytes(raw, "little")
    return value if value.bit_length() < width else as_signed(value, width)


def read_range(record: Sequence[int], at: int, width: int) -> tuple[str, int]:
    """`low, high`, and the index after them."""
    if width <= 64:
        return f"{signed(record[at])}, {signed(record[at + 1])}", at + 2
    high_words, low_words = divmod(record[at], 1 << 32)
    middle = at + 1 + low_words
    low = wide_integer(record[at + 1 : middle], width)
    high = wide_integer(record[middle : middle + high_words], width)
    return f"{low}, {high}", middle + high_words
