"""Numbers, records and blocks as bits, and the abbreviations that make records shorter.

Bits are strings of `0` and `1` in the order of the stream, since Python joins those quickly.
"""

from collections.abc import Callable, Iterator, Sequence
from functools import cache, lru_cache
from typing import NamedTuple, TypeVar

from linkplan.bitcode import blocks
from linkplan.bitcode.blocks import CHAR6_ALPHABET, END_BLOCK, ENTER_BLOCK, BlockId
from linkplan.bitcode.records import (
    SET_BLOCK_ID,
    ConstantCode,
    FunctionCode,
    MetadataCode,
    NameCode,
    TypeCode,
)
from linkplan.ir.tables.debug_info import NODE_KINDS
from linkplan.memo import Memo

Token = str | int  # see `tokens.py`

Packed = tuple[int, int]  # bits as one number, with the first as its lowest, and their count
Later = TypeVar("Later")  # a field that is no plain number: a token, or what will become one

_WORD = 32
_MOST_NUMBERS_KEPT = 1 << 16


class EncodedBlock(NamedTuple):
    id: int
    width: int  # of the number that starts each entry
    # Bytes start at the next word. They are a blob, or blocks that are written already.
    parts: "list[list[Token] | Packed | EncodedBlock | bytes]"

    def runs(self) -> Iterator[list[Token]]:
        """At any depth."""
        for part in self.parts:
            if isinstance(part, EncodedBlock):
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
number_bits: Memo[int, str] = Memo(vbr6)

_CHAR6 = frozenset(CHAR6_ALPHABET.decode())
_CHARACTERS = {
    "char6": {letter: fixed(index, 6) for index, letter in enumerate(CHAR6_ALPHABET)},
    "7": {code: fixed(code, 7) for code in range(128)},
    "8": {code: fixed(code, 8) for code in range(256)},
}


def encode_signed(number: int, width: int = 64) -> int:
    """Takes the low `width` bits as two's complement, and moves the sign to the lowest bit.

    The least 64-bit number is stored as minus zero.
    """
    sign = 1 << width - 1
    number = (number + sign) % (2 * sign) - sign
    return number << 1 if number >= 0 else (-number << 1 | 1) % (1 << 64)


def signed_words(number: int, width: int) -> list[int]:
    """An integer of any width, from its lowest 64 bits up. Leading zeros are left out."""
    number %= 1 << width
    return [encode_signed(number >> shift) for shift in range(0, number.bit_length() or 1, 64)]


def packed(bits: str) -> Packed:
    return int(bits[::-1] or "0", 2), len(bits)


