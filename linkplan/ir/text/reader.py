"""Reads LLVM's text IR, as tools print it and as people type it."""

import codecs
import re
from collections.abc import Collection, Iterable
from contextlib import suppress
from dataclasses import replace
from graphlib import CycleError, TopologicalSorter

from linkplan.diagnostics import LinkplanError, Place, did_you_mean, failure
from linkplan.ir.edit import rewrite_module
from linkplan.ir.module import Module, Symbol
from linkplan.ir.names import NAME, STRING, TYPE_SIGIL, shown, spell_bytes, unescape
from linkplan.ir.scanning.references import rebind, references
from linkplan.ir.text.cleaning import Source, clean, is_printed
from linkplan.ir.text.top_level import TopLevelParser
from linkplan.ir.text.type_names import (
    Marked,
    mark_all_names,
    mark_in_pieces,
    mark_type_names,
    may_have_marked_locals,
    unmark_block_addresses,
    unmark_locals,
)
from linkplan.ir.types import OPAQUE, parse_type
from linkplan.regexes import regex

MAX_TYPE_LENGTH = 1_000_000

_SUMMARY = regex(rb"(?:\^[0-9]+ = .*\n)++")

_WHAT = {"@": "global", "§": "type", "!": "metadata node", "$": "comdat", "%": "value or type"}
_RESULT = regex(rf"(%{NAME})\s*=")
_LABEL = regex(rf"(?<![-\w$.])({NAME}):")
_PARAMETER = regex(rf"[^,\s]\s*(%{NAME})\s*(?:,|$)")


def parse_module(text: bytes | str, name: str, jobs: int = 1) -> Module:
    """`name` is what diagnostics and the journal call the file. A large one uses `jobs` cores."""
    data = text.encode(errors="surrogateescape") if isinstance(text, str) else text
    source = Source(name, _without_summary(data.removeprefix(codecs.BOM_UTF8)).decode("latin-1"))
    if "\r" in source.text:
        source.text = source.text.replace("\r\n", "\n").replace("\r", "\n")
    module = _by_short_cut(name, mark_in_pieces(source, jobs))
    if module is None:
        cleaned = clean(source, printed=is_printed(source.text))
        module = _by_short_cut(name, mark_all_names(cleaned))
        module = module or _parse(name, mark_type_names(cleaned), bodies_are_clear=False)
    return _expand_type_aliases(module)


def _by_short_cut(name: str, marked: Marked | None) -> Module | None:
    with suppress(LinkplanError):  # some name was a local's after all, or the file is broken
        return _parse(name, marked, bodies_are_clear=True) if marked else None
    return None


def _without_summary(data: bytes) -> bytes:
    """A ThinLTO summary is dropped anyway, and can be a good part of the file."""
    start = data.rfind(b"\n^0 = ") if b"\n^" in data[-200:] else -1
    return data[: start + 1] if start >= 0 and _SUMMARY.fullmatch(data, start + 1) else data


def _parse(name: str, marked: Marked, *, bodies_are_clear: bool) -> Module:
    source = Source(name, unmark_block_addresses(marked.text))
    module = TopLevelParser(source).parse()
    unmarked = {
        name: unmark_locals(symbol)
        for name, symbol in module.symbols.items()
        if symbol.kind == "function" and may_have_marked_locals(symbol, bodies_are_clear)
    }
    symbols = {**module.symbols, **unmarked}
    module = replace(module, symbols=symbols, typed_pointers=marked.typed_pointers)
    return completed(module, source, marked)


def _expand_type_aliases(module: Module) -> Module:
    """`%byte = type i8` is only a short hand: none but a struct has a name of its own."""
    aliases = {
        name: body
        for name, body in module.types.items()
        if body != OPAQUE and parse_type(body).kind != "struct"
    }
    if not aliases:
        return module
    uses = {name: references(body, "§") for name, body in aliases.items()}
    try:
        order = [name for name in TopologicalSorter(uses).static_order() if name in aliases]
    except CycleError as cycle:
        message = f"`{shown(cycle.args[1][0])}` is recursive, which only a struct may be"
        raise failure("invalid-ir", message, Place(module.name)) from None
    for name in order:
        aliases[name] = rebind(aliases[name], aliases)
        if len(aliases[name]) > MAX_TYPE_LENGTH:
            message = f"`{shown(name)}` stands for more than {MAX_TYPE_LENGTH:,} characters"
            raise failure("limit-exceeded", message, Place(module.name))
    structs = {name: body for name, body in module.types.items() if name not in aliases}
    return rewrite_module(replace(module, types=structs), lambda text: rebind(text, aliases))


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
