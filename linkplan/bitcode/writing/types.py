"""The table of types. The commonest come first, so that their numbers are short."""

from collections import Counter

from linkplan.bitcode.records import TypeCode
from linkplan.bitcode.writing import tokens
from linkplan.bitcode.writing.bits import Block
from linkplan.bitcode.writing.encoding import Encoding
from linkplan.bitcode.writing.faults import blaming
from linkplan.bitcode.writing.layouts import TYPES
from linkplan.bitcode.writing.tokens import Token
from linkplan.ir.names import is_numbered, raw_name, unescape
from linkplan.ir.syntax import split_commas
from linkplan.ir.tables.keywords import WORD_TYPES
from linkplan.ir.types import Type, parse_type


class TypeTable:
    def __init__(self, encoding: Encoding, mentions: Counter[str]) -> None:
        self._encoding = encoding
        self.numbers: dict[str, int] = {}
        self._records: list[Token] = []
        # Only a named struct may be used before its record. Those are added to this list.
        self._wanted = tokens.of_kind(tokens.TYPE, mentions)
        self._wanted.sort(key=mentions.__getitem__, reverse=True)
        for token in self._wanted:
            if token not in self.numbers:
                self._add(token)

    def block(self) -> Block:
        count = TYPES.record(TypeCode.ENTRY_COUNT, [len(self.numbers)])
        return TYPES.block([*count, *self._records])

    def _add(self, token: str) -> None:
        encoding = self._encoding
        type = encoding.named_types.get(token) or parse_type(token[1:])
        if type.kind == "named":
            with blaming(type.text, encoding):
                body = type.opened(encoding.module.types)
                encoding.context.types.check(body)
                parts = [encoding.type(part) for part in body.parts]
        else:
            body, parts = type, [encoding.type(part) for part in type.parts]
        for part, part_type in zip(parts, body.parts, strict=True):
            if part in self.numbers:
                continue
            if part_type.kind == "named":
                self._wanted.append(part)
            else:
                self._add(part)
        self.numbers[token] = len(self.numbers)
        if type.kind == "named":
            if not is_numbered(type.text):
                self._records += TYPES.text(TypeCode.NAME, raw_name(type.text))
            code = TypeCode.OPAQUE if body is type else TypeCode.NAMED_STRUCT
            self._records += TYPES.record(code, [int(body.is_packed), *parts])
        elif type.kind == "target":
            name, *arguments = split_commas(type.text[len("target(") : -1])
            numbers = map(int, arguments[len(parts) :])
            self._records += TYPES.text(TypeCode.NAME, unescape(name[1:-1]))
            self._records += TYPES.record(TypeCode.TARGET, [len(parts), *parts, *numbers])
        else:
            self._records += TYPES.record(*_nameless(type, parts))


def _nameless(type: Type, parts: list[str]) -> tuple[int, list[Token]]:
    match type.kind:
        case "integer":
            return TypeCode.INTEGER, [type.width]
        case "pointer":
            code = TypeCode.TYPED_POINTER if parts else TypeCode.POINTER
            return code, [*parts, type.address_space]
        case "array":
            return TypeCode.ARRAY, [type.length, *parts]
        case "vector":
            return TypeCode.VECTOR, [type.length, *parts, *[1] * type.is_scalable]
        case "struct":
            return TypeCode.LITERAL_STRUCT, [int(type.is_packed), *parts]
        case "function":
            return TypeCode.FUNCTION, [int(type.is_variadic), *parts]
    return WORD_TYPES.codes[type.text], []
