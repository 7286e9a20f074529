"""Decodes numbers from bits, and compiles each abbreviation to a function that decodes its records.

All of this reads a *window*: bytes in which `bits[n]` holds the eight bits that start at bit n. A
field is then one index and one mask, and a run of fields is one strided slice.

A variable-width number comes in chunks, lowest first, whose top bit says that another follows. So
once a chunk is added, the sum itself says whether one does: after two chunks of six bits, it is
above 1023 exactly if there is a third. The abbreviation `[20, vbr6, fixed4]` gives:

    def decode(bits, at, emit):
        field1 = bits[at] & 63
        if field1 > 31: ...  # takes further chunks, and moves `at` along by as much
        field2 = bits[at + 6] & 15
        emit((20, field1, field2))
        return at + 10

Only integers from the file ever reach the generated source.
"""

from collections import defaultdict
from collections.abc import Callable, Iterator
from functools import cache, lru_cache, partial
from itertools import islice
from operator import length_hint
from typing import Any

from linkplan.bitcode.blocks import ARRAY, BLOB, CHAR6, CHAR6_ALPHABET, FIXED, LITERAL, VBR
from linkplan.bitcode.reading.faults import Malformed, TooLarge
from linkplan.bitcode.records import Record

LOW_BITS = [bytes(range(1 << width)) * (256 >> width) for width in range(9)]

MAX_ABBREVIATION_FIELDS = 32

AbbreviationField = tuple[int, int]  # its encoding, and its width or a literal's value
Emit = Callable[[Record], None]
Decoder = Callable[..., int]

_LONGEST_UNROLLED = 27
_USES_THAT_PAY_FOR_COMPILING = 500
_CHAR6 = CHAR6_ALPHABET * 4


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
    """What a number's chunk `index` adds to it, by the window's byte at that chunk.

    The top bit of the chunk before, which only said that this one follows, is taken off again.
    """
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


def _completed(value: int, chunks: Iterator[int]) -> int:
    """A number of which `value` holds the first three chunks."""
    shift = 15
    while value >> shift:
        if shift >= 64:
            raise Malformed("a number has more than 64 bits")
        value += next(chunks) - 1 << shift
        shift += 5
    return value


def decode_vbr_array(
    bits: bytearray, at: int, emit: Emit, count: int, width: int, *head: int
) -> int:
    """For chunks of any width but six, which are rare."""
    array_end(bits, at, count, width)
    record = list(head)
    for _ in range(count):
        number, at = read_vbr(bits, at, width)
        record.append(number)
    emit(tuple(record))
    return at


def _vbr6_loop(count: int, bits: bytearray, at: int, emit: Emit, *head: int) -> int:
    record = list(head)
    at = read_vbr6_run(bits, at, count, record)
    emit(tuple(record))
    return at


class Vbr6Runs(dict[int, Decoder]):
    """By count, the decoder of a record that ends in that many vbr6 numbers.

    Its last arguments are the `head_size` fields that come before those numbers.
    """

    def __init__(self, head_size: int) -> None:
        self._head = [f"head{index}" for index in range(head_size)]
        self._uses: defaultdict[int, int] = defaultdict(int)

    def __missing__(self, count: int) -> Decoder:
        """A loop serves until a count has been met so often that it pays to compile a decoder."""
        self._uses[count] += 1
        if count > _LONGEST_UNROLLED or self._uses[count] < _USES_THAT_PAY_FOR_COMPILING:
            return partial(_vbr6_loop, count)
        source = _DecoderSource(self._head)
        for _ in range(count):
            source.scalar((VBR, 6))
        source.emit()
        self[count] = decoder = source.compile()
        return decoder


vbr6_runs = cache(Vbr6Runs)


def read_abbreviation(bits: bytearray, at: int) -> tuple[tuple[AbbreviationField, ...], int]:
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


@lru_cache(maxsize=1024)
def compile_abbreviation(fields: tuple[AbbreviationField, ...]) -> Decoder:
    source = _DecoderSource([])
    if len(fields) > 2 and fields[-2][0] == ARRAY:
        for field in fields[:-2]:
            source.scalar(field)
        source.array(fields[-1])
    elif len(fields) > 1 and fields[-1][0] == BLOB:
        for field in fields[:-1]:
            source.scalar(field)
        source.blob()
    else:
        for field in fields:
            source.scalar(field)
        source.emit()
    return source.compile()


