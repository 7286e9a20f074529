"""Prints instructions: one function for each form, which gives the result's type and the text.

Operands count backwards, so a value is `stack[-operand]`. The functions assume that each operand
has been decoded, and fail if one has not; they are then called again on `Frame.looking_ahead`.
"""

from collections.abc import Callable

from linkplan.bitcode.layouts import FORMS
from linkplan.bitcode.reading.calls import CONTINUATION, print_call, print_callbr, print_invoke
from linkplan.bitcode.reading.constants import shuffle_mask
from linkplan.bitcode.reading.faults import Malformed, known
from linkplan.bitcode.reading.fields import (
    ALIGN_CLAUSES,
    comparison,
    fast_math,
    gep_flags,
    operator,
    word,
)
from linkplan.bitcode.reading.frame import (
    Frame,
    InstructionPrinter,
    PrintedInstruction,
    Stack,
    absolute,
    last_field,
    text_as,
    typed,
)
from linkplan.bitcode.reading.types import expect_type
from linkplan.bitcode.records import AllocaFlag, FunctionCode, Record
from linkplan.ir.tables.opcodes import ATOMIC_OPERATIONS, OPCODES, ORDERINGS
from linkplan.ir.types import BOOLEAN, TOKEN, struct
from linkplan.regexes import regex

PRINTERS: dict[int, InstructionPrinter] = {
    FunctionCode.CALL: print_call,
    FunctionCode.INVOKE: print_invoke,
    FunctionCode.CALLBR: print_callbr,
}

_VOLATILE = ("", " volatile")
_FIRST_LANE = regex(r"(?:<|splat \()i32 ([0-9]+)")


def printer_of(*forms: str) -> Callable[[InstructionPrinter], None]:
    codes = [code for code, form in FORMS.items() if form in forms]
    return lambda printer: PRINTERS.update(dict.fromkeys(codes, printer))


# Terminators


@printer_of("ret")
def _ret(frame: Frame, record: Record, stack: Stack) -> PrintedInstruction:
    return None, f"ret {typed(stack[-record[1]])}" if len(record) > 1 else "ret void"


@printer_of("br")
def _br(frame: Frame, record: Record, stack: Stack) -> PrintedInstruction:
    labels = frame.labels
    if len(record) == 2:
        return None, f"br label {labels[record[1]]}"
    _, taken, other, operand = record
    type, condition = stack[-operand]
    if type is not BOOLEAN:
        expect_type(type, BOOLEAN)
    return None, f"br i1 {condition}, label {labels[taken]}, label {labels[other]}"


@printer_of("switch")
def _switch(frame: Frame, record: Record, stack: Stack) -> PrintedInstruction:
    type, labels = frame.types[record[1]].text, frame.labels
    cases = "".join(
        f"\n    {type} {frame.name(value_id)}, label {labels[block]}"
        for value_id, block in zip(record[4::2], record[5::2], strict=True)
    )
    return None, f"switch {type} {stack[-record[2]][1]}, label {labels[record[3]]} [{cases}\n  ]"


@printer_of("indirectbr")
def _indirectbr(frame: Frame, record: Record, stack: Stack) -> PrintedInstruction:
    targets = ", ".join(f"label {frame.labels[block]}" for block in record[3:])
    return None, f"indirectbr {frame.types[record[1]].text} {stack[-record[2]][1]}, [{targets}]"


@printer_of("unreachable")
def _unreachable(frame: Frame, record: Record, stack: Stack) -> PrintedInstruction:
    return None, "unreachable"


# Exceptions


@printer_of("landingpad")
def _landingpad(frame: Frame, record: Record, stack: Stack) -> PrintedInstruction:
    type = frame.types[record[1]]
    if len(record) != 4 + 2 * record[3]:
        raise Malformed("a landingpad does not have as many clauses as it says")
    lines = [f"landingpad {type.text}", *(["cleanup"] if record[2] else [])]
    for kind, operand in zip(record[4::2], record[5::2], strict=True):
        clause = typed(stack[-operand])
        lines.append(f"{known(['catch', 'filter'], kind, 'clause')} {clause}")
    return type, CONTINUATION.join(lines)


