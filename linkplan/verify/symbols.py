"""The rules of a symbol's header: linkage, visibility, comdats, aliases and attributes."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import compress, filterfalse

from linkplan.diagnostics import LinkplanError
from linkplan.ir.constants import STRUCTOR_ARRAYS, USED_ARRAYS, Aliases, pointee
from linkplan.ir.cursor import Cursor
from linkplan.ir.grammar.attributes import MAX_ALIGNMENT, parse_attributes, read_attributes
from linkplan.ir.grammar.constants import is_zero, parse_constant, read_value
from linkplan.ir.grammar.metadata import parse_metadata, read_metadata
from linkplan.ir.grammar.symbols import (
    parse_extras,
    parse_target,
    read_attachments,
    read_extras,
    read_signature,
    read_target,
    signature_text,
)
from linkplan.ir.grammar.values import Node
from linkplan.ir.module import INTERPOSABLE_LINKAGES, Module, Symbol
from linkplan.ir.names import plain, shown
from linkplan.ir.scanning.references import SEPARATOR
from linkplan.ir.tables.attributes import FUNCTION
from linkplan.ir.tables.keywords import CODE_MODELS, THREAD_LOCAL
from linkplan.ir.types import OPAQUE, parse_type, read_type
from linkplan.regexes import regex
from linkplan.verify.attachments import check_named_metadata
from linkplan.verify.calls import check_attributes, check_place
from linkplan.verify.context import Context, Verdicts, check_name, parsed, require
from linkplan.verify.operations import (
    ConstantRules,
    check_constant,
    check_expression,
    check_metadata,
)

Rule = Callable[[Cursor, Context], None]

_GENERAL_FIELDS = (
    (regex(r'"[^"]*"'), '""'),
    (regex(r"![0-9]+"), "!0"),
    (regex(r": [1-9][0-9]{0,3}(?=[,)])"), ": 9999"),
    (regex(r": [1-9][0-9]{4,8}(?=[,)])"), ": 999999999"),
    (regex(r"i64 [0-9]+(?=[,}])"), "i64 0"),
)
_NEEDS_ITS_STRINGS = regex('[@§c]"')

_DECLARATION_LINKAGES = ("external", "extern_weak")
_NOT_IN_MEMORY = ("void", "label", "metadata", "token", "function")
_ONLY_FOR_INTRINSICS = {"metadata", "token", "immarg", "elementtype"}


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
            if not all(self._is_sound(*part) for part in parts_of(name, self._module)):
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


def parts_of(name: str, module: Module) -> list[tuple[str, Rule]]:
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


class SymbolRules:
    def __init__(self, context: Context) -> None:
        self._context, self._module = context, context.module
        self._aliases, self._verdicts = Aliases(context.module), Verdicts(context)

    def faults(self, symbol: Symbol) -> Iterator[str]:
        check_name(symbol.name)
        yield from _linkage_faults(symbol)
        yield from _placement_faults(symbol)
        if symbol.comdat:
            yield from self._comdat_faults(symbol)
        if symbol.kind in ("alias", "ifunc"):
            yield from self._target_faults(symbol)
        elif symbol.kind == "function":
            yield from self._function_faults(symbol)
        else:
            yield from _variable_faults(symbol)

    def _comdat_faults(self, symbol: Symbol) -> Iterator[str]:
        if symbol.comdat not in self._module.comdats:
            yield f"the module has no comdat `{symbol.comdat}`"
        if _is_only_declared(symbol):
            yield "neither a declaration nor an available_externally definition can be in a comdat"

    def _target_faults(self, symbol: Symbol) -> Iterator[str]:
        name = pointee(symbol.body)
        if name is None:
            if not parse_target(symbol).expression:
                yield "its target is neither a symbol nor a constant expression"
            return
        target, base = self._module.symbols[name], self._aliases.base(name)
        if base.kind == "alias" and pointee(base.body):
            yield "its aliases form a cycle"
        elif symbol.kind == "ifunc":
            if base.kind != "function" or _is_only_declared(base):
                yield f"its resolver `{plain(name)}` is not a function that is defined here"
        elif symbol.linkage == "available_externally":
            if target.linkage != symbol.linkage:
                yield f"it is available_externally, and its target `{plain(name)}` is not"
        elif _is_only_declared(target):
            yield f"its target `{plain(name)}` is not defined here"
        elif target.kind == "alias" and target.linkage in INTERPOSABLE_LINKAGES:
            yield f"its target `{plain(name)}` is an alias that another definition may replace"

    def _function_faults(self, function: Symbol) -> Iterator[str]:
        if function.is_reserved and not function.is_declaration:
            yield "an intrinsic cannot have a body"
        if (
            function.is_declaration
            and function.extras
            and "personality" in parse_extras(function).constants
        ):
            yield "a declaration cannot have a personality"
        subject, text = (
            ("a signature", function.is_reserved),
            f"{function.type} ({function.parameters}) {function.attributes}",
        )
        yield from self._verdicts.of(subject, text, lambda: [*self._signature_faults(function)])

    def _signature_faults(self, function: Symbol) -> Iterator[str]:
        _, of_result, type, parameters = self._context.signature(function)
        attributes = parse_attributes(function.attributes)
        check_attributes(attributes, of_result, type.parts[0], parameters, self._context)
        if any(one.name == "builtin" for one in self._context.opened(attributes)):
            yield "only a call can be `builtin`"
        names = [parameter.text for parameter in parameters if parameter.text]
        if len(set(names)) < len(names):
            yield "two parameters have one name"
        words = {part.kind for part in type.parts}
        words.update(one.name for parameter in parameters for one in parameter.attributes)
        for word in () if function.is_reserved else sorted(words & _ONLY_FOR_INTRINSICS):
            yield f"only an intrinsic can have `{word}` in its signature"


def _linkage_faults(symbol: Symbol) -> Iterator[str]:
    linkage = symbol.linkage
    if symbol.is_declaration and linkage not in _DECLARATION_LINKAGES:
        yield f"a declaration cannot have {linkage} linkage"
    if not symbol.is_declaration and linkage == "extern_weak":
        yield "a definition cannot have extern_weak linkage"
    if symbol.is_local and symbol.visibility in ("hidden", "protected"):
        yield f"{linkage} linkage needs default visibility"
    if symbol.dll_storage == "dllimport" and not _is_only_declared(symbol):
        yield "a definition cannot be dllimport"
    if linkage == "appending" and (symbol.kind != "variable" or symbol.type[:1] != "["):
        yield "only an array can have appending linkage"
    if linkage == "common" and (symbol.kind != "variable" or symbol.constant or symbol.comdat):
        yield "only a variable that is not constant and in no comdat can have common linkage"


def _placement_faults(symbol: Symbol) -> Iterator[str]:
    if symbol.alignment.bit_count() > 1 or symbol.alignment > MAX_ALIGNMENT:
        yield f"its alignment, {symbol.alignment}, is not a power of two up to 2^32"
    if (symbol.address_space or 0) >= 1 << 24:
        yield f"its address space, {symbol.address_space}, does not fit in 24 bits"
    if symbol.thread_local and symbol.thread_local not in THREAD_LOCAL:
        yield "its thread-local model is not localdynamic, initialexec or localexec"
    if symbol.dso_local and symbol.dll_storage == "dllimport":
        yield "it cannot be both dso_local and dllimport"


def _variable_faults(variable: Symbol) -> Iterator[str]:
    type = parse_type(variable.type)
    if type.kind in _NOT_IN_MEMORY:
        yield f"a variable cannot have the type `{shown(variable.type)}`"
    if variable.linkage == "common" and not is_zero(parse_constant(variable.body or "undef", type)):
        yield "a common variable must start as zero"
    is_llvm_array = variable.name in USED_ARRAYS or variable.name in STRUCTOR_ARRAYS
    if is_llvm_array and not variable.is_declaration and variable.linkage != "appending":
        yield "it must have appending linkage"


def _is_only_declared(symbol: Symbol) -> bool:
    return symbol.is_declaration or symbol.linkage == "available_externally"
