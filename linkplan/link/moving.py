"""Turns the selected entries into symbols, rewriting each text once into the new names."""

import re
from collections.abc import Callable
from functools import cached_property
from itertools import chain

from linkplan.diagnostics import failure
from linkplan.ir.attributes import AttributeGroups, attribute_list
from linkplan.ir.constants import with_elements
from linkplan.ir.edit import address_space_of, without_block_addresses, without_globals
from linkplan.ir.intrinsics import remangled
from linkplan.ir.layout import DataLayout
from linkplan.ir.module import Symbol
from linkplan.ir.names import NAME, STRING, UniqueNames, plain, shown
from linkplan.ir.references import references, rewrite_symbol, substitute
from linkplan.ir.types import parse_type, pointer_to
from linkplan.journal.events import Renamed
from linkplan.link.alignment import with_explicit_alignments
from linkplan.link.destination import Arrival, Destination, Entry
from linkplan.link.metadata import MetadataMover, MetadataTable

_NOCALLBACK = re.compile(rf"({STRING})|(?<![-\w$.%@§])nocallback\b(?!:) ?")
# These must be given the symbol itself, so a cast of it moves outside.
_WRAPPED_CAST = re.compile(
    r"\b(dso_local_equivalent|no_cfi)\s*"
    rf'((?:bitcast|addrspacecast) \((?:[^@"]|{STRING})*)(@{NAME})'
)


class Mover:
    """`typed_pointers` is None while no input has shown which kind it has."""

    def __init__(
        self, destination: Destination, datalayout: str, typed_pointers: bool | None
    ) -> None:
        self.destination, self.datalayout = destination, datalayout
        self.typed_pointers = typed_pointers
        self.groups = AttributeGroups({})
        self.metadata = MetadataTable()
        self.used: set[Entry] = set()
        self.used_structs: set[str] = set()
        self._value_types: dict[Entry, str] = {}
        self._translations = {each: Translation(self, each) for each in destination.arrivals}

    @cached_property
    def program_address_space(self) -> int:
        return DataLayout(self.datalayout, {}).program_address_space

    def move_symbols(self) -> dict[str, Symbol]:
        """In the order of the sources, and within one, in its own order."""
        held = {arrival: _held_in_order(arrival) for arrival in self.destination.arrivals}
        entries = list(chain.from_iterable(held.values()))
        duplicates = self._name_intrinsics(entries)
        moved: dict[Entry, Symbol] = {}
        for arrival, own in held.items():
            moved |= {e: self._move(e) for e in own if not e.only_if_used and e not in duplicates}
            # Before the next source's symbols, since the first account of a debug type is kept.
            for unit in arrival.module.named_metadata.get("!llvm.dbg.cu", ()):
                self.move_operand(arrival, unit)
        optional = [entry for entry in entries if entry.only_if_used]
        while wanted := [entry for entry in optional if entry in self.used and entry not in moved]:
            moved.update((entry, self._move(entry)) for entry in wanted)
        return {entry.name: moved[entry] for entry in entries if entry in moved}

    def move_operand(self, arrival: Arrival, operand: str) -> str:
        """For the operands of named metadata."""
        translation = self._translations[arrival]
        text = translation.rewrite_node(f"!{{{operand}}}")[2:-1]
        translation.metadata.flush()
        return text

    def value_type(self, entry: Entry) -> str:
        if entry not in self._value_types:
            symbol = entry.symbol
            if entry.elements is not None:
                symbol = with_elements(symbol, [""] * len(entry.elements))
            self._value_types[entry] = entry.arrival.map_types(symbol.value_type)
        return self._value_types[entry]

    def _move(self, entry: Entry) -> Symbol:
        translation = self._translations[entry.arrival]
        symbol = entry.symbol
        if entry.elements is not None:
            elements = [self._translations[each].rewrite(text) for each, text in entry.elements]
            moved = with_elements(translation.move(symbol._replace(content="")), elements)
        else:
            moved = symbol if symbol.is_plain_string else translation.move(symbol)
        return moved if moved.name == entry.name else moved._replace(name=entry.name)

    def _name_intrinsics(self, entries: list[Entry]) -> set[Entry]:
        """Gives each the name that its types now call for. Returns those that repeat another."""
        first: dict[tuple[str, str], Entry] = {}
        taken: dict[str, Entry] = {}
        names, duplicates = UniqueNames(taken), set()
        for entry in entries:
            symbol = entry.symbol
            if not symbol.is_intrinsic:
                continue
            mapped = entry.arrival.structs.mapped
            structs = {name: mapped[name].name for name in references(symbol.value_type, "§")}
            wanted = remangled(symbol.name, structs)
            twin = first.setdefault((wanted, parse_type(self.value_type(entry)).text), entry)
            if twin is not entry:
                duplicates.add(entry)
                entry.name = twin.name
                continue
            if wanted in taken and not structs:
                raise _two_signatures(taken[wanted].symbol, symbol)
            entry.name = names.fresh(wanted)
            taken[entry.name] = entry
            if entry.name != symbol.name:
                reason = "an overloaded intrinsic is named after its types"
                renamed = plain(entry.name), plain(symbol.name), str(symbol.origin), reason
                self.destination.log.record(Renamed(*renamed))
        return duplicates


