"""What a link gives and a writer takes: a module whose bodies still lie in their input files.

Each symbol has its final header. Its body is its input's template together with that input's map
of names, and is filled in by whoever reads it, in any process and any order. So the serial part of
a link touches no body, and a writer never holds all its output.
"""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from itertools import chain
from typing import Any, NamedTuple

from linkplan.ir.input_file import InputFile
from linkplan.ir.metadata.nodes import TextNodes
from linkplan.ir.module import Module
from linkplan.ir.scanning.references import references
from linkplan.ir.template import Template


class Relocation(NamedTuple):
    """Where a symbol's body comes from."""

    template: Template  # it is relocatable
    names: Mapping[str, str]  # what each name of its input file has become


@dataclass(frozen=True, eq=False, kw_only=True)
class Layout(InputFile):
    """Its types, attribute groups and nodes are all in use. It can be the input of another link."""

    relocations: Mapping[str, Relocation]  # for each header that lacks its content

    @classmethod
    def assemble(cls, headers: Module, relocations: Mapping[str, Relocation]) -> "Layout":
        """`headers` has nothing unused in its tables."""

        def read_body(name: str) -> str:
            template, names = relocations[name]
            return template.fill(names)

        parts: dict[str, Any] = headers.parts() | {"metadata": TextNodes(headers.metadata)}
        return cls(**parts, index=headers.symbols, read_body=read_body, relocations=relocations)


def laid_out(source: Module | InputFile) -> Layout:
    """As it is written: without the types, attribute groups and nodes that nothing uses."""
    if isinstance(source, Layout):
        return source
    module = source if isinstance(source, Module) else source.module()
    return Layout.assemble(_pruned(module), {})


def _pruned(module: Module) -> Module:
    tables = {"§": module.types, "#": module.attribute_groups, "!": module.metadata}
    used: dict[str, set[str]] = {sigil: set() for sigil in tables}
    roots = (" ".join(s.texts()) for s in module.symbols.values() if not s.is_plain_string)
    for text in chain(roots, map(" ".join, module.named_metadata.values())):
        while text:
            reached: list[str] = []
            for sigil, table in tables.items():
                found = set(references(text, sigil)) - used[sigil]
                used[sigil] |= found
                reached += map(table.__getitem__, found)
            text = " ".join(reached)
    return replace(
        module,
        types={name: body for name, body in module.types.items() if name in used["§"]},
        attribute_groups=_in_numeric_order(used["#"], module.attribute_groups),
        metadata=_in_numeric_order(used["!"], module.metadata),
    )


def _in_numeric_order(names: Iterable[str], table: Mapping[str, str]) -> dict[str, str]:
    return {name: table[name] for name in sorted(sorted(names), key=len)}
