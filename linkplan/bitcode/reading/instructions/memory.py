"""Instructions that allocate, address, read and write memory."""

from linkplan.bitcode.reading.abbreviations import Record
from linkplan.bitcode.reading.faults import Malformed
from linkplan.bitcode.reading.frame import Frame, Instruction, text_as
from linkplan.bitcode.reading.instructions.printers import Stack, last_field, printer_of, typed
from linkplan.bitcode.reading.spelling import (
    ALIGN_CLAUSES,
    gep_flags,
    word,
)
from linkplan.bitcode.records import AllocaFlag, FunctionCode
from linkplan.ir.tables.opcodes import ATOMIC_OPERATIONS, ORDERINGS
from linkplan.ir.types import BOOLEAN, struct
from linkplan.regexes import regex

_VOLATILE = ("", " volatile")
_FIRST_LANE = regex(r"(?:<|splat \()i32 ([0-9]+)")


# Memory


@printer_of(FunctionCode.ALLOCA)
def _alloca(frame: Frame, record: Record, stack: Stack) -> Instruction:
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


@printer_of(FunctionCode.LOAD)
def _load(frame: Frame, record: Record, stack: Stack) -> Instruction:
    _, operand, type_id, alignment, volatile = record
    pointer, address = stack[-operand]
    type = frame.types[type_id]
    if pointer.kind != "pointer":
        raise Malformed("a load has no address")
    align = ALIGN_CLAUSES[alignment]
    return type, f"load{_VOLATILE[volatile]} {type.text}, {pointer.text} {address}{align}"


@printer_of(FunctionCode.STORE)
def _store(frame: Frame, record: Record, stack: Stack) -> Instruction:
    _, target, source, alignment, volatile = record
    pointer, address = stack[-target]
    type, value = stack[-source]
    if pointer.kind != "pointer":
        raise Malformed("a store has no address")
    return None, (
        f"store{_VOLATILE[volatile]} {type.text} {value}, {pointer.text} {address}"
        f"{ALIGN_CLAUSES[alignment]}"
    )


@printer_of(FunctionCode.GETELEMENTPTR)
def _getelementptr(frame: Frame, record: Record, stack: Stack) -> Instruction:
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


@printer_of(FunctionCode.LOAD_ATOMIC)
def _load_atomic(frame: Frame, record: Record, stack: Stack) -> Instruction:
    _, address, type_id, alignment, volatile, ordering, scope = record
    type = frame.types[type_id]
    return type, (
        f"load atomic{_VOLATILE[volatile]} {type.text}, {typed(stack[-address])}"
        f"{_ordering(frame, ordering, scope)}{ALIGN_CLAUSES[alignment]}"
    )


@printer_of(FunctionCode.STORE_ATOMIC)
def _store_atomic(frame: Frame, record: Record, stack: Stack) -> Instruction:
    _, address, value, alignment, volatile, ordering, scope = record
    return None, (
        f"store atomic{_VOLATILE[volatile]} {typed(stack[-value])}, {typed(stack[-address])}"
        f"{_ordering(frame, ordering, scope)}{ALIGN_CLAUSES[alignment]}"
    )


@printer_of(FunctionCode.FENCE)
def _fence(frame: Frame, record: Record, stack: Stack) -> Instruction:
    _, ordering, scope = record
    return None, f"fence{_ordering(frame, ordering, scope)}"


@printer_of(FunctionCode.CMPXCHG)
def _cmpxchg(frame: Frame, record: Record, stack: Stack) -> Instruction:
    _, address, expected, new, volatile, success, scope, failure, weak, alignment = _aligned(
        record, 10
    )
    type, compared = stack[-expected]
    return struct((type, BOOLEAN)), (
        f"cmpxchg{' weak' if weak else ''}{_VOLATILE[volatile]} {typed(stack[-address])}, "
        f"{type.text} {compared}, {type.text} {text_as(type, stack[-new])}"
        f"{_ordering(frame, success, scope)} "
        f"{word(ORDERINGS, failure)}{ALIGN_CLAUSES[alignment]}"
    )


@printer_of(FunctionCode.UNTYPED_ATOMICRMW)
@printer_of(FunctionCode.ATOMICRMW)
def _atomicrmw(frame: Frame, record: Record, stack: Stack) -> Instruction:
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
