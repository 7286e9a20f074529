"""One module's tables in the HTML report. The page's script searches, filters and draws them."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from itertools import chain, repeat
from typing import NamedTuple

from linkplan.journal import events
from linkplan.report.histories import Histories, History
from linkplan.report.overview import ModuleOverview
from linkplan.report.phrases import byte_size, listed

Row = Sequence[str]


class Table(NamedTuple):
    """`columns` maps each heading to the way that report.js draws its cells."""

    title: str
    columns: dict[str, str]
    rows: list[Row]


def tables(module: ModuleOverview) -> list[Table]:
    every = (_symbols, _edges, _types, _imports, _inlining, _target, _passes)
    return [table for table in (make(module) for make in every) if table.rows]


def _symbols(module: ModuleOverview) -> Table:
    columns = {"symbol": "name", "state": "badge", "kind": "choice", "linkage": "choice"}
    columns |= {"origin": "name", "why": "prose"}
    histories = sorted(Histories(module.record).all, key=_prominence)
    rows: list[Row] = []
    for history in histories:
        kind, linkage = (
            (history.symbol.kind, history.symbol.linkage) if history.symbol else ("", "")
        )
        rows.append((history.names[-1], history.fate, kind, linkage, history.origin, _why(history)))
    return Table("Symbols", columns, rows)


def _prominence(history: History) -> tuple[int, bool, str]:
    """What the module has comes first, but thousands of string literals do not."""
    fates = ("defined", "declared", "lost", "dropped", "left behind")
    is_private = bool(history.symbol and history.symbol.linkage == "private")
    return fates.index(history.fate), is_private, history.names[-1]


def _why(history: History) -> str:
    clauses = []
    if arrival := history.arrival:
        # The origin has a column of its own, and often names the source.
        is_direct = arrival.source in (arrival.origin, arrival.origin.rpartition(":")[0])
        source = "" if is_direct else f"from {arrival.source} "
        user = f"for `{arrival.needed_by}`" if arrival.needed_by else ""
        clauses.append(f"{(source + user).strip()}: {arrival.reason}".removeprefix(": "))
    for change in history.changes:
        match change:
            case events.Renamed():
                clauses.append(f"was `{change.old_name}`: {change.reason}")
            case events.LinkageChanged():
                clauses.append(f"was {change.old}: {change.reason}")
            case events.Lost():
                clauses.append(f"lost to {change.winner}: {change.reason}")
            case events.LeftBehind():
                clauses.append(f"left in {change.source}: {change.reason}")
            case events.Dropped():
                clauses.append(f"dropped: {change.reason}")
    return "\n".join(clauses) or ("the module's own" if history.fate == "defined" else "")


def _edges(module: ModuleOverview) -> Table:
    columns = {"kind": "choice", "from": "name", "options": "prose", "came in": "prose"}
    columns |= {"left behind": "number", "in the plan": "name"}
    rows: list[Row] = [
        (
            edge.kind,
            listed(edge.sources),
            edge.options,
            listed(symbols),
            str(left),
            str(edge.place or ""),
        )
        for edge, symbols, left in module.arrivals
    ]
    return Table("Edges", columns, rows)


def _types(module: ModuleOverview) -> Table:
    columns = {"type": "name", "of": "name", "action": "badge", "becomes": "name", "why": "prose"}
    rows: list[Row] = [
        (f"%{each.name}", each.source, each.action, f"%{each.becomes}", each.reason)
        for each in module.all_of(events.TypeMapped)
    ]
    return Table("Types", columns, rows)


def _imports(module: ModuleOverview) -> Table:
    columns = {"candidate": "tree", "verdict": "badge", "cost and limit": "meter"}
    columns |= {"defined in": "name", "why": "prose"}
    rows: list[Row] = []
    for depth, each in _import_tree(module.all_of(events.ImportVerdict)):
        cost = f"{each.cost} / {each.limit}" if each.source else ""
        rows.append((f"{depth} {each.symbol}", each.verdict, cost, each.source, each.reason))
    return Table("Imports", columns, rows)


def _import_tree(
    verdicts: list[events.ImportVerdict],
) -> Iterator[tuple[int, events.ImportVerdict]]:
    """Each verdict once, with its depth, below the candidate that asked for it."""
    asked = defaultdict(list)
    for verdict in verdicts:
        asked[verdict.edge, verdict.asked_by].append(verdict)
    for key in sorted(asked, key=lambda key: bool(key[1])):
        stack = [(0, verdict) for verdict in asked.pop(key, [])[::-1]]
        while stack:
            depth, verdict = stack.pop()
            yield depth, verdict
            stack += [
                (depth + 1, each) for each in asked.pop((verdict.edge, verdict.symbol), [])[::-1]
            ]


def _inlining(module: ModuleOverview) -> Table:
    columns = {
        "callee": "name",
        "caller": "name",
        "verdict": "badge",
        "calls": "number",
        "why": "prose",
    }
    rows: list[Row] = [
        (
            call.callee,
            call.caller,
            "inlined" if call.inlined else "not inlined",
            str(count),
            call.reason,
        )
        for call, count in Counter(module.all_of(events.InlineVerdict)).items()
    ]
    return Table("Inlining", columns, rows)


def _target(module: ModuleOverview) -> Table:
    columns = {"setting": "choice", "value": "name", "from": "prose", "applies to": "prose"}
    rows: list[Row] = [
        (each.setting, each.value, each.came_from, listed(each.symbols, 8) or "the whole module")
        for each in module.all_of(events.TargetSetting)
    ]
    return Table("Target", columns, rows)


def _passes(module: ModuleOverview) -> Table:
    columns = {"pass": "name", "before": "number", "after": "number", "change": "number"}
    columns |= {"time": "number", "why": "prose"}
    rows: list[Row] = []
    times = [f"{seconds * 1000:,.1f} ms" for seconds in module.record.pass_seconds]
    for (name, reason, before, after), time in zip(
        module.passes, chain(times, repeat("")), strict=False
    ):
        change = f"{after / before - 1:+.1%}" if before and after != before else ""
        rows.append((name, byte_size(before), byte_size(after), change, time, reason))
    return Table("Passes", columns, rows)
