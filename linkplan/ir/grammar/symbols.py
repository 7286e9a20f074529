"""The parts of a `Symbol` that the reader leaves as text: its signature, its body and the rest."""

from collections.abc import Iterable, Sequence
from functools import lru_cache
from typing import NamedTuple

from linkplan.ir import types
from linkplan.ir.cursor import Cursor, Mistake
from linkplan.ir.grammar.attributes import read_attributes, read_convention, read_word
from linkplan.ir.grammar.constants import read_typed_value, read_value
from linkplan.ir.grammar.metadata import Attachments, read_attachment
from linkplan.ir.grammar.operations import read_operation
from linkplan.ir.grammar.values import Attribute, Operation, Value
from linkplan.ir.module import Symbol
from linkplan.ir.names import is_numbered, spell_bytes, unescape
from linkplan.ir.tables.keywords import SANITIZER_FLAGS
from linkplan.ir.tables.opcodes import TERMINATORS
from linkplan.ir.types import POINTER, Type, read_type, starts_type

_LONGEST_NUMBER = len(f"%{1 << 32}")


class Signature(NamedTuple):
    convention: str
    result_attributes: tuple[Attribute, ...]
    type: Type
    parameters: tuple[Value, ...]  # locals with their attributes; one without a name has no text


class Extras(NamedTuple):
    """The first two are a function's, and the others a variable's."""

    gc: str | None  # still escaped
    constants: dict[str, Value]  # `prefix`, `prologue` and `personality`
    code_model: str
    sanitizer_flags: tuple[str, ...]


def parse_signature(function: Symbol) -> Signature:
    return _parse_signature(signature_text(function))


@lru_cache(maxsize=1 << 12)
def _parse_signature(text: str) -> Signature:
    return read_signature(Cursor(text))


def signature_text(function: Symbol) -> str:
    return f"{function.type} @f({function.parameters})"


def read_signature(cursor: Cursor) -> Signature:
    convention, attributes = read_convention(cursor), read_attributes(cursor)
    result = read_type(cursor)
    cursor.expect("@f")
    cursor.expect("(")
    parameters, is_variadic = [], False
    for _ in cursor.items(")"):
        if is_variadic:
            cursor.expected("nothing after `...`")
        if not (is_variadic := cursor.accept("...")):
            parameters.append(_parameter(cursor))
    cursor.finish()
    type = types.function(result, [parameter.type for parameter in parameters], is_variadic)
    return Signature(convention, attributes, type, tuple(parameters))


def _parameter(cursor: Cursor) -> Value:
    type, attributes, start = read_type(cursor), read_attributes(cursor), cursor.offset
    name = cursor.take() if cursor.token.startswith(("%", "§")) else ""
    return Value("local", type, name, start, attributes=attributes)


def parse_extras(symbol: Symbol) -> Extras:
    return read_extras(Cursor(symbol.extras))


def read_extras(cursor: Cursor) -> Extras:
    gc = cursor.string("the name of a collector") if cursor.accept("gc") else None
    constants = {
        word: read_typed_value(cursor)
        for word in ("prefix", "prologue", "personality")
        if cursor.accept(word)
    }
    code_model, flags = "", []
    for _ in cursor.items(""):
        if cursor.accept("code_model"):
            code_model = cursor.string("a code model")
        else:
            flags.append(read_word(cursor, SANITIZER_FLAGS))
    return Extras(gc, constants, code_model, tuple(flags))


def parse_attachments(symbol: Symbol) -> Attachments:
    return read_attachments(Cursor(symbol.attachments))


def read_attachments(cursor: Cursor) -> Attachments:
    attachments = []
    while cursor.token:
        attachments.append(read_attachment(cursor))
    return tuple(attachments)


def parse_target(alias: Symbol) -> Value:
    """Of an alias or an ifunc."""
    return read_target(Cursor(alias.body))


def read_target(cursor: Cursor) -> Value:
    """Before a constant expression the type may be missing, and is then given as `ptr`."""
    target = read_value(cursor, read_type(cursor) if starts_type(cursor.token) else POINTER)
    cursor.finish()
    return target


def subprogram_of(symbol: Symbol) -> str:
    """The `!dbg` of a function that has a body, or ""."""
    if symbol.kind != "function" or symbol.is_declaration or not symbol.attachments:
        return ""
    return str(dict(parse_attachments(symbol)).get("!dbg", ""))


class Statement(NamedTuple):
    """An instruction, or without an `operation` the label that starts a block."""

    name: str  # with its `%`, as operands spell it; "" where the text leaves it implicit
    operation: Operation | None
    start: int


def parse_body(text: str) -> list[Statement]:
    return read_body(Cursor(text))


def read_body(cursor: Cursor) -> list[Statement]:
    statements = []
    while token := cursor.token:
        start, following, name = cursor.offset, cursor.following, ""
        is_label = following == ":"
        if is_label and (not (token[0].isalnum() or token[0] in '-$._"') or token[:2] == 'c"'):
            cursor.expected("a label")
        if is_label or (following == "=" and token[0] in "%§"):
            name = cursor.take()
            cursor.take()
        if is_label:
            statements.append(Statement(spell_label(name), None, start))
        else:
            statements.append(Statement(name, read_operation(cursor), start))
    return statements


def next_number(last: str) -> str:
    """The name of a value or a block that has none in the text.

    `last` is the numbered name before it in the function, or "" if there is none.
    """
    if last and not (is_numbered(last) and len(last) <= _LONGEST_NUMBER):
        raise Mistake(f"`{last[:20]}` is not a valid name", 0)
    return f"%{int(last[1:]) + 1}" if last else "%0"


def last_numbered(names: Sequence[str]) -> str:
    return next(filter(is_numbered, reversed(names)), "")


def parameter_names(parameters: Iterable[Value]) -> list[str]:
    names: list[str] = []
    for parameter in parameters:
        names.append(parameter.text or next_number(last_numbered(names)))
    return names


def with_implicit_names(
    parameters: Iterable[str], statements: Iterable[Statement]
) -> list[Statement]:
    """The statements with a label for each block and a name for each result. Numbers must rise."""
    last = ""

    def named(name: str, offset: int) -> str:
        nonlocal last
        name = name or next_number(last)
        if is_numbered(name):
            floor = int(last[1:] or -1)
            if len(name) > _LONGEST_NUMBER or not floor < int(name[1:]) < 1 << 32:
                raise Mistake(f"`{name[:20]}` must have a higher number than `%{floor}`", offset)
            last = name
        return name

    for parameter in parameters:
        named(parameter, 0)
    completed, starts_block = [], True
    for name, operation, start in statements:
        if operation and starts_block:
            completed.append(Statement(named("", start), None, start))
        if name or (operation and operation.has_result):
            name = named(name, start)
        completed.append(Statement(name, operation, start))
        starts_block = operation is not None and operation.opcode in TERMINATORS
    return completed


def spell_label(label: str) -> str:
    """What stands before a block's colon, as operands spell it."""
    if label.isdecimal():
        return "%" + (label.lstrip("0") or "0")
    return spell_bytes("%", unescape(label[1:-1]) if label[0] == '"' else label)
