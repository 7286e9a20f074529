"""What one source's names become in the destination, and its symbols in those terms.

A header is rewritten at once. Of a body, only the names that it mentions are settled, since the
numbers of groups and nodes depend on all the sources before it. The map of names is then frozen,
so each body can be rewritten by whoever reads it, in any process and any order.
"""

from collections.abc import Callable
from functools import cached_property
from itertools import filterfalse
from typing import TYPE_CHECKING

from linkplan.analysis.reachability import with_stack_probe
from linkplan.diagnostics import failure
from linkplan.ir.contents.attributes import attribute_list
from linkplan.ir.edit import without_block_addresses, without_globals
from linkplan.ir.input_file import keeps_content
from linkplan.ir.layout import Relocation
from linkplan.ir.module import Symbol
from linkplan.ir.names import STRING, plain
from linkplan.ir.scanning.references import (
    SEPARATOR,
    references,
    rewrite_symbol,
    substitute,
    with_casts_outside,
)
from linkplan.ir.types import parse_type, pointer_to
from linkplan.link.destination import Arrival, Entry
from linkplan.link.metadata import MetadataMover
from linkplan.regexes import regex

if TYPE_CHECKING:
    from linkplan.link.moving import Mover

_NOCALLBACK = regex(rf"({STRING})|(?<![-\w$.%@§])nocallback\b(?!:) ?")


class NameMap(dict[str, str]):
    """Settles a name when it is first met. A string stands for itself."""

    def __init__(self, settle: Callable[[str], str]) -> None:
        super().__init__()
        self._settle = settle

    def __missing__(self, name: str) -> str:
        if name[0] == '"':
            return name
        text = self[name] = self._settle(name)
        return text

    def freeze(self) -> None:
        """Also lets go of the link, and so of its sources."""
        del self._settle


