"""The parts of a `Symbol` that the reader leaves as text."""

from functools import lru_cache
from typing import NamedTuple

from linkplan.ir import types
from linkplan.ir.cursor import Cursor
from linkplan.ir.grammar.attributes import read_attributes, read_convention, read_word
from linkplan.ir.grammar.constants import read_typed_value, read_value
from linkplan.ir.grammar.metadata import Attachments, read_attachment
from linkplan.ir.grammar.values import Attribute, Value
from linkplan.ir.module import Symbol
from linkplan.ir.tables.keywords import SANITIZER_FLAGS
from linkplan.ir.types import POINTER, Type, read_type, starts_type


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
