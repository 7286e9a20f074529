"""Modules as bytes, for the cache and for workers: finished ones, and summaries of inputs.

The format is `marshal` of plain tuples and text: it holds no class and runs no code when read, and
it loads several times faster than IR text. It is a pair, of which either half may be None: the
module's fields, and the bitcode that has whatever those lack.

Names and headers are interned, which `marshal` does again as it loads them. Inputs repeat each
other's, so a link then holds each once, and compares them without reading them.
"""

import marshal
from collections.abc import Callable, Mapping, Sequence
from dataclasses import fields
from functools import cache, partial
from itertools import repeat
from sys import intern
from typing import Any, NamedTuple

from linkplan.diagnostics import Place
from linkplan.ir.contents.node_graph import EncodedNodes, MarkedNodes, MetadataWalk, NodeGraph
from linkplan.ir.lazy import LazySymbols
from linkplan.ir.module import DISCARDABLE_LINKAGES, Module, Symbol
from linkplan.ir.scanning.bodies import Scanned, header_mentions, scan
from linkplan.ir.scanning.references import references

_NAME, _ORIGIN, _CONTENT = map(Symbol._fields.index, ("name", "origin", "content"))
_UNDECODED = ...  # in the place of a body that only the bitcode has
_SYMBOLS_WORTH_SKIMMING = 1000
_SOME_DEBUG_TYPE = "a debug type"  # in `seen`, once it has one
_make = tuple.__new__  # a NamedTuple from its fields, without the checks of its constructor


class _Bitcode(NamedTuple):
    content: bytes
    name: str
    skimmed: Any = None


def pack_module(module: Module) -> bytes:
    """Decodes whatever in `module` was still waiting to be asked for."""
    contents = [None if s.content is None else s.body for s in module.symbols.values()]
    return _packed(_fields(module, contents, dict(module.metadata)))


def summarise(module: Module, content: bytes, *, whole: bool, seen: set[str]) -> bytes:
    """An input, which was loaded from `content`, with the work done that a link would ask for.

    Only a guess is made at what that is, so bitcode goes along if any of it is left undecoded, and
    the summary is right for every link. Without `whole`, the guess is that little is taken. With
    it, that all is but the inline functions and debug types that `seen` has from earlier inputs.
    """
    symbols = module.symbols
    if isinstance(module.metadata, dict):  # it was read from text, and nothing waits
        nodes = dict(zip(map(intern, module.metadata), module.metadata.values(), strict=True))
        return _packed(_fields(module, list(map(_scanned, symbols.values())), nodes))
    if whole:
        return _decoded_summary(module, content, seen)
    if isinstance(symbols, LazySymbols) and len(symbols) >= _SYMBOLS_WORTH_SKIMMING:
        from linkplan.bitcode.reading.reader import skim

        return _packed(None, _Bitcode(content, module.name, skimmed=skim(content, module.name)))
    return _packed(None, _Bitcode(content, module.name))


def unpack_module(packed: bytes) -> Module:
    """From what `pack_module` or `summarise` gave."""
    plain, bitcode = marshal.loads(packed)
    reopen = cache(lambda: _read_bitcode(_Bitcode(*bitcode)))
    if plain is None:
        return reopen()
    is_pruned = plain.pop("is_pruned")
    plain["symbols"] = _symbols(plain["symbols"], reopen)
    plain["origins"] = {key: Place(*place) for key, place in plain["origins"].items()}
    if isinstance(plain["metadata"], tuple):
        whole = (lambda: reopen().metadata) if bitcode else None
        plain["metadata"] = MarkedNodes(plain["metadata"], whole)
    return Module(**plain).known_to_be_pruned() if is_pruned else Module(**plain)


def _decoded_summary(module: Module, content: bytes, seen: set[str]) -> bytes:
    symbols = module.symbols.values()
    contents = [_UNDECODED if _is_later_copy(each, seen) else _scanned(each) for each in symbols]
    nodes = NodeGraph(module.metadata)
    if isinstance(module.metadata, EncodedNodes) and _SOME_DEBUG_TYPE not in seen:
        nodes.read_all(module.metadata.names_at_hand())  # none can lose, so a walk would find all
        seen.update(nodes.keys.values())
    else:
        for _ in MetadataWalk(nodes, seen).texts_from(_roots(module, contents)):
            pass  # to visit a node decodes it
    if nodes.keys:
        seen.add(_SOME_DEBUG_TYPE)
    if "!llvm.dbg.cu" in module.named_metadata:
        nodes.read(nodes.type_definitions.values())  # another input may only declare one
    may_lack_some = nodes.keys or _UNDECODED in contents
    bitcode = _Bitcode(content, module.name) if may_lack_some else None
    return _packed(_fields(module, contents, (dict(nodes.texts), nodes.keys)), bitcode)


