"""An upgrade changes a symbol or a node only when it is looked up, and a body when it is read."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import cache, partial

from linkplan.ir.contents.debug_types import key_finder
from linkplan.ir.lazy import LazySymbols, LazyTable, outlines
from linkplan.ir.module import Module, Symbol


def with_bodies(module: Module, change: Callable[[Symbol], str]) -> Module:
    """`change` gives a definition's new content."""

    def changed(symbol: Symbol) -> Symbol:
        if symbol.content is None or symbol.is_plain_string:
            return symbol
        return symbol._replace(content=cache(partial(change, symbol)))

    return with_symbols(module, changed)


def with_symbols(module: Module, change: Callable[[Symbol], Symbol]) -> Module:
    """`change` keeps a symbol's name, kind, linkage and comdat."""
    symbols = module.symbols
    return replace(module, symbols=LazySymbols(outlines(symbols), lambda n: change(symbols[n])))


def with_names(module: Module, renames: Mapping[str, str | None]) -> Module:
    """Changes no text. None removes a symbol, and of two that get one name the last is kept."""
    if not renames:
        return module
    symbols, old = module.symbols, outlines(module.symbols)
    sources = {new: name for name in old if (new := renames.get(name, name))}
    renamed = {new: old[name] for new, name in sources.items()}
    return replace(
        module, symbols=LazySymbols(renamed, lambda new: symbols[sources[new]]._replace(name=new))
    )


def with_nodes(module: Module, change: Callable[[str, str], str]) -> Module:
    """`change` takes a node's name and text. It leaves each debug type the type that it is."""
    return replace(module, metadata=_ChangedNodes(module.metadata, change))


class _ChangedNodes(LazyTable[str]):
    def __init__(self, nodes: Mapping[str, str], change: Callable[[str, str], str]) -> None:
        super().__init__(nodes, lambda name: change(name, nodes[name]))
        self.odr_keys = key_finder(nodes)
