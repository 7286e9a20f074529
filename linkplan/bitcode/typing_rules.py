"""The rules of typing that the reader does not need for printing a record, and so leaves out.

Text is verified before it is encoded. A record that is relocated is never text, so these rules
stand in for the verifier. They are there to notice damage, and need not say what is wrong.
"""

from collections.abc import Sequence
from itertools import cycle, islice

from linkplan.bitcode import layouts
from linkplan.bitcode.reading.constants import TypedText
from linkplan.bitcode.reading.fields import operator
from linkplan.bitcode.reading.frame import Frame
from linkplan.bitcode.reading.tables import Tables
from linkplan.bitcode.records import (
    INVOKE_HAS_TYPE,
    PLAIN_ELEMENTS,
    AllocaFlag,
    CallFlag,
    ConstantCode,
    FunctionCode,
    Record,
)
from linkplan.ir.tables.opcodes import OPCODES, PREDICATES
from linkplan.ir.types import BOOLEAN, VOID, Type
from linkplan.verify.attachments import CARRIERS
from linkplan.verify.operations import can_cast

_NOT_DATA = ("void", "label", "metadata", "function")
# By an instruction's form, the kinds of type that its first operand can have.
_FIRST_OPERANDS = {
    **dict.fromkeys(("catchswitch", "catchret", "cleanupret", "pad"), ("token",)),
    "indirectbr": ("pointer",),
    "va_arg": ("pointer",),
    "shufflevector": ("vector",),
    "extractvalue": ("struct", "array"),
}


def is_well_typed(
    frame: Frame, record: Record, operands: Sequence[TypedText], result: Type
) -> bool:
    """`operands` are the instruction's relative values, in the order of its record."""
    code, types = record[0], [type for type, _ in operands]
    match form := layouts.FORMS[code]:
        case "call":
            has_type = INVOKE_HAS_TYPE if code == FunctionCode.INVOKE else CallFlag.EXPLICIT_TYPE
            return bool(record[2] & has_type) and _attributes_suit(frame.tables, record, types[1:])
        case "load" | "atomic load":
            return _points_to(types[0], result) and record[3] > 0
        case "store" | "atomic store" | "atomicrmw" | "cmpxchg":
            return _points_to(types[0], types[1])
        case "getelementptr":
            return _indexed(frame.types[record[2]], operands) is not None
        case "cast":
            return _can_cast(record[3], types[0], result)
        case "binary":
            return result.scalar.kind in ("integer", "float", "unstated")
        case "unary":
            return result.scalar.kind == "float"
        case "compare":
            is_icmp = record[3] in PREDICATES["icmp"].names
            return types[0].scalar.kind in (("integer", "pointer") if is_icmp else ("float",))
        case "select":
            return types[2] in (BOOLEAN, result.with_scalar(BOOLEAN))
        case "ret":
            return (types or [VOID]) == [frame.signature.parts[0]]
        case "switch":
            type, cases = frame.types[record[1]], map(frame.tables.values.__getitem__, record[4::2])
            numbers = {text for each, text in cases if each == type and text[0] != "%"}
            return len(numbers) == len(record[4::2]) and types[0].text in (type.text, "")
        case "alloca":
            count = frame.tables.values[record[3]][0]
            is_count = count.kind == "integer" and count == frame.types[record[2]]
            has_type = bool(record[4] & AllocaFlag.EXPLICIT_TYPE)
            return is_count and has_type and frame.types[record[1]].kind not in _NOT_DATA
        case "insertvalue":
            member = result
            for index in record[3:]:
                member = member.parts[index if member.kind == "struct" else 0]
            return member == types[1]
        case "extractelement" | "insertelement":
            return types[0].kind == "vector" and types[-1].kind == "integer"
    return form not in _FIRST_OPERANDS or types[0].kind in (*_FIRST_OPERANDS[form], "unstated")


def is_well_typed_constant(tables: Tables, record: Record, type: Type) -> bool:
    """For a relocatable constant. The reader has checked single numbers already."""
    code, values = record[0], tables.values
    if code == ConstantCode.AGGREGATE:
        members = type.parts if type.kind == "struct" else islice(cycle(type.parts), type.length)
        wanted = [member.text for member in islice(members, len(record))]
        return wanted == [values.type_of(value_id).text for value_id in record[1:]]
    if code in (ConstantCode.STRING, ConstantCode.C_STRING, ConstantCode.DATA):
        elements = PLAIN_ELEMENTS if code == ConstantCode.DATA else ("i8",)
        length = len(record) - (code != ConstantCode.C_STRING)
        return length == type.length > 0 and type.parts[0].text in elements
    if code == ConstantCode.CAST:
        source = values.type_of(record[3])
        return source.text == tables.types[record[2]].text and _can_cast(record[1], source, type)
    if code == ConstantCode.BINARY:
        return type == values.type_of(record[2]) == values.type_of(record[3])
    if code not in layouts.ELEMENT_POINTERS:
        return type.kind not in _NOT_DATA
    if code == ConstantCode.GEP_WITH_INRANGE and record[3] > 64:
        return False
    first = layouts.ELEMENT_POINTERS[code].index("(") + 1
    operands = list(map(values.__getitem__, record[first + 1 :: 2]))
    stated = [tables.types[number].text for number in record[first::2]]
    reached = _indexed(tables.types[record[1]], operands)
    if reached is None or stated != [each.text for each, _ in operands]:
        return False
    is_in_its_space = type.scalar.address_space == operands[0][0].scalar.address_space
    return is_in_its_space and _points_to(type.scalar, reached)


def can_carry(code: int, kind: str) -> bool:
    """Whether an instruction with this record code can have this kind of attachment."""
    if layouts.FORMS[code].startswith("atomic "):
        code = OPCODES[layouts.FORMS[code].removeprefix("atomic ")].record
    return kind not in CARRIERS or any(OPCODES[name].record == code for name in CARRIERS[kind])


def _points_to(pointer: Type, pointee: Type) -> bool:
    is_right = pointer.parts[0].text == pointee.text if pointer.parts else True
    return is_right and pointer.kind == "pointer" and pointee.kind not in _NOT_DATA


def _indexed(source: Type, operands: Sequence[TypedText]) -> Type | None:
    """The type that a `getelementptr` leads to, if it leads to one."""
    if not _points_to(operands[0][0].scalar, source):
        return None
    for position, (type, index) in enumerate(operands[1:]):
        if type.scalar.kind != "integer":
            return None
        if position and source.kind == "struct" and type.text == "i32" and index.isdecimal():
            source = source.parts[int(index)]
        elif position and source.kind in ("array", "vector"):
            source = source.parts[0]
        elif position:
            return None
    return source


def _can_cast(number: int, source: Type, target: Type) -> bool:
    opcode = operator(FunctionCode.CAST, number)
    if opcode == "bitcast" and source.kind == target.kind == "pointer":  # most casts before LLVM 15
        return source.address_space == target.address_space
    return OPCODES[opcode].takes in ("", source.scalar.kind) and can_cast(opcode, source, target)


def _attributes_suit(tables: Tables, record: Record, arguments: list[Type]) -> bool:
    """Whether a call's attributes suit the types that they stand on.

    If they don't, the reader drops some of them, and so the record can't be copied as it is.
    """
    result, *parameters = tables.types[record[layouts.signature_index(record)]].parts
    listed = sum(type.kind not in ("label", "metadata") for type in parameters)
    return tables.attributes.lists[record[1]].suits(result, parameters + arguments[listed:])
