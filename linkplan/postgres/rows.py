"""The answer as values: what became of each function that a query calls, and what would change."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import chain
from typing import Literal, NamedTuple

from linkplan.ir.module import Module
from linkplan.ir.names import stem
from linkplan.journal.events import ImportVerdict, InlineVerdict
from linkplan.journal.record import ModuleRecord
from linkplan.link.importing.search_path import c_function
from linkplan.passes.inlining.remarks import CONFLICTING_WRAPPER
from linkplan.postgres.calls import OptimizedQuery

# How it is known what is inlined: from the server's optimised dump, from `opt`, from the fact that
# no extension's function ever is, or not at all.
Inlining = Literal["seen", "predicted", "never", "unknown"]

_BEHIND_A_WRAPPER = "still called: its wrapper has conflicting attributes"
_NOT_TRIED = "the server does not try to import it"


class RemainingCall(NamedTuple):
    """A call that an inlined function leaves in the query."""

    function: str
    always: bool
    reason: str
    cure: str


class JitOutcome(NamedTuple):
    """What the JIT does with one function that a query calls."""

    imported: bool
    inlined: bool | None  # None if it is not known
    reason: str = ""
    cure: str = ""
    calls: tuple[RemainingCall, ...] = ()
    inlined_callees: frozenset[str] = frozenset()

    @property
    def verdicts(self) -> tuple[object, ...]:
        """A what-if shows a row if these differ. The wrapper is the only reason among them."""
        called = frozenset(call.function for call in self.calls)
        return self.imported, self.inlined, called, self.reason.endswith(CONFLICTING_WRAPPER)

    @property
    def rank(self) -> tuple[bool, bool]:
        return self.imported, bool(self.inlined)


JitOutcomes = Mapping[str, JitOutcome]  # of one query, by symbol


class Row(NamedTuple):
    """A function, and the queries in which it fares alike. Only a what-if has a `before`."""

    symbol: str
    before: JitOutcome | None
    after: JitOutcome | None  # either is None where the function does not exist
    queries: list[int]  # their numbers, from 1

    @property
    def is_loss(self) -> bool:
        """Whether it, or a function that was inlined with it, stops being imported or inlined."""
        if not (self.before and self.after):
            return False
        called = {call.function for call in self.after.calls}
        return self.after.rank < self.before.rank or bool(called & self.before.inlined_callees)


def outcomes_in(
    module: ModuleRecord, inlining: Inlining, optimized: Module | None
) -> dict[str, JitOutcome]:
    """Without the `optimized` module, it is not known what an inlined function still calls."""
    imports = {each.symbol: each for each in module.events if isinstance(each, ImportVerdict)}
    calls: dict[str, list[InlineVerdict]] = defaultdict(list)
    for event in module.events:
        if isinstance(event, InlineVerdict):
            calls[event.callee].append(event)
    refusals = {
        name: each.reason for name in calls for each in calls[name][::-1] if not each.inlined
    }
    sources = {c_function(k): v.source for k, v in imports.items() if v.verdict == "imported"}
    query = optimized and OptimizedQuery(optimized, sources, chain(*calls.values()))

    def left_call(name: str, always: bool) -> RemainingCall:
        verdict = imports.get(name)
        refusal = next((why for each, why in refusals.items() if stem(each) == stem(name)), "")
        if verdict and verdict.verdict != "imported" and not refusal:
            return RemainingCall(name, always, verdict.reason, verdict.cure)
        return RemainingCall(name, always, refusal or _NOT_TRIED, "")

    def outcome(verdict: ImportVerdict) -> JitOutcome:
        symbol = verdict.symbol
        if verdict.verdict != "imported":
            return JitOutcome(False, False, verdict.reason, verdict.cure)
        if inlining == "unknown":
            return JitOutcome(True, None)
        if inlining == "never":
            return JitOutcome(True, False, _BEHIND_A_WRAPPER)
        if symbol in refusals:
            return JitOutcome(True, False, f"still called: {refusals[symbol]}")
        if not calls[symbol]:
            return JitOutcome(True, True, "no call of it is left to inline")
        called, inlined = query.callees(c_function(symbol), verdict.source) if query else ({}, ())
        left = sorted(map(left_call, called, called.values()), key=lambda call: not call.always)
        return JitOutcome(True, True, calls=tuple(left), inlined_callees=frozenset(inlined))

    return {symbol: outcome(each) for symbol, each in imports.items() if not each.asked_by}


def worst(modules: Iterable[JitOutcomes]) -> dict[str, JitOutcome]:
    """Each function's worst outcome in the modules of one query."""
    found: dict[str, JitOutcome] = {}
    for outcomes in modules:
        for symbol, outcome in outcomes.items():
            found[symbol] = min(found.get(symbol, outcome), outcome, key=lambda each: each.rank)
    return found


def rows_of(queries: Sequence[JitOutcomes]) -> list[Row]:
    """The table's rows, with the functions that are not inlined first."""
    rows = _merged(
        Row(symbol, None, outcome, [number])
        for number, outcomes in enumerate(queries, 1)
        for symbol, outcome in outcomes.items()
    )
    return sorted(rows, key=lambda row: (row.after and row.after.rank, c_function(row.symbol)))


def changed_rows(before: Sequence[JitOutcomes], after: Sequence[JitOutcomes]) -> list[Row]:
    """The rows of a what-if: the losses first, and last the functions that one side lacks."""
    rows = _merged(
        row
        for number, (old, new) in enumerate(zip(before, after, strict=True), 1)
        for symbol in {**old, **new}
        for row in [Row(symbol, old.get(symbol), new.get(symbol), [number])]
        if len(set(_verdicts(row))) > 1
    )
    return sorted(
        rows, key=lambda row: (not row.is_loss, None in _verdicts(row), c_function(row.symbol))
    )


def _merged(rows: Iterable[Row]) -> Iterator[Row]:
    alike: dict[object, Row] = {}
    for row in rows:
        first = alike.setdefault((row.symbol, _verdicts(row)), row)
        if first is not row:
            first.queries.extend(row.queries)
    return iter(alike.values())


def _verdicts(row: Row) -> tuple[object, object]:
    return row.before and row.before.verdicts, row.after and row.after.verdicts