@printer_of("resume")
def _resume(frame: Frame, record: Record, stack: Stack) -> PrintedInstruction:
    return None, f"resume {typed(stack[-record[1]])}"


def _unwind(frame: Frame, blocks: Record) -> str:
    return f"unwind label {frame.labels[blocks[0]]}" if blocks else "unwind to caller"


@printer_of("catchswitch")
def _catchswitch(frame: Frame, record: Record, stack: Stack) -> PrintedInstruction:
    end = 3 + record[2]
    handlers = ", ".join(f"label {frame.labels[block]}" for block in record[3:end])
    unwind = _unwind(frame, record[end:])
    return TOKEN, f"catchswitch within {stack[-record[1]][1]} [{handlers}] {unwind}"


@printer_of("pad")
def _pad(frame: Frame, record: Record, stack: Stack) -> PrintedInstruction:
    opcode = "catchpad" if record[0] == OPCODES["catchpad"].record else "cleanuppad"
    arguments = ", ".join(typed(stack[-operand]) for operand in record[3:])
    return TOKEN, f"{opcode} within {stack[-record[1]][1]} [{arguments}]"


@printer_of("catchret")
def _catchret(frame: Frame, record: Record, stack: Stack) -> PrintedInstruction:
    return None, f"catchret from {stack[-record[1]][1]} to label {frame.labels[record[2]]}"


@printer_of("cleanupret")
def _cleanupret(frame: Frame, record: Record, stack: Stack) -> PrintedInstruction:
    return None, f"cleanupret from {stack[-record[1]][1]} {_unwind(frame, record[2:])}"


# Memory


@printer_of("alloca")
def _alloca(frame: Frame, record: Record, stack: Stack) -> PrintedInstruction:
    _, type_id, _, count_id, packed = record[:5]
    type = frame.types[type_id]
    space = last_field(record, 5) if len(record) > 5 else frame.tables.alloca_space
    count = f", {frame.types[record[2]].text} {frame.name(count_id)}"
    text = (
        f"alloca{' inalloca' if packed & AllocaFlag.IN_ALLOCA else ''}"
        f"{' swifterror' if packed & AllocaFlag.SWIFT_ERROR else ''} {type.text}"
        f"{'' if count == ', i32 1' else count}{ALIGN_CLAUSES[packed & 31 | packed >> 8 << 5]}"
        f"{f', addrspace({space})' if space else ''}"
    )
    return frame.pointer(type, space), text


@printer_of("load")
def _load(frame: Frame, record: Record, stack: Stack) -> PrintedInstruction:
    _, operand, type_id, alignment, volatile = record
    pointer, address = stack[-operand]
    type = frame.types[type_id]
    if pointer.kind != "pointer":
        raise Malformed("a load has no address")
    align = ALIGN_CLAUSES[alignment]
    return type, f"load{_VOLATILE[volatile]} {type.text}, {pointer.text} {address}{align}"


@printer_of("store")
def _store(frame: Frame, record: Record, stack: Stack) -> PrintedInstruction:
    _, target, source, alignment, volatile = record
    pointer, address = stack[-target]
    type, value = stack[-source]
    if pointer.kind != "pointer":
        raise Malformed("a store has no address")
    return None, (
        f"store{_VOLATILE[volatile]} {type.text} {value}, {pointer.text} {address}"
        f"{ALIGN_CLAUSES[alignment]}"
    )