class BitWriter:
    """Collects bits, and blocks of them, as bytes."""

    def __init__(self) -> None:
        self._words = bytearray()
        self._rest = self._count = 0  # the bits after the last whole word

    def add(self, bits: Packed) -> None:
        number, count = self._rest | bits[0] << self._count, self._count + bits[1]
        whole, self._count = count - count % _WORD, count % _WORD
        self._rest = number >> whole
        self._words += number.to_bytes(whole // 8 + 4, "little")[:-4]

    def add_block(
        self, block: EncodedBlock, outer_width: int, emit: Callable[[Token], str]
    ) -> None:
        self.add(_block_header(outer_width, block.id, block.width))
        words = self.aligned()
        words += bytes(4)  # for its length
        start = len(words)
        for part in block.parts:
            if isinstance(part, list):
                self.add(packed("".join(map(emit, part))))
            elif isinstance(part, EncodedBlock):
                self.add_block(part, block.width, emit)
            elif isinstance(part, bytes):
                self.aligned().extend(part + bytes(-len(part) % 4))
            else:
                self.add(part)
        self.add((END_BLOCK, block.width))
        words[start - 4 : start] = ((len(self.aligned()) - start) // 4).to_bytes(4, "little")

    def aligned(self) -> bytearray:
        """All that is written, after padding it to a whole word."""
        if self._count:
            self._words += self._rest.to_bytes(4, "little")
            self._rest = self._count = 0
        return self._words

    def packed(self) -> Packed:
        count = 8 * len(self._words) + self._count
        return int.from_bytes(self.aligned(), "little"), count


@cache
def _block_header(outer_width: int, block_id: int, width: int) -> Packed:
    return packed(fixed(ENTER_BLOCK, outer_width) + vbr(block_id, 8) + vbr(width, 4))


class ValueId(NamedTuple):
    """A field that holds a value's ID, which may still be provisional (see `tokens.py`)."""

    number: int


class _Abbreviation(NamedTuple):
    start: str  # its ID, as bits
    widths: tuple[int, ...]  # of its leading fields; 0 for chunks of six bits
    element: str  # of the array that takes the other fields, if it has one


class Abbreviations:
    """An abbreviation is a code and a format such as `v 3 [v]`.

    `v` is a field in chunks of six bits, a number is a field's width, and brackets make an array.
    `=0` is a field that is always 0, and so takes no bits.
    """

    def __init__(self, block_id: int, *abbreviations: tuple[int, str]) -> None:
        self.block_id = block_id
        self.abbreviations = abbreviations
        self.width = (blocks.FIRST_ABBREVIATION + len(abbreviations)).bit_length()
        self._by_code: dict[int, list[_Abbreviation]] = {}
        for number, (code, format) in enumerate(abbreviations, blocks.FIRST_ABBREVIATION):
            leading, _, element = format.removesuffix("]").partition("[")
            widths = tuple(0 if word == "v" else int(word) for word in leading.split())
            abbreviation = _Abbreviation(fixed(number, self.width), widths, element)
            self._by_code.setdefault(code, []).append(abbreviation)

    def block(self, *parts: list[Token] | Packed | EncodedBlock | bytes) -> EncodedBlock:
        return EncodedBlock(self.block_id, self.width, list(parts))

    def record(self, code: int, fields: Sequence[int | Later]) -> list[str | Later]:
        """The numbers become bits. Anything else stays, and is to take chunks of six bits."""
        for start, widths, has_array in self._fitting(code, len(fields)):
            count = [len(fields) - len(widths)] * has_array
            listed = [*fields[: len(widths)], *count, *fields[len(widths) :]] if count else fields
            if laid_out := _laid_out(start, widths, listed):
                return laid_out
        return _laid_out(fixed(blocks.UNABBREVIATED, self.width), (), [code, len(fields), *fields])

    def encoded(self, code: int, fields: Sequence[Token | ValueId]) -> list[Token]:
        """As `record`, but each `ValueId` becomes a token that is a number, and not yet bits."""
        pieces = self.record(code, fields)
        return [one.number if isinstance(one, ValueId) else one for one in pieces]

    def arrangement(self, code: int, count: int, is_abbreviated: bool) -> list[str | int]:
        """How any record of `count` fields is written: as the bits that never vary, and the width
        of each field. A width of 0 stands for chunks of six bits."""
        for start, widths, has_array in self._fitting(code, count) if is_abbreviated else ():
            extra = count - len(widths)
            return [start, *widths, *[number_bits[extra]] * has_array, *[0] * extra]
        start = fixed(blocks.UNABBREVIATED, self.width)
        return [start + number_bits[code] + number_bits[count], *[0] * count]

    def _fitting(self, code: int, count: int) -> Iterator[tuple[str, Sequence[int], bool]]:
        for start, widths, element in self._by_code.get(code, ()):
            if count >= len(widths) if element == "v" else count == len(widths) and not element:
                yield start, widths, bool(element)

    def long_text(self, code: int, data: bytes) -> Packed:
        """As `text`, for bytes that are too many to look at one by one."""
        start = next(one.start for one in self._by_code[code] if one.element == "8")
        number, count = packed(start + vbr6(len(data)))
        return number | int.from_bytes(data, "little") << count, count + 8 * len(data)

    def text(self, code: int, raw: str) -> list[str]:
        """A record of characters."""
        if code in self._by_code:
            return ["".join(self.around_text(code, raw))]
        return self.record(code, raw.encode("latin-1"))

    def around_text(self, code: int, raw: str) -> tuple[str, str]:
        """The bits before and after the leading fields of a record that ends in characters."""
        element = "char6" if _CHAR6.issuperset(raw) else "7" if raw.isascii() else "8"
        start = next(one.start for one in self._by_code[code] if one.element == element)
        return start, number_bits[len(raw)] + raw.translate(_CHARACTERS[element])

    def blob(self, code: int, fields: Sequence[int], data: bytes) -> list[list[Token] | bytes]:
        """It defines its own abbreviation with the next free id, so a block can have only one."""
        definition = _definition(code, "v " * len(fields) + "blob", self.width)
        start = fixed(blocks.FIRST_ABBREVIATION + len(self.abbreviations), self.width)
        return [[definition, start, *map(vbr, [*fields, len(data)])], data]


def _laid_out(bits: str, widths: Sequence[int], fields: Sequence[int | Later]) -> list[str | Later]:
    """Empty if a field does not fit its width."""
    pieces: list[str | Later] = []
    run, leading = [bits], iter(widths)
    for field in fields:
        if width := next(leading, 0):
            if not isinstance(field, int) or field >> width:
                return []
            run.append(fixed(field, width))
        elif isinstance(field, int):
            run.append(number_bits[field] if field < _MOST_NUMBERS_KEPT else vbr6(field))
        else:
            pieces += ("".join(run), field) if run else (field,)
            run = []
    return [*pieces, "".join(run)] if run else pieces


def _definition(code: int, format: str, width: int) -> str:
    words = format.replace("[", "array ").removesuffix("]").split()
    plain = {"array": blocks.ARRAY, "char6": blocks.CHAR6, "blob": blocks.BLOB}
    bits = fixed(blocks.DEFINE_ABBREVIATION, width) + vbr(1 + len(words), 5) + "1" + vbr(code, 8)
    for word in words:
        if word == "=0":
            bits += "1" + vbr(0, 8)
        elif word in plain:
            bits += "0" + fixed(plain[word], 3)
        else:
            encoding, size = (blocks.VBR, 6) if word == "v" else (blocks.FIXED, int(word))
            bits += "0" + fixed(encoding, 3) + vbr(size, 5)
    return bits


def _texts(code: int, leading: str = "") -> list[tuple[int, str]]:
    return [(code, f"{leading}[{element}]") for element in _CHARACTERS]


# No record of a derived type with `annotations` suits every LLVM. One that knows the field after it
# ignores them if that field is missing, and the others refuse a record that has it. So only the
# abbreviation says whether it is there, since that is written when the version is known.
_DERIVED_TYPE = NODE_KINDS["DIDerivedType"]
_ANNOTATED_TYPE = _DERIVED_TYPE.code, "v " * _DERIVED_TYPE.fields["annotations"].position

MODULE = Abbreviations(BlockId.MODULE)
TYPES = Abbreviations(BlockId.TYPES, (TypeCode.TYPED_POINTER, "v v"), *_texts(TypeCode.NAME))
CONSTANTS = Abbreviations(
    BlockId.CONSTANTS,
    (ConstantCode.SET_TYPE, "v"),
    (ConstantCode.NULL, ""),
    (ConstantCode.INTEGER, "v"),
    (ConstantCode.AGGREGATE, "[v]"),
    (ConstantCode.CAST, "4 v v"),
    *_texts(ConstantCode.C_STRING),
    *_texts(ConstantCode.STRING),
)
FUNCTION = Abbreviations(
    BlockId.FUNCTION,
    (FunctionCode.LOAD, "v v 3 1"),
    (FunctionCode.STORE, "v v 3 1"),
    (FunctionCode.GETELEMENTPTR, "3 [v]"),
    (FunctionCode.CALL, "v 16 v v [v]"),
    (FunctionCode.CAST, "v v 4"),
    (FunctionCode.BINARY, "v v 4"),
    (FunctionCode.BINARY, "v v 4 8"),
    (FunctionCode.PHI, "[v]"),
    (FunctionCode.SWITCH, "[v]"),
    (FunctionCode.COMPARE, "v v 6"),
    (FunctionCode.BR, "[v]"),
    (FunctionCode.LOCATION, "v v v v 1"),
    (FunctionCode.LOCATION, "v v v v 1 v 3"),
    (FunctionCode.DBG_VALUE, "v v v v"),
    (FunctionCode.SAME_LOCATION, ""),
    (FunctionCode.DBG_PLAIN_VALUE, "v v v v"),
)
NAMES = Abbreviations(
    BlockId.VALUE_NAMES, *_texts(NameCode.VALUE, "v "), *_texts(NameCode.BLOCK, "v ")
)
METADATA = Abbreviations(
    BlockId.METADATA,
    (MetadataCode.VALUE, "v v"),
    (MetadataCode.NODE, "[v]"),
    (MetadataCode.LOCATION, "1 v v v v 1"),
    _ANNOTATED_TYPE,
)
ATTACHMENTS = Abbreviations(BlockId.ATTACHMENTS, (MetadataCode.ATTACHMENT, "[v]"))


def block_info(version: int) -> EncodedBlock:
    """Defines the abbreviations of all the blocks that follow it, for this version of LLVM."""
    own = Abbreviations(BlockId.BLOCK_INFO)
    has_next_field = version >= _DERIVED_TYPE.fields["ptrAuthKey"].since
    bits: list[Token] = []
    for block in (TYPES, CONSTANTS, FUNCTION, NAMES, METADATA, ATTACHMENTS):
        bits += own.record(SET_BLOCK_ID, [block.block_id])
        for code, format in block.abbreviations:
            is_longer = has_next_field and (code, format) == _ANNOTATED_TYPE
            bits.append(_definition(code, format + "=0" * is_longer, own.width))
    return own.block(bits)
