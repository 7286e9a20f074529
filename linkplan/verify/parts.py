"""The texts that a module keeps beside its functions' bodies, each with the rule that reads it."""

from collections.abc import Callable
from functools import partial

from linkplan.ir.cursor import Cursor
from linkplan.ir.grammar.attributes import read_attributes
from linkplan.ir.grammar.constants import read_value
from linkplan.ir.grammar.metadata import parse_metadata, read_metadata
from linkplan.ir.grammar.symbols import (
    read_attachments,
    read_extras,
    read_signature,
    read_target,
    signature_text,
)
from linkplan.ir.grammar.values import Node
from linkplan.ir.module import Module, Symbol
from linkplan.ir.tables.attributes import FUNCTION
from linkplan.ir.tables.keywords import CODE_MODELS
from linkplan.ir.types import OPAQUE, parse_type, read_type
from linkplan.verify.attachments import check_named_metadata
from linkplan.verify.attributes import check_place
from linkplan.verify.context import Context, require
from linkplan.verify.metadata import check_metadata
from linkplan.verify.values import check_constant, check_expression

Rule = Callable[[Cursor, Context], None]


def of(name: str, module: Module) -> list[tuple[str, Rule]]:
    """The parts of a type, an attribute group, a node, a list of nodes or a symbol."""
    if name in module.types:
        return [] if module.types[name] == OPAQUE else [(module.types[name], _type)]
    if name in module.attribute_groups:
        return [(module.attribute_groups[name], _group)]
    if name in module.named_metadata:
        return [(member, _metadata) for member in module.named_metadata[name]]
    if name not in module.symbols:
        return [(module.metadata[name], _node)]
    symbol = module.symbols[name]
    parts: list[tuple[str, Rule]] = [
        (symbol.attributes, _attributes),
        (symbol.attachments, _attachments),
        (symbol.extras, _extras),
    ]
    if symbol.kind == "function":
        parts[:0] = [(signature_text(symbol), _signature)]
    else:
        content = partial(_initializer, symbol) if symbol.kind == "variable" else _target
        parts[:0] = [(symbol.type, _type), (symbol.body, content)]
    return [(text, rule) for text, rule in parts if text]


def check_list(name: str, context: Context) -> None:
    members = (context.node(parse_metadata(one)) for one in context.module.named_metadata[name])
    check_named_metadata(name, [node for node in members if node], context)


def _type(cursor: Cursor, context: Context) -> None:
    context.types.check(read_type(cursor))


def _group(cursor: Cursor, context: Context) -> None:
    attributes = read_attributes(cursor)
    require(attributes, "a group cannot be empty")
    require(all(one.name[0] != "#" for one in attributes), "a group cannot name a group")
    check_place(attributes, FUNCTION)


def _metadata(cursor: Cursor, context: Context) -> None:
    check_metadata(read_metadata(cursor), context)


def _node(cursor: Cursor, context: Context) -> None:
    node = read_metadata(cursor)
    require(isinstance(node, Node), "it is not a node")
    check_metadata(node, context)


def _attributes(cursor: Cursor, context: Context) -> None:
    check_place(read_attributes(cursor), FUNCTION)


def _attachments(cursor: Cursor, context: Context) -> None:
    for _, node in read_attachments(cursor):
        check_metadata(node, context)


def _extras(cursor: Cursor, context: Context) -> None:
    extras = read_extras(cursor)
    for constant in extras.constants.values():
        check_constant(constant, context)
    model = extras.code_model
    require(not model or model in CODE_MODELS, f"`{model}` is not a code model")


def _signature(cursor: Cursor, context: Context) -> None:
    context.types.check(read_signature(cursor).type)


def _initializer(variable: Symbol, cursor: Cursor, context: Context) -> None:
    check_constant(read_value(cursor, parse_type(variable.type)), context)


def _target(cursor: Cursor, context: Context) -> None:
    target = read_target(cursor)
    require(target.type.kind == "pointer", "its target is not a pointer")
    if target.expression:  # whose type may not be written
        check_expression(target.expression, context)
    else:
        check_constant(target, context)