@printer_of("getelementptr")
def _getelementptr(frame: Frame, record: Record, stack: Stack) -> PrintedInstruction:
    reached = frame.types[record[2]]
    pointer, base = stack[-record[3]]
    text = f"getelementptr{gep_flags(record[1])} {reached.text}, {pointer.text} {base}"
    lanes = None
    if pointer.kind == "vector":
        lanes, pointer = pointer, pointer.parts[0]
    is_inside = False  # the first index steps over the pointer, and the others into its pointee
    is_typed = pointer.parts != ()  # an opaque pointer's type stays as it is
    for operand in record[4:]:
        type, index = stack[-operand]
        text = f"{text}, {type.text} {index}"
        if type.parts:
            lanes = type
        if not is_inside:
            is_inside = is_typed
        elif reached.kind == "struct":
            reached = reached.parts[_first_lane(index) if type.parts else int(index)]
        else:
            reached = reached.parts[0]
    if is_typed:
        pointer = frame.pointer(reached, pointer.address_space)
    return lanes.with_scalar(pointer) if lanes else pointer, text


def _first_lane(constant: str) -> int:
    found = _FIRST_LANE.match(constant)
    return int(found[1]) if found else 0


# Atomics


def _aligned(record: Record, size: int) -> Record:
    """Before LLVM 13, these records ended without an alignment."""
    return record if len(record) >= size else (*record, 0)


def _ordering(frame: Frame, ordering: int, scope: int) -> str:
    name = frame.tables.sync_scopes[scope]
    return (name and f' syncscope("{name}")') + f" {word(ORDERINGS, ordering)}"


@printer_of("atomic load")
def _load_atomic(frame: Frame, record: Record, stack: Stack) -> PrintedInstruction:
    _, address, type_id, alignment, volatile, ordering, scope = record
    type = frame.types[type_id]
    return type, (
        f"load atomic{_VOLATILE[volatile]} {type.text}, {typed(stack[-address])}"
        f"{_ordering(frame, ordering, scope)}{ALIGN_CLAUSES[alignment]}"
    )


@printer_of("atomic store")
def _store_atomic(frame: Frame, record: Record, stack: Stack) -> PrintedInstruction:
    _, address, value, alignment, volatile, ordering, scope = record
    return None, (
        f"store atomic{_VOLATILE[volatile]} {typed(stack[-value])}, {typed(stack[-address])}"
        f"{_ordering(frame, ordering, scope)}{ALIGN_CLAUSES[alignment]}"
    )


@printer_of("fence")
def _fence(frame: Frame, record: Record, stack: Stack) -> PrintedInstruction:
    _, ordering, scope = record
    return None, f"fence{_ordering(frame, ordering, scope)}"


@printer_of("cmpxchg")
def _cmpxchg(frame: Frame, record: Record, stack: Stack) -> PrintedInstruction:
    record = _aligned(record, 10)
    _, address, expected, new, volatile, success, scope, failure, weak, alignment = record
    type, compared = stack[-expected]
    return struct((type, BOOLEAN)), (
        f"cmpxchg{' weak' if weak else ''}{_VOLATILE[volatile]} {typed(stack[-address])}, "
        f"{type.text} {compared}, {type.text} {text_as(type, stack[-new])}"
        f"{_ordering(frame, success, scope)} "
        f"{word(ORDERINGS, failure)}{ALIGN_CLAUSES[alignment]}"
    )


@printer_of("atomicrmw", "untyped atomicrmw")
def _atomicrmw(frame: Frame, record: Record, stack: Stack) -> PrintedInstruction:
    code, target, source, operation, volatile, ordering, scope, alignment = _aligned(record, 8)
    pointer, address = stack[-target]
    type, value = stack[-source]
    if code == FunctionCode.UNTYPED_ATOMICRMW:
        type = pointer.parts[0]
    name = word(ATOMIC_OPERATIONS, operation)
    return type, (
        f"atomicrmw{_VOLATILE[volatile]} {name} {pointer.text} {address}, {type.text} {value}"
        f"{_ordering(frame, ordering, scope)}{ALIGN_CLAUSES[alignment]}"
    )


# Arithmetic and conversions


@printer_of("unary")
def _fneg(frame: Frame, record: Record, stack: Stack) -> PrintedInstruction:
    type, operand = stack[-record[1]]
    return type, f"{operator(record[0], record[2], last_field(record, 3))} {type.text} {operand}"


