"""A module's own records and inner blocks, and the tables that its functions refer to by number."""

import re
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property, lru_cache
from typing import Any

from linkplan.bitcode.blocks import BlockId
from linkplan.bitcode.layouts import SYMBOL_FIELDS, SYMBOL_KINDS
from linkplan.bitcode.reading.attributes import AttributeTable
from linkplan.bitcode.reading.constants import TypedText, ValueList
from linkplan.bitcode.reading.container import Container, Producer
from linkplan.bitcode.reading.faults import Malformed, Unknown, known
from linkplan.bitcode.reading.fields import LINKAGE_NAMES, characters, word
from linkplan.bitcode.reading.stream import BitstreamBlock, Stream
from linkplan.bitcode.reading.types import TypeTable
from linkplan.bitcode.reading.upgrades import (
    OldIntrinsic,
    old_intrinsic,
    upgraded_layout,
    with_string_table,
)
from linkplan.bitcode.records import (
    BUILT_IN_SYNC_SCOPES,
    BUNDLE_TAG,
    NAMES_IN_MODULE,
    NAMES_IN_STRING_TABLE,
    SYNC_SCOPE,
    MetadataCode,
    ModuleCode,
    Record,
    VariableFlag,
)
from linkplan.diagnostics import Place
from linkplan.ir.input_file import IndexEntry
from linkplan.ir.names import escape, spell_all, spell_bytes
from linkplan.ir.tables.keywords import COMDAT_KINDS
from linkplan.ir.types import Type
from linkplan.memo import Memo
from linkplan.regexes import regex

_PRINTED_ORDER = {code: rank for rank, code in enumerate(SYMBOL_KINDS)}
_NO_NAME = '@""'
_TEXTS = (ModuleCode.TRIPLE, ModuleCode.DATALAYOUT, ModuleCode.ASM, ModuleCode.SOURCE_FILENAME)
_IGNORED = (ModuleCode.VERSION, ModuleCode.NAMES_OFFSET, ModuleCode.METADATA_COUNT, ModuleCode.HASH)
_KNOWN_BLOCKS = range(BlockId.MODULE, BlockId.SYNC_SCOPES + 1)
_ODD_IN_METADATA_NAME = regex(r"^[0-9]|[^-a-zA-Z$._0-9]")

# A library has thousands of symbols, so its index takes their fields by position. The name, the
# type and the linkage are at the same positions in every kind of symbol.
_in_function = SYMBOL_FIELDS[ModuleCode.FUNCTION].index
_in_variable = SYMBOL_FIELDS[ModuleCode.VARIABLE].index
_NAME, _NAME_SIZE, _TYPE, _LINKAGE = map(_in_function, ("name", "name_size", "type", "linkage"))
_DECLARES, _COMDAT, _SPACE = map(_in_function, ("is_declaration", "comdat", "address_space"))
_FLAGS, _INITIALIZER, _VARIABLE_COMDAT = map(_in_variable, ("flags", "initializer", "comdat"))
_ALIAS_SPACE = SYMBOL_FIELDS[ModuleCode.ALIAS].index("address_space")  # and an ifunc's


class ModuleBlocks:
    """The module's own records, and the blocks inside it."""

    def __init__(self, container: Container, saved: tuple[Any, ...] = ()) -> None:
        """`saved` is what `save` gave for the same file."""
        self.container = container
        self.stream = container.stream
        if saved:
            self.own_records, listed, block_info = saved
            self._blocks = list(map(BitstreamBlock._make, listed))
            if block_info:
                self.stream.inherit(BitstreamBlock._make(block_info))
        else:
            module = self.stream.read_outer(container.module())
            self.own_records, self._blocks = module.records, module.blocks
        self._by_kind: dict[int, list[BitstreamBlock]] = {
            block_id: [] for block_id in _KNOWN_BLOCKS
        }
        for block in self._blocks:
            known(self._by_kind, block.id, "block").append(block)

    def save(self) -> tuple[Any, ...]:
        block_info = self.stream.block_info
        return self.own_records, list(map(tuple, self._blocks)), block_info and tuple(block_info)

    def of_kind(self, block_id: int) -> list[BitstreamBlock]:
        return self._by_kind[block_id]

    def records(self, block_id: int) -> list[Record]:
        blocks = self._by_kind[block_id]
        return [record for block in blocks for record in self.stream.read(block).records]

    @cached_property
    def attachment_kinds(self) -> dict[int, str]:
        """Their names, such as `!dbg`, by number."""
        kinds: dict[int, str] = {}
        for block in self._by_kind[BlockId.METADATA_KINDS]:
            kinds |= _attachment_kinds(self.stream.data[block.start : block.end], block.width)
        return kinds


