"""How one module differs between the runs of a matrix.

The tables are compared here, row by row. What differs in the IR itself was found by the comparison
behind `linkplan diff`, and is in the journal.
"""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator, Mapping
from dataclasses import dataclass, field
from operator import itemgetter
from typing import NamedTuple

from linkplan.journal.record import Difference
from linkplan.report.page.tables import Cell, Table, TableRow
from linkplan.report.phrases import listed

MOST_LINES = 200  # of one difference

_UNORDERED_KINDS = ("symbols", "scope", "modules")


class RunVersion(NamedTuple):
    """The module in one run."""

    title: str  # the run's
    tables: list[Table]  # the same ones in every run, some of them empty
    differences: list[Difference]  # from the first run's IR


@dataclass
class RowMarks:
    """How a row differs in the other runs."""

    # By column, each other value that the cell has, with the runs that have it.
    values: dict[int, list[tuple[Cell, str]]] = field(default_factory=dict)
    absent_in: str = ""
    only_in: str = ""  # for a row that this run lacks, and that is shown from another
    changed_in: str = ""  # the runs in which the symbol's IR is different


class MarkedTable(NamedTuple):
    table: Table
    marks: dict[int, RowMarks]  # by row


def compared_tables(versions: list[RunVersion]) -> list[list[MarkedTable]]:
    """For each run, those of its tables that have rows, with their marks."""
    marked = [[MarkedTable(table, {}) for table in version.tables] for version in versions]
    if len(versions) > 1:
        titles = [version.title for version in versions]
        for same_tables in zip(*marked, strict=True):
            _mark_rows(list(same_tables), titles)
        for run, tables in enumerate(marked):
            _mark_changed_symbols(tables[0], run, versions)
            tables.insert(1, _differences_table(run, versions))
    return [[each for each in tables if each.table.rows] for tables in marked]


def _mark_rows(tables: list[MarkedTable], titles: list[str]) -> None:
    """`tables` has one table in each run. A row that a run lacks may be added to its table."""
    compared = [[_as_compared(table, row) for row in table.rows] for table, _ in tables]
    for numbers in _matching_rows(compared, tables[0].table):
        rows = {run: compared[run][number] for run, number in numbers.items()}
        if len(rows) == len(tables) and len({*rows.values()}) == 1:
            continue
        having = _listed_runs([titles[run] for run in rows])
        lacking = _listed_runs([title for run, title in enumerate(titles) if run not in rows])
        for run, (table, marks) in enumerate(tables):
            if run in rows:
                marks[numbers[run]] = RowMarks(_other_values(run, rows, titles), absent_in=lacking)
            elif table.shows_rows_of_other_runs:
                other_run, number = next(iter(numbers.items()))
                marks[len(table.rows)] = RowMarks(only_in=having)
                table.rows.append(_as_absent(table, tables[other_run].table.rows[number]))


def _as_compared(table: Table, row: TableRow) -> TableRow:
    """The row without what is no difference: its times, and the order within its lists."""

    def cell(kind: str, value: Cell) -> Cell:
        if kind in _UNORDERED_KINDS and isinstance(value, tuple):
            return tuple(sorted(value))
        return "" if kind == "time" else value

    return tuple(map(cell, table.columns.values(), row))


def _as_absent(table: Table, row: TableRow) -> TableRow:
    """A symbol's state in another run would read as its state in this one."""
    return tuple(
        "absent" if title == "state" else cell
        for title, cell in zip(table.columns, row, strict=True)
    )


def _matching_rows(rows_by_run: list[list[TableRow]], table: Table) -> list[dict[int, int]]:
    """Groups of rows that are about the same thing. Each gives a row's number by its run.

    Equal rows match first, and then those that agree in each of the table's `keys` in turn.
    """
    titles = list(table.columns)
    keys: list[Callable[[TableRow], Hashable]] = [tuple]
    keys += [itemgetter(*map(titles.index, key)) for key in table.keys or [titles[:1]]]
    groups: list[dict[int, int]] = []
    groups_by_key: list[dict[Hashable, list[int]]] = [defaultdict(list) for _ in keys]
    for run, rows in enumerate(rows_by_run):
        group_of: dict[int, int] = {}
        for key, known in zip(keys, groups_by_key, strict=True):
            candidates = {value: iter(numbers) for value, numbers in known.items()}
            for number, row in enumerate(rows):
                if number not in group_of:
                    free = (one for one in candidates.get(key(row), ()) if run not in groups[one])
                    if (group := next(free, None)) is not None:
                        group_of[number], groups[group][run] = group, number
        for number, row in enumerate(rows):
            if number not in group_of:
                group_of[number] = len(groups)
                groups.append({run: number})
            for key, known in zip(keys, groups_by_key, strict=True):
                known[key(row)].append(group_of[number])
    return groups


def _other_values(
    run: int, rows: Mapping[int, TableRow], titles: list[str]
) -> dict[int, list[tuple[Cell, str]]]:
    values = {}
    for column, own in enumerate(rows[run]):
        others = defaultdict(list)
        for other_run, row in rows.items():
            if row[column] != own:
                others[row[column]].append(titles[other_run])
        if others:
            values[column] = [(cell, _listed_runs(runs)) for cell, runs in others.items()]
    return values


def _mark_changed_symbols(symbols: MarkedTable, run: int, versions: list[RunVersion]) -> None:
    """Marks each symbol with the runs in which its IR is different.

    Each run was compared only with the first. Two runs agree if they differ from it equally.
    """
    changes = [{d.name: d for d in each.differences if d.kind != "module"} for each in versions]
    in_first = {d.name for each in changes for d in each.values() if d.change != "added"}
    for number, (name, state, *_) in enumerate(symbols.table.rows):
        if state not in ("defined", "declared"):
            continue
        own, runs = changes[run].get(str(name)), []
        for version, its_changes in zip(versions, changes, strict=True):
            other = its_changes.get(str(name))
            has_it = other.change != "removed" if other else name in in_first
            if has_it and other != own:
                runs.append(version.title)
        if runs:
            symbols.marks.setdefault(number, RowMarks()).changed_in = _listed_runs(runs)


def _differences_table(run: int, versions: list[RunVersion]) -> MarkedTable:
    """The first run shows every other run's differences from it, and those show their own."""
    runs_with = defaultdict(list)
    for version in versions:
        for difference in version.differences:
            runs_with[difference].append(version.title)
    columns = {"symbol": "symbol", "change": "badge", "run": "choice"}
    columns |= {f"compared with {versions[0].title}": "diff"}
    rows: list[TableRow] = [
        (each.name, each.change, _listed_runs(runs_with[each]), tuple(_lines(each)))
        for each in (versions[run].differences if run else runs_with)
    ]
    return MarkedTable(Table("Differences", columns, rows), {})


def _lines(difference: Difference) -> Iterator[str]:
    yield from (f"{mark} {text}" for mark, text in difference.edits[:MOST_LINES])
    if (rest := len(difference.edits) - MOST_LINES) > 0:
        yield f"  ... {rest:,} more lines"


def _listed_runs(titles: list[str]) -> str:
    """A title such as `cpu=a, level=2` has commas of its own, so semicolons come between those."""
    return listed(titles, separator="; " if any(", " in title for title in titles) else ", ")
