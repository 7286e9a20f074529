"""The table of printers, and what they share."""

from collections.abc import Callable

from linkplan.bitcode.reading.abbreviations import Record
from linkplan.bitcode.reading.constants import Value
from linkplan.bitcode.reading.faults import refuse_fields_past
from linkplan.bitcode.reading.frame import Frame, Instruction

Stack = list[Value]
Printer = Callable[[Frame, Record, Stack], Instruction]

PRINTERS: dict[int, Printer] = {}


def printer_of(code: int) -> Callable[[Printer], Printer]:
    return lambda printer: PRINTERS.setdefault(code, printer)


def typed(value: Value) -> str:
    return f"{value[0].text} {value[1]}"


def last_field(record: Record, at: int) -> int:
    """An optional one, such as the flags: 0 if the record ends before it."""
    refuse_fields_past(at + 1, record, "instruction")
    return record[at] if len(record) > at else 0
