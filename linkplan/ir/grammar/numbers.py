"""The numbers that literals stand for."""

import math
import struct

from linkplan.diagnostics import failure
from linkplan.ir.cursor import Cursor, Mistake
from linkplan.ir.grammar.values import Metadata, Value
from linkplan.regexes import regex

INTEGER = regex(r"-?[0-9]+|[us]0x[0-9A-Fa-f]+")
FLOAT = regex(r"[-+]?[0-9]+\.[0-9]*(?:[eE][-+]?[0-9]+)?|0x[KLMHR]?[0-9A-Fa-f]+")

_MOST_DIGITS = 4300  # as many as Python converts
_HEX_TYPES = {"K": "x86_fp80", "L": "fp128", "M": "ppc_fp128", "H": "half", "R": "bfloat"}
# The bits of the exponent and of the fraction, for the types that a `double` literal can spell.
_FORMATS = {"half": (5, 10), "bfloat": (8, 7), "float": (8, 23), "double": (11, 52)}


def integer_of(literal: str) -> int:
    """As it is written, which may be more than its type holds."""
    if literal in ("true", "false"):
        return int(literal == "true")
    if literal[0] not in "us":
        if len(literal) > _MOST_DIGITS:
            raise failure("limit-exceeded", f"an integer has more than {_MOST_DIGITS:,} digits")
        return int(literal)
    number = int(literal[3:], 16)
    # The highest bit that is set is the sign.
    return number - (1 << number.bit_length()) if literal[0] == "s" and number else number


def integer_bits(value: Value) -> int:
    """Of a constant of the kind `integer`: `i8 -1` and `i8 255` both have 255."""
    return integer_of(value.text) & ((1 << value.type.width) - 1)


def integer_in(metadata: Metadata | None) -> int | None:
    """The number in `i32 7`, and None for any other metadata."""
    if not isinstance(metadata, Value) or metadata.type.kind != "integer":
        return None
    if metadata.kind == "integer":
        return integer_of(metadata.text)
    return 0 if metadata.kind == "zeroinitializer" else None


def read_integer(cursor: Cursor) -> int:
    if not INTEGER.fullmatch(cursor.token):
        cursor.expected("an integer")
    return integer_of(cursor.take())


def float_bits(value: Value) -> int:
    """The bits of a constant of the kind `float`. Its type must hold the number exactly."""
    literal, type = value.text, value.type.text
    if literal[:2] == "0x" and literal[2] in _HEX_TYPES:
        bits = _lettered(literal[2], literal[3:]) if _HEX_TYPES[literal[2]] == type else None
    elif type in _FORMATS:
        is_hex = literal[:2] == "0x"
        double = int(literal, 16) if is_hex else int.from_bytes(struct.pack(">d", float(literal)))
        bits = None if double >> 64 else _narrowed(double, *_FORMATS[type])
    else:
        bits = None
    if bits is None or bits >> value.type.width:
        raise Mistake(f"`{literal[:40]}` is not exactly a `{type}`", value.start)
    return bits


def _lettered(letter: str, digits: str) -> int:
    if letter == "K":
        return int(digits[:4], 16) << 64 | int(digits[4:] or "0", 16)
    if letter in "LM":  # the low half is written first
        low, high = (digits[:16], digits[16:]) if len(digits) >= 16 else ("0", digits)
        return int(high or "0", 16) << 64 | int(low, 16)
    return int(digits, 16) & 0xFFFF


def _narrowed(double: int, exponent_bits: int, fraction_bits: int) -> int | None:
    """The bits of a double in a narrower format, or None if something would be lost."""
    sign = double >> 63 << exponent_bits + fraction_bits
    infinite = (1 << exponent_bits) - 1
    (number,) = struct.unpack(">d", (double & ~(1 << 63)).to_bytes(8))
    if not math.isfinite(number):
        payload, lost = divmod(double & (1 << 52) - 1, 1 << 52 - fraction_bits)
        return None if lost else sign | infinite << fraction_bits | payload
    bias = infinite >> 1
    exponent = max(math.frexp(number)[1] - 1 + bias, 1) if number else 1
    significand = math.ldexp(number, fraction_bits + bias - exponent)
    if exponent >= infinite or not significand.is_integer():
        return None
    # A normal number's leading one carries into the exponent.
    return sign | (exponent - 1 << fraction_bits) + int(significand)
