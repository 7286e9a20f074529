"""Numbers from a *window*: bytes in which `bits[n]` holds the eight bits that start at bit n.

A field is then one index and one mask, and a run of fields is one strided slice.

A variable-width number comes in chunks, lowest first, whose top bit says that another follows. So
once a chunk is added, the sum itself says whether one does: after two chunks of six bits, it is
above 1023 exactly if there is a third.
"""

from collections.abc import Iterator
from functools import cache
from itertools import islice
from operator import length_hint

from linkplan.bitcode.reading.faults import Malformed

LOW_BITS = [bytes(range(1 << width)) * (256 >> width) for width in range(9)]


class Overrun(Malformed):
    def __init__(self) -> None:
        super().__init__("a block's records do not end where the block does")


def window(data: bytes) -> bytearray:
    size = len(data)
    number = int.from_bytes(data, "little")
    bits = bytearray(8 * size)
    bits[::8] = data
    for shift in range(1, 8):
        bits[shift::8] = (number >> shift).to_bytes(size, "little")
    return bits


def read_fixed(bits: bytearray, at: int, width: int) -> int:
    return int.from_bytes(bits[at : at + width : 8], "little") & ((1 << width) - 1)


def read_vbr(bits: bytearray, at: int, width: int) -> tuple[int, int]:
    """A variable-width number, and the position after it."""
    value = bits[at] & (1 << width) - 1 if width <= 8 else read_fixed(bits, at, width)
    if value >> width - 1:
        value, at = finish_vbr(bits, at, width, value, width - 1)
    return value, at + width


def finish_vbr(bits: bytearray, at: int, width: int, value: int, shift: int) -> tuple[int, int]:
    """The number whose first `shift` bits end in the chunk at `at`, and where its last chunk is."""
    mask = (1 << width) - 1
    while value >> shift:
        if shift >= 64:
            raise Malformed("a number has more than 64 bits")
        at += width
        value += (bits[at] & mask if width <= 8 else read_fixed(bits, at, width)) - 1 << shift
        shift += width - 1
    return value, at


@cache
def chunk_values(width: int, index: int) -> list[int]:
    """By a window's byte, what the chunk there adds, less the mark that announced it."""
    return [chunk - 1 << index * (width - 1) for chunk in range(1 << width)] * (256 >> width)


def array_end(bits: bytearray, at: int, count: int, width: int) -> int:
    end = at + count * width
    if end > len(bits) or not width:
        raise Overrun
    return end


_SECOND, _THIRD = chunk_values(6, 1), chunk_values(6, 2)


def read_vbr6_run(bits: bytearray, at: int, count: int, numbers: list[int]) -> int:
    """Adds `count` numbers to the list, and gives the position after them."""
    if 6 * count > len(bits):
        raise Overrun
    room = bits[at : at + 78 * count : 6].translate(LOW_BITS[6])  # 13 chunks make 64 bits
    chunks, wanted = iter(room), len(numbers) + count
    try:
        for chunk in islice(chunks, count):
            if chunk < 32:
                numbers.append(chunk)
            elif (value := chunk + _SECOND[next(chunks)]) < 1024:
                numbers.append(value)
            else:
                value += _THIRD[next(chunks)]
                numbers.append(value if value < 32768 else _completed(value, chunks))
    except StopIteration:
        raise Overrun from None
    if len(numbers) < wanted:
        raise Overrun
    return at + 6 * (len(room) - length_hint(chunks))


def read_vbr_run(bits: bytearray, at: int, count: int, numbers: list[int], width: int) -> int:
    """The same for any width."""
    array_end(bits, at, count, width)
    mask, more = (1 << width) - 1, 1 << width - 1 if width <= 8 else 0
    for _ in range(count):
        if (first := bits[at] & mask) < more:
            value, at = first, at + width
        elif (second := more and bits[at + width] & mask) < more:
            value, at = first + (second - 1) * more, at + 2 * width
        else:
            value, at = read_vbr(bits, at, width)
        numbers.append(value)
    return at


def _completed(value: int, chunks: Iterator[int]) -> int:
    """A number of which `value` holds the first three chunks."""
    shift = 15
    while value >> shift:
        if shift >= 64:
            raise Malformed("a number has more than 64 bits")
        value += next(chunks) - 1 << shift
        shift += 5
    return value
