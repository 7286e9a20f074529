"""A module's own records and inner blocks, and the tables that its functions refer to by number."""

import re
from collections.abc import Callable
from functools import cached_property, lru_cache
from itertools import count
from typing import Any, NamedTuple

from linkplan.bitcode.blocks import BlockId
from linkplan.bitcode.reading.attributes import AttributeList, AttributeTable
from linkplan.bitcode.reading.constants import Values
from linkplan.bitcode.reading.container import Container, Producer
from linkplan.bitcode.reading.faults import Malformed, Unknown, known
from linkplan.bitcode.reading.fields import LINKAGE_NAMES, characters, word
from linkplan.bitcode.reading.stream import Block, Stream
from linkplan.bitcode.reading.types import TypeTable
from linkplan.bitcode.reading.upgrades import OldIntrinsic, old_intrinsic
from linkplan.bitcode.records import (
    BUNDLE_TAG,
    SYNC_SCOPE,
    MetadataCode,
    ModuleCode,
    NameCode,
    Record,
)
from linkplan.diagnostics import Place
from linkplan.ir.input_file import IndexEntry
from linkplan.ir.module import Kind
from linkplan.ir.names import escape, spell_all, spell_bytes
from linkplan.ir.tables.keywords import COMDAT_KINDS
from linkplan.ir.types import Type
from linkplan.memo import Memo
from linkplan.regexes import regex

_KINDS: dict[int, Kind] = {
    ModuleCode.VARIABLE: "variable",
    ModuleCode.ALIAS: "alias",
    ModuleCode.IFUNC: "ifunc",
    ModuleCode.FUNCTION: "function",
}
_PRINTED_ORDER = {code: rank for rank, code in enumerate(_KINDS)}
_NO_NAME = '@""'
_TEXTS = (ModuleCode.TRIPLE, ModuleCode.DATALAYOUT, ModuleCode.ASM, ModuleCode.SOURCE_FILENAME)
_IGNORED = (ModuleCode.VERSION, ModuleCode.NAMES_OFFSET, ModuleCode.METADATA_COUNT, ModuleCode.HASH)
_NAMES_IN_MODULE, _NAMES_IN_STRING_TABLE = 1, 2

_KNOWN_BLOCKS = range(BlockId.MODULE, BlockId.SYNC_SCOPES + 1)
_ODD_IN_METADATA_NAME = regex(r"^[0-9]|[^-a-zA-Z$._0-9]")
_BUILT_IN_SYNC_SCOPES = ("singlethread", "")  # all that there were before LLVM 5


def has_string_table(records: list[Record]) -> bool:
    """LLVM 5 moved the names of symbols and comdats there."""
    format = next((record[1] for record in records if record[0] == ModuleCode.VERSION), None)
    if format not in (_NAMES_IN_MODULE, _NAMES_IN_STRING_TABLE, None):
        raise Unknown(f"module format {format}")
    return format != _NAMES_IN_MODULE


def with_string_table(
    records: list[Record], name_records: list[Record]
) -> tuple[list[Record], str]:
    """An older module's records as LLVM 5 would write them, and the string table for those."""
    names = {}
    for record in name_records:
        if record[0] not in (NameCode.VALUE, NameCode.FUNCTION):
            raise Unknown(f"symbol name record {record[0]}")
        names[record[1]] = characters(record[2 if record[0] == NameCode.VALUE else 3 :])
    upgraded, table, size, value_ids = [], [], 0, count()
    for record in records:
        if record[0] == ModuleCode.COMDAT:
            name, fields = characters(record[3:]), record[1:2]
        elif record[0] in _KINDS:
            name, fields = names.get(next(value_ids), ""), record[1:]
        else:
            upgraded.append(record)
            continue
        upgraded.append((record[0], size, len(name), *fields))
        table.append(name)
        size += len(name)
    return upgraded, "".join(table)


