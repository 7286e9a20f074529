"""How the records of each kind of block are laid out, and the abbreviations that shorten them."""

from collections.abc import Sequence
from typing import NamedTuple, TypeVar

from linkplan.bitcode import blocks
from linkplan.bitcode.blocks import CHAR6_ALPHABET, BlockId
from linkplan.bitcode.records import (
    SET_BLOCK_ID,
    ConstantCode,
    FunctionCode,
    MetadataCode,
    NameCode,
    TypeCode,
)
from linkplan.bitcode.writing.bits import Block, fixed, vbr, vbr6
from linkplan.bitcode.writing.tokens import Token
from linkplan.memo import Memo

Later = TypeVar("Later")  # a field that is no plain number: a token, or what will become one

number_bits: Memo[int, str] = Memo(vbr6)

_CHAR6 = frozenset(CHAR6_ALPHABET.decode())
_CHARACTERS = {
    "char6": {letter: fixed(index, 6) for index, letter in enumerate(CHAR6_ALPHABET)},
    "7": {code: fixed(code, 7) for code in range(128)},
    "8": {code: fixed(code, 8) for code in range(256)},
}


class ValueId(NamedTuple):
    """A field that may be provisional, and so has to stay a number."""

    number: int


class _Abbreviation(NamedTuple):
    start: str  # its ID, as bits
    widths: tuple[int, ...]  # of its leading fields; 0 for chunks of six bits
    element: str  # of the array that takes the other fields, if it has one


class Layouts:
    """An abbreviation is a code and a format such as `v 3 [v]`.

    `v` is a field in chunks of six bits, a number is a field's width, and brackets make an array.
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

    def block(self, *parts: list[Token] | Block | bytes) -> Block:
        return Block(self.block_id, self.width, list(parts))

    def record(self, code: int, fields: Sequence[int | Later]) -> list[str | Later]:
        """The numbers become bits. Anything else stays, and is to take chunks of six bits."""
        for start, widths, element in self._by_code.get(code, ()):
            extra = len(fields) - len(widths)
            if (extra >= 0 and element == "v") or not (extra or element):
                if element:
                    fields_and_count = [*fields[: len(widths)], extra, *fields[len(widths) :]]
                    laid_out = _laid_out(start, widths, fields_and_count)
                else:
                    laid_out = _laid_out(start, widths, fields)
                if laid_out:
                    return laid_out
        return _laid_out(fixed(blocks.UNABBREVIATED, self.width), (), [code, len(fields), *fields])

    def arrangement(self, code: int, count: int, is_abbreviated: bool) -> list[str | int]:
        """For any record of `count` fields: its constant bits, and each field's width or 0."""
        for start, widths, element in self._by_code.get(code, ()) if is_abbreviated else ():
            extra = count - len(widths)
            if element == "v" and extra >= 0:
                return [start, *widths, number_bits[extra], *[0] * extra]
            if not (extra or element):
                return [start, *widths]
        start = fixed(blocks.UNABBREVIATED, self.width)
        return [start + number_bits[code] + number_bits[count], *[0] * count]

    def drafted(self, code: int, fields: Sequence[Token | ValueId]) -> list[Token]:
        pieces = self.record(code, fields)
        return [one.number if isinstance(one, ValueId) else one for one in pieces]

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
        """With an abbreviation of its own, so a block can have only one."""
        definition = _definition(code, "v " * len(fields) + "blob", self.width)
        start = fixed(blocks.FIRST_ABBREVIATION + len(self.abbreviations), self.width)
        return [[definition, start, *map(vbr, [*fields, len(data)])], data]


def _laid_out(bits: str, widths: Sequence[int], fields: Sequence[int | Later]) -> list[str | Later]:
    """Empty if a field does not fit its width."""
    pieces: list[str | Later] = []
    leading = iter(widths)
    for field in fields:
        if width := next(leading, 0):
            if not isinstance(field, int) or field >> width:
                return []
            bits += fixed(field, width)
        elif isinstance(field, int):
            bits += number_bits[field]
        else:
            pieces += (bits, field) if bits else (field,)
            bits = ""
    return [*pieces, bits] if bits else pieces


def _definition(code: int, format: str, width: int) -> str:
    words = format.replace("[", "array ").removesuffix("]").split()
    plain = {"array": blocks.ARRAY, "char6": blocks.CHAR6, "blob": blocks.BLOB}
    bits = fixed(blocks.DEFINE_ABBREVIATION, width) + vbr(1 + len(words), 5) + "1" + vbr(code, 8)
    for word in words:
        if word in plain:
            bits += "0" + fixed(plain[word], 3)
        else:
            encoding, size = (blocks.VBR, 6) if word == "v" else (blocks.FIXED, int(word))
            bits += "0" + fixed(encoding, 3) + vbr(size, 5)
    return bits


def _texts(code: int, leading: str = "") -> list[tuple[int, str]]:
    return [(code, f"{leading}[{element}]") for element in _CHARACTERS]


MODULE = Layouts(BlockId.MODULE)
TYPES = Layouts(BlockId.TYPES, (TypeCode.TYPED_POINTER, "v v"), *_texts(TypeCode.NAME))
CONSTANTS = Layouts(
    BlockId.CONSTANTS,
    (ConstantCode.SET_TYPE, "v"),
    (ConstantCode.NULL, ""),
    (ConstantCode.INTEGER, "v"),
    (ConstantCode.AGGREGATE, "[v]"),
    (ConstantCode.CAST, "4 v v"),
    *_texts(ConstantCode.C_STRING),
    *_texts(ConstantCode.STRING),
)
FUNCTION = Layouts(
    BlockId.FUNCTION,
    (FunctionCode.LOAD, "v v 3 1"),
    (FunctionCode.STORE, "v v 3 1"),
    (FunctionCode.GETELEMENTPTR, "3 [v]"),
    (FunctionCode.CALL, "v 16 v v [v]"),
    (FunctionCode.CAST, "v v 4"),
    (FunctionCode.BINARY, "v v 4"),
    (FunctionCode.BINARY, "v v 4 8"),
    (FunctionCode.PHI, "[v]"),
    (FunctionCode.COMPARE, "v v 6"),
    (FunctionCode.BR, "[v]"),
    (FunctionCode.LOCATION, "v v v v 1"),
    (FunctionCode.LOCATION, "v v v v 1 v 3"),
    (FunctionCode.DBG_VALUE, "v v v v"),
    (FunctionCode.SAME_LOCATION, ""),
    (FunctionCode.DBG_PLAIN_VALUE, "v v v v"),
)
NAMES = Layouts(BlockId.VALUE_NAMES, *_texts(NameCode.VALUE, "v "), *_texts(NameCode.BLOCK, "v "))
METADATA = Layouts(
    BlockId.METADATA,
    (MetadataCode.VALUE, "v v"),
    (MetadataCode.NODE, "[v]"),
    (MetadataCode.LOCATION, "1 v v v v 1"),
)
ATTACHMENTS = Layouts(BlockId.ATTACHMENTS, (MetadataCode.ATTACHMENT, "[v]"))


def block_info() -> Block:
    """Defines the abbreviations of all the blocks that follow it."""
    own = Layouts(BlockId.BLOCK_INFO)
    bits: list[Token] = []
    for layouts in (TYPES, CONSTANTS, FUNCTION, NAMES, METADATA, ATTACHMENTS):
        bits += own.record(SET_BLOCK_ID, [layouts.block_id])
        bits += [_definition(code, format, own.width) for code, format in layouts.abbreviations]
    return own.block(bits)
