"""Chooses the members of an edge's libraries, in the order in which lld would.

lld walks along the members once, and takes one that defines a name which is lacking by then.
What that member needs from one that was already passed is taken at once, depth first; other
needs wait for the walk. The order matters: the first of two weak definitions wins, and a name
that a chosen member defines, however weakly, pulls no other. Given

    app: needs a, b        1: hook        2: a, weak hook        3: b, which needs hook

members 2 and 3 are chosen, and `hook` is the weak one.

With `take: members`, all that a chosen member declares is needed. With `take: symbols`, only
what the definitions that came in use.
"""

from collections.abc import Callable, Container, Iterable, Sequence
from heapq import heappop, heappush

from linkplan.analysis.assembly import named_in_asm
from linkplan.ir.input_file import InputFile
from linkplan.ir.module import (
    AVAILABLE_EXTERNALLY,
    LINKONCE_LINKAGES,
    LOCAL_LINKAGES,
    SYMBOL_TABLE_ORDER,
    WEAK_LINKAGES,
    Symbol,
)
from linkplan.ir.names import plain
from linkplan.link.destination import Destination, Entry, Input
from linkplan.link.options import LinkOptions
from linkplan.link.resolution import gives_way, is_strong
from linkplan.link.selection import Selection
from linkplan.link.sources import Definers, Listed, Source

_NOT_COMPETING = LOCAL_LINKAGES | {AVAILABLE_EXTERNALLY, "appending"}


class LibrarySearch:
    def __init__(
        self,
        destination: Destination,
        sources: Sequence[Source],
        options: LinkOptions,
        input_for: Callable[[InputFile], Input],
    ) -> None:
        self._destination, self._options, self._input_for = destination, options, input_for
        self._takes_members = options.take == "members"
        self._definers = Definers(sources)
        # Plain modules give what is lacking and no more, as in llvm-link.
        self._modules = (
            [] if self._takes_members else [s for s in sources if isinstance(s, InputFile)]
        )
        self.selections: dict[InputFile, Selection] = {}
        self._chosen: dict[str, tuple[MemberSelection, ...]] = {}  # the members that define a name
        self._walked = -1  # the position of the name that the walk has reached
        self._declarations_seen = len(destination.declared)

    def run(self, listed: Listed) -> None:
        """`listed` is what the edge's `symbols` select."""
        if self._takes_members:
            self._satisfy([name for _, names in listed for name in names] + self._strong_needs())
            self._satisfy(self._libcalls())
            return
        for module, names in listed:
            in_ir = filter(module.symbols.__contains__, names)
            self._selection(module).take_listed(in_ir, "the edge lists it in `symbols`")
            _take_for_assembly(self._selection(module), module)
        if self._options.only_needed:
            self._satisfy([*self._destination.entries, *self._destination.used_by_name])
            for module in self._modules:  # their arrays come in even if nothing else does
                self._selection(module).take_arrays()

    def resolve_new_names(self) -> bool:
        """Lets the chosen members compete for the names that have come in since they were chosen,
        and takes what the winners need. Returns whether any definition came in."""
        if self._takes_members:
            return False
        count = self._definition_count()
        self._satisfy(self._new_declarations())
        for name in self._destination.externals_among(self._chosen):
            for member in self._chosen[name]:
                member.compete([name])
        return self._definition_count() > count

    def replace_weak_definitions(self) -> bool:
        """Replaces a later edge's weak definitions by the strong ones of the members chosen here.

        That edge's declarations are ignored. Returns whether any definition came in.
        """
        if self._takes_members:
            return False
        entries, count = self._destination.entries, self._definition_count()
        self._declarations_seen = len(self._destination.declared)
        for name, members in list(self._chosen.items()):
            if name in entries and gives_way(entries[name].symbol):
                for member in members:
                    if is_strong(member.module.symbols[name]):
                        member.compete([name])
        self._satisfy(self._new_declarations())
        return self._definition_count() > count

    def _satisfy(self, names: list[str]) -> None:
        """Takes a definition for each of these names that is lacking, in lld's order."""
        if not self._options.only_needed:
            return
        immediate = names[::-1]
        waiting: list[tuple[int, str]] = []
        while immediate or waiting:
            if immediate:
                name = immediate.pop()
            else:
                self._walked, name = heappop(waiting)
            position = self._definers.positions.get(name)
            if position is None or not self._is_lacking(name):
                continue
            if position > self._walked and name not in self._chosen:
                heappush(waiting, (position, name))
            else:
                immediate += reversed(self._supply(name))

    def _is_lacking(self, name: str) -> bool:
        if self._destination.is_defined_otherwise(name):
            return False
        entry = self._destination.external(name)
        if self._takes_members:
            is_there = entry and entry.symbol.is_emitted
            return not is_there and name not in self._chosen
        return entry is not None and not entry.symbol.is_emitted

    def _supply(self, name: str) -> list[str]:
        """Takes a definition of `name`, and returns what is needed in turn."""
        if name in self._chosen:
            for member in self._chosen[name]:
                member.compete([name])
            return self._new_declarations()
        module = self._definers.first(name)
        if module is None or (self._takes_members and module in self.selections):
            return []
        selection = self._selection(module)
        if not isinstance(selection, MemberSelection):
            selection.supply(name)
            return self._new_declarations()
        if self._takes_members:
            selection.take_whole(name)
            by_name = filter(self._destination.used_by_name.__contains__, self._new_declarations())
            return [*_references(module), *by_name]
        selection.compete(selection.definitions)
        _take_for_assembly(selection, module)
        return _references(module) + self._new_declarations()  # the former fix the order

    def _selection(self, module: InputFile) -> Selection:
        if module not in self.selections:
            given = self._destination, self._input_for(module), self._options
            if module in self._modules:
                self.selections[module] = Selection(*given)
            else:
                self.selections[module] = self._choose(MemberSelection(*given))
        return self.selections[module]

    def _choose(self, member: "MemberSelection") -> "MemberSelection":
        chosen = self._chosen
        rivals = {name: chosen[name] for name in chosen.keys() & member.definitions}
        chosen |= dict.fromkeys(member.definitions, (member,))
        chosen |= {name: (*earlier, member) for name, earlier in rivals.items()}
        member.defined_earlier = rivals if self._options.only_needed else ()
        return member

    def _strong_needs(self) -> list[str]:
        """The names that may pull in a member, which a weak reference does not.

        An entry stays `extern_weak` if the first input had it so, so all the inputs are asked.
        """
        inputs = [input.file.symbols for input in self._destination.inputs]
        return [
            name
            for name, entry in self._destination.entries.items()
            if entry.symbol.linkage != "extern_weak"
            or any(name in symbols and _is_strong_reference(symbols[name]) for symbols in inputs)
        ] + list(self._destination.used_by_name)

    def _libcalls(self) -> list[str]:
        """The functions that code generation may call. lld takes them all, since by the time that
        code is generated it is too late to add IR."""
        from linkplan.ir.tables.libcalls import LIBCALL

        return list(filter(LIBCALL.fullmatch, self._definers.positions))

    def _new_declarations(self) -> list[str]:
        declared = self._destination.declared
        new, self._declarations_seen = declared[self._declarations_seen :], len(declared)
        return [entry.name for entry in new]

    def _definition_count(self) -> int:
        return sum(len(selection.defined) for selection in self.selections.values())


