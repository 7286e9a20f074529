"""Bitcode written field by field, for what no compiler at hand would write."""

import struct

import pytest

from linkplan import LinkplanError
from linkplan.bitcode.reading.reader import open_bitcode
from tests.bitcode.oracle import listing

END = [(0, 4)]
FUNCTION_BLOCK, IDENTIFICATION_BLOCK, STRING_TABLE_BLOCK = 12, 13, 23


def vbr(value, width=6):
    more = 1 << width - 1
    chunks = []
    while value >= more:
        value, low = divmod(value, more)
        chunks.append((low | more, width))
    return [*chunks, (value, width)]


def record(code, *operands):
    return [(3, 4)] + [field for n in (code, len(operands), *operands) for field in vbr(n)]


def block(block_id, *items, outer_width=4):
    """Items are lists of (value, width), or blocks. A width of None pads to a word."""
    body = packed([field for item in [*items, END] for field in item])
    header = [(1, outer_width), (block_id, 8), (4, 4), (0, None), (len(body) // 4, 32)]
    return [*header, (int.from_bytes(body, "little"), 8 * len(body))]


def packed(fields):
    number = size = 0
    for value, width in fields:
        number |= value << size
        size += -size % 32 if width is None else width
    return number.to_bytes((size + 31) // 32 * 4, "little")


def bitcode(*items, producer=b"LLVM19.1.0"):
    return _start(producer) + packed(block(8, *items, outer_width=2))


def signed_by(producer, data):
    """A real file, under another producer's name."""
    return _start(producer) + data[end_of(IDENTIFICATION_BLOCK, data) :]


def end_of(block_id, data):
    """The byte after this top-level block. Each starts with its id and its length in words."""
    at, found = 4, None
    while found != block_id:
        header, words = struct.unpack_from("<II", data, at)
        at, found = at + 8 + 4 * words, header >> 2 & 255
    return at


def _start(producer):
    return b"BC\xc0\xde" + packed(block(13, record(1, *producer), record(2, 0), outer_width=2))


def refusal(data):
    with pytest.raises(LinkplanError) as raised:
        listing(open_bitcode(data, "bad.bc").module())
    (diagnostic,) = raised.value.diagnostics
    assert diagnostic.place.file == "bad.bc"
    return diagnostic


def function(*records):
    types = block(17, record(2), record(21, 0, 0))
    return types, record(8, 0, 0, 1, *[0] * 15), block(12, record(1, 1), *records, record(10))
