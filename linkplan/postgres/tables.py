"""The rows of the answer, as a table for people and as JSON for programs."""

import textwrap
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

from linkplan.diagnostics import printable
from linkplan.link.importing.search_path import c_function
from linkplan.postgres.catalog import SqlFunction
from linkplan.postgres.outcomes import JitOutcome, JitOutcomes, RemainingCall
from linkplan.report.phrases import listed

_NARROWEST_REASON = 40
_MOST_CALLS = 3  # that are shown with their reasons
_WIDEST_SQL = 44  # a longer name would push every row's reason off the screen
_ANSWERS = {True: "yes", False: "no", None: "?"}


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


def table(
    rows: Sequence[Row],
    functions: Mapping[str, SqlFunction],
    hidden: Sequence[str],
    width: int | None,
    *,
    is_what_if: bool,
) -> Iterator[str]:
    """The lines of the table, less the `hidden` columns. The last column wraps at `width`."""
    last = "why" if is_what_if else "why not, and the cure"
    cells = [["function", "in SQL", "queries", "imported", "inlined", last]]
    for row in rows:
        sides = [row.before, row.after] if is_what_if else [row.after]
        imported = [_ANSWERS[side.imported] if side else "absent" for side in sides]
        inlined = [_ANSWERS[side.inlined] if side else "absent" for side in sides]
        cells.append(
            [
                c_function(row.symbol),
                _briefly(functions[row.symbol].uses) if row.symbol in functions else "",
                listed(list(map(str, row.queries))),
                *(" -> ".join(dict.fromkeys(each)) for each in (imported, inlined)),
                _change(row) if is_what_if else _explanation(row.after),
            ]
        )
    columns = [column for column in zip(*cells, strict=True) if column[0] not in hidden]
    shown = [list(map(printable, line)) for line in zip(*columns, strict=True)]
    widths = [max(map(len, column)) for column in zip(*shown, strict=True)][:-1]
    for *short, why in shown:
        start = "".join(cell.ljust(size + 2) for cell, size in zip(short, widths, strict=True))
        if not (width and why):
            yield (start + why).rstrip()
        elif width - len(start) >= _NARROWEST_REASON:
            indent = " " * len(start)
            yield from textwrap.wrap(why, width, initial_indent=start, subsequent_indent=indent)
        else:
            yield start.rstrip()
            yield from textwrap.wrap(why, width, initial_indent="    ", subsequent_indent="    ")


def row_as_json(
    row: Row, functions: Mapping[str, SqlFunction], *, is_what_if: bool
) -> dict[str, object]:
    names: dict[str, object] = {
        "function": c_function(row.symbol),
        "symbol": row.symbol,
        "sql": functions[row.symbol].uses if row.symbol in functions else [],
        "queries": row.queries,
    }
    before, after = (side and _outcome_as_json(side) for side in (row.before, row.after))
    if is_what_if:
        return names | {"before": before, "after": after, "loss": row.is_loss}
    return names | (after or {})


def _outcome_as_json(outcome: JitOutcome) -> dict[str, object]:
    imported, inlined, reason, cure, calls, _ = outcome
    fields = {"imported": imported, "inlined": inlined, "reason": reason, "cure": cure}
    return {**fields, "still_calls": [call._asdict() for call in calls]}


def _briefly(uses: Sequence[str]) -> str:
    first = uses[0] if len(uses[0]) <= _WIDEST_SQL else f"{uses[0][: _WIDEST_SQL - 3]}..."
    return first + (f" (+{len(uses) - 1})" if uses[1:] else "")


def _explanation(outcome: JitOutcome | None) -> str:
    if not outcome:
        return ""
    if outcome.calls:
        return f"but it still calls {_calls(outcome.calls)}"
    return f"{outcome.reason}. Cure: {outcome.cure}" if outcome.cure else outcome.reason


def _change(row: Row) -> str:
    _, before, after, _ = row
    if not (before and after):
        return _explanation(after)
    if not (before.inlined and after.inlined):
        now, earlier = _explanation(after).removeprefix("but "), before.reason
    else:
        old, new = ({call.function for call in side.calls} for side in (before, after))
        gained = [call for call in after.calls if call.function not in old]
        lost = [call for call in before.calls if call.function not in new]
        now = f"it calls {_calls(gained)}" if gained else ""
        earlier = f"it called {_calls(lost)}" if lost else ""
    sides = {"Now": now, "Before": earlier}
    return ". ".join(f"{when}: {text}" for when, text in sides.items() if text)


def _calls(calls: Sequence[RemainingCall]) -> str:
    shown = [
        f"`{call.function}`{'' if call.always else ' on some paths'} ({call.reason})"
        for call in calls[:_MOST_CALLS]
    ]
    others = [f"`{call.function}`" for call in calls[_MOST_CALLS:]]
    return "; ".join(shown + ([f"and {listed(others)}"] if others else []))
