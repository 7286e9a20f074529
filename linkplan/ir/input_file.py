"""What a link reads: a module whose headers, bodies and nodes are made only when asked for.

A link may take twenty functions from a library of ten thousand, and should pay for twenty. All
that laziness is here. Bitcode, the cache and a plain `Module` each give an InputFile:

    file.index["@f"]        its kind, linkage and comdat, which costs nothing
    file.symbols["@f"]      its header
    file.body(header)       its text; `file.template(header)` has the references as holes
    file.metadata["!7"]     one node
    file.module()           everything, as plain data

A *header* is a `Symbol` whose content may not have been read yet. Its content is then "", and the
file's `body` gives the text. A declaration's is None. Aliases, ifuncs and appending arrays always
have their content, since choosing symbols depends on it.

Each `with_` method returns a view of the file, which changes a header, a body or a node when that
is read. That is how a file is upgraded to the syntax of a later LLVM.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import count
from typing import Any, NamedTuple

from linkplan.diagnostics import Place
from linkplan.ir.metadata.nodes import ChangedNodes, Nodes, TextNodes
from linkplan.ir.module import Kind, Module, Symbol, TopLevel
from linkplan.ir.scanning.references import header_references, rewrite_symbol
from linkplan.ir.template import Section, Template
from linkplan.memo import LazyTable, Memo


class IndexEntry(NamedTuple):
    """What a search needs to know of a symbol. A `Symbol` has the same attributes."""

    kind: Kind
    linkage: str
    comdat: str
    is_declaration: bool
    origin: Place


Index = Mapping[str, IndexEntry | Symbol]


@dataclass(frozen=True, eq=False, kw_only=True)
class InputFile(TopLevel):
    metadata: Nodes
    index: Index  # has the keys of `symbols`, in their order
    # Given the name of a header that lacks its content, these read that as text or as a `Section`.
    read_body: Callable[[str], str]
    read_section: Callable[[str], Section | None] | None = None
    prefers_sections: bool = False  # whether `template` gives a section where it can
    templates: dict[str, Template | Section] = field(default_factory=dict)  # those made so far
    bitcode: bytes = b""  # the file itself, if it is decoded on demand

    @classmethod
    def of(cls, module: Module) -> "InputFile":
        symbols = module.symbols
        parts: dict[str, Any] = module.parts() | {"metadata": TextNodes(module.metadata)}
        return cls(**parts, index=symbols, read_body=lambda name: symbols[name].body)

    def module(self) -> Module:
        """Reads the whole file now, so that no damage can turn up later."""
        symbols = {name: self.definition(header) for name, header in self.symbols.items()}
        return replace(Module(**self.parts()), symbols=symbols, metadata=self.metadata.table())

    def body(self, header: Symbol) -> str:
        """A function's body, an initializer or an alias's target; "" for a declaration."""
        return self.read_body(header.name) if header.content == "" else header.body

    def definition(self, header: Symbol) -> Symbol:
        """The symbol with its content."""
        return header.with_content(self.body(header)) if header.content == "" else header

    def template(self, header: Symbol) -> Template | Section:
        """A definition's content, with a hole for each of its references."""
        if header.content:
            return self._templates_by_text[header.content]
        if (name := header.name) not in self.templates:
            section = self.prefers_sections and self.read_section and self.read_section(name)
            self.templates[name] = section or Template.of(self.read_body(name))
        return self.templates[name]

    def references(self, header: Symbol) -> tuple[str, ...]:
        """The names that a symbol's header and content mention."""
        if header.content is None:
            return header_references(header)
        return header_references(header) + self.template(header).references

    @property
    def has_debug_info(self) -> bool:
        """Tells without reading any header or body."""
        return (
            any(map(is_debug_list, self.named_metadata))
            or self.metadata.may_have_unlisted_debug_info
            or "@llvm.dbg." in "".join(self.index)
        )

    @cached_property
    def positions(self) -> dict[str, int]:
        """Each symbol's position in the file's order."""
        return dict(zip(self.index, count(), strict=False))

    @cached_property
    def _templates_by_text(self) -> Mapping[str, Template]:
        return Memo(Template.of)

    def with_sections(self) -> "InputFile":
        """A view for a link that is written as bitcode. Most bodies then never become text."""
        return replace(self, prefers_sections=True, templates={}) if self.read_section else self

    def with_headers(self, change: Callable[[Symbol], Symbol]) -> "InputFile":
        """`change` must keep all that the index says of a symbol."""
        return replace(self, symbols=LazyTable(self.index, lambda name: change(self.symbols[name])))

    def with_bodies(self, change: Callable[[Symbol], str]) -> "InputFile":
        """`change` gives the new content of a definition. It is not called for string constants."""

        def read_body(name: str) -> str:
            return change(self.definition(self.symbols[name]))

        def header(symbol: Symbol) -> Symbol:
            if symbol.content is None or symbol.is_plain_string:
                return symbol
            return symbol._replace(content=read_body(symbol.name) if keeps_content(symbol) else "")

        bodies = Memo(read_body)
        changed = self.with_headers(header)
        return replace(changed, read_body=bodies.__getitem__, read_section=None, templates={})

    def with_nodes(self, change: Callable[[str, str], str]) -> "InputFile":
        """`change` takes a node's name and text. It must keep each debug type's identifier."""
        return replace(self, metadata=ChangedNodes(self.metadata, change))

    def with_text(self, change: Callable[[str], str]) -> "InputFile":
        """`change` is applied to all the text that can hold a type."""

        def changed_header(symbol: Symbol) -> Symbol:
            header = rewrite_symbol(symbol.with_content(None), change)
            return header.with_content(symbol.content)

        changed = self.with_headers(changed_header).with_bodies(lambda symbol: change(symbol.body))
        return replace(
            changed.with_nodes(lambda _, node: change(node)),
            types={name: change(body) for name, body in self.types.items()},
            attribute_groups={name: change(text) for name, text in self.attribute_groups.items()},
        )

    def with_declarations_renamed(self, renames: Mapping[str, str | None]) -> "InputFile":
        """Renames declarations, but not their uses.

        A new name of None removes one. If two get the same name, the last is kept.
        """
        if not renames:
            return self
        old_names = {new: name for name in self.index if (new := renames.get(name, name))}
        index = {new: self.index[name] for new, name in old_names.items()}
        symbols = LazyTable(index, lambda new: self.symbols[old_names[new]].called(new))
        return replace(self, index=index, symbols=symbols)

    def with_symbols_added(self, added: Mapping[str, Symbol]) -> "InputFile":
        """The `added` symbols must have their content."""
        index = {**self.index, **added}
        symbols = LazyTable(index, lambda name: added.get(name) or self.symbols[name])
        return replace(self, index=index, symbols=symbols)


def keeps_content(symbol: Symbol) -> bool:
    """Whether this kind of symbol always has its content in its header."""
    return symbol.kind in ("alias", "ifunc") or symbol.linkage == "appending"


def is_debug_list(name: str) -> bool:
    return name.startswith("!llvm.dbg.") or name == "!llvm.gcov"
