"""Instructions: one function for each record, which gives the result's type and the text.

Operands count backwards, so a value is `stack[-operand]`. The functions assume that each operand
has been decoded, and fail if one has not; they are then called again on `Frame.looking_ahead`.
Importing a file of this package enters its functions in `PRINTERS`.
"""

from linkplan.bitcode.reading.instructions import calls, control, memory, values  # noqa: F401
from linkplan.bitcode.reading.instructions.printers import PRINTERS

__all__ = ["PRINTERS", "calls"]
