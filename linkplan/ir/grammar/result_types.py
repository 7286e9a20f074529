"""The type of an operation's result, which the text mostly leaves to be worked out."""

from collections.abc import Mapping, Sequence

from linkplan.ir import types
from linkplan.ir.cursor import Mistake
from linkplan.ir.grammar.numbers import integer_of
from linkplan.ir.grammar.values import Operation, Value
from linkplan.ir.tables.opcodes import FUNCLET_PADS, OPCODES
from linkplan.ir.types import BOOLEAN, TOKEN, VOID, Type


def result_type(operation: Operation, structs: Mapping[str, str], *, typed_pointers: bool) -> Type:
    """`structs` are the module's types. `void` if there is no result."""
    opcode, operands, stated = operation.opcode, operation.operands, operation.stated_type
    if not operation.is_known:
        raise Mistake(f"the type of `{opcode}` is not known", operation.start, opcode)
    if operation.call:
        return operation.call.signature.parts[0]
    if not operation.has_result:
        return VOID
    if opcode in FUNCLET_PADS:
        return TOKEN
    if stated and opcode == "alloca":
        return types.pointer(operation.address_space or 0, stated if typed_pointers else None)
    if stated and opcode == "getelementptr":
        return _element_pointer(stated, operands, structs, typed_pointers)
    if stated:
        return stated
    first = operands[0].type
    match OPCODES[opcode].form:
        case "compare":
            return first.with_scalar(BOOLEAN)
        case "select" | "atomicrmw":
            return operands[1].type
        case "cmpxchg":
            return types.struct((operands[1].type, BOOLEAN))
        case "extractelement":
            return first.scalar
        case "shufflevector":
            return operands[2].type.with_scalar(first.scalar)
        case "extractvalue":
            return member_type(operation, structs)
    return first


def member_type(operation: Operation, structs: Mapping[str, str]) -> Type:
    """What the indices of an `extractvalue` or an `insertvalue` lead to."""
    type = operation.operands[0].type
    for index in operation.indices:
        opened = type.opened(structs)
        if opened.kind == "array" and index < opened.length:
            type = opened.parts[0]
        elif opened.kind == "struct" and index < len(opened.parts):
            type = opened.parts[index]
        else:
            raise Mistake(f"`{type.text[:60]}` has no member {index}", operation.start)
    return type


def indexed_type(source: Type, indices: Sequence[Value], structs: Mapping[str, str]) -> Type:
    """What a `getelementptr` leads to. Its first index steps over the pointer."""
    for index in indices[1:]:
        opened = source.opened(structs)
        if opened.kind in ("array", "vector"):
            source = opened.parts[0]
        elif opened.kind == "struct" and 0 <= (number := _member_number(index)) < len(opened.parts):
            source = opened.parts[number]
        else:
            raise Mistake(f"`{source.text[:60]}` has no member `{str(index)[:40]}`", index.start)
    return source


def _member_number(index: Value) -> int:
    """A struct's index is a constant `i32`, or a vector of equal ones. -1 for anything else."""
    if index.type.scalar.text != "i32":
        return -1
    if index.kind == "integer":
        return integer_of(index.text) % (1 << 32)
    lanes = {_member_number(lane) for lane in index.parts}
    return 0 if index.kind == "zeroinitializer" else lanes.pop() if len(lanes) == 1 else -1


def _element_pointer(
    source: Type, operands: Sequence[Value], structs: Mapping[str, str], typed_pointers: bool
) -> Type:
    result = operands[0].type.scalar
    if typed_pointers:
        result = types.pointer(result.address_space, indexed_type(source, operands[1:], structs))
    for operand in operands:
        if operand.type.kind == "vector":
            return operand.type.with_scalar(result)
    return result
