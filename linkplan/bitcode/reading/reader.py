"""Opens a bitcode file. Its symbols, bodies and metadata are decoded as they are asked for."""

from functools import cache
from typing import TYPE_CHECKING, Any

from linkplan.bitcode.blocks import BlockId
from linkplan.bitcode.reading.container import Container, Producer, named_version
from linkplan.bitcode.reading.faults import Unknown
from linkplan.bitcode.reading.function import FunctionBlocks
from linkplan.bitcode.reading.metadata import MetadataScope
from linkplan.bitcode.reading.nodes import BitcodeNodes
from linkplan.bitcode.reading.symbols import SymbolDecoder
from linkplan.bitcode.reading.tables import ModuleBlocks, ModuleRecords, Tables
from linkplan.bitcode.records import ModuleCode
from linkplan.diagnostics import Place
from linkplan.ir.input_file import InputFile
from linkplan.ir.module import Module
from linkplan.ir.tables.keywords import NEWEST, OLDEST
from linkplan.ir.template import Section
from linkplan.memo import LazyTable

if TYPE_CHECKING:
    from linkplan.bitcode.sections import SectionMaker

_ALL_RECORDS_KNOWN_SINCE = 7

# For some kinds of metadata attachment, the first LLVM that has them built in.
_FIRST_WITH_KIND = {
    "!annotation": 12,
    "!func_sanitize": 15,
    "!kcfi_type": 16,
    "!coro.outside.frame": 17,
    "!mmra": 19,
    "!noalias.addrspace": 20,
    "!callee_type": 21,
    "!alloc_token": 22,
}

SavedIndex = tuple[tuple[Any, ...], tuple[Any, ...]]  # of the blocks, and of the symbols


def producer_version(data: bytes, name: str) -> int:
    """The LLVM in whose dialect the file is read."""
    container = Container(data, name)
    with container.faults:
        return Producer(
            named_version(container) or _guessed_version(ModuleBlocks(container))
        ).dialect


def save_index(data: bytes, name: str) -> SavedIndex:
    """The part of opening a file that grows with the number of its symbols, as plain values."""
    container = Container(data, name)
    with container.faults:
        blocks = ModuleBlocks(container)
        return blocks.save(), ModuleRecords(blocks).save()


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
        producer = Producer(version or _guessed_version(blocks))
        # An older LLVM's records may need upgrades. A vendor's or a newer LLVM's may hold more
        # than the version that the output would claim.
        can_relocate = OLDEST <= version <= NEWEST
        file = _open_module(blocks, ModuleRecords(blocks, saved[1]), producer, can_relocate)
    is_known = _ALL_RECORDS_KNOWN_SINCE <= producer.version <= NEWEST
    return file if is_known else InputFile.of(file.module())


def _guessed_version(blocks: ModuleBlocks) -> int:
    """A vendor's producer has its own name and number. But every LLVM lists the kinds of metadata
    attachment that it has built in, and that list dates it. 0 if it has none of the newer kinds."""
    version, kinds = 0, blocks.attachment_kinds.values()
    for kind, first in _FIRST_WITH_KIND.items():
        if kind not in kinds:
            break
        version = first
    return version


def _open_module(
    blocks: ModuleBlocks, module: ModuleRecords, producer: Producer, can_relocate: bool
) -> InputFile:
    def block_label(function: int, block: int) -> str:
        return functions.of_value(function).labels[block]

    tables = Tables(blocks, module, producer, block_label)
    metadata = MetadataScope(tables)
    functions = FunctionBlocks(tables, metadata)
    if len(blocks.of_kind(BlockId.METADATA)) > 1:
        raise Unknown("second block of module metadata")
    for block in blocks.of_kind(BlockId.METADATA):
        metadata.load_module(block)
    index = module.index(Place(tables.faults.name))

    def read_body(name: str) -> str:
        value_id = module.value_ids[name]
        if index[name].kind == "function":
            return functions.of_value(value_id)()
        with tables.faults:
            return tables.values.text(module.initializer(value_id)[1])

    @cache
    def section_maker() -> "SectionMaker":
        from linkplan.bitcode.sections import SectionMaker

        return SectionMaker(tables)

    def read_section(name: str) -> Section | None:
        if not can_relocate:
            return None
        value_id = module.value_ids[name]
        if index[name].kind == "function":
            return section_maker().of_function(name, functions.of_value(value_id))
        return section_maker().of_initializer(name, *module.initializer(value_id))

    return InputFile(
        name=tables.faults.name,
        source_filename=module.text(ModuleCode.SOURCE_FILENAME),
        triple=module.text(ModuleCode.TRIPLE),
        datalayout=tables.datalayout,
        asm=module.assembly(),
        types=tables.type_table.definitions,
        comdats=module.comdats,
        symbols=LazyTable(index, SymbolDecoder(tables, functions, metadata)),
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
        bitcode=tables.stream.data,
    )
