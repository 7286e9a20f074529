"""Checks that a file defines all that it mentions, and supplies what LLVM lets it leave out."""

import re
from collections.abc import Collection, Iterable
from dataclasses import replace

from linkplan.diagnostics import LinkplanError, did_you_mean, failure
from linkplan.ir.edit import rewrite_module
from linkplan.ir.module import Module, Symbol
from linkplan.ir.names import NAME, STRING, TYPE_SIGIL, shown, spell_bytes, unescape
from linkplan.ir.scanning.references import rebind, references
from linkplan.ir.text.marking import Marked
from linkplan.ir.text.source import Source
from linkplan.regexes import regex

_WHAT = {"@": "global", "§": "type", "!": "metadata node", "$": "comdat", "%": "value or type"}
_RESULT = regex(rf"(%{NAME})\s*=")
_LABEL = regex(rf"(?<![-\w$.])({NAME}):")
_PARAMETER = regex(rf"[^,\s]\s*(%{NAME})\s*(?:,|$)")


def completed(module: Module, source: Source, marked: Marked) -> Module:
    """Raises at the first mention of a name that `module` lacks."""
    tables = module.symbols, module.types, module.metadata, module.attribute_groups
    if missing := marked.mentioned.difference(*tables):
        in_order = (name for name in references(source.text) if name in missing)
        module = _supply(module, source, dict.fromkeys(in_order))
    for symbol in module.symbols.values():
        if symbol.comdat and symbol.comdat not in module.comdats:
            raise _undefined(source, symbol.comdat, module.comdats, instead=symbol.name)
    if marked.named_locals:
        _check_locals(module, source, marked.named_locals)
    return module


def _supply(module: Module, source: Source, missing: Collection[str]) -> Module:
    reserved = {name for name in missing if name.startswith("@llvm.")}
    empty_groups, intrinsics = {}, _implied_intrinsics(module, reserved) if reserved else {}
    for name in missing:
        if name[0] == "#":
            empty_groups[name] = ""
        elif name not in intrinsics:
            raise _undefined(source, name, [*module.symbols, *module.types])
    if empty_groups:
        module = rewrite_module(module, lambda text: rebind(text, empty_groups))
    return replace(module, symbols={**module.symbols, **intrinsics})


def _implied_intrinsics(module: Module, missing: Collection[str]) -> dict[str, Symbol]:
    """Since LLVM 19, an intrinsic may be called without a declaration."""
    from linkplan.ir.body.errors import blaming
    from linkplan.ir.grammar.bodies import parse_body

    declarations: dict[str, Symbol] = {}
    for function in module.symbols.values():
        body = function.body
        if function.kind != "function" or not any(name in body for name in missing):
            continue
        with blaming(function):
            statements = parse_body(body)
        for _, operation, start in statements:
            call = operation.call if operation else None
            if call is None or (name := call.callee.text) not in missing:
                continue
            place = function.origin._replace(line=function.origin.line + body.count("\n", 0, start))
            result, parameters = call.signature.result_and_parameters
            implied = Symbol(name, "function", place, type=result, parameters=parameters)
            if declarations.setdefault(name, implied).value_type != implied.value_type:
                message = f"`{name}` is called with two different types"
                cure = "spell the types in each name, as in `@llvm.umax.i8` and `@llvm.umax.i16`"
                raise failure("intrinsic-mismatch", message, place, help=cure)
    return declarations


def _check_locals(module: Module, source: Source, named_locals: Collection[str]) -> None:
    """A `%name` that no function defines is a misspelt value, or a type that the file lacks."""
    unknown = set(named_locals).difference(_RESULT.findall(source.text))
    for symbol in module.symbols.values():
        unknown.difference_update(_PARAMETER.findall(symbol.parameters))
    for symbol in module.symbols.values() if unknown else ():
        labels = _LABEL.findall(symbol.body) if symbol.kind == "function" else ()
        unknown.difference_update(spell_bytes("%", unescape(name.strip('"'))) for name in labels)
    if unknown:
        raise _undefined(source, min(unknown), module.types)


def _undefined(source: Source, name: str, known: Iterable[str], instead: str = "") -> LinkplanError:
    """The error is placed at `name`, or at `instead` where the text does not spell `name`."""
    spelled = name if name in source.text else instead
    mentions = re.finditer(rf"({re.escape(spelled)})(?![-\w$.])|{STRING}", source.text)
    position = next((found.start() for found in mentions if found[1]), 0)
    message = f"the {_WHAT[name[0]]} `{shown(name)}` is not defined in this file"
    similar = [shown(other) for other in known if other[0] == name[0].replace("%", TYPE_SIGIL)]
    hint = did_you_mean(shown(name), similar)
    return source.failure("undefined-reference", message, position, help=hint)
