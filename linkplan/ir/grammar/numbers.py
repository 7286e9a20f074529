"""The numbers that literals stand for, and the literals that LLVM prints for numbers."""

import math
import struct
from functools import lru_cache
from typing import TYPE_CHECKING

from linkplan.diagnostics import failure
from linkplan.ir.cursor import Cursor, Mistake
from linkplan.ir.grammar.values import Metadata, Value
from linkplan.ir.tables.keywords import FLOAT_WIDTHS
from linkplan.regexes import regex

if TYPE_CHECKING:
    from fractions import Fraction

INTEGER = regex(r"-?[0-9]+|[us]0x[0-9A-Fa-f]+")
FLOAT = regex(r"[-+]?[0-9]+\.[0-9]*(?:[eE][-+]?[0-9]+)?|0x[KLMHR]?[0-9A-Fa-f]+")

_MOST_DIGITS = 4300  # as many as Python converts
_PRINTED_DIGITS = 6
_HEX_TYPES = {"K": "x86_fp80", "L": "fp128", "M": "ppc_fp128", "H": "half", "R": "bfloat"}
# The bits of the exponent and of the fraction. An `x86_fp80` also stores the leading one.
_FORMATS = {
    "half": (5, 10), "bfloat": (8, 7), "float": (8, 23), "double": (11, 52), "x86_fp80": (15, 63),
    "fp128": (15, 112),
}  # fmt: skip
_DOUBLE_DOUBLE_PRECISION = 106

# The literals that only LLVMs after 22 read, or read with rounding.
_BITS = regex(r"f0x([0-9A-Fa-f]+)")
_NOT_FINITE = regex(r"[-+](?:(inf)|qnan|(s?)nan\(0x([0-9A-Fa-f]+)\))")
_DECIMAL = regex(r"[-+]?([0-9]{1,999})\.([0-9]{0,999})(?:[eE]([-+]?[0-9]{1,5}))?")
_HEXADECIMAL = regex(r"[-+]?0x([0-9A-Fa-f]+)\.([0-9A-Fa-f]*)[pP]([-+]?[0-9]{1,5})")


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
    bits = _exact_bits(value.text, value.type.text)
    if bits is None:
        raise Mistake(f"`{value.text[:40]}` is not exactly a `{value.type}`", value.start)
    return bits


def _exact_bits(literal: str, type: str) -> int | None:
    """As LLVM 13 to 22 read a literal. None if they refuse it for this type."""
    if literal[:2] == "0x" and literal[2] in _HEX_TYPES:
        bits = _lettered(literal[2], literal[3:]) if _HEX_TYPES[literal[2]] == type else None
    elif FLOAT_WIDTHS[type] <= 64:
        is_hex = literal[:2] == "0x"
        double = int(literal, 16) if is_hex else int.from_bytes(struct.pack(">d", float(literal)))
        bits = None if double >> 64 else _narrowed(double, *_FORMATS[type])
    else:
        bits = None
    return None if bits is None or bits >> FLOAT_WIDTHS[type] else bits


def _lettered(letter: str, digits: str) -> int:
    """The bits of a literal whose `0x` is followed by a letter for its type, as in `0xH3C00`."""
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


def float_literal(type: str, bits: int) -> str:
    """The literal that LLVM 13 to 22 print for the number with these bits."""
    if type in ("float", "double"):
        return _double_literal(_widened(bits & 0xFFFFFFFF) if type == "float" else bits)
    if type == "x86_fp80":
        return f"0xK{bits:020X}"
    if type in ("half", "bfloat"):
        return f"0x{'H' if type == 'half' else 'R'}{bits:04X}"
    high, low = divmod(bits, 1 << 64)
    return f"0x{'L' if type == 'fp128' else 'M'}{low:016X}{high:016X}"


def _widened(bits: int) -> int:
    if bits >> 23 & 255 == 255:  # by hand, since the processor would make a signalling NaN quiet
        return bits >> 31 << 63 | 0x7FF << 52 | (bits & 0x7FFFFF) << 29
    (value,) = struct.unpack("<f", bits.to_bytes(4, "little"))
    return int.from_bytes(struct.pack("<d", value), "little")


@lru_cache(maxsize=4096)
def _double_literal(bits: int) -> str:
    """In decimal if six digits give the same number back, and otherwise in hexadecimal."""
    (value,) = struct.unpack("<d", bits.to_bytes(8, "little"))
    if bits >> 52 & 0x7FF != 0x7FF and (not value or _shortened(abs(value)) == abs(value)):
        return f"{value:.{_PRINTED_DIGITS - 1}e}".replace("e", "0e")
    return f"0x{bits:X}"


