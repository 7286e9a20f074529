"""Turns the selected entries into symbols, one source after another."""

from functools import cached_property
from itertools import chain

from linkplan.diagnostics import failure
from linkplan.ir.contents.attributes import AttributeGroups
from linkplan.ir.contents.constants import with_elements
from linkplan.ir.contents.intrinsics import remangled
from linkplan.ir.contents.layout import DataLayout
from linkplan.ir.layout import Relocation
from linkplan.ir.module import Symbol
from linkplan.ir.names import UniqueNames, plain, shown
from linkplan.ir.scanning.references import references
from linkplan.ir.types import parse_type
from linkplan.journal.events import Renamed
from linkplan.link.destination import Arrival, Destination, Entry
from linkplan.link.metadata import MetadataTable
from linkplan.link.translation import Translation


class Mover:
    """`typed_pointers` is None while no input has shown which kind it has."""

    def __init__(
        self, destination: Destination, datalayout: str, typed_pointers: bool | None
    ) -> None:
        self.destination, self.datalayout = destination, datalayout
        self.typed_pointers = typed_pointers
        self.groups = AttributeGroups({})
        self.metadata = MetadataTable()
        self.used: set[Entry] = set()  # of those that come only if they are used
        self.used_structs: set[str] = set()
        self.relocations: dict[str, Relocation] = {}  # of the bodies that stay in their inputs
        self._value_types: dict[Entry, str] = {}
        held = {arrival: _held_in_order(arrival) for arrival in destination.arrivals}
        self._held, self._entries = held, list(chain.from_iterable(held.values()))
        self._duplicates = self._name_intrinsics(self._entries)
        self._translations = {each: Translation(self, each) for each in destination.arrivals}

    @cached_property
    def program_address_space(self) -> int:
        return DataLayout(self.datalayout, {}).program_address_space

    def move_symbols(self) -> dict[str, Symbol]:
        """In the order of the sources, and within one, in its own order."""
        entries, duplicates = self._entries, self._duplicates
        moved: dict[Entry, Symbol] = {}
        for arrival, own in self._held.items():
            moved |= {e: self._move(e) for e in own if not e.only_if_used and e not in duplicates}
            # Before the next source's symbols, since the first definition of a debug type is kept.
            self._translations[arrival].metadata.flush()
            for unit in arrival.module.named_metadata.get("!llvm.dbg.cu", ()):
                self.move_operand(arrival, unit)
        optional = [entry for entry in entries if entry.only_if_used]
        while wanted := [entry for entry in optional if entry in self.used and entry not in moved]:
            for entry in wanted:
                moved[entry] = self._move(entry)
                self._translations[entry.arrival].metadata.flush()
        return {entry.name: moved[entry] for entry in entries if entry in moved}

    def move_operand(self, arrival: Arrival, operand: str) -> str:
        """For the operands of named metadata."""
        translation = self._translations[arrival]
        text = translation.rewrite(translation.rewrite_node(f"!{{{operand}}}"), "!")[2:-1]
        translation.metadata.flush()
        return text

    def freeze(self) -> None:
        """Call it last: no name can be added afterwards."""
        for translation in self._translations.values():
            translation.metadata.flush()
        self.metadata.complete_declarations(
            [
                translation.metadata
                for arrival, translation in self._translations.items()
                if "!llvm.dbg.cu" in arrival.module.named_metadata
            ]
        )
        for translation in self._translations.values():
            translation.names.freeze()

    def value_type(self, entry: Entry) -> str:
        if entry not in self._value_types:
            symbol = entry.symbol
            if entry.elements is not None:
                symbol = with_elements(symbol, [""] * len(entry.elements))
            self._value_types[entry] = entry.arrival.structs.in_destination(symbol.value_type)
        return self._value_types[entry]

    def _move(self, entry: Entry) -> Symbol:
        symbol, name = entry.symbol, entry.name
        if symbol.is_plain_string:
            return symbol.called(name)
        translation = self._translations[entry.arrival]
        if entry.elements is None:
            return translation.move(symbol, name)
        elements = [self._translations[each].rewrite(text) for each, text in entry.elements]
        return with_elements(
            translation.move(symbol._replace(content="zeroinitializer"), name), elements
        )

    def _name_intrinsics(self, entries: list[Entry]) -> set[Entry]:
        """Gives each the name that its types now call for. Returns those that repeat another."""
        first: dict[tuple[str, str], Entry] = {}
        taken: dict[str, Entry] = {}
        names, duplicates = UniqueNames(taken), set()
        for entry in entries:
            symbol = entry.symbol
            if symbol.content is not None or not symbol.is_intrinsic:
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


def _held_in_order(arrival: Arrival) -> list[Entry]:
    held = [entry for entry in dict.fromkeys(arrival.held) if entry.arrival is arrival]
    order = arrival.module.positions
    return sorted(held, key=lambda entry: order.get(entry.symbol.name, 0))


def _two_signatures(first: Symbol, second: Symbol) -> Exception:
    return failure(
        "intrinsic-mismatch",
        f"the intrinsic `{plain(second.name)}` is declared with two different types",
        second.origin,
        notes=[f"{each.origin} has `{shown(each.value_type)}`" for each in (first, second)],
        help="pass both files through one LLVM's llvm-as and llvm-dis, which upgrade old forms",
    )
