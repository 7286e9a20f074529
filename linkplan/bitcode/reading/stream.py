"""The bitstream: blocks of records and of other blocks, any of which can be skipped by length."""

import struct
from collections.abc import Sequence
from itertools import compress, count
from operator import eq
from typing import NamedTuple

from linkplan.bitcode.reading.abbreviations import (
    BLOB,
    FIXED,
    LITERAL,
    VBR,
    Decoder,
    Field,
    Record,
    compile_abbreviation,
    read_fixed,
    read_vbr,
    vbr6_runs,
    window,
)
from linkplan.bitcode.reading.faults import Malformed, TooLarge, Unknown

MAX_ABBREVIATIONS = 250  # different ones in a file, since each is compiled
MAX_ABBREVIATION_FIELDS = 32

_END_BLOCK, _ENTER_BLOCK, _DEFINE_ABBREVIATION, _UNABBREVIATED = range(4)
_BLOCK_INFO = 0
_SET_BLOCK_ID = 1
_BLOB_HEADER_SIZE = 32


class Block(NamedTuple):
    id: int
    width: int  # of the abbreviation id that starts each record
    start: int  # in bytes
    end: int


class Contents(NamedTuple):
    records: list[Record]
    blocks: list[Block]
    bits: bytearray
    origin: int  # the byte at which `bits` starts

    def blob(self, record: Record) -> bytearray:
        at, size = record[-2:]
        return self.bits[at : at + 8 * size : 8]


class Stream:
    def __init__(self, data: bytes) -> None:
        self.data = data
        self._inherited: dict[int, list[Decoder]] = {}
        self._compiled: dict[tuple[Field, ...], Decoder] = {}

    def read(self, block: Block, parent: Contents | None = None, first: bool = False) -> Contents:
        """A block's records, or only the `first`. Its `parent`, if at hand, saves a window."""
        block_id, width, start, end = block
        if parent is None:
            bits, origin = window(self.data[start:end]), start
        else:
            bits, origin = parent.bits, parent.origin
        records: list[Record] = []
        contents = Contents(records, [], bits, origin)
        emit, runs, mask = records.append, vbr6_runs(1), (1 << width) - 1
        decoders = self._inherited.get(block_id, [])[:mask]
        at = (start - origin) * 8
        while not (first and records):
            abbreviation = bits[at] & mask
            at += width
            if abbreviation > _UNABBREVIATED:
                at = decoders[abbreviation - 4](bits, at, emit)
            elif abbreviation == _UNABBREVIATED:
                code = bits[at] & 63
                if code > 31:
                    at += 6
                    code += (bits[at] & 63) * 32 - 32
                    if code > 1023:
                        raise Unknown(f"record {read_vbr(bits, at - 6, 6)[0]} in block {block_id}")
                size = bits[at + 6] & 63
                if size < 32:
                    at = runs[size](bits, at + 12, emit, code)
                else:
                    size, at = read_vbr(bits, at + 6, 6)
                    at = runs[size](bits, at, emit, code)
            elif abbreviation == _END_BLOCK:
                if origin + (at + 31) // 32 * 4 != end:
                    raise Malformed("a block does not end where its header says")
                break
            elif abbreviation == _ENTER_BLOCK:
                inner = _enter_block(bits, at, origin, end)
                if inner.id == _BLOCK_INFO and block_id != _BLOCK_INFO:
                    self.read(inner, contents)
                else:
                    contents.blocks.append(inner)
                at = (inner.end - origin) * 8
            else:
                fields, at = _read_abbreviation(bits, at)
                decoder = self._decoder(fields)
                if block_id != _BLOCK_INFO:
                    decoders.append(decoder)
                elif records[-1][0] == _SET_BLOCK_ID:
                    self._inherited.setdefault(records[-1][1], []).append(decoder)
                else:
                    raise Malformed("an abbreviation belongs to no block")
        return contents

    def _decoder(self, fields: tuple[Field, ...]) -> Decoder:
        decoder = self._compiled.get(fields)
        if decoder is None:
            if len(self._compiled) == MAX_ABBREVIATIONS:
                raise TooLarge(f"it has more than {MAX_ABBREVIATIONS} different abbreviations")
            decoder = self._compiled[fields] = compile_abbreviation(fields)
        return decoder

    def blob(self, block: Block) -> bytes:
        """The contents of a block that holds one blob."""
        header = block._replace(end=min(block.end, block.start + _BLOB_HEADER_SIZE))
        ((_, at, size),) = self.read(header, first=True).records
        start = block.start + at // 8
        if start + size > block.end:
            raise Malformed("a table does not fit its block")
        return self.data[start : start + size]

    def top_level_blocks(self) -> list[Block]:
        blocks, at = [], 4
        while at + 8 <= len(self.data):
            header, words = struct.unpack_from("<II", self.data, at)
            if header & 3 != _ENTER_BLOCK:
                if self.data[at:].strip(b"\0\n"):  # archivers and wrappers pad
                    raise Malformed(f"there is no block at byte {at}")
                break
            start, at = at + 8, at + 8 + 4 * words
            blocks.append(_block(header >> 2 & 255, header >> 10, start, at, len(self.data)))
        return blocks

    def trailing_blocks(self, outer: Block, ids: Sequence[int]) -> list[Block]:
        """The blocks with these ids that close `outer`, found without decoding its records.

        A block ends on a word, so `outer`'s own end marker is then a word of zeros. Before that,
        look backwards for a word that holds its own distance from the end and follows a header.
        Other bits could look like that, so whoever reads all of `outer` later must compare.
        """
        data, end = self.data, outer.end - 4
        found: list[Block] = []
        if data[end : outer.end] != b"\0\0\0\0":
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
        if at >= 0 and (bits >> at) % (1 << outer_width) == _ENTER_BLOCK:
            width, block_id = divmod(bits >> at + outer_width, 256)
            if block_id in ids:
                return block_id, width, at
    return None


