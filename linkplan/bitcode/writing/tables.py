"""The tables that records refer to by number: types, names of all kinds, and strings."""

from collections import Counter
from collections.abc import Collection

from linkplan.bitcode.blocks import BlockId
from linkplan.bitcode.records import (
    BUILT_IN_SYNC_SCOPES,
    BUNDLE_TAG,
    SYNC_SCOPE,
    MetadataCode,
    ModuleCode,
    TypeCode,
)
from linkplan.bitcode.writing import tokens
from linkplan.bitcode.writing.bitstream import MODULE, TYPES, Abbreviations, EncodedBlock, Token
from linkplan.bitcode.writing.encoding import Encoding, placing_errors
from linkplan.graphs import on_cycles
from linkplan.ir.cursor import Mistake
from linkplan.ir.data_layout import held_by_value
from linkplan.ir.module import Module
from linkplan.ir.names import is_numbered, raw_name, unescape
from linkplan.ir.scanning.syntax import split_commas
from linkplan.ir.tables.keywords import COMDAT_KINDS, WORD_TYPES
from linkplan.ir.types import Type, parse_type
from linkplan.memo import Memo

_KINDS = Abbreviations(BlockId.METADATA_KINDS)
_BUILT_IN_SCOPES = [tokens.SYNC_SCOPE + name for name in BUILT_IN_SYNC_SCOPES]


class NumberedTypes:
    """The table of types. The commonest come first, so that their numbers are short."""

    def __init__(self, encoding: Encoding, mentions: Counter[str]) -> None:
        self._encoding = encoding
        self.numbers: dict[str, int] = {}
        self._records: list[Token] = []
        self._opened: Memo[str, tuple[Type, Type, list[str]]] = Memo(self._open)
        mentioned = tokens.of_kind(tokens.TYPE, mentions)
        mentioned.sort(key=mentions.__getitem__, reverse=True)
        if encoding.typed_pointers and encoding.may_turn_opaque:
            for name in [name for name, body in encoding.module.types.items() if "ptr" in body]:
                self._open(tokens.TYPE + name)  # it may be all that has an opaque pointer
        opaque = {}  # what each mentioned token becomes, if pointers have to turn opaque
        if encoding.ill_typed:
            encoding.turn_opaque()
            opaque = {token: encoding.type(parse_type(token[1:])) for token in mentioned}
        self._wanted = list(opaque.values()) or mentioned
        for token in self._wanted:  # which grows by the structs that are only pointed at
            self._add_with_parts(token)
        self._count = len(self.numbers)
        self.numbers |= {typed: self.numbers[token] for typed, token in opaque.items()}
        self._refuse_self_containment()

    def _refuse_self_containment(self) -> None:
        structs = (pair for *pair, _ in self._opened.values() if pair[0] is not pair[1])
        held = {type.text: held_by_value(body) for type, body in structs}
        inner = {name: [one for one in members if one in held] for name, members in held.items()}
        for name in sorted(on_cycles(inner)):
            with placing_errors(name, self._encoding):
                raise Mistake("it contains itself", 0)

    def block(self) -> EncodedBlock:
        count = TYPES.record(TypeCode.ENTRY_COUNT, [self._count])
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
        with placing_errors(type.text, encoding):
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


class NameTables:
    """The tables whose entries are just names: sections, comdats, bundle tags and so on."""

    def __init__(
        self, encoding: Encoding, strings: "StringTable", mentions: Collection[str]
    ) -> None:
        self.numbers: dict[str, int] = {}
        self.module_records: list[Token] = []
        for name in self._number(tokens.COMDAT, mentions, first=1):
            kind = encoding.code(COMDAT_KINDS, encoding.module.comdats[name])
            self.module_records += MODULE.record(ModuleCode.COMDAT, [*strings.name(name), kind])
        quoted_names = {tokens.SECTION: ModuleCode.SECTION, tokens.COLLECTOR: ModuleCode.COLLECTOR}
        for letter, code in quoted_names.items():
            for quoted in self._number(letter, mentions, first=1):
                self.module_records += MODULE.text(code, unescape(quoted[1:-1]))

        kinds: list[Token] = []
        for number, name in enumerate(self._number(tokens.ATTACHMENT_KIND, mentions)):
            raw = unescape(name[1:]).encode("latin-1")
            kinds += _KINDS.record(MetadataCode.KIND, [number, *raw])
        tags = self._number(tokens.BUNDLE_TAG, mentions)
        scopes = self._number(tokens.SYNC_SCOPE, dict.fromkeys([*_BUILT_IN_SCOPES, *mentions]))
        self.blocks = [
            _KINDS.block(kinds),
            _listing(BlockId.BUNDLE_TAGS, BUNDLE_TAG, tags),
            _listing(BlockId.SYNC_SCOPES, SYNC_SCOPE, scopes),
        ]

    def _number(self, kind: str, mentions: Collection[str], first: int = 0) -> list[str]:
        names = tokens.of_kind(kind, mentions)
        self.numbers.update((name, number) for number, name in enumerate(names, first))
        return [name[1:] for name in names]


def _listing(block_id: int, code: int, names: list[str]) -> EncodedBlock:
    block = Abbreviations(block_id)
    return block.block([bits for name in names for bits in block.text(code, unescape(name))])


class StringTable:
    """It holds the names of symbols, comdats and partitions."""

    def __init__(self, module: Module) -> None:
        self._offsets: dict[str, int] = {"": 0}
        self._size = 0
        for symbol in module.symbols.values():
            self.name(symbol.name)
            if symbol.comdat:
                self.name(symbol.comdat)
            if symbol.partition:
                self.string(symbol.partition)

    def name(self, name: str) -> tuple[int, int]:
        """Its offset and size."""
        return self._span("" if name[0] == "@" and is_numbered(name) else raw_name(name))

    def string(self, quoted: str) -> tuple[int, int]:
        return self._span(unescape(quoted[1:-1]))

    def content(self) -> bytes:
        return "".join(self._offsets).encode("latin-1")

    def _span(self, raw: str) -> tuple[int, int]:
        if raw not in self._offsets:
            self._offsets[raw] = self._size
            self._size += len(raw)
        return self._offsets[raw], len(raw)
