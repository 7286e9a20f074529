"""What the printer of an instruction can see of its function."""

from collections.abc import Callable, Mapping

from linkplan.bitcode import layouts
from linkplan.bitcode.reading.constants import NO_VALUE, TypedText
from linkplan.bitcode.reading.faults import Malformed, refuse_fields_past
from linkplan.bitcode.reading.tables import Tables
from linkplan.bitcode.reading.types import UNSTATED, expect_type
from linkplan.bitcode.records import Record
from linkplan.ir.types import Type

PrintedInstruction = tuple[Type | None, str]  # the type of its result, if it has one, and its text

Stack = list[TypedText]
InstructionPrinter = Callable[["Frame", Record, Stack], PrintedInstruction]


def text_as(expected: Type, value: TypedText) -> str:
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
        self,
        tables: Tables,
        signature: Type,
        first_result: int,
        results: list[str],
        labels: list[str],
        mentions: Mapping[int, str],
    ) -> None:
        """`results` are the names of the values from `first_result` on. `mentions` has the text of
        metadata, by its id plus one."""
        self.tables = tables
        self.types = tables.types
        self.pointer = tables.type_table.pointer
        self.stack = tables.values.stack
        self.signature = signature
        self.first_result = first_result
        self.results = results
        self.labels = labels
        self.mentions = mentions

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
        return self.mentions[absolute(next_id, operand) + 1]

    def layout(self, record: Record) -> str:
        if record[0] not in layouts.CALLS:
            return layouts.IN_FUNCTIONS[record[0]]
        at = layouts.signature_index(record)
        return layouts.call_layout(record[0], at, self.types[record[at]])

    def letters(self, record: Record, next_id: int) -> str:
        """The letter of each field, as in `layouts.py`, but with two more.

        Where a value is defined further down, `v` becomes `f`, and `t` becomes `F` and then a `T`
        for the type that follows.
        """
        found = ""
        for letter in layouts.letters(self.layout(record), len(record) - 1):
            if len(found) >= len(record) - 1:
                break
            is_later = letter in "vt" and absolute(next_id, record[1 + len(found)]) >= next_id
            found += letter if not is_later else "f" if letter == "v" else "FT"
        return found

    def looking_ahead(self, record: Record, next_id: int) -> tuple[Record, list[TypedText]]:
        """Lets a printer take an instruction whose operands are not all on the stack yet.

        Gives a stack of just those operands, and the record rewritten to count back in that.
        """
        fields, values, operands = [record[0]], list[TypedText](), iter(record[1:])
        for letter in self.letters(record, next_id).replace("FT", "F"):
            operand = next(operands)
            if letter in "vtfF":
                value_id = absolute(next_id, operand)
                stated = self.types[next(operands, len(self.types))] if letter == "F" else UNSTATED
                is_known = value_id < self.next_id
                value = self.tables.values[value_id] if is_known else (stated, self.name(value_id))
                expect_type(stated, value[0])
                values.append(value)
                operand = len(values)
            fields.append(operand)
        return (*fields, *operands), [NO_VALUE, *reversed(values)]


def typed(value: TypedText) -> str:
    return f"{value[0].text} {value[1]}"


def last_field(record: Record, at: int) -> int:
    """An optional last field, such as the flags: 0 if the record ends before it."""
    refuse_fields_past(at + 1, record, "instruction")
    return record[at] if len(record) > at else 0