@printer_of("binary")
def _binary(frame: Frame, record: Record, stack: Stack) -> PrintedInstruction:
    code, left, right, number, flags = record if len(record) > 4 else (*record, 0)
    type, first = stack[-left]
    opcode = operator(code, number, flags, type.kind != "integer" and type.scalar.kind == "float")
    return type, f"{opcode} {type.text} {first}, {text_as(type, stack[-right])}"


@printer_of("cast")
def _cast(frame: Frame, record: Record, stack: Stack) -> PrintedInstruction:
    source, operand = stack[-record[1]]
    type = frame.types[record[2]]
    opcode = operator(record[0], record[3], last_field(record, 4) if len(record) > 4 else 0)
    return type, f"{opcode} {source.text} {operand} to {type.text}"


@printer_of("compare")
def _compare(frame: Frame, record: Record, stack: Stack) -> PrintedInstruction:
    type, first = stack[-record[1]]
    opcode = comparison(record[3], last_field(record, 4) if len(record) > 4 else 0)
    result = type.with_scalar(BOOLEAN) if type.kind == "vector" else BOOLEAN
    return result, f"{opcode} {type.text} {first}, {text_as(type, stack[-record[2]])}"


@printer_of("select")
def _select(frame: Frame, record: Record, stack: Stack) -> PrintedInstruction:
    type, first = stack[-record[1]]
    condition = typed(stack[-record[3]])
    flags = fast_math(last_field(record, 4)) if len(record) > 4 else ""
    choices = f"{type.text} {first}, {type.text} {text_as(type, stack[-record[2]])}"
    return type, f"select{flags} {condition}, {choices}"


@printer_of("phi")
def _phi(frame: Frame, record: Record, stack: Stack) -> PrintedInstruction:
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


@printer_of("freeze")
def _freeze(frame: Frame, record: Record, stack: Stack) -> PrintedInstruction:
    type, operand = stack[-record[1]]
    return type, f"freeze {type.text} {operand}"


@printer_of("va_arg")
def _va_arg(frame: Frame, record: Record, stack: Stack) -> PrintedInstruction:
    _, list_type, arguments, type_id = record
    type = frame.types[type_id]
    return type, f"va_arg {frame.types[list_type].text} {stack[-arguments][1]}, {type.text}"


# Vectors and aggregates


@printer_of("extractelement")
def _extractelement(frame: Frame, record: Record, stack: Stack) -> PrintedInstruction:
    type, operand = stack[-record[1]]
    return type.parts[0], f"extractelement {type.text} {operand}, {typed(stack[-record[2]])}"


@printer_of("insertelement")
def _insertelement(frame: Frame, record: Record, stack: Stack) -> PrintedInstruction:
    type, operand = stack[-record[1]]
    element = f"{type.parts[0].text} {text_as(type.parts[0], stack[-record[2]])}"
    return type, f"insertelement {type.text} {operand}, {element}, {typed(stack[-record[3]])}"


@printer_of("shufflevector")
def _shufflevector(frame: Frame, record: Record, stack: Stack) -> PrintedInstruction:
    type, first = stack[-record[1]]
    mask = stack[-record[3]]
    second = text_as(type, stack[-record[2]])
    operands = f"{type.text} {first}, {type.text} {second}, {shuffle_mask(mask)}"
    return mask[0].with_scalar(type.parts[0]), f"shufflevector {operands}"


@printer_of("extractvalue")
def _extractvalue(frame: Frame, record: Record, stack: Stack) -> PrintedInstruction:
    aggregate = stack[-record[1]]
    type = aggregate[0]
    for index in record[2:]:
        type = type.parts[index if type.kind == "struct" else 0]
    return type, f"extractvalue {typed(aggregate)}, {', '.join(map(str, record[2:]))}"


@printer_of("insertvalue")
def _insertvalue(frame: Frame, record: Record, stack: Stack) -> PrintedInstruction:
    aggregate = stack[-record[1]]
    operands = [typed(aggregate), typed(stack[-record[2]]), *map(str, record[3:])]
    return aggregate[0], f"insertvalue {', '.join(operands)}"
