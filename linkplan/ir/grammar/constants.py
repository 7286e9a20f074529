"""Operands: the names of values, literals, aggregates and constant expressions."""

from collections.abc import Iterator
from typing import cast

from linkplan.ir.cursor import Cursor, Mistake
from linkplan.ir.grammar.attributes import read_flags, read_word
from linkplan.ir.grammar.numbers import (
    FLOAT,
    INTEGER,
    float_bits,
    integer_bits,
    read_integer,
)
from linkplan.ir.grammar.values import Assembly, Node, Operation, Value, ValueKind
from linkplan.ir.names import unescape
from linkplan.ir.tables.opcodes import ASM_FLAGS, CASTS, EXPRESSIONS, OPCODES, PREDICATES
from linkplan.ir.types import LABEL, POINTER, Type, read_type

# Each word, and the kind of type that it needs; "" for any.
_WORDS: dict[str, tuple[ValueKind, str]] = {
    "null": ("null", "pointer"),
    "none": ("none", "token"),
    "true": ("integer", "integer"),
    "false": ("integer", "integer"),
    "undef": ("undef", ""),
    "poison": ("poison", ""),
    "zeroinitializer": ("zeroinitializer", ""),
}
_WITHOUT_VALUES = ("void", "label", "function", "metadata")
_CLOSING = {"[": "]", "{": "}", "<": ">"}
_OPERAND_COUNTS = {
    "unary": 1, "binary": 2, "compare": 2, "cast": 1, "select": 3, "extractelement": 2,
    "insertelement": 3, "shufflevector": 3, "extractvalue": 1, "insertvalue": 2,
}  # fmt: skip


def parse_constant(text: str, type: Type | None = None) -> Value:
    """Without `type`, the text starts with its own."""
    cursor = Cursor(text)
    value = read_value(cursor, type or read_type(cursor))
    cursor.finish()
    return value


def read_typed_value(cursor: Cursor) -> Value:
    return read_value(cursor, read_type(cursor))


def read_value(cursor: Cursor, type: Type) -> Value:
    start, token = cursor.offset, cursor.token
    # The text reader may have taken a local for a type, and parses the function to find out. So a
    # local can start with `§` too.
    if token[:1] in "%§" and len(token) > 1:
        return Value("local", type, cursor.take(), start)
    if kind := leaf_kind(token, type):
        return Value(kind, type, cursor.take(), start)
    if token in _CLOSING:
        value = _aggregate(cursor, type)
    elif token in EXPRESSIONS:
        value = Value("expression", type, "", start, expression=read_expression(cursor))
    elif token == "splat" and type.kind == "vector":
        value = Value("splat", type, "", start, _listed(cursor, range(1, 2)))
    elif type.kind != "pointer":
        cursor.expected(f"a value of type `{type.text[:60]}`")
    else:
        value = _address(cursor, type)
    return value._replace(text=cursor.since(start))


def values_within(value: Value) -> Iterator[Value]:
    """The value, and all that it is made of, at any depth."""
    pending: list[Value | Node | str | None] = [value]
    while pending:
        item = pending.pop()
        if isinstance(item, Node):
            pending += (*item.operands, *item.fields.values())
        elif isinstance(item, Value):
            yield item
            if item.kind == "blockaddress":
                pending.append(item.parts[0])
            else:
                pending += item.expression.operands if item.expression else item.parts
                pending.append(item.metadata)


def is_zero(value: Value) -> bool:
    """However it is spelled: `zeroinitializer`, `0.0`, `{ i8 0, [1 x ptr] [ptr null] }`."""
    match value.kind:
        case "integer":
            return not integer_bits(value)
        case "float":
            return not float_bits(value)
        case "string":
            return not unescape(value.text[2:-1]).strip("\0")
        case "aggregate" | "splat":
            return all(map(is_zero, value.parts))
    return value.kind in ("zeroinitializer", "null", "none")


