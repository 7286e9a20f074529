"""Input files and layouts as bytes, for the cache and for workers.

The format is `marshal` of plain tuples and text. It holds no class and runs no code when read, and
it loads several times faster than IR text. Symbols are stored a field at a time, so that little
Python code runs for each. Names and headers are interned, which `marshal` does again as it loads
them: inputs repeat each other's, so a link then holds each once and compares them by address.

Serializing an input does the work that a link would ask of it: decoding, and making templates. It
only guesses what the link will take. So the bitcode goes along if anything was left undecoded, and
the result is right for every link.
"""

import marshal
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cache, cached_property
from itertools import filterfalse, repeat
from sys import intern
from typing import Any

from linkplan.diagnostics import Place
from linkplan.ir.input_file import InputFile, keeps_content
from linkplan.ir.layout import Layout
from linkplan.ir.metadata.nodes import (
    DEFINITION,
    MetadataWalk,
    Nodes,
    TextNodes,
    are_self_contained,
)
from linkplan.ir.module import DISCARDABLE_LINKAGES, Module, Symbol, TopLevel
from linkplan.ir.scanning.references import SEPARATOR, header_references, references
from linkplan.ir.template import Template

_ORIGIN, _CONTENT = map(Symbol._fields.index, ("origin", "content"))
_SYMBOLS_WORTH_AN_INDEX = 1000
_ANY_DEBUG_TYPE = "a debug type"  # in `seen`, once it has one
_make = tuple.__new__  # a NamedTuple from its fields, without the checks of its constructor


def serialize(file: InputFile) -> bytes:
    """All of it, as it stands."""
    module = file.module()
    kind = "layout" if isinstance(file, Layout) else "module"
    return marshal.dumps((kind, _plain(module, module.symbols.values(), dict(module.metadata))))


def serialize_for_linking(file: InputFile, seen: set[str]) -> bytes:
    """For a link that takes all of it, apart from the inline functions and debug types that earlier
    inputs have. `seen` has the names of those, and gains this file's."""
    headers, templates = [], {}
    for header in file.symbols.values():
        is_skipped = file.bitcode and _is_later_copy(header, seen)
        if header.content is None or header.is_plain_string or keeps_content(header) or is_skipped:
            headers.append(header)
        else:
            templates[header.name] = file.template(header)
            headers.append(header._replace(content="") if header.content else header)
    nodes: object
    if file.bitcode:
        _read_needed_nodes(file, templates, seen)
        nodes = dict(file.metadata.templates), file.metadata.odr_keys
    else:
        nodes = {intern(name): node for name, node in file.metadata.table().items()}
    lacks_a_body = any(each.content == "" and each.name not in templates for each in headers)
    bitcode = file.bitcode if lacks_a_body or file.metadata.odr_keys else b""
    stored = list(templates), list(map(tuple, templates.values()))
    return marshal.dumps(("templates", _plain(file, headers, nodes), *stored, bitcode))


def serialize_for_searching(file: InputFile) -> bytes:
    """For a link that takes little of it. Bitcode stays undecoded."""
    if not file.bitcode:
        return serialize_for_linking(file, set())
    from linkplan.bitcode.reading.reader import save_index

    is_large = len(file.index) >= _SYMBOLS_WORTH_AN_INDEX
    index = save_index(file.bitcode, file.name) if is_large else ((), ())
    return marshal.dumps(("bitcode", file.bitcode, file.name, index))


def deserialize(data: bytes) -> InputFile:
    """What any of the three was given."""
    kind, *parts = marshal.loads(data)
    if kind == "bitcode":
        return _open_bitcode(*parts)
    if kind == "templates":
        return _with_templates(*parts)
    module = _module(*parts)
    return Layout.assemble(module, {}) if kind == "layout" else InputFile.of(module)


def _is_later_copy(symbol: Symbol, seen: set[str]) -> bool:
    if symbol.linkage not in DISCARDABLE_LINKAGES or symbol.is_local or symbol.kind != "function":
        return False
    key = f"{symbol.linkage} {symbol.name}"
    is_later = key in seen
    seen.add(key)
    return is_later


