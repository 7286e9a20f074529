"""The texts that a module keeps beside its functions' bodies, each with the rule that reads it."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import compress, filterfalse

from linkplan.diagnostics import LinkplanError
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
from linkplan.ir.module import Module
from linkplan.ir.scanning.references import SEPARATOR
from linkplan.ir.tables.attributes import FUNCTION
from linkplan.ir.tables.keywords import CODE_MODELS
from linkplan.ir.types import OPAQUE, parse_type, read_type
from linkplan.regexes import regex
from linkplan.verify.attachments import check_named_metadata
from linkplan.verify.attributes import check_place
from linkplan.verify.context import Context, parsed, require
from linkplan.verify.metadata import check_metadata
from linkplan.verify.values import ConstantRules, check_constant, check_expression
from linkplan.verify.verdicts import Verdicts

Rule = Callable[[Cursor, Context], None]

_GENERAL_FIELDS = (
    (regex(r'"[^"]*"'), '""'),
    (regex(r"![0-9]+"), "!0"),
    (regex(r": [1-9][0-9]{0,3}(?=[,)])"), ": 9999"),
    (regex(r": [1-9][0-9]{4,8}(?=[,)])"), ": 999999999"),
    (regex(r"i64 [0-9]+(?=[,}])"), "i64 0"),
)
_NEEDS_ITS_STRINGS = regex('[@§c]"')


class Parts:
    """Tells quickly that a name's parts are sound. If it cannot, `of` gives them to be judged."""

    def __init__(self, context: Context) -> None:
        self._context, self._module = context, context.module
        self._verdicts, self._constants = Verdicts(context), ConstantRules(context)
        self._sound: set[tuple[str, Rule]] = set()

    def doubtful(self, names: Sequence[str]) -> Iterator[str]:
        """Those of the names that may have a fault, in order."""
        nodes = [name for name in names if name in self._module.metadata]
        general = _general_nodes([self._module.metadata[name] for name in nodes])
        sound = {text for text in set(general) if self._is_sound_in_general(text)}
        cleared = set(compress(nodes, map(sound.__contains__, general)))
        for name in filterfalse(cleared.__contains__, names):
            if not all(self._is_sound(*part) for part in of(name, self._module)):
                yield name

    def _is_sound_in_general(self, node: str) -> bool:
        """Quoted names and arrays of characters have lost their text, and so cannot be checked."""
        return not _NEEDS_ITS_STRINGS.search(node) and self._is_sound(node, _node)

    def _is_sound(self, text: str, rule: Rule) -> bool:
        if (text, rule) in self._sound:
            return True
        try:
            if isinstance(rule, _Initializer):
                self._constants.check(parse_type(rule.type), text)
            else:
                self._verdicts.of(
                    rule, text, lambda: parsed(lambda cursor: rule(cursor, self._context), text)
                )
        except LinkplanError:
            return False
        self._sound.add((text, rule))
        return True


def _general_nodes(nodes: list[str]) -> list[str]:
    """For each node, one that many share, and that breaks a rule if the node does.

    It has one text for every string and reference, and the largest number of each length.
    """
    text = SEPARATOR.join(nodes)
    for pattern, replacement in _GENERAL_FIELDS:
        text = pattern.sub(replacement, text)
    return text.split(SEPARATOR) if nodes else []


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
        content: Rule = _Initializer(symbol.type) if symbol.kind == "variable" else _target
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


@dataclass(frozen=True)
class _Initializer:
    type: str

    def __call__(self, cursor: Cursor, context: Context) -> None:
        check_constant(read_value(cursor, parse_type(self.type)), context)


def _target(cursor: Cursor, context: Context) -> None:
    target = read_target(cursor)
    require(target.type.kind == "pointer", "its target is not a pointer")
    if target.expression:  # whose type may not be written
        check_expression(target.expression, context)
    else:
        check_constant(target, context)
