"""Floating-point constants, spelled from their bits as LLVM prints them."""

import struct
from collections.abc import Sequence
from functools import lru_cache

_DIGITS = 6


def spell_float(kind: str, words: Sequence[int]) -> str:
    if kind == "double":
        return _double(words[0])
    if kind == "float":
        return _double(_widened(words[0] & 0xFFFFFFFF))
    if kind == "x86_fp80":
        return f"0xK{words[0]:016X}{words[1]:04X}"
    if kind in ("half", "bfloat"):
        return f"0x{'H' if kind == 'half' else 'R'}{words[0]:04X}"
    letter = {"fp128": "L", "ppc_fp128": "M"}[kind]
    return f"0x{letter}{words[0]:016X}{words[1]:016X}"


def _widened(bits: int) -> int:
    if bits >> 23 & 255 == 255:  # by hand, since the processor would make a signalling NaN quiet
        return bits >> 31 << 63 | 0x7FF << 52 | (bits & 0x7FFFFF) << 29
    (value,) = struct.unpack("<f", bits.to_bytes(4, "little"))
    return int.from_bytes(struct.pack("<d", value), "little")


@lru_cache(maxsize=4096)
def _double(bits: int) -> str:
    """In decimal if six digits give the same number back, and otherwise in hexadecimal."""
    (value,) = struct.unpack("<d", bits.to_bytes(8, "little"))
    if bits >> 52 & 0x7FF != 0x7FF and (not value or _shortened(abs(value)) == abs(value)):
        return f"{value:.{_DIGITS - 1}e}".replace("e", "0e")
    return f"0x{bits:X}"


def _shortened(value: float) -> float:
    """LLVM cuts the exact digits to about 20 bits before it rounds, so 1e-6 becomes 9.99999e-7."""
    numerator, denominator = value.as_integer_ratio()
    places = denominator.bit_length() - 1
    exact = numerator * 5**places
    cut = max(exact.bit_length() - 20, 0) * 59 // 196
    digits = exact // 10**cut
    excess = max(len(str(digits)) - _DIGITS, 0)
    return float(f"{(digits + 10**excess // 2) // 10**excess}e{cut + excess - places}")
