"""Opens a bitcode file. Its symbols, bodies and metadata are decoded as they are asked for."""

from functools import cache
from typing import TYPE_CHECKING, Any

from linkplan.bitcode.blocks import BlockId
from linkplan.bitcode.reading.container import (
    Container,
    Producer,
    named_version,
    version_from_kinds,
)
from linkplan.bitcode.reading.faults import Unknown
from linkplan.bitcode.reading.function import Functions
from linkplan.bitcode.reading.metadata import MetadataScope
from linkplan.bitcode.reading.nodes import BitcodeNodes
from linkplan.bitcode.reading.symbols import SymbolDecoder, symbol_values
from linkplan.bitcode.reading.tables import (
    Header,
    ModuleBlocks,
    Tables,
    has_string_table,
    with_string_table,
)
from linkplan.bitcode.records import ModuleCode
from linkplan.diagnostics import Place
from linkplan.ir.input_file import InputFile
from linkplan.ir.module import Module
from linkplan.ir.tables.keywords import NEWEST, OLDEST
from linkplan.ir.template import Section
from linkplan.memo import LazyTable
from linkplan.regexes import regex

if TYPE_CHECKING:
    from linkplan.bitcode.sections import SectionMaker

_ALL_RECORDS_KNOWN_SINCE = 7
_TYPE, _INITIALIZER = 3, 5  # in a variable's record

_X86 = regex(r"(?:x86_64|amd64|i[3-9]86)")
_OLD_X86_LAYOUT = regex(r"^e-m:[a-z](?:-p:32:32)?(?=-[if]64:)")
_X86_ADDRESS_SPACES = "-p270:32:32-p271:32:32-p272:64:64"

SavedIndex = tuple[tuple[Any, ...], tuple[Any, ...]]  # of the blocks, and of the header


def producer_version(data: bytes, name: str) -> int:
    """The LLVM in whose dialect the file is read."""
    container = Container(data, name)
    with container.faults:
        version = named_version(container)
        return Producer(
            version or version_from_kinds(ModuleBlocks(container).kinds.values())
        ).dialect


def save_index(data: bytes, name: str) -> SavedIndex:
    """The part of opening a file that grows with the number of its symbols, as plain values."""
    container = Container(data, name)
    with container.faults:
        blocks = ModuleBlocks(container)
        return blocks.save(), _header(container, blocks, ()).save()


def open_bitcode(data: bytes, name: str, saved: SavedIndex = ((), ())) -> InputFile:
    """The module in its producer's dialect, or in the nearest one that linkplan has.

    What LLVM 7 up to the newest that we know has written is decoded on demand, and so may raise
    LinkplanError later. Anything else is decoded at once, so that the caller can try another way.
    Its `version` is None if nothing in it names one.
    """
    container = Container(data, name)
    with container.faults:
        if container.is_index():
            return InputFile.of(Module(name))
        version = named_version(container)
        blocks = ModuleBlocks(container, saved[0])
        producer = Producer(version or version_from_kinds(blocks.kinds.values()))
        header = _header(container, blocks, saved[1])
        # Otherwise the records may need upgrades, or a later LLVM than the file is taken for.
        can_relocate = OLDEST <= version <= NEWEST
        file = _open_module(data, blocks, header, producer, can_relocate)
    is_known = _ALL_RECORDS_KNOWN_SINCE <= producer.version <= NEWEST
    return file if is_known else InputFile.of(file.module())


def _header(container: Container, blocks: ModuleBlocks, saved: tuple[Any, ...]) -> Header:
    records = blocks.own_records
    if has_string_table(records):
        strings = container.table(BlockId.STRING_TABLE).decode("latin-1")
    else:
        records, strings = with_string_table(records, blocks.records(BlockId.VALUE_NAMES))
    return Header(records, strings, saved)


def _open_module(
    data: bytes, blocks: ModuleBlocks, header: Header, producer: Producer, can_relocate: bool
) -> InputFile:
    triple = header.text(ModuleCode.TRIPLE)
    layout = _upgraded_layout(header.text(ModuleCode.DATALAYOUT), triple, producer.dialect)

    def block_label(function: int, block: int) -> str:
        return functions.of_value(function).labels[block]

    tables = Tables(blocks, header, producer, layout, block_label)
    tables.values.add_module(symbol_values(tables, header), blocks.records(BlockId.CONSTANTS))
    metadata = MetadataScope(tables)
    functions = Functions(tables, metadata, header.defined_functions())
    if len(blocks.of_kind(BlockId.METADATA)) > 1:
        raise Unknown("second block of module metadata")
    for block in blocks.of_kind(BlockId.METADATA):
        metadata.load(tables.stream.open(block))
    index = header.index(Place(tables.faults.name))

    def read_body(name: str) -> str:
        record = header.symbols[header.value_ids[name]]
        if record[0] == ModuleCode.FUNCTION:
            return functions.of_value(header.value_ids[name])()
        with tables.faults:
            return tables.values.text(record[_INITIALIZER] - 1)

    @cache
    def section_maker() -> "SectionMaker":
        from linkplan.bitcode.sections import SectionMaker

        return SectionMaker(tables)

    def read_section(name: str) -> Section | None:
        if not can_relocate:
            return None
        record = header.symbols[header.value_ids[name]]
        if record[0] == ModuleCode.FUNCTION:
            return section_maker().of_function(name, functions.of_value(header.value_ids[name]))
        return section_maker().of_initializer(name, record[_TYPE], record[_INITIALIZER] - 1)

    return InputFile(
        name=tables.faults.name,
        source_filename=header.text(ModuleCode.SOURCE_FILENAME),
        triple=triple,
        datalayout=layout,
        asm=header.assembly(),
        types=tables.type_table.definitions,
        comdats=header.comdats,
        symbols=LazyTable(index, SymbolDecoder(tables, header, functions, metadata)),
        attribute_groups=tables.attributes.function_groups,
        metadata=BitcodeNodes(tables, metadata, functions),
        named_metadata={
            name: tuple(map(metadata.node_mention, ids)) for name, ids in metadata.named.items()
        },
        typed_pointers=tables.type_table.typed_pointers,
        version=producer.dialect if producer.version else None,
        index=index,
        read_body=read_body,
        read_section=read_section,
        bitcode=data,
    )


def _upgraded_layout(layout: str, triple: str, version: int) -> str:
    """An old `llvm-as` keeps an outdated x86 layout as typed, and its `llvm-dis` updates it."""
    if version > 16 or not _X86.match(triple):
        return layout
    if _X86_ADDRESS_SPACES not in layout:
        layout = _OLD_X86_LAYOUT.sub(rf"\g<0>{_X86_ADDRESS_SPACES}", layout)
    if version > 13 and triple.startswith("i") and triple.endswith(("msvc", "win32", "windows")):
        layout = layout.replace("-f80:32-", "-f80:128-")
    return layout