def _shortened(value: float) -> float:
    """LLVM cuts the exact digits to about 20 bits before it rounds, so 1e-6 becomes 9.99999e-7."""
    numerator, denominator = value.as_integer_ratio()
    places = denominator.bit_length() - 1
    exact = numerator * 5**places
    cut = max(exact.bit_length() - 20, 0) * 59 // 196
    digits = exact // 10**cut
    excess = max(len(str(digits)) - _PRINTED_DIGITS, 0)
    return float(f"{(digits + 10**excess // 2) // 10**excess}e{cut + excess - places}")


@lru_cache(maxsize=4096)
def portable_literal(literal: str, type: str) -> str:
    """A literal of any LLVM as one that every LLVM reads. One that none reads stays as it is."""
    if FLOAT.fullmatch(literal) and _exact_bits(literal, type) is not None:
        return literal
    bits = _bits_in_later_llvm(literal, type)
    return literal if bits is None else float_literal(type, bits)


def _bits_in_later_llvm(literal: str, type: str) -> int | None:
    from fractions import Fraction  # slow to import

    if found := _BITS.fullmatch(literal):
        return int(found[1], 16) if 4 * len(found[1]) == FLOAT_WIDTHS[type] else None
    is_negative = literal[0] == "-"
    # A `ppc_fp128` is the sum of two doubles, of which the low bits hold the larger.
    first_type = "double" if type == "ppc_fp128" else type
    if found := _NOT_FINITE.fullmatch(literal):
        exponent_bits, fraction_bits = _FORMATS[first_type]
        quiet = 1 << fraction_bits - 1
        payload = int(found[3] or "0", 16) % quiet
        fraction = 0 if found[1] else (payload or quiet >> 1) if found[2] else payload | quiet
        return _packed(first_type, is_negative, (1 << exponent_bits) - 1, fraction)
    if found := _DECIMAL.fullmatch(literal):
        number = int(found[1] + found[2]) * Fraction(10) ** (int(found[3] or 0) - len(found[2]))
    elif found := _HEXADECIMAL.fullmatch(literal):
        number = int(found[1] + found[2], 16) * Fraction(2) ** (int(found[3]) - 4 * len(found[2]))
    else:
        return None
    if type != "ppc_fp128":
        return _nearest(number, is_negative, type)
    unit = Fraction(2) ** (_exponent(number) + 1 - _DOUBLE_DOUBLE_PRECISION)
    number = round(number / unit) * unit
    if (larger := _nearest(number, is_negative, "double")) is None:
        return None
    rest = number - Fraction(float(number))
    smaller = _nearest(abs(rest), is_negative != (rest < 0), "double") if rest else 0
    return (smaller or 0) << 64 | larger


def _nearest(magnitude: "Fraction", is_negative: bool, type: str) -> int | None:
    """Rounds half to even. None if the result would be infinite, or zero though it is not."""
    exponent_bits, fraction_bits = _FORMATS[type]
    bias = (1 << exponent_bits - 1) - 1
    exponent = max(_exponent(magnitude), 1 - bias) if magnitude else 1 - bias
    shift = fraction_bits - exponent
    significand = round(magnitude * (1 << shift) if shift >= 0 else magnitude / (1 << -shift))
    # The leading one of a normal number carries into the exponent, and so does rounding up.
    biased, fraction = divmod(
        (exponent + bias - 1 << fraction_bits) + significand, 1 << fraction_bits
    )
    if biased > 2 * bias or (magnitude and not significand):
        return None
    return _packed(type, is_negative, biased, fraction)


def _exponent(magnitude: "Fraction") -> int:
    """That of the largest power of two that is not above it."""
    numerator, denominator = magnitude.as_integer_ratio()
    estimate = numerator.bit_length() - denominator.bit_length()
    return estimate - (numerator << max(-estimate, 0) < denominator << max(estimate, 0))


def _packed(type: str, is_negative: bool, exponent: int, fraction: int) -> int:
    exponent_bits, fraction_bits = _FORMATS[type]
    high = is_negative << exponent_bits | exponent
    if type == "x86_fp80":
        high = high << 1 | bool(exponent)
    return high << fraction_bits | fraction
