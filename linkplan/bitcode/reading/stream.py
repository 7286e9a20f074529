"""The bitstream: blocks of records and of other blocks, any of which can be skipped by length."""

import struct
from collections.abc import Sequence
from itertools import compress, count
from operator import eq
from typing import NamedTuple

from linkplan.bitcode.blocks import (
    DEFINE_ABBREVIATION,
    END_BLOCK,
    ENTER_BLOCK,
    FIRST_ABBREVIATION,
    UNABBREVIATED,
    BlockId,
)
from linkplan.bitcode.reading.decoders import (
    AbbreviationField,
    Decoder,
    Emit,
    Overrun,
    compile_abbreviation,
    read_abbreviation,
    read_fixed,
    read_vbr,
    vbr6_runs,
    window,
)
from linkplan.bitcode.reading.faults import Malformed, TooLarge, Unknown
from linkplan.bitcode.records import SET_BLOCK_ID, Record

MAX_ABBREVIATIONS = 250  # different ones in a file, since each is compiled

_BLOB_HEAD_SIZE = 32  # enough for an abbreviation and the start of one record
_PIECE_SIZE = 4096
_TWO_WORDS = struct.Struct("<II")
_UNABBREVIATED_RUNS = vbr6_runs(1)


class BitstreamBlock(NamedTuple):
    id: int
    width: int  # of the abbreviation id that starts each record
    start: int  # in bytes
    end: int