class _DecoderSource:
    """A decoder being written. Widths are summed here, so that it seldom has to move `at`."""

    def __init__(self, head: list[str]) -> None:
        self._lines = [f"def decode({', '.join(['bits', 'at', 'emit', *head])}):"]
        self._operands = list(head)
        self._offset = 0
        self._globals: dict[str, Any] = {
            each.__name__: each for each in (read_fixed, finish_vbr, array_end, decode_vbr_array)
        }

    def compile(self) -> Decoder:
        exec("\n ".join(self._lines), self._globals)
        decoder: Decoder = self._globals["decode"]
        return decoder

    def scalar(self, field: AbbreviationField) -> None:
        encoding, width = field
        if encoding == LITERAL or (encoding in (FIXED, VBR) and not width):
            self._operands.append(str(field[1]))
            return
        name = f"field{len(self._operands)}"
        self._operands.append(name)
        if encoding == VBR:
            self._vbr(name, width)
        elif encoding == FIXED:
            self._lines.append(f"{name} = {self._fixed(width)}")
            self._offset += width
        elif encoding == CHAR6:
            self._lines.append(f"{name} = {_CHAR6!r}[bits[{self._here()}]]")
            self._offset += 6
        else:
            raise Malformed("an abbreviation has an array or a blob in the wrong place")

    def array(self, element: AbbreviationField) -> None:
        self._vbr("count", 6)
        encoding, width = (CHAR6, 6) if element[0] == CHAR6 else element
        head = ", ".join(self._operands)
        if element == (VBR, 6):
            self._globals["runs"] = vbr6_runs(len(self._operands))
            self._lines.append(f"return runs[count](bits, {self._here()}, emit, {head})")
        elif encoding == VBR:
            arguments = f"bits, {self._here()}, emit, count, {width}, {head}"
            self._lines.append(f"return decode_vbr_array({arguments})")
        elif encoding in (FIXED, CHAR6):
            if width <= 8:
                self._globals["table"] = _CHAR6 if encoding == CHAR6 else LOW_BITS[width]
                elements = f"bits[at:end:{width}].translate(table)"
            else:
                each = f"(bits[n] | bits[n + 8] << 8) & {(1 << width) - 1}"
                each = each if width <= 16 else f"read_fixed(bits, n, {width})"
                elements = f"[{each} for n in range(at, end, {width})]"
            self._lines += [
                f"at = {self._here()}",
                f"end = array_end(bits, at, count, {width})",
                f"emit(({head}, *{elements}))",
                "return end",
            ]
        else:
            raise Malformed("an abbreviation has an array of something other than numbers")

    def blob(self) -> None:
        self._vbr("size", 6)
        self._lines += [
            f"at = {self._here()} + 31 & -32",
            f"emit(({', '.join(self._operands)}, at, size))",
            "return at + 8 * size + 31 & -32",
        ]

    def emit(self) -> None:
        operands = "".join(f"{operand}, " for operand in self._operands)
        self._lines += [f"emit(({operands}))", f"return {self._here()}"]

    def _here(self, ahead: int = 0) -> str:
        return f"at + {self._offset + ahead}" if self._offset + ahead else "at"

    def _fixed(self, width: int) -> str:
        if width <= 8:
            return f"bits[{self._here()}] & {(1 << width) - 1}"
        if width <= 16:
            return f"bits[{self._here()}] + (bits[{self._here(8)}] & {(1 << width - 8) - 1}) * 256"
        return f"read_fixed(bits, {self._here()}, {width})"

    def _vbr(self, name: str, width: int) -> None:
        """The first few chunks are read in line, each one level deeper."""
        here, in_line = self._here(), 3 if width <= 8 else 1
        self._lines += [f"{name} = {self._fixed(width)}", f"if {name} >= {1 << width - 1}:"]
        for index in range(1, in_line):
            values, indent = f"chunk{index}_of_vbr{width}", " " * index
            self._globals[values] = chunk_values(width, index)
            self._lines += [
                f"{indent}at += {width}; {name} += {values}[bits[{here}]]",
                f"{indent}if {name} >= {1 << (index + 1) * (width - 1)}:",
            ]
        rest = f"finish_vbr(bits, {here}, {width}, {name}, {in_line * (width - 1)})"
        self._lines.append(f"{' ' * in_line}{name}, at = {rest}; at -= {self._offset}")
        self._offset += width
