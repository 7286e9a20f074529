"""Drafts each constant once."""

from collections.abc import Sequence
from functools import partial

from linkplan.bitcode.records import ConstantCode
from linkplan.bitcode.writing.constant_records import PLAIN_ELEMENTS, ConstantRecords
from linkplan.bitcode.writing.encoding import Encoding, parsed
from linkplan.bitcode.writing.folding import without_members, without_splat
from linkplan.bitcode.writing.layouts import CONSTANTS
from linkplan.bitcode.writing.pools import Constant
from linkplan.ir.cursor import Mistake
from linkplan.ir.grammar.constants import leaf_kind, read_typed_value, read_value
from linkplan.ir.grammar.values import Value
from linkplan.ir.names import unescape
from linkplan.ir.scanning.references import split_at
from linkplan.ir.scanning.syntax import TOKEN
from linkplan.ir.tables.opcodes import CONSTANTS_SINCE
from linkplan.ir.types import Type
from linkplan.regexes import regex
from linkplan.verify.values import check_constant

_TABLE = regex(r"\[(?:i[0-9]++ -?[0-9]{1,20}+(?:, |\]$))++(?<=\])")


class Constants:
    def __init__(self, encoding: Encoding) -> None:
        self._encoding = encoding
        self.block_owners: dict[Constant, int] = {}  # the function of each `blockaddress`
        self._drafted: dict[tuple[str, str], Constant] = {}
        self._by_record: dict[tuple[str | Constant, ...], Constant] = {}
        self._patterns: dict[tuple[str, ...], tuple[Constant, Constant]] = {}
        self._records = ConstantRecords(encoding, self.of)

    def initializer(self, type: Type, text: str) -> Constant:
        """Tables of numbers are most of what initializers hold, and are too long to be parsed."""
        token, element = self._encoding.type(type), type.parts[0].text if type.length else ""
        if element in PLAIN_ELEMENTS and type.kind == "array" and _TABLE.fullmatch(text):
            numbers = text[len(element) + 2 : -1].split(f", {element} ")
            if text.startswith(f"[{element} ") and len(numbers) == type.length == text.count("i"):
                modulus = 1 << type.parts[0].width
                fields = [int(number) % modulus for number in numbers]
                return self._unique(token, CONSTANTS.record(ConstantCode.DATA, fields))
        return self.written(token, text)

    def from_text(self, text: str) -> Constant:
        """`text` starts with its type."""
        return self.checked(parsed(read_typed_value, text))

    def written(self, type: str, text: str) -> Constant:
        """`type` is a token. An expression on one symbol is parsed just once for all symbols."""
        if constant := self._drafted.get((type, text)):
            return constant
        before, *names_and_rest = split_at(text, "@")
        is_pattern = before and len(names_and_rest) == 2 and names_and_rest[0][0] == "@"
        if not is_pattern or "blockaddress" in text:
            return self.checked(self._value(type, text))
        name, after = names_and_rest
        symbol = self.written(self._encoding.type(self._encoding.address_types[name]), name)
        key = type, before, symbol.type, after
        if key not in self._patterns:
            self._patterns[key] = self.checked(self._value(type, text)), symbol
        pattern, its_symbol = self._patterns[key]
        constant = self._drafted[type, text] = self._replaced(pattern, its_symbol, symbol)
        return constant

    def _unique(self, type: str, record: Sequence[str | Constant]) -> Constant:
        """Equal constants are one object, or a pool would depend on what was drafted before."""
        key = type, *record
        if key not in self._by_record:
            self._by_record[key] = Constant(type, record)
        return self._by_record[key]

    def _replaced(self, whole: Constant, old: Constant, new: Constant) -> Constant:
        if old not in whole.within:
            return new if whole is old else whole
        parts = (
            one if isinstance(one, str) else self._replaced(one, old, new) for one in whole.record
        )
        return self._unique(whole.type, list(parts))

    def _value(self, token: str, text: str) -> Value:
        type = self._encoding.named_types[token]
        if TOKEN.fullmatch(text) and (kind := leaf_kind(text, type)):
            return Value(kind, type, text, 0)
        return parsed(partial(read_value, type=type), text)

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
            self.block_owners[constant] = encoding.symbol_ids[value.parts[0].text]
        return constant
