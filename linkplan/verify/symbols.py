"""The rules of a module's top level: all but the bodies of its functions.

A *part* is a text that the reader leaves unparsed, such as a struct's body, a metadata node, a
signature or an initializer. Each kind of part has a rule that parses and checks it. Once all parts
are sound, `SymbolRules` checks each symbol's header as a whole.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import partial
from itertools import compress
from typing import NamedTuple, TypeVar

from linkplan.ir.attributes import open_groups
from linkplan.ir.constants import STRUCTOR_ARRAYS, USED_ARRAYS, Aliases, pointee
from linkplan.ir.cursor import Cursor
from linkplan.ir.grammar.attributes import MAX_ALIGNMENT, parse_attributes, read_attributes
from linkplan.ir.grammar.constants import is_zero, parse_constant, read_typed_value
from linkplan.ir.grammar.metadata import parse_metadata, read_metadata
from linkplan.ir.grammar.symbols import (
    parse_extras,
    parse_signature,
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
from linkplan.verify.calls import check_attributes, check_place
from linkplan.verify.context import NOT_DATA, Context, check_name, parsed, require, without_pointees
from linkplan.verify.operations import (
    are_sound_constants,
    check_constant,
    check_expression,
    check_metadata,
    string_type,
)

Entry = TypeVar("Entry")
Rule = Callable[[Cursor, Context], None]

# These make many nodes equal and hide no fault: every string becomes one string, every reference
# one reference, and a field's number grows to 9999 or 999999999.
_SIMPLER_METADATA = (
    (regex(r'"[^"]*"'), '""'),
    (regex(r"![0-9]+"), "!0"),
    (regex(r": (?<!atomRank: )[1-9][0-9]{0,3}(?=[,)])"), ": 9999"),  # a rank has only a few bits
    (regex(r": [1-9][0-9]{4,8}(?=[,)])"), ": 999999999"),
    (regex(r"i64 [0-9]+(?=[,}])"), "i64 0"),
)
_NEEDS_ITS_STRINGS = regex('[@§c]"')  # a quoted name, or an array of characters
_CHARACTERS = regex('c"[^"]*"')

_DECLARATION_LINKAGES = ("external", "extern_weak")
_ONLY_FOR_INTRINSICS = {"metadata", "token", "immarg", "elementtype"}


class SymbolPart(NamedTuple):
    owner: str  # the name of a symbol, a type, an attribute group, a node or a list of nodes
    text: str
    rule: Rule


def suspect_parts(names: Sequence[str], context: Context) -> list[SymbolPart]:
    """The parts of these names that may have a fault. All the others are sound."""
    suspects = []
    for rule, parts in _parts_by_rule(names, context.module).items():
        if not parts:
            continue
        simplified = _simplified([text for _, text in parts], rule)
        distinct = list(set(simplified))
        if rule is _initializer:
            verdicts: Iterable[object] = are_sound_constants(distinct, context)
        else:
            verdicts = context.verdicts.of_each(rule, distinct, partial(_is_sound, rule, context))
        if unsound := set(distinct).difference(compress(distinct, verdicts)):
            is_unsound = map(unsound.__contains__, simplified)
            suspects += [
                SymbolPart(owner, text, rule) for owner, text in compress(parts, is_unsound)
            ]
    return suspects


def _parts_by_rule(names: Sequence[str], module: Module) -> dict[Rule, list[tuple[str, str]]]:
    """Each part as its owner's name and its text."""

    def entries(table: Mapping[str, Entry]) -> list[tuple[str, Entry]]:
        return [(name, table[name]) for name in names if name in table]

    symbols = [symbol for _, symbol in entries(module.symbols)]
    # Most variables are strings, for which it is enough to compare the length with the type.
    others = [one for one in symbols if one.kind != "function" and not _is_sound_string(one)]
    structs = [(name, body) for name, body in entries(module.types) if body != OPAQUE]
    return {
        _type: structs + [(one.name, one.type) for one in others],
        _group: entries(module.attribute_groups),
        _node: entries(module.metadata),
        _metadata: [(name, one) for name, nodes in entries(module.named_metadata) for one in nodes],
        _signature: [(one.name, signature_text(one)) for one in symbols if one.kind == "function"],
        _initializer: [
            (one.name, f"{one.type} {one.body}")
            for one in others
            if one.kind == "variable" and one.body
        ],
        _target: [(one.name, one.body) for one in others if one.kind != "variable" and one.body],
        _attributes: [(one.name, one.attributes) for one in symbols if one.attributes],
        _attachments: [(one.name, one.attachments) for one in symbols if one.attachments],
        _extras: [(one.name, one.extras) for one in symbols if one.extras],
    }


