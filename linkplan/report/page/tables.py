"""One module's tables in the HTML report. The page's script searches, sorts and draws them."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from itertools import chain, repeat
from typing import NamedTuple

from linkplan.journal import events
from linkplan.report.histories import SymbolHistory
from linkplan.report.story import ModuleIndex

Cell = str | float | tuple[str | int, ...]
TableRow = tuple[Cell, ...]

_STATES = ("clashed", "defined", "came in", "declared", "lost", "dropped", "left behind")


class Table(NamedTuple):
    title: str
    columns: dict[str, str]  # each heading, and its kind in templates/page/cells.js
    rows: list[TableRow]
    # How to find a row's counterpart in another run: it agrees in one of these sets of columns,
    # which are tried in order. With none, it agrees in the first column.
    keys: tuple[tuple[str, ...], ...] = ()
    shows_rows_of_other_runs: bool = True


def tables(module: ModuleIndex) -> list[Table]:
    """Symbols comes first. Some may have no rows."""
    every = [_symbols, _sizes, _inputs, _edges, _sources]
    every += [_types, _imports, _inlining, _target, _passes]
    return [make(module) for make in every]


def _symbols(module: ModuleIndex) -> Table:
    columns = {"symbol": "symbol", "state": "badge", "kind": "choice", "linkage": "choice"}
    columns |= {"origin": "name", "why": "prose"}
    rows: list[TableRow] = []
    for history in sorted(module.histories.all, key=_symbol_order):
        symbol = history.symbol
        kind, linkage = (symbol.kind, symbol.linkage) if symbol else ("", "")
        rows.append(
            (history.names[-1], history.state, kind, linkage, history.origin, _why(history))
        )
    return Table("Symbols", columns, rows, (("symbol", "origin"), ("symbol", "state"), ("symbol",)))


def _symbol_order(history: SymbolHistory) -> tuple[int, bool, str]:
    """The order of the rows. Private symbols go later, since thousands may be string literals."""
    is_private = bool(history.symbol and history.symbol.linkage == "private")
    return _STATES.index(history.state), is_private, history.names[-1]


def _why(history: SymbolHistory) -> str:
    clauses = []
    if linked := history.linked:
        # The origin has a column of its own, and often names the source.
        is_direct = linked.source in (linked.origin, linked.origin.rpartition(":")[0])
        source = "" if is_direct else f"from {linked.source} "
        user = f"for `{linked.needed_by}`" if linked.needed_by else ""
        clauses.append(f"{(source + user).strip()}: {linked.reason}".removeprefix(": "))
    for change in history.changes:
        match change:
            case events.Renamed():
                clauses.append(f"was `{change.old_name}`: {change.reason}")
            case events.LinkageChanged():
                clauses.append(f"was {change.old}: {change.reason}")
            case events.Lost():
                clauses.append(f"lost to {change.winner}: {change.reason}")
            case events.Clashed() if history.origin == change.first_origin:
                clauses.append(f"clashed with {change.origin}: {change.reason}")
            case events.Clashed():
                clauses.append(f"from {change.source}")
                clauses.append(f"clashed with {change.first_origin}: {change.reason}")
            case events.LeftBehind():
                clauses.append(f"left in {change.source}: {change.reason}")
            case events.Dropped():
                clauses.append(f"dropped: {change.reason}")
    return "\n".join(clauses) or ("the module's own" if history.state == "defined" else "")


def _sizes(module: ModuleIndex) -> Table:
    columns = {"symbol": "symbol", "input": "input", "IR": "size", "debug info": "size"}
    columns |= {"with what it alone keeps": "size", "kept only by": "symbol"}
    symbols = module.record.survey.symbols if module.record.survey else {}
    rows: list[TableRow] = [
        (name, each.input, each.size, each.debug_size, each.retained_size, each.retained_by)
        for name, each in sorted(symbols.items(), key=lambda item: -item[1].size)
        if each.size
    ]
    return Table("Sizes", columns, rows, shows_rows_of_other_runs=False)


def _inputs(module: ModuleIndex) -> Table:
    columns = {"input": "input", "definitions": "number", "IR": "size", "debug info": "size"}
    survey = module.record.survey
    rows: list[TableRow] = list(survey.inputs) if survey else []
    if survey and survey.shared_debug_size:
        rows.append(("", 0, 0, survey.shared_debug_size))
    return Table("Inputs", columns, rows)


def _edges(module: ModuleIndex) -> Table:
    columns = {"in the plan": "name", "kind": "choice", "from": "modules", "options": "prose"}
    columns |= {"came in": "symbols", "left behind": "number"}
    rows: list[TableRow] = [
        (str(edge.place or ""), edge.kind, edge.sources, edge.options, tuple(symbols), left)
        for edge, symbols, left in module.edge_summaries
    ]
    return Table("Edges", columns, rows)


def _sources(module: ModuleIndex) -> Table:
    columns = {"source": "modules", "offered": "prose", "came in": "symbols"}
    brought = defaultdict(list)
    for linked in module.all_of(events.Linked):
        brought[linked.source, linked.edge].append(linked.symbol)
    rows: list[TableRow] = [
        ((each.source,), each.selection, tuple(brought[each.source, each.edge]))
        for each in module.all_of(events.SourceLinked)
    ]
    return Table("Sources", columns, rows)


def _types(module: ModuleIndex) -> Table:
    columns = {"type": "name", "of": "name", "action": "badge", "becomes": "name", "why": "prose"}
    rows: list[TableRow] = [
        (f"%{each.name}", each.source, each.action, f"%{each.becomes}", each.reason)
        for each in module.all_of(events.TypeMapped)
    ]
    return Table("Types", columns, rows, (("type", "of"),))


def _imports(module: ModuleIndex) -> Table:
    columns = {"candidate": "tree", "verdict": "badge", "cost and limit": "meter"}
    columns |= {"defined in": "name", "why": "prose"}
    rows: list[TableRow] = []
    for depth, each in _import_tree(module.all_of(events.ImportVerdict)):
        cost = (each.cost, each.limit) if each.source else ()
        why = each.reason + (f"\nto cure it, {each.cure}" if each.cure else "")
        rows.append(((each.symbol, depth), each.verdict, cost, each.source, why))
    return Table("Imports", columns, rows, shows_rows_of_other_runs=False)


def _import_tree(
    verdicts: list[events.ImportVerdict],
) -> Iterator[tuple[int, events.ImportVerdict]]:
    """Each verdict once, with its depth, below the candidate that asked for it."""
    asked = defaultdict(list)
    for verdict in verdicts:
        asked[verdict.edge, verdict.asked_by].append(verdict)
    for key in sorted(asked, key=lambda key: bool(key[1])):  # first what the module asked for
        stack = [(0, verdict) for verdict in asked.pop(key, [])[::-1]]
        while stack:
            depth, verdict = stack.pop()
            yield depth, verdict
            stack += [
                (depth + 1, each) for each in asked.pop((verdict.edge, verdict.symbol), [])[::-1]
            ]


def _inlining(module: ModuleIndex) -> Table:
    columns = {"callee": "symbol", "caller": "symbol", "verdict": "badge", "calls": "number"}
    columns |= {"why": "prose"}
    rows: list[TableRow] = [
        (call.callee, call.caller, "inlined" if call.inlined else "not inlined", count, call.reason)
        for call, count in Counter(module.all_of(events.InlineVerdict)).items()
    ]
    return Table("Inlining", columns, rows, (("callee", "caller"),))


def _target(module: ModuleIndex) -> Table:
    columns = {"setting": "choice", "value": "name", "from": "prose", "applies to": "scope"}
    rows: list[TableRow] = list(module.all_of(events.TargetSetting))
    return Table("Target", columns, rows, (("setting", "applies to"), ("setting", "value")))


def _passes(module: ModuleIndex) -> Table:
    columns = {"pass": "name", "before": "size", "after": "size", "change": "share"}
    columns |= {"time": "time", "why": "prose"}
    times = chain(module.record.pass_seconds, repeat(0.0))
    rows: list[TableRow] = [
        (name, before, after, after / before - 1 if before else 0, round(seconds, 4), reason)
        for (name, reason, before, after), seconds in zip(module.passes, times, strict=False)
    ]
    return Table("Passes", columns, rows)
