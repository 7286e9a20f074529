"""Metadata: references, strings, values and nodes. What a field means is in `fields.py`."""

from functools import cache

from linkplan.ir.cursor import Cursor, Mistake
from linkplan.ir.grammar.constants import read_typed_value
from linkplan.ir.grammar.values import Metadata, Node
from linkplan.ir.types import starts_type

Attachments = tuple[tuple[str, Metadata], ...]


def parse_metadata(text: str) -> Metadata:
    cursor = Cursor(text)
    metadata = read_metadata(cursor)
    cursor.finish()
    return metadata


def parse_node(text: str) -> Node | None:
    """None for metadata that is not written as a node: a reference, a string, a value, `null`."""
    metadata = parse_metadata(text)
    return metadata if isinstance(metadata, Node) else None


def is_reference(metadata: Metadata | None) -> bool:
    """Such as `!7`."""
    return isinstance(metadata, str) and metadata[:1] == "!" and metadata[1:].isdecimal()


def read_metadata(cursor: Cursor) -> Metadata:
    token = cursor.token
    if token == "null" or (token[:1] == "!" and (token[1:].isdecimal() or token[1:2] == '"')):
        return cursor.take()
    if token == "!" and cursor.following[:1] == '"':
        return cursor.take() + cursor.take()
    distinct = cursor.accept("distinct")
    if cursor.accept("!"):
        return _tuple(cursor, distinct)
    if cursor.token[:1] == "!" and cursor.following == "(":
        return _specialized_node(cursor, distinct)
    if distinct or not starts_type(token):
        cursor.expected("a metadata node" if distinct else "metadata")
    return read_typed_value(cursor)


def read_attachment(cursor: Cursor) -> tuple[str, Metadata]:
    kind = cursor.token
    if kind[:1] != "!" or kind[1:2] in '"0123456789':
        cursor.expected("a metadata attachment, such as `!dbg !1`")
    cursor.take()
    if cursor.token[:1] != "!" or cursor.token[:2] == '!"':
        cursor.expected("a metadata node")
    return kind, read_metadata(cursor)


def _tuple(cursor: Cursor, distinct: bool) -> Node:
    cursor.expect("{")
    return Node(distinct, "", tuple([read_metadata(cursor) for _ in cursor.items("}")]), {})


def _specialized_node(cursor: Cursor, distinct: bool) -> Node:
    kind = cursor.take()[1:]
    cursor.take()
    operands, fields = [], dict[str, Metadata]()
    for _ in cursor.items(")"):
        if cursor.following != ":" and not _has_fields(kind):
            operands.append(_field_value(cursor))
            continue
        if cursor.token in fields:
            raise Mistake(f"the field `{cursor.token}` is given twice", cursor.offset)
        name = cursor.take()
        cursor.expect(":")
        if name == "operands":  # the one list that has no `!` before it
            fields[name] = _tuple(cursor, False)
        else:
            fields[name] = _field_value(cursor)
    return Node(distinct, kind, tuple(operands), fields)


def _field_value(cursor: Cursor) -> Metadata:
    token = cursor.token
    if token[:1] == "!" or token == "distinct" or starts_type(token):
        return read_metadata(cursor)
    words = [_word(cursor)]
    while cursor.accept("|"):
        words.append(_word(cursor))
    return " | ".join(words)


def _word(cursor: Cursor) -> str:
    if not (cursor.token[:1].isalnum() or (cursor.token[:1] in '-"' and len(cursor.token) > 1)):
        cursor.expected("the value of a field")
    return cursor.take()


@cache
def _has_fields(kind: str) -> bool:
    from linkplan.ir.tables.debug_info import NODE_KINDS  # most small modules have no debug info

    return kind in NODE_KINDS and bool(NODE_KINDS[kind].fields)