def _roots(module: Module, contents: list[Any]) -> list[str]:
    """The nodes that the named metadata and the decoded symbols mention."""
    mentions = references(" ".join(map(" ".join, module.named_metadata.values())), "!")
    for symbol, content in zip(module.symbols.values(), contents, strict=True):
        if content is not _UNDECODED:
            mentions += header_mentions(symbol) if symbol.attachments else ()
            mentions += Scanned(*content).mentions if isinstance(content, tuple) else ()
    return [name for name in mentions if name[0] == "!"]


def _is_later_copy(symbol: Symbol, seen: set[str]) -> bool:
    if symbol.linkage not in DISCARDABLE_LINKAGES or symbol.is_local or symbol.kind != "function":
        return False
    key = f"{symbol.linkage} {symbol.name}"
    is_later = key in seen
    seen.add(key)
    return is_later


def _scanned(symbol: Symbol) -> Any:
    """Its content: as it is, or as the fields of a `Scanned`."""
    if symbol.content is None or symbol.is_plain_string:
        return symbol.content
    scanned = scan(symbol.content)
    return scanned.marked, scanned.mentions, scanned.is_plain


def _packed(plain: dict[str, Any] | None, bitcode: _Bitcode | None = None) -> bytes:
    return marshal.dumps((plain, bitcode and tuple(bitcode)))


def _fields(module: Module, contents: list[Any], metadata: object) -> dict[str, Any]:
    """Symbols are stored a field at a time, so that little Python code runs to load each."""
    plain = {field.name: getattr(module, field.name) for field in fields(module)}
    plain |= {table: _interned(plain[table]) for table in ("types", "comdats", "attribute_groups")}
    plain["named_metadata"] = dict(module.named_metadata)
    plain["origins"] = {key: tuple(place) for key, place in module.origins.items()}
    columns = list(zip(*module.symbols.values(), strict=True)) or [()] * len(Symbol._fields)
    special = {_CONTENT: contents, _ORIGIN: _places(columns[_ORIGIN])}
    listed = [special[at] if at in special else _column(each) for at, each in enumerate(columns)]
    return plain | {"symbols": listed, "metadata": metadata}


def _column(values: Sequence[Any]) -> Sequence[Any]:
    return list(map(intern, values)) if values and isinstance(values[0], str) else values


def _places(places: Sequence[Place]) -> list[tuple[Any, ...]]:
    """All of a bitcode file's symbols have the same, which is then stored once."""
    return list(map(tuple, places[:1] if len(set(places)) == 1 else places))


def _interned(table: Mapping[str, str]) -> dict[str, str]:
    return dict(zip(map(intern, table), map(intern, table.values()), strict=True))


def _symbols(columns: list[Any], reopen: Callable[[], Module]) -> dict[str, Symbol]:
    names, contents = columns[_NAME], columns[_CONTENT]
    for at, content in enumerate(contents):
        if isinstance(content, tuple):
            contents[at] = Scanned(*content)
        elif content is _UNDECODED:
            contents[at] = partial(_body, reopen, names[at])
    places = list(map(_make, repeat(Place), columns[_ORIGIN]))
    columns[_ORIGIN] = places * len(names) if len(places) == 1 else places
    return dict(zip(names, map(_make, repeat(Symbol), zip(*columns, strict=True)), strict=True))


def _body(reopen: Callable[[], Module], name: str) -> str:
    return reopen().symbols[name].body


def _read_bitcode(bitcode: _Bitcode) -> Module:
    from linkplan.bitcode.reading.reader import read_bitcode
    from linkplan.load.bitcode import load_bitcode

    if bitcode.skimmed:
        return read_bitcode(bitcode.content, bitcode.name, bitcode.skimmed)
    return load_bitcode(bitcode.content, bitcode.name, None)