class ModuleRecords:
    """What the module's own records say: its symbols, its comdats, its triple and so on."""

    def __init__(self, blocks: ModuleBlocks, saved: tuple[Any, ...] = ()) -> None:
        """`saved` is what `save` gave for the same file."""
        records, self._string_table = _records_and_string_table(blocks)
        self._texts: dict[int, str] = {}
        self.symbols: list[Record] = []  # they are the module's first values
        self.comdats: dict[str, str] = {}
        # What symbols refer to by number, with 0 for none.
        self.sections, self.collectors, self.comdat_names = [""], [""], [""]
        for record in records:
            code = record[0]
            if code in SYMBOL_KINDS:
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
        self.names: list[str] = []  # by value id
        self.value_ids: dict[str, int] = {}  # in the order in which LLVM prints the symbols
        if saved:
            self.names, self.value_ids, self._index_fields = saved
        else:
            self._name_symbols()
            self._index_fields = self._read_index_fields()

    def save(self) -> tuple[Any, ...]:
        return self.names, self.value_ids, self._index_fields

    def index(self, origin: Place) -> dict[str, IndexEntry]:
        def entry(fields: tuple[int, int, int, bool]) -> IndexEntry:
            code, linkage, comdat, is_declaration = fields
            word = known(LINKAGE_NAMES, linkage, "linkage")
            kind, comdat_name = SYMBOL_KINDS[code], self.comdat_names[comdat]
            return IndexEntry(kind, word, comdat_name, is_declaration, origin)

        entries = map(Memo(entry).__getitem__, self._index_fields)
        return dict(zip(self.value_ids, entries, strict=True))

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
            value_id: record[_TYPE]
            for value_id, record in enumerate(self.symbols)
            if record[0] == ModuleCode.FUNCTION and not record[_DECLARES]
        }

    def initializer(self, value_id: int) -> tuple[int, int]:
        """A variable's type id, and the value id of its initializer."""
        record = self.symbols[value_id]
        return record[_TYPE], record[_INITIALIZER] - 1

    def _read_index_fields(self) -> list[tuple[int, int, int, bool]]:
        """Each symbol's record code, linkage and comdat, and whether it is a declaration."""
        found = []
        for record in map(self.symbols.__getitem__, self.value_ids.values()):
            code, comdat, is_declaration = record[0], 0, False
            if code == ModuleCode.FUNCTION:
                comdat, is_declaration = record[_COMDAT], record[_DECLARES] != 0
            elif code == ModuleCode.VARIABLE:
                comdat = record[_VARIABLE_COMDAT] if len(record) > _VARIABLE_COMDAT else 0
                is_declaration = not record[_INITIALIZER]
            found.append((code, record[_LINKAGE], comdat, is_declaration))
        return found

    def _name_symbols(self) -> None:
        table, records = self._string_table, self.symbols
        if max([each[_NAME] + each[_NAME_SIZE] for each in records], default=0) > len(table):
            raise Malformed("a name lies outside the string table")
        raw_names = [table[each[_NAME] : each[_NAME] + each[_NAME_SIZE]] for each in records]
        self.names = names = spell_all("@", raw_names)
        ranks = [_PRINTED_ORDER[record[0]] for record in records]
        order = sorted(range(len(records)), key=ranks.__getitem__)
        if _NO_NAME in names:
            unnamed = (value_id for value_id in order if names[value_id] == _NO_NAME)
            for number, value_id in enumerate(unnamed):
                names[value_id] = f"@{number}"
        self.value_ids = dict(zip(map(names.__getitem__, order), order, strict=True))
        if len(self.value_ids) != len(records):
            raise Malformed("two symbols have one name")


