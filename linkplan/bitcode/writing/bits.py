"""Bits as strings of `0` and `1`, in the order of the stream, which Python joins quickly."""

from collections.abc import Callable, Iterator
from functools import lru_cache
from typing import NamedTuple

from linkplan.bitcode.blocks import END_BLOCK, ENTER_BLOCK
from linkplan.bitcode.writing.tokens import Token
from linkplan.memo import Memo

_WORD = 32


class Block(NamedTuple):
    id: int
    width: int  # of the number that starts each entry
    # Runs of records, inner blocks, and bytes that start at the next word: blobs or packed blocks.
    parts: "list[list[Token] | Block | bytes]"

    def runs(self) -> Iterator[list[Token]]:
        """At any depth."""
        for part in self.parts:
            if isinstance(part, Block):
                yield from part.runs()
            elif isinstance(part, list):
                yield part


@lru_cache(maxsize=1 << 12)
def fixed(number: int, width: int) -> str:
    return f"{number:0{width}b}"[::-1]


def vbr(number: int, width: int = 6) -> str:
    """In chunks whose last bit says that another follows."""
    bits, more = "", 1 << width - 1
    while number >= more:
        bits += fixed(number & more - 1 | more, width)
        number >>= width - 1
    return bits + fixed(number, width)


def vbr6(number: int) -> str:
    """The same, two chunks at a time. A large module has a hundred thousand different numbers."""
    bits = ""
    while number >= 1024:
        bits += _two_chunks[number & 1023]
        number >>= 10
    return bits + _last_chunks[number]


_last_chunks: Memo[int, str] = Memo(vbr)
_two_chunks: Memo[int, str] = Memo(lambda number: vbr(1024 + number)[:12])


def signed(number: int) -> int:
    """With the sign in the lowest bit. The least 64-bit number is stored as minus zero."""
    return number << 1 if number >= 0 else (-number << 1 | 1) % (1 << 64)


def as_signed(number: int, width: int) -> int:
    sign = 1 << width - 1
    return (number + sign) % (2 * sign) - sign


def signed_words(number: int, width: int) -> list[int]:
    """An integer of any width, from its lowest 64 bits up. Leading zeros are left out."""
    number %= 1 << width
    shifts = range(0, number.bit_length() or 1, 64)
    return [signed(as_signed(number >> shift, 64)) for shift in shifts]


def in_words(bits: str) -> bytes:
    size = -(-len(bits) // _WORD) * 4
    return int(bits[::-1] or "0", 2).to_bytes(size, "little")


def pack(block: Block, outer_width: int, spell: Callable[[Token], str], before: str = "") -> bytes:
    """`before` are the bits since the last word's end."""
    contents, bits = [], ""
    for part in block.parts:
        if isinstance(part, list):
            bits += "".join(map(spell, part))
            continue
        if isinstance(part, Block):
            contents.append(pack(part, block.width, spell, bits))
        else:
            contents += in_words(bits), part, bytes(-len(part) % 4)
        bits = ""
    body = b"".join([*contents, in_words(bits + fixed(END_BLOCK, block.width))])
    header = before + fixed(ENTER_BLOCK, outer_width) + vbr(block.id, 8) + vbr(block.width, 4)
    return in_words(header) + (len(body) // 4).to_bytes(4, "little") + body
