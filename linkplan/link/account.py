"""Writes down what becomes of one source's symbols: journal events, warnings and errors."""

from linkplan.diagnostics import error, warning
from linkplan.ir.module import Symbol
from linkplan.ir.names import plain
from linkplan.journal.events import Clashed, LeftBehind, Linked, Lost
from linkplan.link.destination import Arrival, Destination


class Account:
    def __init__(self, destination: Destination, arrival: Arrival) -> None:
        self._destination, self._log = destination, destination.log
        self._source = arrival.module.name, arrival.edge

    def linked(self, name: str, symbol: Symbol, reason: str, needed_by: str = "") -> None:
        if not self._log.keeps_events:
            return
        user = needed_by and plain(needed_by)
        source, edge = self._source
        self._log.events.append(Linked(plain(name), source, edge, str(symbol.origin), reason, user))

    def left_behind(self, symbol: Symbol, reason: str) -> None:
        self._log.record(LeftBehind(plain(symbol.name), *self._source, str(symbol.origin), reason))

    def lost(self, loser: Symbol, winner: Symbol | None, reason: str) -> None:
        """A member of a losing comdat may have no counterpart in the winning one."""
        if winner is None or winner.is_declaration:
            self.left_behind(loser, reason)
        else:
            origins = str(loser.origin), str(winner.origin)
            self._log.record(Lost(plain(loser.name), *self._source, *origins, reason))

    def warn_of_two_comdats(self, first: Symbol, second: Symbol) -> None:
        self._log.warn(
            warning(
                "comdat-mismatch",
                f"`{plain(second.name)}` is in two different comdats",
                second.origin,
                notes=[f"in `{plain(each.comdat)}` at {each.origin}" for each in (first, second)],
                help="build both modules with the same compiler and flags",
            )
        )

    def refuse_duplicate(self, first: Symbol, second: Symbol) -> None:
        origins = str(second.origin), str(first.origin)
        reason = "neither gives way to the other"
        self._log.record(Clashed(plain(second.name), *self._source, *origins, reason))
        into = self._destination.arrivals[0].module.name
        notes = [f"first in {first.origin}, again in {second.origin}"]
        if first.origin == second.origin and first.body == second.body:
            notes.append(f"{first.origin.file} is given twice, or arrives by two paths")
        self._destination.errors.append(
            error(
                "duplicate-symbol",
                f"`{plain(second.name)}` is defined twice in `{into}`",
                second.origin,
                notes=notes,
                help="add `duplicates: override` or `duplicates: keep-first` to pick a winner",
            )
        )
