"""The rows of the answer: each function that the queries call, and what a what-if would change."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from linkplan.link.importing.search_path import c_function
from linkplan.postgres.outcomes import JitOutcome, JitOutcomes


class Row(NamedTuple):
    """A function, and the queries in which it fares alike. Only a what-if has a `before`."""

    symbol: str
    before: JitOutcome | None
    after: JitOutcome | None  # either is None where the function does not exist
    queries: list[int]  # their numbers, from 1

    @property
    def verdicts(self) -> tuple[object, object]:
        return self.before and self.before.verdicts, self.after and self.after.verdicts

    @property
    def is_loss(self) -> bool:
        """Whether it, or a function that was inlined with it, stops being imported or inlined."""
        if not (self.before and self.after):
            return False
        called = {call.function for call in self.after.calls}
        return self.after.rank < self.before.rank or bool(called & self.before.inlined_callees)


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
    every_row = (
        Row(symbol, old.get(symbol), new.get(symbol), [number])
        for number, (old, new) in enumerate(zip(before, after, strict=True), 1)
        for symbol in {**old, **new}
    )
    rows = _merged(row for row in every_row if row.verdicts[0] != row.verdicts[1])
    return sorted(
        rows, key=lambda row: (not row.is_loss, None in row.verdicts, c_function(row.symbol))
    )


def _merged(rows: Iterable[Row]) -> Iterable[Row]:
    """One row for all the queries in which a function has the same verdicts."""
    alike: dict[object, Row] = {}
    for row in rows:
        first = alike.setdefault((row.symbol, row.verdicts), row._replace(queries=[]))
        first.queries.extend(row.queries)
    return alike.values()
