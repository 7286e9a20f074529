"""A function's block. Its header needs only the block's tail; its body is decoded on demand."""

from functools import cached_property

from linkplan.bitcode.blocks import BlockId
from linkplan.bitcode.reading import calls
from linkplan.bitcode.reading.abbreviations import Record
from linkplan.bitcode.reading.faults import MISREAD, Malformed, Unknown
from linkplan.bitcode.reading.frame import Frame, absolute
from linkplan.bitcode.reading.instructions import PRINTERS, operand_layout
from linkplan.bitcode.reading.metadata import MetadataScope
from linkplan.bitcode.reading.outline import LocalNames, Outline
from linkplan.bitcode.reading.stream import Block, Contents
from linkplan.bitcode.reading.tables import Tables
from linkplan.bitcode.reading.types import Type

_TRAILING = (BlockId.VALUE_NAMES, BlockId.ATTACHMENTS, BlockId.USE_LISTS)
_INNER = frozenset({BlockId.CONSTANTS, BlockId.METADATA, *_TRAILING})
_SET_TYPE, _ATTACHMENT = 1, 11
_DEBUG_ASSIGN, _DEBUG_PLAIN_VALUE, _DEBUG_LABEL = 63, 64, 65
_DEBUG_KINDS = {61: "value", 62: "declare", 63: "assign", 64: "value", 66: "declare_value"}


class Function:
    """Call it for the text of its body."""

    def __init__(
        self,
        tables: Tables,
        module_metadata: MetadataScope,
        block: Block,
        signature: Type,
        first_argument: int,
    ) -> None:
        self._tables = tables
        self._block = block
        self._signature = signature
        self._first_argument = first_argument
        self._trailing = tables.stream.trailing_blocks(block, _TRAILING)
        self._body: str | None = None
        # Bits outnumber nodes, so no other function's numbers reach this one's position.
        self.metadata = MetadataScope(tables, module_metadata, first_number=8 * block.start)

    def __call__(self) -> str:
        if self._body is None:
            stack = self._tables.values.stack
            with self._tables.lock, self._tables.faults:
                try:
                    self._body = self._body or self._decode()
                finally:
                    del stack[self._first_argument + 1 :]
        return self._body

    def argument_names(self) -> list[str]:
        return self._names(self._trailing, None).arguments

    def attachments(self) -> str:
        """The function's own attachments, which come before those of its instructions."""
        for block in self._trailing:
            if block.id == BlockId.ATTACHMENTS:
                for record in self._tables.stream.read(block, first=True).records:
                    if len(record) & 1:
                        room = 8 * (self._block.end - self._block.start)
                        return self.metadata.attachments(record[1:], room)
        return ""

    @cached_property
    def labels(self) -> list[str]:
        """For `blockaddress`, which must not wait for the values of this function."""
        contents = self._tables.stream.read(self._block)
        constants = self._records(contents.blocks, BlockId.CONSTANTS, contents)
        names = self._names(contents.blocks, contents)
        first_result = self._first_argument + len(names.arguments)
        first_result += sum(record[0] != _SET_TYPE for record in constants)
        return Outline(contents.records, self._tables.types, names, first_result).labels

    def _records(self, blocks: list[Block], block_id: int, parent: Contents | None) -> list[Record]:
        for block in blocks:
            if block.id == block_id:
                return self._tables.stream.read(block, parent).records
        return []

    def _names(self, blocks: list[Block], parent: Contents | None) -> LocalNames:
        records = self._records(blocks, BlockId.VALUE_NAMES, parent)
        return LocalNames(records, self._first_argument, len(self._signature.parts) - 1)

    def _decode(self) -> str:
        tables, values = self._tables, self._tables.values
        contents = tables.stream.read(self._block)
        blocks = contents.blocks
        for block in blocks:
            if block.id not in _INNER:
                raise Unknown(f"block {block.id} in a function")
            if block.id == BlockId.METADATA:
                self.metadata.load(tables.stream.read(block, contents))
        if [block for block in blocks if block.id in _TRAILING] != self._trailing:
            raise Malformed("a function's names and attachments are not at its end")

        names = self._names(blocks, contents)
        values.stack.extend(zip(self._signature.parts[1:], names.arguments, strict=True))
        values.add_constants(self._records(blocks, BlockId.CONSTANTS, contents))
        outline = Outline(contents.records, tables.types, names, len(values.stack) - 1)
        frame = Frame(tables, outline, self._signature, self.metadata)

        lines = _instructions(frame, outline.instructions)
        _add_bundles(lines, frame, outline)
        for index, record in outline.locations:
            lines[index] += f", !dbg {self.metadata.location(record)}"
        for record in self._records(blocks, BlockId.ATTACHMENTS, contents):
            if record[0] != _ATTACHMENT:
                raise Unknown(f"attachment record {record[0]}")
            if len(record) & 1:
                self.metadata.attachments(record[1:])  # only now can the header's be checked
            else:
                lines[record[1]] += self.metadata.instruction_attachments(record[2:])
        _add_debug_records(lines, frame, outline)
        for start, label in zip(outline.block_starts, outline.labels, strict=True):
            if start:
                lines[start] = f"\n{label[1:]}:\n{lines[start]}"
        entry = f"\n{outline.labels[0][1:]}:" if 0 in names.of_blocks else ""
        return "\n".join([entry, *lines, ""])


def _instructions(frame: Frame, records: list[Record]) -> list[str]:
    lines = []
    stack, results = frame.stack, frame.results
    defined = 0
    for record in records:
        printer = PRINTERS[record[0]]
        try:
            type, text = printer(frame, record, stack)
        except MISREAD:
            type, text = printer(frame, *frame.looking_ahead(record, operand_layout(frame, record)))
        if type is None:
            lines.append(f"  {text}")
        else:
            name = results[defined]
            defined += 1
            stack.append((type, name))
            lines.append(f"  {name} = {text}")
    return lines


def _add_bundles(lines: list[str], frame: Frame, outline: Outline) -> None:
    bundles: dict[int, list[str]] = {}
    for index, next_id, record in outline.bundles:
        bundles.setdefault(index, []).append(calls.bundle(frame, next_id, record))
    for index, texts in bundles.items():
        call, continuation, targets = lines[index].partition(calls.CONTINUATION)
        lines[index] = f"{call} [ {', '.join(texts)} ]{continuation}{targets}"


def _add_debug_records(lines: list[str], frame: Frame, outline: Outline) -> None:
    """In bitcode they follow the instruction that they come before in text."""
    before: dict[int, list[str]] = {}
    for index, next_id, record in outline.debug_records:
        before.setdefault(index, []).append(_debug_record(frame, next_id, record))
    for index, texts in before.items():
        lines[index] = "\n".join([*texts, lines[index]])


def _debug_record(frame: Frame, next_id: int, record: Record) -> str:
    code, operand = record[0], frame.metadata.operand
    location, subject = operand(record[1]), operand(record[2])
    if code == _DEBUG_LABEL:
        return f"    #dbg_label({subject}, {location})"
    if code == _DEBUG_PLAIN_VALUE:
        value = frame.tables.values.typed(absolute(next_id, record[4]))
    else:
        value = operand(record[4], frame.name)
    operands = f"{value}, {subject}, {operand(record[3])}"
    if code == _DEBUG_ASSIGN:
        assignment, expression, address = record[5:]
        operands += (
            f", {operand(assignment)}, {operand(address, frame.name)}, {operand(expression)}"
        )
    return f"    #dbg_{_DEBUG_KINDS[code]}({operands}, {location})"
