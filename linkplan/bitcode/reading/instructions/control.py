"""Instructions that pass control on, by a branch or an exception."""

from linkplan.bitcode.reading.abbreviations import Record
from linkplan.bitcode.reading.faults import Malformed, known
from linkplan.bitcode.reading.frame import Frame, Instruction
from linkplan.bitcode.reading.instructions.calls import CONTINUATION
from linkplan.bitcode.reading.instructions.printers import Stack, printer_of, typed
from linkplan.bitcode.reading.types import expect_type
from linkplan.bitcode.records import FunctionCode
from linkplan.ir.types import BOOLEAN, TOKEN

# Terminators


@printer_of(FunctionCode.RET)
def _ret(frame: Frame, record: Record, stack: Stack) -> Instruction:
    return None, f"ret {typed(stack[-record[1]])}" if len(record) > 1 else "ret void"


@printer_of(FunctionCode.BR)
def _br(frame: Frame, record: Record, stack: Stack) -> Instruction:
    labels = frame.labels
    if len(record) == 2:
        return None, f"br label {labels[record[1]]}"
    _, taken, other, operand = record
    type, condition = stack[-operand]
    if type is not BOOLEAN:
        expect_type(type, BOOLEAN)
    return None, f"br i1 {condition}, label {labels[taken]}, label {labels[other]}"


@printer_of(FunctionCode.SWITCH)
def _switch(frame: Frame, record: Record, stack: Stack) -> Instruction:
    type, labels = frame.types[record[1]].text, frame.labels
    cases = "".join(
        f"\n    {type} {frame.name(value_id)}, label {labels[block]}"
        for value_id, block in zip(record[4::2], record[5::2], strict=True)
    )
    return None, f"switch {type} {stack[-record[2]][1]}, label {labels[record[3]]} [{cases}\n  ]"


@printer_of(FunctionCode.INDIRECTBR)
def _indirectbr(frame: Frame, record: Record, stack: Stack) -> Instruction:
    targets = ", ".join(f"label {frame.labels[block]}" for block in record[3:])
    return None, f"indirectbr {frame.types[record[1]].text} {stack[-record[2]][1]}, [{targets}]"


@printer_of(FunctionCode.UNREACHABLE)
def _unreachable(frame: Frame, record: Record, stack: Stack) -> Instruction:
    return None, "unreachable"


# Exceptions


@printer_of(FunctionCode.LANDINGPAD)
def _landingpad(frame: Frame, record: Record, stack: Stack) -> Instruction:
    type = frame.types[record[1]]
    if len(record) != 4 + 2 * record[3]:
        raise Malformed("a landingpad does not have as many clauses as it says")
    lines = [f"landingpad {type.text}", *(["cleanup"] if record[2] else [])]
    for kind, operand in zip(record[4::2], record[5::2], strict=True):
        clause = typed(stack[-operand])
        lines.append(f"{known(['catch', 'filter'], kind, 'clause')} {clause}")
    return type, CONTINUATION.join(lines)


@printer_of(FunctionCode.RESUME)
def _resume(frame: Frame, record: Record, stack: Stack) -> Instruction:
    return None, f"resume {typed(stack[-record[1]])}"


def _unwind(frame: Frame, blocks: Record) -> str:
    return f"unwind label {frame.labels[blocks[0]]}" if blocks else "unwind to caller"


@printer_of(FunctionCode.CATCHSWITCH)
def _catchswitch(frame: Frame, record: Record, stack: Stack) -> Instruction:
    end = 3 + record[2]
    handlers = ", ".join(f"label {frame.labels[block]}" for block in record[3:end])
    unwind = _unwind(frame, record[end:])
    return TOKEN, f"catchswitch within {stack[-record[1]][1]} [{handlers}] {unwind}"


@printer_of(FunctionCode.CATCHPAD)
@printer_of(FunctionCode.CLEANUPPAD)
def _pad(frame: Frame, record: Record, stack: Stack) -> Instruction:
    opcode = "catchpad" if record[0] == FunctionCode.CATCHPAD else "cleanuppad"
    arguments = ", ".join(typed(stack[-operand]) for operand in record[3:])
    return TOKEN, f"{opcode} within {stack[-record[1]][1]} [{arguments}]"


@printer_of(FunctionCode.CATCHRET)
def _catchret(frame: Frame, record: Record, stack: Stack) -> Instruction:
    return None, f"catchret from {stack[-record[1]][1]} to label {frame.labels[record[2]]}"


@printer_of(FunctionCode.CLEANUPRET)
def _cleanupret(frame: Frame, record: Record, stack: Stack) -> Instruction:
    return None, f"cleanupret from {stack[-record[1]][1]} {_unwind(frame, record[2:])}"
