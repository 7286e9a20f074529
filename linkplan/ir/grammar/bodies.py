"""A function's body as a list of labels and instructions, however it is laid out."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

from linkplan.ir import types
from linkplan.ir.cursor import Cursor, Mistake
from linkplan.ir.grammar.numbers import integer_of
from linkplan.ir.grammar.operations import read_operation
from linkplan.ir.grammar.values import Operation, Value
from linkplan.ir.names import is_numbered, spell_bytes, unescape
from linkplan.ir.tables.opcodes import FUNCLET_PADS, OPCODES, TERMINATORS
from linkplan.ir.types import BOOLEAN, TOKEN, VOID, Type


class Statement(NamedTuple):
    """An instruction, or without an `operation` the label that starts a block."""

    name: str  # with its `%`, as operands spell it; "" where the text leaves it implicit
    operation: Operation | None
    start: int


def parse_body(text: str) -> list[Statement]:
    return list(read_body(Cursor(text)))


def read_body(cursor: Cursor) -> Iterator[Statement]:
    while token := cursor.token:
        start, following, name = cursor.offset, cursor.following, ""
        if following == ":":
            if not (token[0].isalnum() or token[0] in '-$._"') or token[:2] == 'c"':
                cursor.expected("a label")
            cursor.take()
            cursor.take()
            yield Statement(spell_label(token), None, start)
            continue
        if following == "=" and token[0] in "%§":
            name = cursor.take()
            cursor.take()
        yield Statement(name, read_operation(cursor), start)


def with_implicit_names(
    parameters: Iterable[Value], statements: Iterable[Statement]
) -> tuple[list[str], list[Statement]]:
    """The parameters' names, and the statements with a label for each block.

    What has no name in the text gets the next number.
    """
    last = -1

    def named(name: str, offset: int) -> str:
        nonlocal last
        if name and not is_numbered(name):
            return name
        if name and not (len(name) < 12 and last < int(name[1:]) < 1 << 32):
            raise Mistake(f"`{name[:20]}` must have a higher number than `%{last}`", offset)
        last = int(name[1:]) if name else last + 1
        return f"%{last}"

    names = [named(parameter.text, 0) for parameter in parameters]
    completed, starts_block = [], True
    for name, operation, start in statements:
        if operation and starts_block:
            completed.append(Statement(named("", start), None, start))
        if name or (operation and operation.has_result):
            name = named(name, start)
        completed.append(Statement(name, operation, start))
        starts_block = operation is not None and operation.opcode in TERMINATORS
    return names, completed


def spell_label(label: str) -> str:
    """What stands before a block's colon, as operands spell it."""
    if label.isdecimal():
        return "%" + (label.lstrip("0") or "0")
    return spell_bytes("%", unescape(label[1:-1]) if label[0] == '"' else label)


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
