"""A function's block. Its header needs only the block's tail; its body is decoded on demand."""

from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

from linkplan.bitcode.blocks import BlockId
from linkplan.bitcode.reading.abbreviations import Record
from linkplan.bitcode.reading.body import body_text
from linkplan.bitcode.reading.faults import Malformed, Unknown
from linkplan.bitcode.reading.frame import Frame
from linkplan.bitcode.reading.metadata import MetadataScope
from linkplan.bitcode.reading.outline import LocalNames, Outline
from linkplan.bitcode.reading.stream import Block, Cursor
from linkplan.bitcode.reading.tables import Tables
from linkplan.bitcode.reading.trailing_blocks import trailing_blocks
from linkplan.bitcode.records import ConstantCode
from linkplan.ir.types import Type

_TRAILING = (BlockId.VALUE_NAMES, BlockId.ATTACHMENTS, BlockId.USE_LISTS)
_INNER = frozenset({BlockId.CONSTANTS, BlockId.METADATA, *_TRAILING})


def _first_number(block: Block) -> int:
    """Bits outnumber nodes, so no other function's numbers reach this one's position."""
    return 8 * block.start


class BodyRecords(NamedTuple):
    instructions: list[Record]
    constants: list[Record]
    names: list[Record]
    attachments: list[Record]


class Function:
    """Call it for the text of its body."""

    def __init__(
        self, tables: Tables, module_metadata: MetadataScope, block: Block, signature: Type
    ) -> None:
        self._tables = tables
        self._block = block
        self.signature = signature
        self._first_argument = tables.values.module_count
        self._trailing = trailing_blocks(tables.stream.data, block, _TRAILING)
        self._body: str | None = None
        self._locations = 0
        self._has_metadata = False
        self.metadata = MetadataScope(tables, module_metadata, _first_number(block))

    def __call__(self) -> str:
        if self._body is None:
            values = self._tables.values
            with self._tables.faults:
                try:
                    self._body = self._body or self._decode()
                finally:
                    values.leave_function()
                    self.metadata.value_text = values.text
        return self._body

    def argument_names(self) -> list[str]:
        return self._names(self._inner(self._trailing, BlockId.VALUE_NAMES, None)).arguments

    def attachments(self) -> str:
        """The function's own attachments, which come before those of its instructions."""
        for block in self._trailing:
            if block.id == BlockId.ATTACHMENTS:
                record = self._tables.stream.first_record(block)
                if len(record) & 1:
                    room = 8 * (self._block.end - self._block.start)
                    return self.metadata.attachments(record[1:], room)
        return ""

    def loaded_metadata(self) -> MetadataScope:
        """Reads the records of its own metadata, and none of its instructions."""
        if not self._has_metadata and self._body is None:
            cursor = self._tables.stream.open(self._block)
            cursor.next_record()  # the number of basic blocks
            cursor.next_record()  # the first instruction, which follows the metadata
            self._load_metadata(cursor)
        return self.metadata

    def location_names(self) -> Iterator[str]:
        """Of the debug locations of a body that has been decoded."""
        first = self.metadata.next_number
        return (f"!{number}" for number in range(first, first + self._locations))

    @cached_property
    def labels(self) -> list[str]:
        """For `blockaddress`, which must not wait for the values of this function."""
        records = self.records()
        names = self._names(records.names)
        first_result = self._first_argument + len(names.arguments)
        first_result += sum(record[0] != ConstantCode.SET_TYPE for record in records.constants)
        return Outline(records.instructions, self._tables.types, names, first_result).labels

    def records(self) -> BodyRecords:
        """Reads its whole block, which also loads its own metadata."""
        cursor = self._tables.stream.read(self._block)
        for block in cursor.blocks:
            if block.id not in _INNER:
                raise Unknown(f"block {block.id} in a function")
        self._load_metadata(cursor)
        if [block for block in cursor.blocks if block.id in _TRAILING] != self._trailing:
            raise Unknown("order of the blocks in a function")
        inner = BlockId.CONSTANTS, BlockId.VALUE_NAMES, BlockId.ATTACHMENTS
        return BodyRecords(cursor.records, *(self._inner(cursor.blocks, n, cursor) for n in inner))

    def _inner(self, blocks: list[Block], block_id: int, parent: Cursor | None) -> list[Record]:
        for block in blocks:
            if block.id == block_id:
                return self._tables.stream.read(block, parent).records
        return []

    def _names(self, records: list[Record]) -> LocalNames:
        return LocalNames(records, self._first_argument, len(self.signature.parts) - 1)

    def _load_metadata(self, cursor: Cursor) -> None:
        for block in cursor.blocks:
            if block.id == BlockId.METADATA and not self._has_metadata:
                self.metadata.load(self._tables.stream.open(block, cursor))
                self._has_metadata = True

    def _decode(self) -> str:
        tables, values, records = self._tables, self._tables.values, self.records()
        names, metadata = self._names(records.names), self.metadata
        values.stack.extend(zip(self.signature.parts[1:], names.arguments, strict=True))
        values.add_constants(records.constants)
        first_result = len(values.stack) - 1
        outline = Outline(records.instructions, tables.types, names, first_result)
        frame = Frame(
            tables, self.signature, first_result, outline.results, outline.labels, metadata.mentions
        )
        metadata.value_text = frame.name
        text, self._locations = body_text(frame, outline, metadata, records.attachments)
        return text


class Functions:
    """The module's bodies in the order of their blocks. Each is opened when it is asked for."""

    def __init__(self, tables: Tables, metadata: MetadataScope, type_ids: dict[int, int]) -> None:
        """`type_ids` has each defined function's, by its value id."""
        self._tables = tables
        self._metadata = metadata
        self._blocks = tables.blocks(BlockId.FUNCTION)
        if len(type_ids) != len(self._blocks):
            raise Malformed(f"it defines {len(type_ids)} functions in {len(self._blocks)} bodies")
        self._type_ids = list(type_ids.values())
        self._indices = dict(zip(type_ids, range(len(type_ids)), strict=True))
        self._opened: dict[int, Function] = {}
        self.first_numbers = list(map(_first_number, self._blocks))

    def __getitem__(self, index: int) -> Function:
        function = self._opened.get(index)
        if function is None:
            signature = self._tables.types[self._type_ids[index]]
            if signature.kind != "function":
                raise Malformed("a function has no function type")
            function = Function(self._tables, self._metadata, self._blocks[index], signature)
            function = self._opened.setdefault(index, function)
        return function

    def __iter__(self) -> Iterator[Function]:
        for index in range(len(self._blocks)):
            with self._tables.faults:
                function = self[index]
            yield function

    def of_value(self, value_id: int) -> Function:
        return self[self._indices[value_id]]
