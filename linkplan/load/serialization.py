"""Input files and layouts as bytes, for the cache and for workers.

The format is `marshal` of plain tuples and text. It holds no class and runs no code when read, and
it loads several times faster than IR text. Symbols are stored a field at a time, so that little
Python code runs for each. Names and headers are interned, which `marshal` does again as it loads
them: inputs repeat each other's, so a link then holds each once and compares them by address.

Serializing an input does beforehand the work that a link would ask of it: decoding, and making
templates or sections. It can only guess what the link will take. So if anything is left undecoded,
the bitcode is stored too, and the result is right for every link.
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
from linkplan.ir.layout import DeferredBody, Layout
from linkplan.ir.metadata.nodes import (
    DEFINITION,
    MetadataWalk,
    Nodes,
    TextNodes,
    are_self_contained,
)
from linkplan.ir.module import DISCARDABLE_LINKAGES, Module, Symbol, TopLevel
from linkplan.ir.scanning.references import SEPARATOR, header_references, references
from linkplan.ir.template import Section, Template

_ORIGIN, _CONTENT = map(Symbol._fields.index, ("origin", "content"))
_SYMBOLS_WORTH_AN_INDEX = 1000
_ANY_DEBUG_TYPE = "a debug type"  # is added to `seen` with the first debug type
_BY_LENGTH: dict[int, Any] = {len(kind._fields): kind for kind in (Template, Section)}
_make = tuple.__new__  # a NamedTuple from its fields, without the checks of its constructor


def serialize(file: InputFile) -> bytes:
    """Stores the whole file. A layout keeps its sections, so that it gives the same bitcode."""
    if not isinstance(file, Layout):
        module = file.module()
        return marshal.dumps(
            ("module", _marshallable(module, module.symbols.values(), dict(module.metadata)))
        )
    sections = {name: each for name, each in file.deferred_bodies.items() if each.file}
    by_input: dict[int, tuple[str, bytes, dict[str, str], dict[str, object]]] = {}
    for name, (section, names, source) in sections.items():
        if source and id(names) not in by_input:
            by_input[id(names)] = source.name, source.bitcode, dict(names), {}
        by_input[id(names)][-1][name] = tuple(section)
    headers = file.headers()
    symbols = [s if s.name in sections else file.definition(s) for s in headers.symbols.values()]
    return marshal.dumps(
        ("layout", _marshallable(headers, symbols, headers.metadata), [*by_input.values()])
    )


def serialize_for_linking(file: InputFile, seen: set[str]) -> bytes:
    """Stores a file, decoded, for a link that will take most of it.

    Inline functions and debug types that an earlier input has will lose, so they stay undecoded.
    `seen` lists them, and this file's are added to it.
    """
    headers, templates = [], {}
    for header in file.symbols.values():
        is_skipped = file.bitcode and _is_repeated_inline(header, seen)
        if header.content is None or header.is_plain_string or keeps_content(header) or is_skipped:
            headers.append(header)
        else:
            templates[header.name] = file.template(header)
            headers.append(header.with_content("") if header.content else header)
    nodes: object
    if file.bitcode:
        _read_needed_nodes(file, templates, seen)
        lacks_a_body = any(each.content == "" and each.name not in templates for each in headers)
        is_complete = not (lacks_a_body or file.metadata.odr_keys)
        nodes = dict(file.metadata.templates), file.metadata.odr_keys, is_complete
    else:
        nodes = {intern(name): node for name, node in file.metadata.table().items()}
    lacks_a_text = any(
        each.content == "" and not isinstance(templates.get(each.name), Template)
        for each in headers
    )
    bitcode = file.bitcode if lacks_a_text or file.metadata.odr_keys else b""
    stored = list(templates), list(map(tuple, templates.values()))
    parts = _marshallable(file, headers, nodes)
    return marshal.dumps(("templates", parts, *stored, bitcode, file.prefers_sections))


def serialize_for_searching(file: InputFile) -> bytes:
    """Stores a file for a link that will take little of it. Bitcode stays undecoded."""
    if not file.bitcode:
        return serialize_for_linking(file, set())
    from linkplan.bitcode.reading.reader import save_index

    is_large = len(file.index) >= _SYMBOLS_WORTH_AN_INDEX
    index = save_index(file.bitcode, file.name) if is_large else ((), ())
    return marshal.dumps(("bitcode", file.bitcode, file.name, index, file.prefers_sections))


def deserialize(data: bytes) -> InputFile:
    """Restores the file that one of the three `serialize` functions stored."""
    kind, *parts = marshal.loads(data)
    if kind == "bitcode":
        return _open_bitcode(*parts)
    if kind == "templates":
        return _with_templates(*parts)
    return _layout(*parts) if kind == "layout" else InputFile.of(_module(*parts))


def _is_repeated_inline(symbol: Symbol, seen: set[str]) -> bool:
    if symbol.linkage not in DISCARDABLE_LINKAGES or symbol.is_local or symbol.kind != "function":
        return False
    key = f"{symbol.linkage} {symbol.name}"
    is_later = key in seen
    seen.add(key)
    return is_later


def _read_needed_nodes(
    file: InputFile, templates: Mapping[str, Template | Section], seen: set[str]
) -> None:
    """Decodes the nodes that a link will want, which leaves out the debug types in `seen`."""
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


def _marshallable(top: TopLevel, symbols: Iterable[Symbol], metadata: object) -> dict[str, Any]:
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


def _layout(parts: dict[str, Any], inputs: list[Any]) -> Layout:
    headers, deferred_bodies = _module(parts), {}
    for input_name, bitcode, names, sections in inputs:
        file = _partly_stored(Module(input_name), ({}, {}, False), {}, bitcode, True)
        for name, section in sections.items():
            deferred_bodies[name] = DeferredBody(_make(Section, section), names, file)
    in_order = {name: deferred_bodies[name] for name in headers.symbols if name in deferred_bodies}
    return Layout.assemble(headers, in_order)


def _with_templates(
    parts: dict[str, Any], names: list[str], stored: list[Any], bitcode: bytes, sections: bool
) -> InputFile:
    kinds = map(_BY_LENGTH.__getitem__, map(len, stored))
    templates = dict(zip(names, map(_make, kinds, stored), strict=True))
    nodes = parts.pop("metadata")
    return _partly_stored(_module(parts), nodes, templates, bitcode, sections)


def _partly_stored(
    headers: Module,
    nodes: Any,
    templates: dict[str, Template | Section],
    bitcode: bytes,
    prefers_sections: bool,
) -> InputFile:
    """An input that decodes from `bitcode` whichever bodies and nodes were not stored."""
    reopen = cache(lambda: _open_bitcode(bitcode, headers.name, ((), ()), False))

    def read_body(name: str) -> str:
        template = templates.get(name)
        return template.text if isinstance(template, Template) else reopen().read_body(name)

    def read_section(name: str) -> Section | None:
        read = reopen().read_section
        return read(name) if read else None

    decoder = (lambda: reopen().metadata) if bitcode else None
    return replace(
        InputFile.of(headers),
        metadata=TextNodes(nodes) if isinstance(nodes, dict) else _StoredNodes(decoder, *nodes),
        read_body=read_body,
        read_section=read_section if bitcode else None,
        prefers_sections=prefers_sections,
        templates=templates,
        bitcode=bitcode,
    )


def _open_bitcode(content: bytes, name: str, index: Any, prefers_sections: bool) -> InputFile:
    from linkplan.bitcode.reading.reader import open_bitcode

    file = open_bitcode(content, name, index)
    return file.with_sections() if prefers_sections else file


class _StoredNodes(Nodes):
    """Nodes whose templates were stored. If the file has others, `decoder()` gives those."""

    def __init__(
        self,
        decoder: Callable[[], Nodes] | None,
        templates: dict[str, str],
        odr_keys: dict[str, str],
        is_complete: bool,
    ) -> None:
        """`is_complete` says that `decoder()` adds nothing but the debug locations of sections."""
        super().__init__()
        self.templates.update(templates)
        self.odr_keys, self._decoder, self._is_complete = odr_keys, decoder, is_complete

    def __getitem__(self, name: str) -> str:
        whole = self.templates.get(name + DEFINITION if name in self.odr_keys else name)
        if whole is not None:
            return whole.replace(SEPARATOR, "")
        if not self._decoder:
            raise KeyError(name)
        return self._decoder()[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._decoder() if self._decoder else self.templates)

    def possible_types(self) -> Sequence[str]:
        return list(self.odr_keys)  # every type's key is stored

    def type_keys(self, names: Sequence[str]) -> dict[str, str]:
        templates, keys = self.templates, self.odr_keys
        found = {
            name: keys[name] for name in names if name in keys and keys[name] == templates[name]
        }
        if self._decoder and (others := list(filterfalse(templates.__contains__, names))):
            found |= self._decoder().type_keys(others)
        return found

    @cached_property
    def is_self_contained(self) -> bool:
        return self._is_complete and are_self_contained(self.templates.values())
