"""Drafts each constant once."""

from collections.abc import Sequence
from functools import partial
from itertools import cycle

from linkplan.bitcode.records import ConstantCode
from linkplan.bitcode.writing.block_addresses import BlockAddresses
from linkplan.bitcode.writing.constant_records import PLAIN_ELEMENTS, ConstantRecords
from linkplan.bitcode.writing.encoding import Encoding
from linkplan.bitcode.writing.folding import without_members, without_splat
from linkplan.bitcode.writing.layouts import CONSTANTS
from linkplan.bitcode.writing.pools import Constant
from linkplan.ir.cursor import Mistake
from linkplan.ir.grammar.constants import leaf_kind, read_typed_value, read_value
from linkplan.ir.grammar.values import Value
from linkplan.ir.names import unescape
from linkplan.ir.scanning.references import split_at
from linkplan.ir.scanning.syntax import TOKEN, split_commas
from linkplan.ir.tables.opcodes import CONSTANTS_SINCE
from linkplan.ir.types import Type
from linkplan.regexes import regex
from linkplan.verify.context import parsed
from linkplan.verify.operations import check_constant

_TABLE = regex(r"\[(?:i[0-9]++ -?[0-9]{1,20}+(?:, |\]$))++(?<=\])")
# By a type's kind, and whether it is packed.
_BRACKETS = {
    ("array", False): ("[", "]"),
    ("struct", False): ("{", "}"),
    ("struct", True): ("<{", "}>"),
}
_MORE_OF_A_TYPE = ("*", "(", "addrspace(", "addrspace ", " ")


class Constants:
    def __init__(self, encoding: Encoding) -> None:
        self._encoding = encoding
        self.blocks = BlockAddresses(encoding)
        self.block_owners: dict[Constant, int] = {}  # the function of each `blockaddress`
        self._drafted: dict[tuple[str, str], Constant] = {}
        self._by_record: dict[tuple[str | Constant, ...], Constant] = {}
        self._patterns: dict[tuple[str, ...], tuple[Constant, Constant]] = {}
        self._records = ConstantRecords(encoding, self.blocks, self.of)

    def from_text(self, text: str) -> Constant:
        """`text` starts with its type."""
        return self.checked(parsed(read_typed_value, text))

    def written(self, type: str, text: str) -> Constant:
        """`type` is a token. Constants repeat their parts, so few have to be parsed whole."""
        constant = self._drafted.get((type, text))
        if constant is None:
            if text.endswith(("]", "}", "}>")):
                constant = self._from_elements(type, text)
            elif text.endswith(")") and "blockaddress" not in text:
                constant = self._from_pattern(type, text)
            constant = self._drafted[type, text] = constant or self._parsed(type, text)
        return constant

    def _from_elements(self, token: str, text: str) -> Constant | None:
        """An array or a struct, if it is laid out as LLVM prints it."""
        encoding = self._encoding
        type = encoding.named_types[token].opened(encoding.module.types)
        if type.kind == "array" and type.parts[0].text in PLAIN_ELEMENTS:
            return self._table(token, type, text)
        opening, closing = _BRACKETS.get((type.kind, type.is_packed), ("", ""))
        if not (opening and text.startswith(opening) and text.endswith(closing)):
            return None
        elements = split_commas(text[len(opening) : -len(closing)])
        if not 0 < len(elements) == (type.length or len(type.parts) * (type.kind == "struct")):
            return None
        parts = []
        for element, wanted in zip(elements, cycle(type.parts)):
            value = element.removeprefix(f"{wanted.text} ")
            if value == element or value.startswith(_MORE_OF_A_TYPE):
                return None
            parts.append(self.written(encoding.type(wanted), value))
        return self._unique(token, CONSTANTS.record(ConstantCode.AGGREGATE, parts))

    def _table(self, token: str, type: Type, text: str) -> Constant | None:
        """An array of integers."""
        element = type.parts[0]
        if not (text.startswith(f"[{element} ") and _TABLE.fullmatch(text)):
            return None
        numbers = text[len(element.text) + 2 : -1].split(f", {element} ")
        if not len(numbers) == type.length == text.count("i"):
            return None
        modulus = 1 << element.width
        fields = [int(number) % modulus for number in numbers]
        return self._unique(token, CONSTANTS.record(ConstantCode.DATA, fields))

    def _from_pattern(self, type: str, text: str) -> Constant | None:
        """An expression on one symbol is parsed just once for all symbols of that type."""
        before, *names_and_rest = split_at(text, "@")
        if len(names_and_rest) != 2 or names_and_rest[0][0] != "@":
            return None
        name, after = names_and_rest
        symbol = self.written(self._encoding.type(self._encoding.address_types[name]), name)
        key = type, before, symbol.type, after
        if key not in self._patterns:
            self._patterns[key] = self._parsed(type, text), symbol
        pattern, its_symbol = self._patterns[key]
        return self._replaced(pattern, its_symbol, symbol)

    def _unique(self, type: str, record: Sequence[str | Constant]) -> Constant:
        """Equal constants are one object, or a pool would depend on what was drafted before."""
        key = type, *record
        constant = self._by_record.get(key)
        if constant is None:
            constant = self._by_record[key] = Constant(type, record)
        return constant

    def _replaced(self, whole: Constant, old: Constant, new: Constant) -> Constant:
        record = [new if piece is old else piece for piece in whole.record]
        for at, piece in enumerate(whole.record):
            if isinstance(piece, Constant) and old in piece.within:
                record[at] = self._replaced(piece, old, new)
        return self._unique(whole.type, record)

    def _parsed(self, token: str, text: str) -> Constant:
        type = self._encoding.named_types[token]
        if TOKEN.fullmatch(text) and (kind := leaf_kind(text, type)):
            return self.checked(Value(kind, type, text, 0))
        return self.checked(parsed(partial(read_value, type=type), text))

    def checked(self, value: Value) -> Constant:
        check_constant(value, self._encoding.context)
        return self.of(value)

    def of(self, value: Value) -> Constant:
        """The verifier has passed `value`."""
        key = self._encoding.type(value.type), value.text
        constant = self._drafted.get(key)
        if constant is None:
            constant = self._drafted[key] = self._draft(value)
        return constant

    def _draft(self, value: Value) -> Constant:
        encoding = self._encoding
        type = encoding.type(value.type)
        if value.kind in CONSTANTS_SINCE:
            encoding.need(CONSTANTS_SINCE[value.kind], f"`{value.kind}`")
        if value.kind == "global":
            encoding.expect(value.type, encoding.address_types[value.text])
            if type != encoding.type(encoding.address_types[value.text]):
                raise Mistake(f"`{value.text}` is no `{value.type}`", value.start)
            return Constant(type, (), encoding.symbol_ids[value.text])
        if value.kind == "string":
            raw = unescape(value.text[2:-1])
            if len(raw) > 1 and raw.find("\0") == len(raw) - 1:
                return self._unique(type, CONSTANTS.text(ConstantCode.C_STRING, raw[:-1]))
            if raw:
                return self._unique(type, CONSTANTS.text(ConstantCode.STRING, raw))
        elif value.kind == "splat":
            return self.of(without_splat(value))
        elif value.expression and value.expression.indices:
            return self.of(without_members(value.expression, encoding.module.types))
        constant = self._unique(type, CONSTANTS.record(*self._records.record(value)))
        if value.kind == "blockaddress":
            function, block = (part.text for part in value.parts)
            if shared_id := self.blocks.shared_ids.get((function, block)):
                constant = self._by_record.setdefault((constant,), Constant(type, (), shared_id))
            self.block_owners[constant] = encoding.symbol_ids[function]
        return constant