def _records_and_string_table(blocks: ModuleBlocks) -> tuple[list[Record], str]:
    records = blocks.own_records
    format = next((record[1] for record in records if record[0] == ModuleCode.VERSION), None)
    if format == NAMES_IN_MODULE:
        return with_string_table(records, blocks.records(BlockId.VALUE_NAMES))
    if format not in (NAMES_IN_STRING_TABLE, None):
        raise Unknown(f"module format {format}")
    return records, blocks.container.table(BlockId.STRING_TABLE).decode("latin-1")


class Tables:
    """What every decoder needs of a module: its types, attributes, values and other tables."""

    def __init__(
        self,
        blocks: ModuleBlocks,
        module: ModuleRecords,
        producer: Producer,
        block_label: Callable[[int, int], str],
    ) -> None:
        """`block_label` names a block, from its function's value id and its own number."""
        self.blocks, self.module = blocks, module
        self.stream, self.faults = blocks.stream, blocks.container.faults
        self.version, self.needs_upgrades = producer.dialect, producer.needs_upgrades

        layout, triple = module.text(ModuleCode.DATALAYOUT), module.text(ModuleCode.TRIPLE)
        self.datalayout = upgraded_layout(layout, triple, self.version)
        spaces = dict(re.findall(r"(?:^|-)([AP])([0-9]{1,8})", layout))
        self.alloca_space = int(spaces.get("A", 0))
        self.program_space = int(spaces.get("P", 0))

        self.type_table = TypeTable(blocks.records(BlockId.TYPES), self.version)
        self.types = self.type_table.types
        groups, lists = map(blocks.records, (BlockId.ATTRIBUTE_GROUPS, BlockId.ATTRIBUTE_LISTS))
        self.attributes = AttributeTable(groups, lists, self.types, producer)
        self.old_intrinsics = self._old_intrinsics() if self.needs_upgrades else {}
        self.values = ValueList(self.types, producer, block_label)
        self.values.add_module(self._addresses(), blocks.records(BlockId.CONSTANTS))
        self.call_templates: dict[Record, Any] = {}  # `calls.py` fills it

    @cached_property
    def bundle_tags(self) -> list[str]:
        records = _only(BUNDLE_TAG, self.blocks.records(BlockId.BUNDLE_TAGS), "bundle tag")
        return [escape(characters(record[1:])) for record in records]

    @cached_property
    def sync_scopes(self) -> Sequence[str]:
        records = _only(SYNC_SCOPE, self.blocks.records(BlockId.SYNC_SCOPES), "sync scope")
        return [escape(characters(record[1:])) for record in records] or BUILT_IN_SYNC_SCOPES

    def _addresses(self) -> Iterator[TypedText]:
        """Each symbol as a value: a pointer, in the symbol's address space, and its name."""
        keys = []
        for record in self.module.symbols:
            if record[0] == ModuleCode.FUNCTION:
                space = record[_SPACE] if len(record) > _SPACE else self.program_space
            else:
                is_variable = record[0] == ModuleCode.VARIABLE
                space = record[_FLAGS] >> VariableFlag.BITS if is_variable else record[_ALIAS_SPACE]
            keys.append((record[_TYPE], space))
        pointers: Memo[tuple[int, int], Type] = Memo(
            lambda key: self.type_table.pointer(self.types[key[0]], key[1])
        )
        return zip(map(pointers.__getitem__, keys), self.module.names, strict=True)

    def _old_intrinsics(self) -> dict[str, OldIntrinsic]:
        return {
            name: old
            for name, record in zip(self.module.names, self.module.symbols, strict=True)
            if name.startswith("@llvm.") and (old := old_intrinsic(name, self.types[record[_TYPE]]))
        }


@lru_cache(maxsize=16)
def _attachment_kinds(data: bytes, width: int) -> dict[int, str]:
    """Remembered, since all modules from one compiler have the same."""
    cursor = Stream(data).read(BitstreamBlock(BlockId.METADATA_KINDS, width, 0, len(data)))
    records = _only(MetadataCode.KIND, cursor.records, "metadata kind")
    return {record[1]: metadata_name(characters(record[2:])) for record in records}


def _only(code: int, records: list[Record], what: str) -> list[Record]:
    """The records of a block in which all must have this code."""
    for record in records:
        if record[0] != code:
            raise Unknown(f"{what} record {record[0]}")
    return records


def metadata_name(raw: str) -> str:
    return "!" + _ODD_IN_METADATA_NAME.sub(lambda found: f"\\{ord(found[0]):02X}", raw)