def _read_needed_nodes(file: InputFile, templates: Mapping[str, Template], seen: set[str]) -> None:
    nodes = file.metadata
    if _ANY_DEBUG_TYPE in seen:
        roots = references(" ".join(map(" ".join, file.named_metadata.values())), "!")
        for name, header in file.symbols.items():
            if header.attachments and (header.content != "" or name in templates):
                roots += header_references(header)
            roots += templates[name].references if name in templates else ()
        for _ in MetadataWalk(nodes, seen).texts_from(name for name in roots if name[0] == "!"):
            pass  # to visit a node reads it
    else:
        nodes.read_all()  # no debug type can lose yet, so a walk would find them all
        seen.update(nodes.odr_keys.values())
    if nodes.odr_keys:
        seen.add(_ANY_DEBUG_TYPE)
    if "!llvm.dbg.cu" in file.named_metadata:
        nodes.read(nodes.type_definitions.values())  # another input may only declare one


def _plain(top: TopLevel, symbols: Iterable[Symbol], metadata: object) -> dict[str, Any]:
    parts = top.parts()
    parts |= {table: _interned(parts[table]) for table in ("types", "comdats", "attribute_groups")}
    parts["named_metadata"] = dict(top.named_metadata)
    parts["origins"] = {key: tuple(place) for key, place in top.origins.items()}
    columns = list(zip(*symbols, strict=True)) or [()] * len(Symbol._fields)
    return parts | {
        "symbols": list(map(_column, range(len(columns)), columns)),
        "metadata": metadata,
    }


def _column(field: int, values: Sequence[Any]) -> Sequence[Any]:
    if field == _ORIGIN:  # all of a bitcode file's symbols have the same, which is stored once
        return list(map(tuple, values[:1] if len(set(values)) == 1 else values))
    is_shared = field != _CONTENT and values and isinstance(values[0], str)
    return list(map(intern, values)) if is_shared else values


def _interned(table: Mapping[str, str]) -> dict[str, str]:
    return dict(zip(map(intern, table), map(intern, table.values()), strict=True))


def _module(parts: dict[str, Any]) -> Module:
    columns = parts["symbols"]
    names, places = columns[0], list(map(_make, repeat(Place), columns[_ORIGIN]))
    columns[_ORIGIN] = places * len(names) if len(places) == 1 else places
    symbols = map(_make, repeat(Symbol), zip(*columns, strict=True))
    parts["symbols"] = dict(zip(names, symbols, strict=True))
    parts["origins"] = {key: Place(*place) for key, place in parts["origins"].items()}
    return Module(**parts)


def _with_templates(
    parts: dict[str, Any], names: list[str], stored: list[Any], bitcode: bytes
) -> InputFile:
    templates = dict(zip(names, map(_make, repeat(Template), stored), strict=True))
    reopen = cache(lambda: _open_bitcode(bitcode, parts["name"], ((), ())))

    def read_body(name: str) -> str:
        return templates[name].text if name in templates else reopen().read_body(name)

    nodes = parts.pop("metadata")
    if isinstance(nodes, dict):
        metadata: Nodes = TextNodes(nodes)
    else:
        metadata = _StoredNodes(
            nodes[0], nodes[1], (lambda: reopen().metadata) if bitcode else None
        )
    file = InputFile.of(_module(parts))
    return replace(file, metadata=metadata, read_body=read_body, templates=templates)


def _open_bitcode(content: bytes, name: str, index: Any) -> InputFile:
    from linkplan.bitcode.reading.reader import open_bitcode

    return open_bitcode(content, name, index)


class _StoredNodes(Nodes):
    """The templates that were made beforehand. If there are other nodes, `rest` has them."""

    def __init__(
        self, templates: dict[str, str], odr_keys: dict[str, str], rest: Callable[[], Nodes] | None
    ) -> None:
        super().__init__()
        self.templates.update(templates)
        self.odr_keys, self._rest = odr_keys, rest

    def __getitem__(self, name: str) -> str:
        whole = self.templates.get(name + DEFINITION if name in self.odr_keys else name)
        if whole is not None:
            return whole.replace(SEPARATOR, "")
        if not self._rest:
            raise KeyError(name)
        return self._rest()[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._rest() if self._rest else self.templates)

    def possible_types(self) -> Sequence[str]:
        return list(self.odr_keys)  # every type's key is stored

    def type_keys(self, names: Sequence[str]) -> dict[str, str]:
        templates, keys = self.templates, self.odr_keys
        found = {
            name: keys[name] for name in names if name in keys and keys[name] == templates[name]
        }
        if self._rest and (others := list(filterfalse(templates.__contains__, names))):
            found |= self._rest().type_keys(others)
        return found

    @cached_property
    def is_self_contained(self) -> bool:
        return not self._rest and are_self_contained(self.templates.values())
