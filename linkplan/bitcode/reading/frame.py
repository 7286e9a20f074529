"""What an instruction can see of its function."""

from linkplan.bitcode.reading.abbreviations import Record
from linkplan.bitcode.reading.constants import NO_VALUE, Value
from linkplan.bitcode.reading.faults import Malformed
from linkplan.bitcode.reading.metadata import MetadataScope
from linkplan.bitcode.reading.outline import Outline
from linkplan.bitcode.reading.tables import Tables
from linkplan.bitcode.reading.types import UNSTATED, expect_type
from linkplan.ir.types import Type

Instruction = tuple[Type | None, str]  # the type of its result, if it has one, and its text


def text_as(expected: Type, value: Value) -> str:
    """The text of an operand whose type the instruction already knows."""
    type, text = value
    if type is not expected:
        expect_type(type, expected)
    return text


def absolute(next_id: int, operand: int) -> int:
    """The id that a relative operand means. Forward ones have wrapped around in 32 bits."""
    return (next_id - operand) & 0xFFFFFFFF


class Frame:
    def __init__(
        self, tables: Tables, outline: Outline, signature: Type, metadata: MetadataScope
    ) -> None:
        self.tables = tables
        self.types = tables.types
        self.pointer = tables.type_table.pointer
        self.stack = tables.values.stack
        self.labels = outline.labels
        self.results = outline.results
        self.first_result = outline.first_result
        self.signature = signature
        self.metadata = metadata

    @property
    def next_id(self) -> int:
        return len(self.stack) - 1

    def name(self, value_id: int) -> str:
        """The text of any value, even one whose instruction is still to come."""
        if value_id >= self.first_result:
            return self.results[value_id - self.first_result]
        if value_id < 0:
            raise Malformed("an operand is not a value")
        return self.tables.values.text(value_id)

    def metadata_operand(self, next_id: int, operand: int) -> str:
        return self.metadata.mentions[absolute(next_id, operand) + 1]

    def looking_ahead(self, record: Record, layout: str) -> tuple[Record, list[Value]]:
        """A record and a stack for it, in which all operands seem to have been decoded.

        `layout` has a letter for each leading operand: `v` for a value, `t` for one that is
        followed by its type if it comes later, and `.` for anything else. A final `*` repeats.
        """
        fields, values = [record[0]], []
        at, next_id = 1, self.next_id
        if layout.endswith("*"):
            layout = layout[:-1].ljust(len(record), layout[-2])
        for letter in layout:
            if at == len(record):
                break
            operand = record[at]
            at += 1
            if letter == ".":
                fields.append(operand)
                continue
            value_id = absolute(next_id, operand)
            if value_id < next_id:
                values.append(self.tables.values[value_id])
            elif letter == "t":
                values.append((self.types[record[at]], self.name(value_id)))
                at += 1
            else:
                values.append((UNSTATED, self.name(value_id)))
            fields.append(len(values))
        return (*fields, *record[at:]), [NO_VALUE, *reversed(values)]
