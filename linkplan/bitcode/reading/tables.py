"""A module's inner blocks, and the tables in them that its functions refer to by number."""

import re
from collections.abc import Callable
from functools import cached_property, lru_cache
from typing import TYPE_CHECKING, Any, NamedTuple

from linkplan.bitcode.blocks import BlockId
from linkplan.bitcode.reading.abbreviations import Record
from linkplan.bitcode.reading.attributes import AttributeList, AttributeTable
from linkplan.bitcode.reading.constants import Values
from linkplan.bitcode.reading.container import Container
from linkplan.bitcode.reading.faults import Unknown
from linkplan.bitcode.reading.header import Header
from linkplan.bitcode.reading.operands import characters
from linkplan.bitcode.reading.producers import Producer
from linkplan.bitcode.reading.stream import Block, Stream
from linkplan.bitcode.reading.types import TypeTable
from linkplan.bitcode.reading.upgrades import OldIntrinsic, old_intrinsic
from linkplan.bitcode.records import BUNDLE_TAG, SYNC_SCOPE, MetadataCode
from linkplan.ir.names import escape
from linkplan.ir.types import Type
from linkplan.regexes import regex

if TYPE_CHECKING:
    from linkplan.bitcode.reading.metadata import MetadataScope

_KNOWN_BLOCKS = range(BlockId.MODULE, BlockId.SYNC_SCOPES + 1)
_ODD_IN_METADATA_NAME = regex(r"^[0-9]|[^-a-zA-Z$._0-9]")
_BUILT_IN_SYNC_SCOPES = ("singlethread", "")  # all that there were before LLVM 5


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


class CallShape(NamedTuple):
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
        self.call_shapes: dict[tuple[int, ...], CallShape] = {}
        # By name: each metadata node whose record has been read, and each that is text already.
        self.nodes_met: dict[str, tuple[MetadataScope, Record]] = {}
        self.node_texts: dict[str, str] = {}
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
