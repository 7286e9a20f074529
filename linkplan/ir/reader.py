"""Reads LLVM's text IR, as tools print it and as people type it."""

import codecs
from dataclasses import replace
from graphlib import CycleError, TopologicalSorter

from linkplan.diagnostics import Place, failure
from linkplan.ir.edit import rewrite_module
from linkplan.ir.module import Module
from linkplan.ir.names import shown
from linkplan.ir.references import rebind, references
from linkplan.ir.text.cleaning import clean
from linkplan.ir.text.completeness import completed
from linkplan.ir.text.locals import unmark_block_addresses, unmark_locals
from linkplan.ir.text.source import Source
from linkplan.ir.text.top_level import TopLevel
from linkplan.ir.types import OPAQUE, parse_type

MAX_TYPE_LENGTH = 1_000_000


def parse_module(text: bytes | str, name: str) -> Module:
    """`name` is what diagnostics and the journal call the file."""
    data = text.encode(errors="surrogateescape") if isinstance(text, str) else text
    source = Source(name, data.removeprefix(codecs.BOM_UTF8).decode("latin-1"))
    if "\r" in source.text:
        source.text = source.text.replace("\r\n", "\n").replace("\r", "\n")
    typed_pointers, named_locals = clean(source)
    if "blockaddress" in source.text:
        source.text = unmark_block_addresses(source.text)
    module = TopLevel(source).parse()
    symbols = {
        name: unmark_locals(symbol) if symbol.kind == "function" else symbol
        for name, symbol in module.symbols.items()
    }
    module = replace(module, symbols=symbols, typed_pointers=typed_pointers)
    return _expand_type_aliases(completed(module, source, named_locals))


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
