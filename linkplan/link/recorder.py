"""Writes down what becomes of one source's symbols: journal events, warnings and errors."""

from collections.abc import Set
from itertools import filterfalse

from linkplan.diagnostics import error, warning
from linkplan.ir.module import DISCARDABLE_LINKAGES, LINKONCE_LINKAGES, Symbol
from linkplan.ir.names import plain
from linkplan.journal.events import Clashed, LeftBehind, Linked, Lost
from linkplan.link.destination import Destination, Entry, Input
from linkplan.link.resolution import gives_way


class Recorder:
    def __init__(self, destination: Destination, input: Input) -> None:
        self._destination, self._input, self._log = destination, input, destination.log
        self._source = input.file.name, input.edge

    def linked(
        self, name: str, symbol: Symbol, reason: str, needed_by: Entry | None = None
    ) -> None:
        if not self._log.keeps_events:
            return
        user = plain(needed_by.name) if needed_by else ""
        source, edge = self._source
        self._log.events.append(Linked(plain(name), source, edge, str(symbol.origin), reason, user))

    def left_behind(self, symbol: Symbol, reason: str) -> None:
        self._log.record(LeftBehind(plain(symbol.name), *self._source, str(symbol.origin), reason))

    def lost(self, loser: Symbol, winner: Symbol | None, reason: str) -> None:
        """Records a losing definition. A member of a losing comdat may have no `winner`."""
        if winner is None or winner.is_declaration:
            self.left_behind(loser, reason)
        else:
            origins = str(loser.origin), str(winner.origin)
            self._log.record(Lost(plain(loser.name), *self._source, *origins, reason))

    def note_passed_over(self) -> None:
        """Records the discardable definitions that nothing used, when a source is linked whole."""
        symbols = self._input.file.symbols
        for name in filterfalse(self._input.entries.__contains__, symbols):
            if (symbol := symbols[name]).linkage in DISCARDABLE_LINKAGES:
                reason = f"it is {symbol.linkage}, and nothing had used it when its source came"
                self.left_behind(symbol, reason)
                if symbol.linkage in LINKONCE_LINKAGES:
                    self._destination.passed_over.setdefault(name, symbol)

    def note_unneeded(self, decided: Set[str]) -> None:
        """Notes the strong definitions that `only-needed` leaves, where a linker would not."""
        file = self._input.file
        self._destination.unneeded.append((file, frozenset(decided)))
        for strong in self._destination.strong_rivals(file, decided):
            entry = self._destination.find(strong)
            if entry and gives_way(entry.symbol):
                reason = f"`only-needed` replaces no definition, even a {entry.symbol.linkage} one"
                self.lost(strong, entry.symbol, reason)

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

    def refuse_duplicate(self, existing: Entry, second: Symbol) -> None:
        first = existing.input.file.definition(existing.symbol)
        origins = str(second.origin), str(first.origin)
        reason = "neither gives way to the other"
        self._log.record(Clashed(plain(second.name), *self._source, *origins, reason))
        into = self._destination.inputs[0].file.name
        notes = [f"first in {first.origin}, again in {second.origin}"]
        if first.origin == second.origin and first.body == self._input.file.body(second):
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
