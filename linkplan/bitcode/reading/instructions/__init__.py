"""Instructions: one function for each record, which gives the result's type and the text.

Operands count backwards, so a value is `stack[-operand]`. The functions assume that each operand
has been decoded, and fail if one has not; they are then called again on `Frame.looking_ahead`.
Importing a file of this package enters its functions in `PRINTERS`.
"""

from linkplan.bitcode.reading.abbreviations import Record
from linkplan.bitcode.reading.frame import Frame
from linkplan.bitcode.reading.instructions import calls, control, memory, values  # noqa: F401
from linkplan.bitcode.reading.instructions.printers import LAYOUTS, PRINTERS

__all__ = ["PRINTERS", "calls", "operand_layout"]


def operand_layout(frame: Frame, record: Record) -> str:
    layout = LAYOUTS.get(record[0])
    return calls.operand_layout(frame, record) if layout is None else layout
