"""The names and attachments that end a function's block. Its header needs them."""

import struct
from collections.abc import Sequence
from itertools import compress, count
from operator import eq

from linkplan.bitcode.blocks import ENTER_BLOCK
from linkplan.bitcode.reading.stream import Block


def trailing_blocks(data: bytes, outer: Block, ids: Sequence[int]) -> list[Block]:
    """The blocks with these ids that close `outer`, found without decoding its records.

    A block ends on a word, so `outer`'s own end marker is then a word of zeros. Before that,
    look backwards for a word that holds its own distance from the end and follows a header.
    Other bits could look like that, so whoever reads all of `outer` later must compare.
    """
    end = outer.end - 4
    found: list[Block] = []
    if end < outer.start or data[end : outer.end] != b"\0\0\0\0":
        return found
    words = struct.unpack_from(f"<{(end - outer.start) // 4}I", data, outer.start)
    while len(found) < len(ids):
        for size in compress(count(), map(eq, reversed(words), count())):
            start = end - 4 * size
            before = int.from_bytes(data[start - 12 : start - 4], "little")
            if size and (header := _header_ending(before, outer.width, ids)):
                found.insert(0, Block(header[0], header[1], start, end))
                break
        else:
            break
        if header[2] != 32:  # it follows a record, not another block
            break
        end, words = start - 8, words[: -size - 2]
    return found


def _header_ending(bits: int, outer_width: int, ids: Sequence[int]) -> tuple[int, int, int] | None:
    """The id, width and position of the block header that `bits` end with, but for padding."""
    for significant in (2, 3):
        at = bits.bit_length() - significant - 8 - outer_width
        if at >= 0 and (bits >> at) % (1 << outer_width) == ENTER_BLOCK:
            width, block_id = divmod(bits >> at + outer_width, 256)
            if block_id in ids:
                return block_id, width, at
    return None