def _is_sound_string(variable: Symbol) -> bool:
    is_string = variable.kind == "variable" and _CHARACTERS.fullmatch(variable.body)
    return bool(is_string) and variable.type == string_type(variable.body)


def _simplified(texts: list[str], rule: Rule) -> list[str]:
    """A simpler form of each text, which many share. If the text breaks the rule, so does that."""
    joined = without_pointees(SEPARATOR.join(texts))
    for pattern, replacement in _SIMPLER_METADATA if rule in (_node, _attachments) else ():
        joined = pattern.sub(replacement, joined)
    return joined.split(SEPARATOR)


def _is_sound(rule: Rule, context: Context, text: str) -> bool:
    if rule in (_node, _attachments) and _NEEDS_ITS_STRINGS.search(text):
        return False
    parsed(lambda cursor: rule(cursor, context), text)
    return True


def check_list(name: str, context: Context) -> None:
    """The rules of named metadata, such as `!llvm.module.flags`."""
    from linkplan.verify.attachments import check_named_metadata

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


def _initializer(cursor: Cursor, context: Context) -> None:
    check_constant(read_typed_value(cursor), context)


def _target(cursor: Cursor, context: Context) -> None:
    target = read_target(cursor)
    require(target.type.kind == "pointer", "its target is not a pointer")
    if target.expression:  # whose type may not be written
        check_expression(target.expression, context)
    else:
        check_constant(target, context)


class SymbolRules:
    """The rules of a header: linkage, visibility, comdats, aliases and attributes."""

    def __init__(self, context: Context) -> None:
        self._context, self._module = context, context.module
        self._aliases = Aliases(context.module)
        self._with_sound_signature: set[str] = set()

    def check_signatures(self, symbols: Iterable[Symbol]) -> None:
        """Finds those that are sound all at once, so that `faults` need not check each."""
        functions = [one for one in symbols if one.kind == "function" and not one.is_reserved]
        joined = SEPARATOR.join([f"{signature_text(one)} {one.attributes}" for one in functions])
        texts = without_pointees(joined).split(SEPARATOR) if functions else []
        by_text = dict(zip(texts, functions, strict=True))
        verdicts = self._context.verdicts.of_each(
            "a signature", texts, lambda text: not any(self._signature_faults(by_text[text]))
        )
        self._with_sound_signature.update(one.name for one in compress(functions, verdicts))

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
        if not symbol.is_emitted:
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
            if base.kind != "function" or not base.is_emitted:
                yield f"its resolver `{plain(name)}` is not a function that is defined here"
        elif symbol.linkage == "available_externally":
            if target.linkage != symbol.linkage:
                yield f"it is available_externally, and its target `{plain(name)}` is not"
        elif not target.is_emitted:
            yield f"its target `{plain(name)}` is not defined here"
        elif target.kind == "alias" and target.linkage in INTERPOSABLE_LINKAGES:
            yield f"its target `{plain(name)}` is an alias that another definition may replace"

    def _function_faults(self, function: Symbol) -> Iterator[str]:
        if function.is_reserved and not function.is_declaration:
            yield "an intrinsic cannot have a body"
        declares_extras = function.extras and function.is_declaration
        if declares_extras and "personality" in parse_extras(function).constants:
            yield "a declaration cannot have a personality"
        if function.name not in self._with_sound_signature:
            yield from self._signature_faults(function)

    def _signature_faults(self, function: Symbol) -> Iterator[str]:
        _, of_result, type, parameters = parse_signature(function)
        attributes = parse_attributes(function.attributes)
        check_attributes(attributes, of_result, type.parts[0], parameters, self._context)
        if "builtin" in open_groups(attributes, self._module.attribute_groups):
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
    if symbol.dll_storage == "dllimport" and symbol.is_emitted:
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
    if type.kind in NOT_DATA:
        yield f"a variable cannot have the type `{shown(variable.type)}`"
    if variable.linkage == "common" and not is_zero(parse_constant(variable.body or "undef", type)):
        yield "a common variable must start as zero"
    is_llvm_array = variable.name in USED_ARRAYS or variable.name in STRUCTOR_ARRAYS
    if is_llvm_array and not variable.is_declaration and variable.linkage != "appending":
        yield "it must have appending linkage"
