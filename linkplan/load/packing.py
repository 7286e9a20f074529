"""Modules as bytes, for the cache and for workers.

The format is `marshal` of plain tuples and text: it holds no class and runs no code when read, and
it loads several times faster than IR text.
"""

import marshal
from collections.abc import Callable, Iterable
from dataclasses import fields
from functools import cache, partial
from itertools import repeat
from typing import Any

from linkplan.diagnostics import Place
from linkplan.ir.debug_types import MetadataWalk, Nodes, PartlyDecoded
from linkplan.ir.module import DISCARDABLE_LINKAGES, Module, Symbol
from linkplan.ir.scans import Scanned, header_mentions, scan

_TABLES = ("types", "comdats", "attribute_groups", "named_metadata")
_ORIGIN, _CONTENT = map(Symbol._fields.index, ("origin", "content"))
_UNDECODED = ...  # in the place of a body that only the bitcode has
_make = tuple.__new__  # a NamedTuple from its fields, without the checks of its constructor


def pack_module(module: Module) -> bytes:
    """Decodes whatever in `module` was still waiting to be asked for."""
    contents = [None if s.content is None else s.body for s in module.symbols.values()]
    return marshal.dumps((_plain(module, contents, dict(module.metadata)), None, None))


def summarise(module: Module, content: bytes, *, whole: bool, seen: set[str]) -> bytes:
    """An input, which was loaded from `content`, with the work done that a link would ask for.

    Only a guess is made at what that is, so bitcode goes along if any of it is left undecoded, and
    the summary is right for every link. Without `whole`, the guess is that little is taken. With
    it, that all is but the inline functions and debug types that `seen` has from earlier inputs.
    """
    if isinstance(module.metadata, dict):  # it was read from text, and nothing waits
        contents = [_scanned(symbol) for symbol in module.symbols.values()]
        return marshal.dumps((_plain(module, contents, dict(module.metadata)), None, None))
    if not whole:
        return marshal.dumps((None, (content, module.name), None))
    contents = []
    mentions = [node for nodes in module.named_metadata.values() for node in nodes]
    for symbol in module.symbols.values():
        if _is_later_copy(symbol, seen):
            contents.append(_UNDECODED)
            continue
        contents.append(scanned := _scanned(symbol))
        mentions += header_mentions(symbol)
        mentions += scanned[1] if isinstance(scanned, tuple) else ()
    nodes = Nodes(module.metadata)
    roots = [name for name in mentions if name[0] == "!" and name[1:].isdecimal()]
    for _ in MetadataWalk(nodes, seen).texts_from(roots):
        pass  # to visit a node decodes it
    plain = _plain(module, contents, dict(nodes.texts))
    keys = {name: key for name, key in nodes.keys.items() if key}
    if not keys and _UNDECODED not in contents:
        return marshal.dumps((plain, None, None))
    return marshal.dumps((plain, (content, module.name), keys))


def unpack_module(packed: bytes) -> Module:
    """From what `pack_module` or `summarise` gave."""
    plain, bitcode, keys = marshal.loads(packed)
    reopen = cache(lambda: _read_bitcode(*bitcode))
    if plain is None:
        return reopen()
    columns, is_pruned = plain.pop("symbols"), plain.pop("is_pruned")
    columns[_ORIGIN] = map(_make, repeat(Place), columns[_ORIGIN])
    columns[_CONTENT] = [
        Scanned(*content)
        if isinstance(content, tuple)
        else partial(_body, reopen, name)
        if content is _UNDECODED
        else content
        for name, content in zip(columns[0], columns[_CONTENT], strict=True)
    ]
    symbols = map(_make, repeat(Symbol), zip(*columns, strict=True))
    plain["symbols"] = dict(zip(columns[0], symbols, strict=True))
    plain["origins"] = {key: Place(*place) for key, place in plain["origins"].items()}
    if bitcode:
        plain["metadata"] = PartlyDecoded(plain["metadata"], keys, lambda: reopen().metadata)
    return Module(**plain).known_to_be_pruned() if is_pruned else Module(**plain)


def _plain(module: Module, contents: list[Any], metadata: dict[str, str]) -> dict[str, Any]:
    """Symbols are stored a field at a time, so that no Python code runs for each to load them."""
    plain = {field.name: getattr(module, field.name) for field in fields(module)}
    plain |= {table: dict(plain[table]) for table in _TABLES}
    plain["origins"] = {key: tuple(place) for key, place in module.origins.items()}
    columns: list[Any] = list(zip(*module.symbols.values(), strict=True))
    columns = columns or [()] * len(Symbol._fields)
    columns = [each if at == _CONTENT else _shared(each) for at, each in enumerate(columns)]
    columns[_ORIGIN], columns[_CONTENT] = list(map(tuple, columns[_ORIGIN])), contents
    return plain | {"symbols": columns, "metadata": metadata}


def _shared(values: Iterable[object]) -> list[object]:
    """Equal values become one object, which `marshal` stores once."""
    first: dict[object, object] = {}
    return list(map(first.setdefault, values, values))


def _scanned(symbol: Symbol) -> Any:
    if symbol.content is None or symbol.is_plain_string:
        return symbol.content
    scanned = scan(symbol.content)
    return scanned().encode("latin-1"), scanned.mentions, scanned.is_plain


def _is_later_copy(symbol: Symbol, seen: set[str]) -> bool:
    if symbol.linkage not in DISCARDABLE_LINKAGES or symbol.is_local or symbol.kind != "function":
        return False
    key = f"{symbol.linkage} {symbol.name}"
    is_later = key in seen
    seen.add(key)
    return is_later


def _body(reopen: Callable[[], Module], name: str) -> str:
    return reopen().symbols[name].body


def _read_bitcode(content: bytes, name: str) -> Module:
    from linkplan.load.modules import load_module

    return load_module(content, name, checked=False)