class Header:
    def __init__(
        self, records: list[Record], string_table: str, saved: tuple[Any, ...] = ()
    ) -> None:
        """`saved` is what `save` gave for the same records."""
        self._string_table = string_table
        self._texts: dict[int, str] = {}
        self.symbols: list[Record] = []  # they are the module's first values
        self.comdats: dict[str, str] = {}
        # What symbols refer to by number, with 0 for none.
        self.sections, self.collectors, self.comdat_names = [""], [""], [""]
        for record in records:
            code = record[0]
            if code in _KINDS:
                self.symbols.append(record)
            elif code == ModuleCode.COMDAT:
                name = spell_bytes("$", self.string(record[1], record[2]))
                self.comdats[name] = word(COMDAT_KINDS, record[3])
                self.comdat_names.append(name)
            elif code in _TEXTS:
                self._texts[code] = characters(record[1:])
            elif code in (ModuleCode.SECTION, ModuleCode.COLLECTOR):
                names = self.sections if code == ModuleCode.SECTION else self.collectors
                names.append(f'"{escape(characters(record[1:]))}"')
            elif code not in _IGNORED:
                raise Unknown(f"module record {code}")
        self.names: list[str] = []
        self.value_ids: dict[str, int] = {}  # in the order in which LLVM prints the symbols
        if saved:
            self.names, self.value_ids, self._bindings = saved
        else:
            self._name_symbols()
            self._bindings = self._read_bindings()

    def save(self) -> tuple[Any, ...]:
        return self.names, self.value_ids, self._bindings

    def index(self, origin: Place) -> dict[str, IndexEntry]:
        def entry(binding: tuple[int, int, int, bool]) -> IndexEntry:
            code, linkage, comdat, has_content = binding
            return IndexEntry(
                _KINDS[code],
                known(LINKAGE_NAMES, linkage, "linkage"),
                self.comdat_names[comdat],
                not has_content and code not in (ModuleCode.ALIAS, ModuleCode.IFUNC),
                origin,
            )

        return dict(zip(self.value_ids, map(Memo(entry).__getitem__, self._bindings), strict=True))

    def text(self, code: int) -> str:
        return escape(self._texts.get(code, ""))

    def assembly(self) -> tuple[str, ...]:
        lines = self._texts.get(ModuleCode.ASM, "")
        return tuple(map(escape, lines.removesuffix("\n").split("\n"))) if lines else ()

    def string(self, offset: int, size: int) -> str:
        if offset + size > len(self._string_table):
            raise Malformed("a name lies outside the string table")
        return self._string_table[offset : offset + size]

    def defined_functions(self) -> dict[int, int]:
        """The type id of each, by its value id, in the order of their blocks."""
        return {
            value_id: record[3]
            for value_id, record in enumerate(self.symbols)
            if record[0] == ModuleCode.FUNCTION and not record[5]
        }

    def _read_bindings(self) -> list[tuple[int, int, int, bool]]:
        """Each symbol's record code, linkage and comdat, and whether it has content."""
        return [
            (record[0], record[6], record[15], not record[5])
            if record[0] == ModuleCode.FUNCTION
            else (record[0], record[6], sum(record[14:15]), record[5] != 0)
            for record in map(self.symbols.__getitem__, self.value_ids.values())
        ]

    def _name_symbols(self) -> None:
        table, records = self._string_table, self.symbols
        if max([record[1] + record[2] for record in records], default=0) > len(table):
            raise Malformed("a name lies outside the string table")
        self.names = names = spell_all("@", [table[r[1] : r[1] + r[2]] for r in records])
        ranks = [_PRINTED_ORDER[record[0]] for record in records]
        order = sorted(range(len(records)), key=ranks.__getitem__)
        if _NO_NAME in names:
            unnamed = (value_id for value_id in order if names[value_id] == _NO_NAME)
            for number, value_id in enumerate(unnamed):
                names[value_id] = f"@{number}"
        self.value_ids = dict(zip(map(names.__getitem__, order), order, strict=True))
        if len(self.value_ids) != len(records):
            raise Malformed("two symbols have one name")


