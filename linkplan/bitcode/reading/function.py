"""A function's block. Its header needs only the block's tail, and its body is printed on demand."""

from collections.abc import Iterable, Iterator
from functools import cached_property
from itertools import count
from typing import NamedTuple

from linkplan.bitcode import layouts
from linkplan.bitcode.blocks import BlockId
from linkplan.bitcode.reading import calls
from linkplan.bitcode.reading.debug_info import location_printer
from linkplan.bitcode.reading.faults import MISREAD, Malformed, Unknown
from linkplan.bitcode.reading.fields import characters
from linkplan.bitcode.reading.frame import Frame, absolute
from linkplan.bitcode.reading.instructions import PRINTERS
from linkplan.bitcode.reading.metadata import MetadataScope
from linkplan.bitcode.reading.stream import BitstreamBlock, BitstreamCursor, trailing_blocks
from linkplan.bitcode.reading.tables import Tables
from linkplan.bitcode.records import ConstantCode, FunctionCode, MetadataCode, NameCode, Record
from linkplan.ir.names import spell_bytes
from linkplan.ir.scanning.references import SEPARATOR
from linkplan.ir.tables import opcodes
from linkplan.ir.tables.opcodes import OPCODES
from linkplan.ir.types import Type
from linkplan.memo import Memo

TERMINATORS = frozenset(OPCODES[name].record for name in opcodes.TERMINATORS)

_WITH_RESULT = frozenset(layouts.INSTRUCTIONS) - {
    FunctionCode.STORE_ATOMIC,
    *(OPCODES[name].record for name in opcodes.WITHOUT_RESULT),
}
_NUMBERED: Memo[int, str] = Memo("%{}".format)  # functions share these names
_TRAILING = (BlockId.VALUE_NAMES, BlockId.ATTACHMENTS, BlockId.USE_LISTS)
_INNER = frozenset({BlockId.CONSTANTS, BlockId.METADATA, *_TRAILING})
_DEBUG_RECORDS = {OPCODES[name].record: name for name in opcodes.DEBUG_RECORDS}


def _first_number(block: BitstreamBlock) -> int:
    """The number of a function's first node, which is the position of its block in bits.

    A block has more bits than nodes, so the numbers of two functions never overlap.
    """
    return 8 * block.start


class BodyRecords(NamedTuple):
    instructions: list[Record]
    constants: list[Record]
    names: list[Record]
    attachments: list[Record]


class _LocalNames:
    """The names that a function's values and blocks were given."""

    def __init__(self, records: Iterable[Record], first_argument: int, arguments: int) -> None:
        self.of_values: dict[int, str] = {}
        self.of_blocks: dict[int, str] = {}
        for record in records:
            if record[0] not in (NameCode.VALUE, NameCode.BLOCK):
                raise Unknown(f"value name record {record[0]}")
            names = self.of_values if record[0] == NameCode.VALUE else self.of_blocks
            names[record[1]] = spell_bytes("%", characters(record[2:]))
        # The names for the others, in the order of the text.
        self.numbered = map(_NUMBERED.__getitem__, count())
        self.arguments = [
            self.of_values.get(value_id) or next(self.numbered)
            for value_id in range(first_argument, first_argument + arguments)
        ]


