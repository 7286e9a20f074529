"""What a link gives and a writer takes: a module whose bodies still lie in their input files.

Each symbol has its final header. Its body is its input's template together with that input's map
of names, and is filled in by whoever reads it, in any process and any order. So the serial part of
a link rewrites hardly any body, and a writer never holds all its output. A body that has no holes,
or had to be rewritten, is text in its symbol.

The name is that of a native linker's layout of its output. A target's data layout is `DataLayout`.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import accumulate, chain, count
from typing import Any, NamedTuple

from linkplan.ir.input_file import InputFile
from linkplan.ir.metadata.nodes import TextNodes
from linkplan.ir.module import Module, Symbol
from linkplan.ir.scanning.references import rebind, references
from linkplan.ir.template import Section, Template
from linkplan.memo import Memo


class DeferredBody(NamedTuple):
    """A body that is still in its input, with the map of names that fills its holes."""

    template: Template | Section
    names: Mapping[str, str]  # what each name of its input file has become
    file: InputFile | None = None  # for a section: its file, in case the text is needed


@dataclass(frozen=True, eq=False, kw_only=True)
class Layout(InputFile):
    """A linked module, with no unused type, attribute group or node. It can be linked again."""

    deferred_bodies: Mapping[str, DeferredBody]  # for each header that lacks its content

    @classmethod
    def assemble(cls, headers: Module, bodies: Mapping[str, DeferredBody]) -> "Layout":
        """Drops nothing from `headers`. `laid_out` drops what is unused."""
        nodes = _LayoutNodes(headers.metadata, bodies)

        def read_body(name: str) -> str:
            template, names, _ = bodies[name]
            return nodes.decoded[name] if isinstance(template, Section) else template.fill(names)

        parts: dict[str, Any] = headers.parts() | {"metadata": nodes}
        return cls(**parts, index=headers.symbols, read_body=read_body, deferred_bodies=bodies)

    def section(self, name: str) -> Section | None:
        body = self.deferred_bodies.get(name)
        return body.template if body and isinstance(body.template, Section) else None

    def headers(self) -> Module:
        """The module without its deferred bodies, and without their sections' debug locations."""
        nodes = self.metadata
        table = {name: nodes[name] for name in nodes.outside_sections()}
        return replace(Module(**self.parts()), symbols=dict(self.symbols), metadata=table)

    def with_bodies(self, change: Callable[[Symbol], str]) -> InputFile:
        return InputFile.of(self.module()).with_bodies(change)


class _LayoutNodes(TextNodes):
    """A layout's nodes, including the debug locations of its sections.

    In bitcode a location is a record inside the body, but in text it is a node. So a range of
    numbers is reserved for each section, and its locations are added when it is first decoded.
    """

    def __init__(self, table: Mapping[str, str], bodies: Mapping[str, DeferredBody]) -> None:
        self._linked, self._deferred_bodies = table, bodies
        self._locations: dict[str, str] = {}
        self.decoded: Memo[str, str] = Memo(self._decode)  # the text of each section
        super().__init__(table)

    def __getitem__(self, name: str) -> str:
        return self._linked.get(name) or self._locations[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self.table())

    def outside_sections(self) -> Iterable[str]:
        return self._linked

    def table(self) -> Mapping[str, str]:
        if not self._first_numbers:
            return self._linked
        for name in self._first_numbers:
            self.decoded[name]
        return {**self._linked, **_in_numeric_order(self._locations, self._locations)}

    @cached_property
    def _first_numbers(self) -> dict[str, int]:
        """The first reserved number of each section that has locations."""
        counts = {
            name: template.location_count
            for name, (template, _, _) in self._deferred_bodies.items()
            if isinstance(template, Section) and template.location_count
        }
        last = int(next(reversed(list(self._linked)), "!-1")[1:])  # they are in numeric order
        firsts = accumulate(counts.values(), initial=last + 1)
        return dict(zip(counts, firsts, strict=False))

    def _decode(self, name: str) -> str:
        section, names, file = self._deferred_bodies[name]
        assert file and isinstance(section, Section)
        template = Template.of(file.read_body(section.name))
        locations = [each for each in template.references if each not in names]
        numbers = count(self._first_numbers.get(name, 0))
        own = {location: f"!{next(numbers)}" for location in locations}
        for old, new in own.items():
            self._locations[new] = rebind(file.metadata[old], names)
        return template.fill({each: own.get(each) or names[each] for each in template.references})


def laid_out(source: Module | InputFile) -> Layout:
    """`source` as a writer takes it, without its unused types, attribute groups and nodes."""
    if isinstance(source, Layout):
        return source
    module = source if isinstance(source, Module) else source.module()
    return Layout.assemble(without_unused_tables(module), {})


def without_unused_tables(module: Module) -> Module:
    """The module with only the types, attribute groups and nodes that something uses."""
    texts = (" ".join(s.texts()) for s in module.symbols.values() if not s.is_plain_string)
    used = set(chain.from_iterable(references(text, "§#!") for text in texts))
    used.update(references(" ".join(map(" ".join, module.named_metadata.values())), "§!"))
    entities = {**module.types, **module.attribute_groups, **module.metadata}
    new = used
    while new := set(references(" ".join(map(entities.__getitem__, new)), "§#!")) - used:
        used |= new
    return replace(
        module,
        types={name: body for name, body in module.types.items() if name in used},
        attribute_groups=_in_numeric_order(
            used & module.attribute_groups.keys(), module.attribute_groups
        ),
        metadata=_in_numeric_order(used & module.metadata.keys(), module.metadata),
    )


def _in_numeric_order(names: Iterable[str], table: Mapping[str, str]) -> dict[str, str]:
    return {name: table[name] for name in sorted(sorted(names), key=len)}
