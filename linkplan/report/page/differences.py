"""Which cells of one module's tables are not the same in every run of a matrix."""

from collections import Counter, defaultdict
from collections.abc import Iterator

from linkplan.report.page.tables import Cell, Row, Table
from linkplan.report.phrases import listed

# Each value that a cell has, with the runs that have it. None is for runs without the row.
Variants = list[tuple[Cell | None, str]]
Differences = dict[int, dict[int, Variants]]  # by row, then by column
RowKey = tuple[object, ...]


def differences(runs: list[tuple[str, list[Table]]]) -> list[list[Differences]]:
    """Given each run's title and tables, the differences of each of those tables."""
    marks: list[list[Differences]] = [[{} for _ in tables] for _, tables in runs]
    if len(runs) < 2:
        return marks
    titles = [title for title, _ in runs]
    places: dict[RowKey, list[tuple[Differences, int]]] = defaultdict(list)
    versions: dict[RowKey, dict[str, Row]] = defaultdict(dict)
    for (title, tables), its_marks in zip(runs, marks, strict=True):
        for table, marked in zip(tables, its_marks, strict=True):
            for number, (key, row) in enumerate(_keyed(table)):
                places[key].append((marked, number))
                versions[key][title] = row
    for key, rows in versions.items():
        if variants := _variants(rows, titles):
            for marked, number in places[key]:
                marked[number] = variants
    return marks


def _keyed(table: Table) -> Iterator[tuple[RowKey, Row]]:
    """Each row, without its time, under what identifies it in every run."""
    kinds = list(table.columns.values())
    seen: Counter[RowKey] = Counter()
    for row in table.rows:
        subject = (table.title, *row[: table.key_columns])
        seen[subject] += 1
        cells = tuple("" if kind == "time" else cell for kind, cell in zip(kinds, row, strict=True))
        yield (subject, seen[subject]), cells


def _variants(rows: dict[str, Row], titles: list[str]) -> dict[int, Variants]:
    variants: dict[int, Variants] = {}
    if len(set(rows.values())) > 1:
        for column, cells in enumerate(zip(*rows.values(), strict=True)):
            runs = defaultdict(list)
            for title, cell in zip(rows, cells, strict=True):
                runs[cell].append(title)
            if len(runs) > 1:
                variants[column] = [(cell, listed(those)) for cell, those in runs.items()]
    if len(rows) < len(titles):
        variants[0] = [(None, listed([title for title in titles if title not in rows]))]
    return variants