class Stream:
    def __init__(self, data: bytes) -> None:
        self.data = data
        self.block_info: BitstreamBlock | None = None
        self.inherited: dict[int, list[Decoder]] = {}  # what that defines, for each kind of block
        self._compiled: set[tuple[AbbreviationField, ...]] = set()

    def inherit(self, block_info: BitstreamBlock) -> None:
        """Reads the abbreviations that the blocks after `block_info` start with."""
        if self.block_info not in (None, block_info):
            raise Unknown("second block of abbreviations")
        self.block_info, self.inherited = block_info, {}
        self.read(block_info)

    def open(
        self, block: BitstreamBlock, outer: "BitstreamCursor | None" = None
    ) -> "BitstreamCursor":
        """A cursor at the block's start. It shares the window of `outer`, if that is given."""
        if outer:
            return BitstreamCursor(self, block, outer.bits, outer.origin)
        return self.open_head(block, block.end - block.start)

    def open_head(self, block: BitstreamBlock, size: int) -> "BitstreamCursor":
        """A cursor whose window has only the first `size` bytes of the block."""
        head = self.data[block.start : min(block.start + size, block.end)]
        return BitstreamCursor(self, block, window(head), block.start)

    def read(
        self, block: BitstreamBlock, outer: "BitstreamCursor | None" = None
    ) -> "BitstreamCursor":
        """A cursor that has read all of the block's records, and listed its inner blocks."""
        cursor = self.open(block, outer)
        cursor.finish()
        return cursor

    def read_outer(self, block: BitstreamBlock) -> "BitstreamCursor":
        """As `read`, for a block that mostly consists of other blocks.

        It goes a piece at a time, and so makes no window of those.
        """
        cursor, size = self.open_head(block, 0), _PIECE_SIZE
        while not cursor.is_at_end:
            at = cursor.origin + cursor.at // 32 * 4
            if not cursor.at % 32 and (inner := self.block_at(at, block.width, block.end)):
                cursor.add_block(inner)
            elif at + size >= block.end:
                cursor.move_window()
                cursor.finish()
            else:
                cursor.move_window(size)
                size = _PIECE_SIZE if cursor.advance_in_piece() else 4 * size
        return cursor

    def block_at(self, at: int, outer_width: int, limit: int) -> BitstreamBlock | None:
        """The block that starts at byte `at`, if one does and its header takes two words."""
        if at + 8 > limit:
            return None
        header, words = _TWO_WORDS.unpack_from(self.data, at)
        fields = header >> outer_width
        if header - (fields << outer_width) != ENTER_BLOCK or fields & ~0x77F:
            return None
        return _block(fields & 127, fields >> 8, at + 8, at + 8 + 4 * words, limit)

    def add_abbreviation(
        self, decoders: list[Decoder], fields: tuple[AbbreviationField, ...]
    ) -> None:
        """Its decoder is compiled when a record first uses it, since many are never used."""
        index = len(decoders)

        def compile_and_decode(bits: bytearray, at: int, emit: Emit) -> int:
            if decoders[index] is compile_and_decode:  # a copy of the list may come here again
                self._compiled.add(fields)
                if len(self._compiled) > MAX_ABBREVIATIONS:
                    raise TooLarge(f"it has more than {MAX_ABBREVIATIONS} different abbreviations")
                decoders[index] = compile_abbreviation(fields)
            return decoders[index](bits, at, emit)

        decoders.append(compile_and_decode)

    def blob(self, block: BitstreamBlock) -> bytes:
        """The contents of a block that holds one blob."""
        record = self.open_head(block, _BLOB_HEAD_SIZE).next_record()
        if len(record) != 3 or (start := block.start + record[1] // 8) + record[2] > block.end:
            raise Malformed("a table does not fit its block")
        return self.data[start : start + record[2]]


class BitstreamCursor:
    """A position in a block, and the records and inner blocks that it has passed."""

    def __init__(self, stream: Stream, block: BitstreamBlock, bits: bytearray, origin: int) -> None:
        self.block = block
        self.bits = bits
        self.origin = origin  # the byte at which `bits` starts
        self.at = 8 * (block.start - origin)
        self.is_at_end = False
        self.records: list[Record] = []
        self.blocks: list[BitstreamBlock] = []
        self._stream = stream
        inherits = stream.block_info and block.start > stream.block_info.start
        self._decoders = stream.inherited.get(block.id, []) if inherits else []

    def move_window(self, size: int | None = None) -> None:
        """Makes a new window, from here to the block's end or for `size` bytes."""
        words, self.at = divmod(self.at, 32)
        self.origin += 4 * words
        end = self.origin + size if size else self.block.end
        self.bits = window(self._stream.data[self.origin : end])

    def finish(self) -> None:
        self._advance(len(self.bits))
        if not self.is_at_end:
            raise Overrun

    def next_record(self) -> Record:
        """Reads up to the next record, and takes it out of `records`. () at the block's end."""
        passed = len(self.records)
        while not self.is_at_end:
            self._advance(self.at + 1)
            if len(self.records) > passed:
                return self.records.pop()
        return ()

    def step(self) -> Record:
        """Reads one entry. () if that is no record."""
        self._advance(self.at + 1)
        return self.records.pop() if self.records else ()

    def record_at(self, at: int) -> Record:
        """The record that an index says is at this bit of the window. The cursor stays."""
        bits, width = self.bits, self.block.width
        found: list[Record] = []
        abbreviation = bits[at] & (1 << width) - 1
        code, size = bits[at + width] & 63, bits[at + width + 6] & 63
        if abbreviation == UNABBREVIATED and code < 32 and size < 32:  # as most are
            _UNABBREVIATED_RUNS[size](bits, at + width + 12, found.append, code)
        elif abbreviation >= UNABBREVIATED:
            other = BitstreamCursor(self._stream, self.block, bits, self.origin)
            other.at, other.records, other._decoders = at, found, self._decoders
            other._advance(at + 1)
        else:
            raise Malformed("an index points at something other than a record")
        return found[0]

    def code_at(self, at: int) -> int:
        """The code of the record that `record_at` would give."""
        bits, width = self.bits, self.block.width
        if bits[at] & (1 << width) - 1 == UNABBREVIATED:
            code = bits[at + width] & 63
            return code if code < 32 else read_vbr(bits, at + width, 6)[0]
        return self.record_at(at)[0]

    def advance_in_piece(self) -> bool:
        """Reads most of a window that ends before the block does.

        If a record runs past the window, this undoes what it has read and gives False.
        """
        before = self.at, len(self.records), len(self.blocks), len(self._decoders)
        try:
            self._advance(len(self.bits) * 7 // 8)
        except Overrun:
            pass
        else:
            ends_with_block = self.blocks and self.at == 8 * (self.blocks[-1].end - self.origin)
            if self.at <= len(self.bits) or ends_with_block:
                return True
        self.at, records, blocks, decoders = before
        del self.records[records:], self.blocks[blocks:], self._decoders[decoders:]
        return False

    def add_block(self, inner: BitstreamBlock) -> None:
        if inner.id == BlockId.BLOCK_INFO and self.block.id == BlockId.MODULE:
            self._stream.inherit(inner)
        else:
            self.blocks.append(inner)
        self.at = 8 * (inner.end - self.origin)

    def blob(self, record: Record) -> bytes:
        start = self.origin + record[-2] // 8
        return self._stream.data[start : min(start + record[-1], self.block.end)]

    def _advance(self, stop: int) -> None:
        """Reads every entry that starts before the bit `stop`. This is the innermost loop."""
        bits, at, decoders, emit = self.bits, self.at, self._decoders, self.records.append
        width, runs = self.block.width, _UNABBREVIATED_RUNS
        mask = (1 << width) - 1
        try:
            while at < stop:
                abbreviation = bits[at] & mask
                at += width
                if abbreviation > UNABBREVIATED:
                    at = decoders[abbreviation - FIRST_ABBREVIATION](bits, at, emit)
                elif abbreviation == UNABBREVIATED:
                    code = bits[at] & 63
                    if code > 31:
                        at += 6
                        code += (bits[at] & 63) * 32 - 32
                        if code > 1023:
                            code = read_vbr(bits, at - 6, 6)[0]
                            raise Unknown(f"record {code} in block {self.block.id}")
                    size = bits[at + 6] & 63
                    if size < 32:
                        at = runs[size](bits, at + 12, emit, code)
                    else:
                        size, at = read_vbr(bits, at + 6, 6)
                        at = runs[size](bits, at, emit, code)
                elif abbreviation == DEFINE_ABBREVIATION:
                    at, decoders = self._define_abbreviation(at), self._decoders
                elif abbreviation == END_BLOCK:
                    self._end(at)
                    break
                else:
                    self.add_block(self._inner_block(at))
                    at = self.at
        except IndexError:  # of the window, or of the abbreviations
            raise Overrun from None
        self.at = at

    def _end(self, at: int) -> None:
        if at > len(self.bits) or self.origin + (at + 31) // 32 * 4 != self.block.end:
            raise Overrun
        self.is_at_end = True

    def _inner_block(self, at: int) -> BitstreamBlock:
        block_id, at = read_vbr(self.bits, at, 8)
        width, at = read_vbr(self.bits, at, 4)
        at = at + 31 & -32
        if at + 32 > len(self.bits):
            raise Overrun
        start = self.origin + at // 8 + 4
        end = start + 4 * read_fixed(self.bits, at, 32)
        return _block(block_id, width, start, end, self.block.end)

    def _define_abbreviation(self, at: int) -> int:
        fields, at = read_abbreviation(self.bits, at)
        inherited = self._stream.inherited
        if self.block.id != BlockId.BLOCK_INFO:
            if self._decoders is inherited.get(self.block.id):
                self._decoders = self._decoders.copy()
            self._stream.add_abbreviation(self._decoders, fields)
        elif self.records and self.records[-1][:-1] == (SET_BLOCK_ID,):
            self._stream.add_abbreviation(inherited.setdefault(self.records[-1][1], []), fields)
        else:
            raise Malformed("an abbreviation belongs to no block")
        return at


def _block(block_id: int, width: int, start: int, end: int, limit: int) -> BitstreamBlock:
    if end > limit:
        raise Malformed(f"a block lacks its last {end - limit} bytes")
    if not 2 <= width <= 8:
        raise Malformed(f"a block has abbreviation ids of {width} bits")
    return BitstreamBlock(block_id, width, start, end)


def trailing_blocks(data: bytes, outer: BitstreamBlock, ids: Sequence[int]) -> list[BitstreamBlock]:
    """The blocks with these ids that close `outer`, found without decoding its records.

    A block ends on a word, so `outer`'s own end marker is then a word of zeros. Before that,
    look backwards for a word that holds its own distance from the end and follows a header.
    Other bits could look like that, so whoever reads all of `outer` later must compare.
    """
    end = outer.end - 4
    found: list[BitstreamBlock] = []
    if end < outer.start or data[end : outer.end] != b"\0\0\0\0":
        return found
    words = struct.unpack_from(f"<{(end - outer.start) // 4}I", data, outer.start)
    while len(found) < len(ids):
        for size in compress(count(), map(eq, reversed(words), count())):
            start = end - 4 * size
            before = int.from_bytes(data[start - 12 : start - 4], "little")
            if size and (header := _header_ending(before, outer.width, ids)):
                found.insert(0, BitstreamBlock(header[0], header[1], start, end))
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