class FunctionBlock:
    """A function's block. Call it for the text of the body."""

    def __init__(
        self, tables: Tables, module_metadata: MetadataScope, block: BitstreamBlock, signature: Type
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
                    self._body = self._decode()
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
                record = self._tables.stream.open(block).next_record()
                if len(record) & 1:
                    room = 8 * (self._block.end - self._block.start)
                    return " ".join(self.metadata.attachments(record[1:], room))
        return ""

    def of_instructions(self, attachments: list[Record]) -> Iterator[Record]:
        """Checks the records of attachments, and gives all but that of the function's own."""
        for record in attachments:
            if record[0] != MetadataCode.ATTACHMENT:
                raise Unknown(f"attachment record {record[0]}")
            if len(record) & 1:
                self.metadata.attachments(record[1:])  # the header had to take its nodes on trust
            else:
                yield record

    def loaded_metadata(self) -> MetadataScope:
        """Reads the records of its own metadata, and none of its instructions."""
        if not self._has_metadata and self._body is None:
            cursor = self._tables.stream.open(self._block)
            cursor.next_record()  # the number of basic blocks
            cursor.next_record()  # the first instruction, which follows the metadata
            self._load_metadata(cursor)
        return self.metadata

    def location_names(self) -> Iterator[str]:
        """The names of the nodes for its debug locations, once the body has been decoded."""
        first = self.metadata.next_number
        return (f"!{number}" for number in range(first, first + self._locations))

    @cached_property
    def labels(self) -> list[str]:
        """The names of its blocks. A `blockaddress` needs them without the body being printed."""
        records = self.records()
        names = self._names(records.names)
        first_result = self._first_argument + len(names.arguments)
        first_result += sum(record[0] != ConstantCode.SET_TYPE for record in records.constants)
        return _NumberedBody(records.instructions, self._tables.types, names, first_result).labels

    def records(self) -> BodyRecords:
        """Reads its whole block, which also loads its own metadata."""
        cursor = self._tables.stream.read(self._block)
        for block in cursor.blocks:
            if block.id not in _INNER:
                raise Unknown(f"block {block.id} in a function")
        self._load_metadata(cursor)
        self.metadata.names()  # the body mentions nearly all its nodes, so all get names at once
        if [block for block in cursor.blocks if block.id in _TRAILING] != self._trailing:
            raise Unknown("order of the blocks in a function")
        inner = BlockId.CONSTANTS, BlockId.VALUE_NAMES, BlockId.ATTACHMENTS
        return BodyRecords(cursor.records, *(self._inner(cursor.blocks, n, cursor) for n in inner))

    def _inner(
        self, blocks: list[BitstreamBlock], block_id: int, outer: BitstreamCursor | None
    ) -> list[Record]:
        for block in blocks:
            if block.id == block_id:
                return self._tables.stream.read(block, outer).records
        return []

    def _names(self, records: list[Record]) -> _LocalNames:
        return _LocalNames(records, self._first_argument, len(self.signature.parts) - 1)

    def _load_metadata(self, cursor: BitstreamCursor) -> None:
        for block in cursor.blocks:
            if block.id == BlockId.METADATA and not self._has_metadata:
                self.metadata.load_function(self._tables.stream.read(block, cursor))
                self._has_metadata = True

    def _decode(self) -> str:
        tables, values, records = self._tables, self._tables.values, self.records()
        names, metadata = self._names(records.names), self.metadata
        values.stack.extend(zip(self.signature.parts[1:], names.arguments, strict=True))
        values.add_constants(records.constants)
        first_result = len(values.stack) - 1
        body = _NumberedBody(records.instructions, tables.types, names, first_result)
        frame = Frame(
            tables, self.signature, first_result, body.results, body.labels, metadata.mentions
        )
        metadata.value_text = frame.name

        lines = _instructions(frame, body.instructions)
        _add_bundles(lines, frame, body)
        self._locations = _add_locations(lines, body, metadata)
        _add_attachments(lines, metadata, self.of_instructions(records.attachments))
        _add_debug_records(lines, frame, body)
        for start, label in zip(body.block_starts[1:], body.labels[1:], strict=True):
            lines[start] = f"\n{label[1:]}:\n{lines[start]}"
        entry = f"\n{body.labels[0][1:]}:" if 0 in names.of_blocks else ""
        return "\n".join([entry, *lines, ""]).replace(SEPARATOR, "")


class FunctionBlocks:
    """The module's bodies in the order of their blocks. Each is opened when it is asked for."""

    def __init__(self, tables: Tables, metadata: MetadataScope) -> None:
        type_ids = tables.module.defined_functions()
        self._tables = tables
        self._metadata = metadata
        self._blocks = tables.blocks.of_kind(BlockId.FUNCTION)
        if len(type_ids) != len(self._blocks):
            raise Malformed(f"it defines {len(type_ids)} functions in {len(self._blocks)} bodies")
        self._type_ids = list(type_ids.values())
        self._indices = dict(zip(type_ids, range(len(type_ids)), strict=True))
        self._opened: dict[int, FunctionBlock] = {}
        self.first_numbers = list(map(_first_number, self._blocks))

    def __getitem__(self, index: int) -> FunctionBlock:
        if index not in self._opened:
            signature = self._tables.types[self._type_ids[index]]
            if signature.kind != "function":
                raise Malformed("a function has no function type")
            function = FunctionBlock(self._tables, self._metadata, self._blocks[index], signature)
            self._opened[index] = function
        return self._opened[index]

    def __iter__(self) -> Iterator[FunctionBlock]:
        for index in range(len(self._blocks)):
            with self._tables.faults:
                function = self[index]
            yield function

    def of_value(self, value_id: int) -> FunctionBlock:
        return self[self._indices[value_id]]


class _NumberedBody:
    """A first pass over a function, which names each value and block before any is mentioned.

    Instructions are counted from 0. A record that belongs to one is kept apart, with that count.
    """

    def __init__(
        self, records: list[Record], types: list[Type], names: _LocalNames, first_id: int
    ) -> None:
        """`first_id` is that of the first instruction's result."""
        self.instructions: list[Record] = []
        self.results: list[str] = []
        self.labels = [names.of_blocks.get(0) or next(names.numbered)]
        self.block_starts = [0]
        self.locations: list[tuple[int, Record]] = []
        # These two also hold the id that their operands are relative to.
        self.bundles: list[tuple[int, int, Record]] = []
        self.debug_records: list[tuple[int, int, Record]] = []

        instructions, results, labels = self.instructions, self.results, self.labels
        locations, numbered, given = self.locations, names.numbered, names.of_values
        for record in records:
            code = record[0]
            if code in _WITH_RESULT or (
                code in layouts.CALLS
                and types[record[layouts.signature_index(record)]].parts[0].kind != "void"
            ):
                results.append((given and given.get(first_id + len(results))) or next(numbered))
            elif code == FunctionCode.LOCATION:
                locations.append((len(instructions) - 1, record))
                continue
            elif code not in layouts.FORMS:
                self._set_aside(record, first_id + len(results))
                continue
            instructions.append(record)
            if code in TERMINATORS:
                self.block_starts.append(len(instructions))
                labels.append(names.of_blocks.get(len(labels)) or next(numbered))
        labels.pop()  # no block follows the last terminator
        if self.block_starts.pop() != len(instructions) or not labels:
            raise Malformed("a function ends in the middle of a block")
        if records[0] != (FunctionCode.DECLARE_BLOCKS, len(labels)):
            raise Malformed("a function does not have as many blocks as it says")

    def _set_aside(self, record: Record, next_id: int) -> None:
        code, following = record[0], len(self.instructions)
        if code in layouts.DEBUG_RECORDS:
            self.debug_records.append((following - 1, next_id, record))
        elif code == FunctionCode.SAME_LOCATION:
            self.locations.append((following - 1, self.locations[-1][1]))
        elif code == FunctionCode.BUNDLE:
            self.bundles.append((following, next_id, record))
        elif code not in (FunctionCode.DECLARE_BLOCKS, FunctionCode.BLOCKADDRESS_USERS):
            raise Unknown(f"instruction record {code}")


def _instructions(frame: Frame, records: list[Record]) -> list[str]:
    lines = []
    stack, names = frame.stack, iter(frame.results)
    for record in records:
        try:
            type, text = PRINTERS[record[0]](frame, record, stack)
        except MISREAD:
            ahead = frame.looking_ahead(record, frame.next_id)
            type, text = PRINTERS[record[0]](frame, *ahead)
        if type is None:
            lines.append(f"  {text}")
        else:
            name = next(names)
            stack.append((type, name))
            lines.append(f"  {name} = {text}")
    return lines


def _add_bundles(lines: list[str], frame: Frame, body: _NumberedBody) -> None:
    bundles: dict[int, list[str]] = {}
    for index, next_id, record in body.bundles:
        bundles.setdefault(index, []).append(calls.bundle(frame, next_id, record))
    for index, texts in bundles.items():
        call, continuation, targets = lines[index].partition(calls.CONTINUATION)
        lines[index] = f"{call} [ {', '.join(texts)} ]{continuation}{targets}"


def _add_locations(lines: list[str], body: _NumberedBody, metadata: MetadataScope) -> int:
    """Bitcode has debug locations among the instructions, where text has a node for each.

    Gives how many nodes that adds to the module.
    """
    if not body.locations:
        return 0
    names: dict[Record, str] = {}
    number, printers = metadata.next_number, Memo(location_printer)
    for index, record in body.locations:
        name = names.get(record)
        if name is None:
            name = names[record] = f"!{number}"
            metadata.locations[name] = printers[len(record)](record, metadata)
            number += 1
        lines[index] = f"{lines[index]}, !dbg {name}"
    scopes, inlined_at = ({record[at] for record in names} for at in (3, 4))
    for reference in scopes | (inlined_at - {0}):
        metadata.node_mention(reference - 1)  # it raises unless that is a node
    return len(names)


def _add_attachments(lines: list[str], metadata: MetadataScope, records: Iterable[Record]) -> None:
    texts: Memo[Record, str] = Memo(lambda pairs: ", ".join(["", *metadata.attachments(pairs)]))
    for record in records:
        lines[record[1]] += texts[record[2:]]


def _add_debug_records(lines: list[str], frame: Frame, body: _NumberedBody) -> None:
    """In bitcode they follow the instruction that they come before in text."""
    mentions = frame.mentions
    for index, next_id, record in reversed(body.debug_records):
        code = record[0]
        positions = layouts.DEBUG_OPERAND_POSITIONS[code]
        if code == FunctionCode.DBG_PLAIN_VALUE:
            code = FunctionCode.DBG_VALUE
            operands = frame.tables.values.typed(absolute(next_id, record[positions[0]]))
        else:
            operands = mentions[record[positions[0]] + 1]
        for position in positions[1:]:
            operands = f"{operands}, {mentions[record[position] + 1]}"
        lines[index] = f"    {_DEBUG_RECORDS[code]}({operands})\n{lines[index]}"
