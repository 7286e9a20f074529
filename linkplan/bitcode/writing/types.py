"""The table of types. The commonest come first, so that their numbers are short."""

from collections import Counter

from linkplan.bitcode.records import TypeCode
from linkplan.bitcode.writing import tokens
from linkplan.bitcode.writing.bits import Block
from linkplan.bitcode.writing.encoding import Encoding
from linkplan.bitcode.writing.faults import blaming
from linkplan.bitcode.writing.layouts import TYPES
from linkplan.bitcode.writing.tokens import Token
from linkplan.graphs import on_cycles
from linkplan.ir.cursor import Mistake
from linkplan.ir.data_layout import held_by_value
from linkplan.ir.names import is_numbered, raw_name, unescape
from linkplan.ir.scanning.syntax import split_commas
from linkplan.ir.tables.keywords import WORD_TYPES
from linkplan.ir.types import Type, parse_type
from linkplan.memo import Memo


class TypeTable:
    def __init__(self, encoding: Encoding, mentions: Counter[str]) -> None:
        self._encoding = encoding
        self.numbers: dict[str, int] = {}
        self._records: list[Token] = []
        self._opened: Memo[str, tuple[Type, Type, list[str]]] = Memo(self._open)
        self._wanted = tokens.of_kind(tokens.TYPE, mentions)
        self._wanted.sort(key=mentions.__getitem__, reverse=True)
        for token in self._wanted:  # which grows by the structs that are only pointed at
            self._add_with_parts(token)
        self._refuse_self_containment()

    def _refuse_self_containment(self) -> None:
        structs = (pair for *pair, _ in self._opened.values() if pair[0] is not pair[1])
        held = {type.text: held_by_value(body) for type, body in structs}
        inner = {name: [one for one in members if one in held] for name, members in held.items()}
        for name in sorted(on_cycles(inner)):
            with blaming(name, self._encoding):
                raise Mistake("it contains itself", 0)

    def block(self) -> Block:
        count = TYPES.record(TypeCode.ENTRY_COUNT, [len(self.numbers)])
        return TYPES.block([*count, *self._records])

    def _add_with_parts(self, token: str) -> None:
        """Without recursion, since structs can nest to any depth.

        Only a named struct may be used before its record, and LLVM takes it for opaque until then.
        """
        pending, started = [token], set()
        while pending:
            token = pending[-1]
            type, body, parts = self._opened[token]
            if type.kind == "named":
                started.add(token)
            missing = [part for part in parts if part not in self.numbers and part not in started]
            if missing and type.kind == "pointer" and type.parts[0].kind == "named":
                self._wanted += missing
            elif missing:
                pending += reversed(missing)
                continue
            if pending.pop() not in self.numbers:
                self._add(token, type, body, parts)

    def _open(self, token: str) -> tuple[Type, Type, list[str]]:
        """The type, its body if it is a named struct, and the tokens of its parts."""
        encoding = self._encoding
        type = encoding.named_types.get(token) or parse_type(token[1:])
        with blaming(type.text, encoding):
            body = type.opened(encoding.module.types)
            encoding.context.types.check(body)
            return type, body, [encoding.type(part) for part in body.parts]

    def _add(self, token: str, type: Type, body: Type, parts: list[str]) -> None:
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
