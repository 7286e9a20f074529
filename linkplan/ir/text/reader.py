"""Reads LLVM's text IR, as tools print it and as people type it."""

import codecs
from contextlib import suppress
from dataclasses import replace
from graphlib import CycleError, TopologicalSorter

from linkplan.diagnostics import LinkplanError, Place, failure
from linkplan.ir.edit import rewrite_module
from linkplan.ir.module import Module
from linkplan.ir.names import shown
from linkplan.ir.scanning.references import rebind, references
from linkplan.ir.text.cleaning import clean, is_printed
from linkplan.ir.text.completeness import completed
from linkplan.ir.text.floats import with_portable_floats
from linkplan.ir.text.locals import may_have_marked_locals, unmark_block_addresses, unmark_locals
from linkplan.ir.text.marking import Marked, mark_all_names, mark_type_names
from linkplan.ir.text.pieces import mark_in_pieces
from linkplan.ir.text.source import Source
from linkplan.ir.text.top_level import TopLevelParser
from linkplan.ir.types import OPAQUE, parse_type
from linkplan.regexes import regex

MAX_TYPE_LENGTH = 1_000_000

_SUMMARY = regex(rb"(?:\^[0-9]+ = .*\n)++")


def parse_module(text: bytes | str, name: str, jobs: int = 1) -> Module:
    """`name` is what diagnostics and the journal call the file. A large one uses `jobs` cores."""
    data = text.encode(errors="surrogateescape") if isinstance(text, str) else text
    source = Source(name, _without_summary(data.removeprefix(codecs.BOM_UTF8)).decode("latin-1"))
    if "\r" in source.text:
        source.text = source.text.replace("\r\n", "\n").replace("\r", "\n")
    source.text = with_portable_floats(source.text)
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
