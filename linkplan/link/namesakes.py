"""Ties one source's symbols and comdats to those of the same name in the destination.

Whichever of two tied symbols wins, their struct types merge and their properties are reconciled.
"""

from collections.abc import Iterable

from linkplan.ir.contents.constants import element_type
from linkplan.ir.module import LOCAL_LINKAGES, Symbol
from linkplan.link.comdats import Choice, settle_comdat
from linkplan.link.destination import Arrival, Destination, Entry
from linkplan.link.resolution import reconcile


class Namesakes:
    def __init__(self, destination: Destination, arrival: Arrival, only_fills_gaps: bool) -> None:
        self._destination, self._arrival = destination, arrival
        self._only_fills_gaps = only_fills_gaps
        self.reconciled: dict[str, Symbol] = {}  # the source's symbols, as they must be to win
        self._comdats: dict[str, Choice] = {}

    def tie(self, symbols: Iterable[Symbol]) -> None:
        """Those that have a namesake. Each one's comdat is settled first."""
        entries, find = self._arrival.entries, self._destination.find
        for symbol in symbols:
            if symbol.comdat:
                self.settle_comdat(symbol.comdat)
            entry = None if symbol.linkage in LOCAL_LINKAGES else find(symbol)
            if entry is None or symbol.name in entries or symbol.is_intrinsic:
                continue
            entries[symbol.name] = entry
            if "§" in symbol.parameters or "§" in symbol.type:
                self._meet(symbol, entry)
            is_unneeded = self._only_fills_gaps and entry.symbol.content is not None
            if symbol.linkage != "appending" and not is_unneeded:
                self.reconcile(symbol, entry)

    def settle_comdat(self, name: str) -> Choice:
        if name not in self._comdats:
            self._comdats[name] = settle_comdat(self._destination, self._arrival, name)
        return self._comdats[name]

    def reconcile(self, symbol: Symbol, entry: Entry) -> None:
        entry.symbol, self.reconciled[symbol.name] = reconcile(entry.symbol, symbol)

    def _meet(self, symbol: Symbol, entry: Entry) -> None:
        structs, ours, theirs = self._arrival.structs, symbol.value_type, entry.symbol
        if structs.knows(ours):
            return
        if symbol.linkage == theirs.linkage == "appending":  # lengths may differ
            types = element_type(symbol), element_type(theirs)
        else:
            types = ours, theirs.value_type
        structs.meet(*types, entry.arrival.structs, symbol.name)