def leaf_kind(token: str, type: Type) -> ValueKind | None:
    """What kind of constant of this type the one token is, if any."""
    if token in _WORDS:
        kind, needed = _WORDS[token]
        fits = type.kind == needed if needed else type.kind not in _WITHOUT_VALUES
        return kind if fits and (kind != "integer" or type.width == 1) else None
    if type.kind == "integer":
        return "integer" if token.isdecimal() or INTEGER.fullmatch(token) else None
    if type.kind == "pointer":
        return "global" if token[:1] == "@" and len(token) > 1 else None
    if type.kind == "float":
        return "float" if FLOAT.fullmatch(token) else None
    return "string" if type.kind == "array" and token[:2] == 'c"' else None


def _aggregate(cursor: Cursor, type: Type) -> Value:
    start, bracket = cursor.offset, cursor.token
    is_packed = bracket == "<" and cursor.following == "{"
    kind = "struct" if is_packed or bracket == "{" else "array" if bracket == "[" else "vector"
    if type.kind != kind and (type.kind, kind) != ("named", "struct"):
        cursor.expected(f"a value of type `{type.text[:60]}`")
    if is_packed:
        cursor.take()
    parts = tuple([read_typed_value(cursor) for _ in cursor.items(_CLOSING[cursor.take()])])
    if is_packed:
        cursor.expect(">")
    return Value("aggregate", type, "", start, parts)


def _address(cursor: Cursor, type: Type) -> Value:
    """A pointer that starts with a keyword of its own."""
    start, word = cursor.offset, cursor.token
    if word == "ptrauth":
        return Value("ptrauth", type, "", start, _listed(cursor, range(2, 6)))
    if cursor.accept("asm"):
        flags = read_flags(cursor, ASM_FLAGS)
        code = cursor.string("the text of the assembly")
        cursor.expect(",")
        assembly = Assembly(flags, code, cursor.string("the constraints of the assembly"))
        return Value("asm", type, "", start, assembly=assembly)
    if cursor.accept("blockaddress"):
        cursor.expect("(")
        function = _global(cursor, POINTER)
        cursor.expect(",")
        block = read_value(cursor, LABEL)
        cursor.expect(")")
        return Value("blockaddress", type, "", start, (function, block))
    if word not in ("dso_local_equivalent", "no_cfi"):
        cursor.expected(f"a value of type `{type.text[:60]}`")
    return Value(cast(ValueKind, cursor.take()), type, "", start, (_global(cursor, type),))


def _global(cursor: Cursor, type: Type) -> Value:
    if cursor.token[:1] != "@":
        cursor.expected("the name of a function")
    return read_value(cursor, type)


def _listed(cursor: Cursor, counts: range) -> tuple[Value, ...]:
    """A keyword and its operands in parentheses, of which it may have any number in `counts`."""
    start, word = cursor.offset, cursor.take()
    cursor.expect("(")
    parts = tuple([read_typed_value(cursor) for _ in cursor.items(")")])
    if len(parts) not in counts:
        raise Mistake(f"`{word}` cannot have {len(parts)} operands", start)
    return parts


def read_expression(cursor: Cursor) -> Operation:
    start = cursor.offset
    operation = Operation(cursor.one_of(EXPRESSIONS, "a constant expression"), start)
    opcode, row = operation.opcode, OPCODES[operation.opcode]
    operation.flags = read_flags(cursor, row.flags)
    if opcode in PREDICATES:
        operation.variant = read_word(cursor, PREDICATES[opcode])
    if opcode == "getelementptr" and cursor.accept("inrange"):
        cursor.expect("(")
        operation.inrange = tuple([read_integer(cursor) for _ in cursor.items(")")])
    cursor.expect("(")
    if opcode == "getelementptr":
        operation.stated_type = read_type(cursor)
        cursor.expect(",")
    for _ in cursor.items(")"):
        if opcode == "getelementptr" and cursor.accept("inrange"):
            operation.inrange = (len(operation.operands),)
        if opcode.endswith("value") and cursor.token.isdecimal():
            operation.indices += (cursor.number("an index", bits=32),)
        else:
            operation.operands += (read_typed_value(cursor),)
        if opcode in CASTS:
            cursor.expect("to")
            operation.stated_type = read_type(cursor)
    count = len(operation.operands)
    if count != _OPERAND_COUNTS.get(row.form, count or 1):
        raise Mistake(f"`{opcode}` cannot have {count} operands", start)
    operation.text = cursor.since(start)
    operation.attachments_start = start + len(operation.text)
    return operation