class Translation:
    def __init__(self, mover: "Mover", arrival: Arrival) -> None:
        self._mover, self._arrival = mover, arrival
        self._is_source = arrival is not mover.destination.arrivals[0]
        self._changes_layout = arrival.module.datalayout != mover.datalayout
        self._has_casts = False
        self.names = NameMap(self._settle)
        self.names.update(  # its own symbols need no cast
            (name, entry.name)
            for name, entry in arrival.entries.items()
            if entry.arrival is arrival and entry.elements is None and not entry.only_if_used
        )
        self.metadata = MetadataMover(
            mover.metadata, arrival.module.metadata, self.names, self.rewrite_node
        )

    def move(self, symbol: Symbol, name: str) -> Symbol:
        """`name` is the symbol's own in the destination."""
        arrival = self._arrival
        if self._changes_layout and symbol.kind == "function":
            symbol = self._under_new_layout(symbol)
        if arrival.alias_targets and symbol.kind in ("alias", "ifunc"):
            moved = rewrite_symbol(symbol, lambda text: substitute(text, self._as_target))
            return moved._replace(name=name)
        header = SEPARATOR.join([symbol.type, symbol.parameters, symbol.extras, symbol.attachments])
        type, parameters, extras, attachments = self.rewrite(header).split(SEPARATOR)
        attributes, content = self._attributes(symbol), self._content(symbol, name)
        return symbol.with_texts(name, type, parameters, attributes, extras, attachments, content)

    def rewrite(self, text: str, sigils: str = "@§#!") -> str:
        if "blockaddress" in text:
            pointer = "ptr" if self._mover.typed_pointers is False else "i8*"
            text = without_block_addresses(text, self._lost_bodies, pointer)
        # `nocallback` promises not to call into the caller's module, which has now grown.
        if "nocallback" in text and self._is_source:
            text = _NOCALLBACK.sub(r"\1", text)
        if '"probe-stack"' in text:
            text = with_stack_probe(text, self._new_name)
        text = substitute(text, self.names.__getitem__, sigils)
        return with_casts_outside(text) if self._has_casts else text

    def rewrite_node(self, node: str) -> str:
        """All but the nodes that it mentions. A global that did not come in becomes `null`."""
        if "@" in node:
            node = without_globals(node, set(filter(self._is_left_behind, references(node, "@"))))
        elif "§" not in node:
            return node
        return self.rewrite(node, "@§")

    def _attributes(self, symbol: Symbol) -> str:
        attributes = symbol.attributes
        if symbol.content is None and symbol.is_intrinsic:  # it alone keeps `nocallback`
            listed = attribute_list(self._arrival.module.attribute_groups, attributes)
            return self._mover.groups.add(listed)
        return attributes and (self.names.get(attributes) or self.rewrite(attributes).strip())

    def _content(self, symbol: Symbol, name: str) -> str | None:
        """Returns "" if the text can stay in its input until it is written."""
        if symbol.content is None:
            return None
        template = self._arrival.module.template(symbol)
        if not template.is_relocatable or keeps_content(symbol):
            return self.rewrite(template.text)
        if not template.references:
            return template.text
        if template.references[-1][0] == "!":  # nodes come last
            self.metadata.move_all(template.references)
        for used in filterfalse(self.names.__contains__, template.references):
            self.names[used] = self._settle(used)
        self._mover.relocations[name] = Relocation(template, self.names)
        return ""

    def _settle(self, name: str) -> str:
        sigil = name[0]
        if sigil == "!":
            return self.metadata.move(name)
        if sigil == "@":
            return self._reference(name, self._arrival.entries[name])
        if sigil == "#":
            group = self.rewrite(self._arrival.module.attribute_groups[name])
            return self._mover.groups.add_text(group.strip())
        struct = self._arrival.structs.name_of(name)
        self._mover.used_structs.add(struct)
        return struct

    def _new_name(self, name: str) -> str:
        entry = self._arrival.entries.get(name)
        return entry.name if entry else name

    def _is_left_behind(self, name: str) -> bool:
        entry = self._arrival.entries.get(name)
        return entry is None or (entry.only_if_used and entry not in self._mover.used)

    @cached_property
    def _lost_bodies(self) -> set[str]:
        entries = self._arrival.entries.items()
        return {
            name
            for name, entry in entries
            if entry.arrival is not self._arrival or entry.symbol.is_declaration
        }

    def _as_target(self, name: str) -> str:
        copy = self._arrival.alias_targets.get(name)
        return copy.name if copy else self.names[name]

    def _reference(self, name: str, entry: Entry) -> str:
        """The entry's name, inside a cast if this source knows it by another type."""
        mover, arrival = self._mover, self._arrival
        if entry.only_if_used:
            mover.used.add(entry)
        if entry.arrival is arrival and entry.elements is None:
            return entry.name
        ours = arrival.module.symbols[name]
        our_space = arrival.address_space(ours)
        its_space = entry.arrival.address_space(entry.symbol)
        typed = mover.typed_pointers is not False
        if not typed and our_space == its_space:
            return entry.name
        our_type = arrival.structs.in_destination(ours.value_type)
        its_type = mover.value_type(entry)
        if our_space == its_space and (our_type == its_type or _are_alike(our_type, its_type)):
            return entry.name
        wanted = pointer_to(our_type, our_space, typed=typed)
        actual = pointer_to(its_type, its_space, typed=typed)
        mover.used_structs.update(references(wanted + actual, "§"))
        mover.typed_pointers, self._has_casts = typed, True
        cast = "bitcast" if our_space == its_space else "addrspacecast"
        return f"{cast} ({actual} {entry.name} to {wanted})"

    def _under_new_layout(self, function: Symbol) -> Symbol:
        from linkplan.link.alignment import with_explicit_alignments

        layout = self._arrival.layout
        space = self._mover.program_address_space
        if function.address_space is None and layout.program_address_space != space:
            raise failure(
                "target-mismatch",
                f"`{plain(function.name)}` is written for program address space "
                f"{layout.program_address_space}, and the destination's data layout has {space}",
                function.origin,
                help="give its module the destination's data layout",
            )
        return with_explicit_alignments(self._arrival.module.definition(function), layout)


def _are_alike(first: str, second: str) -> bool:
    """Whether two spellings are of one type."""
    have_same_structs = references(first, "§") == references(second, "§")
    return have_same_structs and parse_type(first) == parse_type(second)
