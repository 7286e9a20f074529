"""A function's body as a list of labels and instructions, however it is laid out."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from linkplan.ir.cursor import Cursor, Mistake
from linkplan.ir.grammar.operations import read_operation
from linkplan.ir.grammar.values import Operation, Value
from linkplan.ir.names import is_numbered, spell_bytes, unescape
from linkplan.ir.tables.opcodes import TERMINATORS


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