def _take_for_assembly(selection: Selection, module: InputFile) -> None:
    """A member's assembly comes in whole, and so must the definitions that it names."""
    if module.asm and isinstance(selection, MemberSelection):
        named = list(filter(named_in_asm(module).__contains__, selection.definitions))
        selection.compete(named)
        selection.take_listed(named, "its member's assembly names it")


def _is_strong_reference(symbol: Symbol) -> bool:
    return not symbol.is_emitted and symbol.linkage != "extern_weak"


def _references(module: InputFile) -> list[str]:
    """What a linker finds undefined in the module, in the order of its symbol table."""
    kinds = {
        name: SYMBOL_TABLE_ORDER.index(symbol.kind)
        for name, symbol in module.index.items()
        if symbol.linkage == AVAILABLE_EXTERNALLY
        or (symbol.linkage == "external" and symbol.is_declaration)
    }
    return sorted(kinds, key=kinds.__getitem__)


class MemberSelection(Selection):
    """Decides what comes in from one member of a library, once the search has chosen it.

    To a linker, a member that is used is part of the program. So each of its definitions competes
    with any other of its name, whether or not that name is why the member was chosen.
    """

    def __init__(self, destination: Destination, input: Input, options: LinkOptions) -> None:
        super().__init__(destination, input, options)
        self.module = input.file
        self.definitions = [
            name
            for name, symbol in input.file.index.items()
            if symbol.linkage not in _NOT_COMPETING and not symbol.is_declaration
        ]
        self.defined_earlier: Container[str] = ()  # by the members that were chosen before it

    def take_whole(self, needed: str) -> None:
        self._binder.bind(self._symbols.values())
        # If only assembly defines the name, the member has no symbol for it.
        if needed in self.input.entries and needed in self._symbols:
            self._offer_for(self.input.entries[needed], self._symbols[needed])
        self.take_listed(self.definitions, f"its member comes in whole, for `{plain(needed)}`")
        self.take_arrays()

    def compete(self, names: Iterable[str]) -> None:
        """Offers the member's definition of each of these names that the destination has."""
        for name in self._destination.externals_among(names):
            self._compete(self._symbols[name])
        self.take_arrays()

    def _compete(self, symbol: Symbol) -> None:
        entry = self._destination.find(symbol) or self._destination.used_by_name.get(symbol.name)
        if entry is None or symbol.name in self._decided:
            return
        if entry.symbol.is_declaration and not self._options.only_needed:
            return
        self._binder.bind([symbol])
        if is_strong(entry.symbol) and is_strong(symbol):
            self._decided.add(symbol.name)
            reason = "a library replaces no strong definition"
            self._recorder.lost(symbol, entry.symbol, reason)
            return
        self._binder.reconcile(symbol, entry)
        if entry.symbol.is_declaration:
            self._offer_for(entry, symbol)
        else:
            self._offer(symbol, f"its member is used, and it beats a {entry.symbol.linkage} one")

    def note_unneeded(self) -> None:
        """Does nothing, since a member leaves behind no definition that would have won."""

    def _wins(self, symbol: Symbol, existing: Entry, *, keep_both: bool) -> bool:
        linkage = existing.symbol.linkage
        if symbol.linkage in WEAK_LINKAGES and linkage in LINKONCE_LINKAGES:
            # Unlike llvm-link, lld keeps the first. It may then no longer be discarded.
            existing.symbol = existing.symbol._replace(linkage=linkage.replace("linkonce", "weak"))
        return super()._wins(symbol, existing, keep_both=keep_both)

    def _comes_when_used(self, symbol: Symbol, entry: Entry | None) -> bool:
        if gives_way(symbol) and symbol.name in self.defined_earlier:
            return False  # it stays a declaration until the search offers each in turn
        return super()._comes_when_used(symbol, entry)

    def _keep_alias_target(self, target: Symbol, alias: Entry) -> None:
        if is_strong(target):  # or the alias would get a copy of what is about to win
            self._compete(target)
        super()._keep_alias_target(target, alias)