class ModuleBlocks:
    def __init__(self, container: Container, saved: tuple[Any, ...] = ()) -> None:
        self.stream = container.stream
        self.faults = container.faults
        if saved:
            self.own_records, listed, block_info = saved
            self._in_order = list(map(Block._make, listed))
            if block_info:
                self.stream.inherit(Block._make(block_info))
        else:
            module = self.stream.read_outer(container.module())
            self.own_records, self._in_order = module.records, module.blocks
        self._blocks: dict[int, list[Block]] = {block_id: [] for block_id in _KNOWN_BLOCKS}
        for block in self._in_order:
            if block.id not in self._blocks:
                raise Unknown(f"block {block.id}")
            self._blocks[block.id].append(block)

    def save(self) -> tuple[Any, ...]:
        block_info = self.stream.block_info
        return self.own_records, list(map(tuple, self._in_order)), block_info and tuple(block_info)

    def of_kind(self, block_id: int) -> list[Block]:
        return self._blocks[block_id]

    def records(self, block_id: int) -> list[Record]:
        blocks = self._blocks[block_id]
        return [record for block in blocks for record in self.stream.read(block).records]

    @cached_property
    def kinds(self) -> dict[int, str]:
        """The names of the kinds of metadata attachment."""
        kinds: dict[int, str] = {}
        for block in self._blocks[BlockId.METADATA_KINDS]:
            kinds |= _metadata_kinds(self.stream.data[block.start : block.end], block.width)
        return kinds


class CallTemplate(NamedTuple):
    """The text that calls share when they have the same attributes, flags and function type."""

    before_type: str  # `tail call fastcc noundef`
    type: str
    parameters: list[tuple[Type, str]]  # with `ptr nonnull `, for each that the type lists
    attributes: AttributeList
    after_arguments: str  # `) #3`
    signature: Type
    result: Type | None
    is_plain: bool  # it passes only values, and only as many as the type lists


class Tables:
    def __init__(
        self,
        blocks: ModuleBlocks,
        header: Header,
        producer: Producer,
        layout: str,
        block_label: Callable[[int, int], str],
    ) -> None:
        self._blocks = blocks
        self.blocks = blocks.of_kind
        self.stream = blocks.stream
        self.faults = blocks.faults
        self.version = version = producer.dialect
        self.needs_upgrades = producer.needs_upgrades

        self.type_table = TypeTable(blocks.records(BlockId.TYPES), version)
        self.types = self.type_table.types
        self.attributes = AttributeTable(
            blocks.records(BlockId.ATTRIBUTE_GROUPS),
            blocks.records(BlockId.ATTRIBUTE_LISTS),
            self.types,
            producer,
        )
        self.values = Values(self.types, producer, block_label)
        self.call_templates: dict[tuple[int, ...], CallTemplate] = {}
        self.old_intrinsics = self._old_intrinsics(header) if self.needs_upgrades else {}
        spaces = dict(re.findall(r"(?:^|-)([AP])([0-9]{1,8})", layout))
        self.alloca_space = int(spaces.get("A", 0))
        self.program_space = int(spaces.get("P", 0))

    @property
    def metadata_kinds(self) -> dict[int, str]:
        return self._blocks.kinds

    @cached_property
    def bundle_tags(self) -> list[str]:
        records = _only(BUNDLE_TAG, self._blocks.records(BlockId.BUNDLE_TAGS), "bundle tag")
        return [escape(characters(record[1:])) for record in records]

    @cached_property
    def sync_scopes(self) -> list[str]:
        records = _only(SYNC_SCOPE, self._blocks.records(BlockId.SYNC_SCOPES), "sync scope")
        names = [characters(record[1:]) for record in records] or _BUILT_IN_SYNC_SCOPES
        return list(map(escape, names))

    def _old_intrinsics(self, header: Header) -> dict[str, OldIntrinsic]:
        return {
            name: old
            for name, record in zip(header.names, header.symbols, strict=True)
            if name.startswith("@llvm.") and (old := old_intrinsic(name, self.types[record[3]]))
        }


@lru_cache(maxsize=16)
def _metadata_kinds(data: bytes, width: int) -> dict[int, str]:
    """Remembered, since all modules from one compiler have the same."""
    cursor = Stream(data).read(Block(BlockId.METADATA_KINDS, width, 0, len(data)))
    records = _only(MetadataCode.KIND, cursor.records, "metadata kind")
    return {record[1]: metadata_name(characters(record[2:])) for record in records}


def _only(code: int, records: list[Record], what: str) -> list[Record]:
    for record in records:
        if record[0] != code:
            raise Unknown(f"{what} record {record[0]}")
    return records


def metadata_name(raw: str) -> str:
    return "!" + _ODD_IN_METADATA_NAME.sub(lambda found: f"\\{ord(found[0]):02X}", raw)
