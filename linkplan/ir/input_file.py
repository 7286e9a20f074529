"""What a link reads: a module whose headers, bodies and nodes are made only when asked for.

A link may take twenty functions from a library of ten thousand, and should pay for twenty. All
that laziness is here. Bitcode, the cache and a plain `Module` each give an InputFile:

    file.index["@f"]        its kind, linkage and comdat, which costs nothing
    file.symbols["@f"]      its header
    file.body(header)       its text; `file.template(header)` has the references as holes
    file.metadata["!7"]     one node
    file.module()           everything, as plain data

A definition's header may have "" as its content, so ask the file for the text. Aliases, ifuncs and
appending arrays always have theirs, since choosing symbols depends on it.

The `with_` methods change each thing as it is handed over. That is how a file is brought to the
dialect of a link.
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
    read_body: Callable[[str], str]  # by name, for a header that lacks its content
    read_section: Callable[[str], Section | None] | None = None  # likewise, if it can have one
    prefers_sections: bool = False  # because what is linked from it will be written as bitcode
    templates: dict[str, Template | Section] = field(default_factory=dict)  # as far as known
    bitcode: bytes = b""  # the file itself, if it is decoded on demand

    @classmethod
    def of(cls, module: Module) -> "InputFile":
        symbols = module.symbols
        parts: dict[str, Any] = module.parts() | {"metadata": TextNodes(module.metadata)}
        return cls(**parts, index=symbols, read_body=lambda name: symbols[name].body)

    def module(self) -> Module:
        """Reads all that is still waiting, so nothing can turn out to be damaged later."""
        symbols = {name: self.definition(header) for name, header in self.symbols.items()}
        return replace(Module(**self.parts()), symbols=symbols, metadata=self.metadata.table())

    def body(self, header: Symbol) -> str:
        """A function's body, an initializer or an alias's target; "" for a declaration."""
        return self.read_body(header.name) if header.content == "" else header.body

    def definition(self, header: Symbol) -> Symbol:
        """The symbol with its content."""
        return header.with_content(self.body(header)) if header.content == "" else header

    def template(self, header: Symbol) -> Template | Section:
        """Of a definition."""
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
        """Reads no header and no body."""
        return (
            any(map(is_debug_list, self.named_metadata))
            or self.metadata.may_have_unlisted_debug_info
            or "@llvm.dbg." in "".join(self.index)
        )

    @cached_property
    def positions(self) -> dict[str, int]:
        """Each symbol's place in the file."""
        return dict(zip(self.index, count(), strict=False))

    @cached_property
    def _templates_by_text(self) -> Mapping[str, Template]:
        return Memo(Template.of)

    def with_sections(self) -> "InputFile":
        """For a link whose result is written as bitcode. It then makes no text of most bodies."""
        return replace(self, prefers_sections=True, templates={}) if self.read_section else self

    def with_headers(self, change: Callable[[Symbol], Symbol]) -> "InputFile":
        """`change` must keep all that the index says of a symbol."""
        return replace(self, symbols=LazyTable(self.index, lambda name: change(self.symbols[name])))

    def with_bodies(self, change: Callable[[Symbol], str]) -> "InputFile":
        """`change` gives the new content of a definition. It is not asked about plain strings."""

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
        """Changes no text. None removes one, and of two that get one name the last is kept."""
        if not renames:
            return self
        old_names = {new: name for name in self.index if (new := renames.get(name, name))}
        index = {new: self.index[name] for new, name in old_names.items()}
        symbols = LazyTable(index, lambda new: self.symbols[old_names[new]].called(new))
        return replace(self, index=index, symbols=symbols)

    def with_symbols_added(self, added: Mapping[str, Symbol]) -> "InputFile":
        """They have their content."""
        index = {**self.index, **added}
        symbols = LazyTable(index, lambda name: added.get(name) or self.symbols[name])
        return replace(self, index=index, symbols=symbols)


def keeps_content(symbol: Symbol) -> bool:
    """Whether its header must have its content."""
    return symbol.kind in ("alias", "ifunc") or symbol.linkage == "appending"


def is_debug_list(name: str) -> bool:
    return name.startswith("!llvm.dbg.") or name == "!llvm.gcov"
