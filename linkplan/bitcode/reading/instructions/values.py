"""Instructions that compute a value from others."""

from linkplan.bitcode.reading.abbreviations import Record
from linkplan.bitcode.reading.constants import shuffle_mask
from linkplan.bitcode.reading.frame import Frame, Instruction, absolute, text_as
from linkplan.bitcode.reading.instructions.printers import Stack, last_field, printer_of, typed
from linkplan.bitcode.reading.spelling import (
    comparison,
    fast_math,
    operator,
)
from linkplan.bitcode.records import FunctionCode
from linkplan.ir.types import BOOLEAN

# Arithmetic and conversions


@printer_of(FunctionCode.UNARY)
def _fneg(frame: Frame, record: Record, stack: Stack) -> Instruction:
    type, operand = stack[-record[1]]
    return type, f"{operator(record[0], record[2], last_field(record, 3))} {type.text} {operand}"


@printer_of(FunctionCode.BINARY)
def _binary(frame: Frame, record: Record, stack: Stack) -> Instruction:
    code, left, right, number, flags = record if len(record) > 4 else (*record, 0)
    type, first = stack[-left]
    opcode = operator(code, number, flags, type.kind != "integer" and type.scalar.kind == "float")
    return type, f"{opcode} {type.text} {first}, {text_as(type, stack[-right])}"


@printer_of(FunctionCode.CAST)
def _cast(frame: Frame, record: Record, stack: Stack) -> Instruction:
    source, operand = stack[-record[1]]
    type = frame.types[record[2]]
    opcode = operator(record[0], record[3], last_field(record, 4) if len(record) > 4 else 0)
    return type, f"{opcode} {source.text} {operand} to {type.text}"


@printer_of(FunctionCode.COMPARE)
def _compare(frame: Frame, record: Record, stack: Stack) -> Instruction:
    type, first = stack[-record[1]]
    opcode = comparison(record[3], last_field(record, 4) if len(record) > 4 else 0)
    result = type.with_scalar(BOOLEAN) if type.kind == "vector" else BOOLEAN
    return result, f"{opcode} {type.text} {first}, {text_as(type, stack[-record[2]])}"


@printer_of(FunctionCode.SELECT)
def _select(frame: Frame, record: Record, stack: Stack) -> Instruction:
    type, first = stack[-record[1]]
    condition = typed(stack[-record[3]])
    flags = fast_math(last_field(record, 4)) if len(record) > 4 else ""
    choices = f"{type.text} {first}, {type.text} {text_as(type, stack[-record[2]])}"
    return type, f"select{flags} {condition}, {choices}"


@printer_of(FunctionCode.PHI)
def _phi(frame: Frame, record: Record, stack: Stack) -> Instruction:
    type, labels = frame.types[record[1]], frame.labels
    flags = fast_math(record[-1]) if len(record) & 1 else ""
    incoming = []
    for at in range(3, len(record), 2):
        operand = record[at - 1]  # signed, with the sign in its lowest bit
        if operand & 1:
            value = frame.name(frame.next_id + (operand >> 1))
        elif operand >> 1 < len(stack) and (earlier := stack[-(operand >> 1)]):
            value = earlier[1] if earlier[0] is type else text_as(type, earlier)
        else:  # itself, a constant that waits, or a later value as Zig writes it
            value = frame.name(absolute(frame.next_id, operand >> 1))
        incoming.append(f"[ {value}, {labels[record[at]]} ]")
    return type, f"phi{flags} {type.text} {', '.join(incoming)}"


@printer_of(FunctionCode.FREEZE)
def _freeze(frame: Frame, record: Record, stack: Stack) -> Instruction:
    type, operand = stack[-record[1]]
    return type, f"freeze {type.text} {operand}"


@printer_of(FunctionCode.VA_ARG)
def _va_arg(frame: Frame, record: Record, stack: Stack) -> Instruction:
    _, list_type, arguments, type_id = record
    type = frame.types[type_id]
    return type, f"va_arg {frame.types[list_type].text} {stack[-arguments][1]}, {type.text}"


# Vectors and aggregates


@printer_of(FunctionCode.EXTRACTELEMENT)
def _extractelement(frame: Frame, record: Record, stack: Stack) -> Instruction:
    type, operand = stack[-record[1]]
    return type.parts[0], f"extractelement {type.text} {operand}, {typed(stack[-record[2]])}"


@printer_of(FunctionCode.INSERTELEMENT)
def _insertelement(frame: Frame, record: Record, stack: Stack) -> Instruction:
    type, operand = stack[-record[1]]
    element = f"{type.parts[0].text} {text_as(type.parts[0], stack[-record[2]])}"
    return type, f"insertelement {type.text} {operand}, {element}, {typed(stack[-record[3]])}"


@printer_of(FunctionCode.SHUFFLEVECTOR)
def _shufflevector(frame: Frame, record: Record, stack: Stack) -> Instruction:
    type, first = stack[-record[1]]
    mask = stack[-record[3]]
    second = text_as(type, stack[-record[2]])
    operands = f"{type.text} {first}, {type.text} {second}, {shuffle_mask(mask)}"
    return mask[0].with_scalar(type.parts[0]), f"shufflevector {operands}"


@printer_of(FunctionCode.EXTRACTVALUE)
def _extractvalue(frame: Frame, record: Record, stack: Stack) -> Instruction:
    aggregate = stack[-record[1]]
    type = aggregate[0]
    for index in record[2:]:
        type = type.parts[index if type.kind == "struct" else 0]
    return type, f"extractvalue {typed(aggregate)}, {', '.join(map(str, record[2:]))}"


@printer_of(FunctionCode.INSERTVALUE)
def _insertvalue(frame: Frame, record: Record, stack: Stack) -> Instruction:
    aggregate = stack[-record[1]]
    operands = [typed(aggregate), typed(stack[-record[2]]), *map(str, record[3:])]
    return aggregate[0], f"insertvalue {', '.join(operands)}"
