"""A function's body as a list of labels and instructions, however it is laid out."""

from collections.abc import Iterator
from typing import NamedTuple

from linkplan.ir.cursor import Cursor
from linkplan.ir.grammar.operations import read_operation
from linkplan.ir.grammar.values import Operation
from linkplan.ir.names import spell_bytes, unescape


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


def spell_label(label: str) -> str:
    """What stands before a block's colon, as operands spell it."""
    if label.isdecimal():
        return "%" + (label.lstrip("0") or "0")
    return spell_bytes("%", unescape(label[1:-1]) if label[0] == '"' else label)
