"""What the records of a module's functions refer to by number."""

import re
from collections.abc import Callable
from functools import cached_property, lru_cache
from threading import RLock
from typing import NamedTuple

from linkplan.bitcode.blocks import BlockId
from linkplan.bitcode.reading.abbreviations import Record
from linkplan.bitcode.reading.attributes import AttributeTable
from linkplan.bitcode.reading.constants import Values
from linkplan.bitcode.reading.container import Container
from linkplan.bitcode.reading.faults import Unknown
from linkplan.bitcode.reading.stream import Block, Contents, Stream, characters
from linkplan.bitcode.reading.types import Type, TypeTable
from linkplan.ir.names import escape

_NAME, _KIND = 1, 6
_KNOWN_BLOCKS = range(BlockId.MODULE, BlockId.SYNC_SCOPES + 1)
_ODD_IN_METADATA_NAME = re.compile(r"^[0-9]|[^-a-zA-Z$._0-9]")


class CallShape(NamedTuple):
    """The text that calls share when they have the same attributes, flags and function type."""

    before_type: str  # `tail call fastcc noundef`
    type: str
    parameters: list[tuple[Type, str]]  # with `ptr nonnull `, for each that the type lists
    attributes: dict[int, str]  # of the arguments
    after_arguments: str  # `) #3`
    signature: Type
    is_plain: bool  # it passes only values, and only as many as the type lists


class Tables:
    def __init__(
        self,
        container: Container,
        module: Contents,
        version: int,
        layout: str,
        block_label: Callable[[int, int], str],
    ) -> None:
        self.stream = container.stream
        self.faults = container.faults
        self.version = version
        self.lock = RLock()  # a function borrows `values` while it is decoded
        self._blocks: dict[int, list[Block]] = {}
        for block in module.blocks:
            if block.id not in _KNOWN_BLOCKS:
                raise Unknown(f"block {block.id}")
            self._blocks.setdefault(block.id, []).append(block)

        self.type_table = TypeTable(self.records(BlockId.TYPES, module), version)
        self.types = self.type_table.types
        self.attributes = AttributeTable(
            self.records(BlockId.ATTRIBUTE_GROUPS, module),
            self.records(BlockId.ATTRIBUTE_LISTS, module),
            self.types,
            version,
        )
        self.values = Values(self.types, version, block_label)
        self.call_shapes: dict[tuple[int, ...], CallShape] = {}
        spaces = dict(re.findall(r"(?:^|-)([AP])([0-9]+)", layout))
        self.alloca_space = int(spaces.get("A", 0))
        self.program_space = int(spaces.get("P", 0))

    def blocks(self, block_id: int) -> list[Block]:
        return self._blocks.get(block_id, [])

    def records(self, block_id: int, module: Contents | None = None) -> list[Record]:
        blocks = self.blocks(block_id)
        return [record for block in blocks for record in self.stream.read(block, module).records]

    @cached_property
    def bundle_tags(self) -> list[str]:
        records = _only(_NAME, self.records(BlockId.BUNDLE_TAGS), "bundle tag")
        return [escape(characters(record[1:])) for record in records]

    @cached_property
    def sync_scopes(self) -> list[str]:
        records = _only(_NAME, self.records(BlockId.SYNC_SCOPES), "sync scope")
        names = [characters(record[1:]) for record in records]
        return [name and f' syncscope("{escape(name)}")' for name in names]

    @cached_property
    def metadata_kinds(self) -> dict[int, str]:
        (block,) = self.blocks(BlockId.METADATA_KINDS)
        return _metadata_kinds(self.stream.data[block.start : block.end], block.width)


@lru_cache(maxsize=16)
def _metadata_kinds(data: bytes, width: int) -> dict[int, str]:
    """Remembered, since all modules from one compiler have the same."""
    contents = Stream(data).read(Block(BlockId.METADATA_KINDS, width, 0, len(data)))
    records = _only(_KIND, contents.records, "metadata kind")
    return {record[1]: metadata_name(characters(record[2:])) for record in records}


def _only(code: int, records: list[Record], what: str) -> list[Record]:
    for record in records:
        if record[0] != code:
            raise Unknown(f"{what} record {record[0]}")
    return records


def metadata_name(raw: str) -> str:
    return "!" + _ODD_IN_METADATA_NAME.sub(lambda found: f"\\{ord(found[0]):02X}", raw)
