"""The answer as a table: a row for each function that the query calls."""

import textwrap
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from linkplan.diagnostics import printable
from linkplan.journal.events import ImportVerdict, InlineVerdict
from linkplan.journal.record import ModuleRecord
from linkplan.link.importing.search_path import c_function

_NARROWEST_REASON = 40


class Row(NamedTuple):
    symbol: str
    imported: bool
    inlined: bool | None  # None if it is not known
    reason: str = ""
    cure: str = ""


def rows_of(module: ModuleRecord, *, is_optimized: bool) -> Iterator[Row]:
    imports = (each for each in module.events if isinstance(each, ImportVerdict))
    inlining = [each for each in module.events if isinstance(each, InlineVerdict)]
    last_verdicts = {each.symbol: each for each in imports if not each.asked_by}
    for symbol, last in last_verdicts.items():
        calls = [call for call in inlining if call.callee == symbol]
        if last.verdict != "imported":
            yield Row(symbol, False, False, last.reason, last.cure)
        elif not is_optimized:
            yield Row(symbol, True, None)
        elif refusals := [call for call in calls if not call.inlined]:
            yield Row(symbol, True, False, f"still called: {refusals[0].reason}")
        else:
            yield Row(symbol, True, True, "" if calls else "no call of it is left to inline")


def merged(rows: Sequence[Row]) -> list[Row]:
    """Each function once, with its worst outcome; the functions that stay calls come first."""
    ranked = sorted(rows, key=lambda row: (row.imported, bool(row.inlined), c_function(row.symbol)))
    worst: dict[str, Row] = {}
    for row in ranked:
        worst.setdefault(row.symbol, row)
    return list(worst.values())


def table(rows: Sequence[Row], sql_names: Mapping[str, str], width: int | None) -> Iterator[str]:
    """With a `width`, the last column is wrapped to fit."""
    answers = {True: "yes", False: "no", None: "?"}
    cells = [["function", "in SQL", "imported", "inlined", "why not, and the cure"]]
    for symbol, imported, inlined, reason, cure in rows:
        why = f"{reason}. Cure: {cure}" if cure else reason
        sql = sql_names.get(symbol, "")
        cells.append([c_function(symbol), sql, answers[imported], answers[inlined], why])
    shown = [list(map(printable, line if sql_names else line[:1] + line[2:])) for line in cells]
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
