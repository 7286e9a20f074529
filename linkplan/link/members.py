"""Decides what comes in from one member of a library, once the search has chosen it.

To a linker, a member that is used is part of the program. So each of its definitions competes
with its namesake, whether or not that name is why the member was chosen.
"""

from collections.abc import Container, Iterable

from linkplan.ir.module import LINKONCE_LINKAGES, WEAK_LINKAGES, Symbol
from linkplan.ir.names import plain
from linkplan.link.destination import Arrival, Destination, Entry
from linkplan.link.options import LinkOptions
from linkplan.link.resolution import gives_way, is_strong
from linkplan.link.selection import Selection


class MemberSelection(Selection):
    def __init__(
        self,
        destination: Destination,
        arrival: Arrival,
        options: LinkOptions,
        defined_earlier: Container[str],
    ) -> None:
        """`defined_earlier` has the names that members which were chosen before this define."""
        super().__init__(destination, arrival, options)
        self.module = arrival.module
        self._defined_earlier = defined_earlier

    def take_whole(self, needed: str, definitions: Iterable[str]) -> None:
        self._namesakes.tie(self._symbols.values())
        if (
            needed in self._arrival.entries and needed in self._symbols
        ):  # it is not, if only assembly defines it
            self._offer_for(self._arrival.entries[needed], self._symbols[needed])
        self.take(definitions, f"its member comes in whole, for `{plain(needed)}`")
        self.take_arrays()

    def compete(self, names: Iterable[str]) -> None:
        """Offers those of these definitions that have a namesake in the destination."""
        for name in filter(self._destination.external, names):
            self._compete(self._symbols[name])
        self.take_arrays()

    def _compete(self, symbol: Symbol) -> None:
        entry = self._destination.find(symbol) or self._destination.used_by_name.get(symbol.name)
        if entry is None or symbol.name in self._decided:
            return
        if entry.symbol.is_declaration and not self._options.only_needed:
            return
        self._namesakes.tie([symbol])
        if is_strong(entry.symbol) and is_strong(symbol):
            self._decided.add(symbol.name)
            reason = "a library replaces no strong definition"
            self._account.lost(symbol, entry.symbol, reason)
            return
        self._namesakes.reconcile(symbol, entry)
        if entry.symbol.is_declaration:
            self._offer_for(entry, symbol)
        else:
            self._offer(symbol, f"its member is used, and it beats a {entry.symbol.linkage} one")

    def note_unneeded(self) -> None:
        """A member leaves nothing behind that would have won."""

    def _wins(self, symbol: Symbol, existing: Entry, *, keep_both: bool) -> bool:
        linkage = existing.symbol.linkage
        if symbol.linkage in WEAK_LINKAGES and linkage in LINKONCE_LINKAGES:
            # Unlike llvm-link, lld keeps the first. It may then no longer be discarded.
            existing.symbol = existing.symbol._replace(linkage=linkage.replace("linkonce", "weak"))
        return super()._wins(symbol, existing, keep_both=keep_both)

    def _comes_when_used(self, symbol: Symbol, entry: Entry | None) -> bool:
        if gives_way(symbol) and symbol.name in self._defined_earlier:
            return False  # it stays a declaration until the search offers each in turn
        return super()._comes_when_used(symbol, entry)

    def _secure_target(self, target: Symbol, alias: Entry) -> None:
        if is_strong(target):  # or the alias would get a copy of what is about to win
            self._compete(target)
        super()._secure_target(target, alias)