def _block(block_id: int, width: int, start: int, end: int, limit: int) -> Block:
    if end > limit:
        raise Malformed(f"a block lacks its last {end - limit} bytes")
    if not 2 <= width <= 8:
        raise Malformed(f"a block has abbreviation ids of {width} bits")
    return Block(block_id, width, start, end)


def _enter_block(bits: bytearray, at: int, origin: int, limit: int) -> Block:
    block_id, at = read_vbr(bits, at, 8)
    width, at = read_vbr(bits, at, 4)
    at = at + 31 & -32
    start = origin + at // 8 + 4
    return _block(block_id, width, start, start + 4 * read_fixed(bits, at, 32), limit)


def _read_abbreviation(bits: bytearray, at: int) -> tuple[tuple[Field, ...], int]:
    size, at = read_vbr(bits, at, 5)
    if size > MAX_ABBREVIATION_FIELDS:
        raise TooLarge(f"an abbreviation has {size} fields; the limit is {MAX_ABBREVIATION_FIELDS}")
    if not size:
        raise Malformed("an abbreviation is empty")
    fields = []
    for _ in range(size):
        if bits[at] & 1:
            encoding = LITERAL
            value, at = read_vbr(bits, at + 1, 8)
        else:
            encoding, value, at = bits[at + 1] & 7, 0, at + 4
            if encoding in (FIXED, VBR):
                value, at = read_vbr(bits, at, 5)
            if not FIXED <= encoding <= BLOB or value > 64 or (encoding, value) == (VBR, 1):
                raise Malformed("an abbreviation has a field that cannot be")
        fields.append((encoding, value))
    return tuple(fields), at


def characters(operands: Sequence[int]) -> str:
    return bytes(operands).decode("latin-1")


def signed(operand: int) -> int:
    """The sign is the lowest bit, and minus zero stands for the least 64-bit number."""
    return (-(operand >> 1) or -(1 << 63)) if operand & 1 else operand >> 1


def wide_integer(words: Sequence[int], width: int) -> int:
    """A signed number of `width` bits, from its 64-bit words."""
    raw = b"".join(signed(word).to_bytes(8, "little", signed=True) for word in words)
    value = int.from_bytes(raw, "little")
    if value.bit_length() < width:
        return value
    value &= (1 << width) - 1
    return value - (value >> width - 1 << width)