class Translation(dict[str, str]):
    """What each of one source's names becomes, worked out when it is first met."""

    def __init__(self, mover: Mover, arrival: Arrival) -> None:
        super().__init__()
        self._mover, self._arrival = mover, arrival
        self._is_source = arrival is not mover.destination.arrivals[0]
        self._has_casts = False
        self.metadata = MetadataMover(mover.metadata, arrival.module.metadata, self.rewrite_node)

    def __missing__(self, name: str) -> str:
        sigil = name[0]
        if sigil == '"':
            return name
        if sigil == "§":
            text = self._arrival.structs.name_of(name)
            self._mover.used_structs.add(text)
        elif sigil == "@":
            text = self._reference(name, self._arrival.entries[name])
        elif sigil == "!":
            text = self.metadata.move(name)
        else:
            group = self.rewrite(self._arrival.module.attribute_groups[name])
            text = self._mover.groups.add_text(group.strip())
        self[name] = text
        return text

    def move(self, symbol: Symbol) -> Symbol:
        arrival = self._arrival
        if symbol.kind == "function" and arrival.module.datalayout != self._mover.datalayout:
            symbol = self._under_new_layout(symbol)
        if symbol.kind in ("alias", "ifunc") and arrival.alias_targets:
            moved = rewrite_symbol(symbol, lambda text: substitute(text, self._as_target))
        elif symbol.is_intrinsic:  # it alone keeps `nocallback`
            attributes = attribute_list(arrival.module.attribute_groups, symbol.attributes)
            moved = rewrite_symbol(symbol._replace(attributes=""), self.rewrite)
            moved = moved._replace(attributes=self._mover.groups.add(attributes))
        else:
            moved = rewrite_symbol(symbol, self.rewrite)
        self.metadata.flush()
        return moved

    def rewrite(self, text: str) -> str:
        if "blockaddress" in text:
            pointer = "ptr" if self._mover.typed_pointers is False else "i8*"
            text = without_block_addresses(text, self._lost_bodies, pointer)
        # `nocallback` promises not to call into the caller's module, which has now grown.
        if "nocallback" in text and self._is_source:
            text = _NOCALLBACK.sub(r"\1", text)
        text = substitute(text, self.__getitem__)
        if self._has_casts and ("dso_local_equivalent" in text or "no_cfi" in text):
            text = _WRAPPED_CAST.sub(r"\2\1 \3", text)
        return text

    def rewrite_node(self, text: str) -> str:
        if "@" in text:
            text = without_globals(text, set(filter(self._is_left_behind, references(text, "@"))))
        return self.rewrite(text)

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
        return copy.name if copy else self[name]

    def _reference(self, name: str, entry: Entry) -> str:
        """The entry's name, inside a cast if this source knows it by another type."""
        mover, arrival = self._mover, self._arrival
        mover.used.add(entry)
        if entry.arrival is arrival and entry.elements is None:
            return entry.name
        ours = arrival.module.symbols[name]
        our_space, its_space = (
            _address_space(ours, arrival),
            _address_space(entry.symbol, entry.arrival),
        )
        if mover.typed_pointers is False and our_space == its_space:
            return entry.name
        our_type, its_type = arrival.map_types(ours.value_type), mover.value_type(entry)
        if our_space == its_space and (
            our_type == its_type or parse_type(our_type) == parse_type(its_type)
        ):
            return entry.name
        typed = mover.typed_pointers is not False
        wanted = pointer_to(our_type, our_space, typed=typed)
        actual = pointer_to(its_type, its_space, typed=typed)
        mover.used_structs.update(references(wanted + actual, "§"))
        mover.typed_pointers, self._has_casts = typed, True
        cast = "bitcast" if our_space == its_space else "addrspacecast"
        return f"{cast} ({actual} {entry.name} to {wanted})"

    def _under_new_layout(self, function: Symbol) -> Symbol:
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
        return with_explicit_alignments(function, layout)


def _held_in_order(arrival: Arrival) -> list[Entry]:
    held = [entry for entry in dict.fromkeys(arrival.held) if entry.arrival is arrival]
    position: Callable[[str], int | None] = {n: i for i, n in enumerate(arrival.module.symbols)}.get
    return sorted(held, key=lambda entry: position(entry.symbol.name) or 0)


def _address_space(symbol: Symbol, arrival: Arrival) -> int:
    has_program_space = symbol.kind == "function" and "P" in arrival.module.datalayout
    return address_space_of(
        symbol, arrival.layout.program_address_space if has_program_space else 0
    )


def _two_signatures(first: Symbol, second: Symbol) -> Exception:
    return failure(
        "intrinsic-mismatch",
        f"the intrinsic `{plain(second.name)}` is declared with two different types",
        second.origin,
        notes=[f"{each.origin} has `{shown(each.value_type)}`" for each in (first, second)],
        help="pass both files through one LLVM's llvm-as and llvm-dis, which upgrade old forms",
    )
