"""Measures a module: the size of each symbol and input, who uses what, and what keeps what alive.

What a symbol alone keeps alive is what it dominates in the graph of references, as in a heap
profiler. If `main` calls `f` and `g`, and both use `table`, then neither of them retains `table`,
and `main` retains all three.
"""

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import replace

from linkplan.analysis.assembly import defined_in_assembly
from linkplan.analysis.dominators import Dominators
from linkplan.analysis.listing import symbol_records
from linkplan.analysis.reachability import comdat_members, roots, uses_of
from linkplan.analysis.source_lines import input_of, source_place
from linkplan.diagnostics import Place
from linkplan.graphs import predecessors_in
from linkplan.ir.metadata.stripping import strip_debug
from linkplan.ir.module import Module, Symbol
from linkplan.ir.names import plain
from linkplan.ir.scanning.references import references
from linkplan.ir.text.writer import symbol_text
from linkplan.journal.record import InputSurvey, Survey, SymbolRecord, SymbolSurvey

_OUTSIDE = ""  # stands for all that can use the module from outside

# Whom a debug node's size is charged to: (input, symbol) if only that symbol leads to the node,
# (input,) if several of one input do, and otherwise ().
_Owner = tuple[str, ...]


def survey(module: Module) -> Survey:
    sizes, debug_sizes = _sizes(module)
    uses = {
        name: [used for used in uses_of(module, symbol) if used != name]
        for name, symbol in module.symbols.items()
    }
    users, root_reasons = predecessors_in(uses), roots(module)
    keeps = _with_comdats(module, uses) | {_OUTSIDE: list(root_reasons)}
    kept_by = _shortest_chains(keeps)
    retained_by = _retainers(keeps, kept_by)
    retained = Counter(sizes)
    for name, retainer in reversed(retained_by.items()):
        retained[retainer] += retained[name]
    symbols = {
        plain(name): SymbolSurvey(
            size=sizes[name],
            debug_size=debug_sizes[input_of(symbol), name],
            retained_size=retained[name],
            users=tuple(map(plain, users[name])),
            root_reason=root_reasons.get(name, ""),
            kept_by=_plain(kept_by.get(name)),
            retained_by=_plain(retained_by[name]) if name in kept_by else "",
            input=input_of(symbol),
            source=str(source_place(module, symbol) or ""),
        )
        for name, symbol in module.symbols.items()
    }
    return Survey(symbols, _by_input(symbols.values(), debug_sizes), debug_sizes[()])


def surveyed(module: Module, also: Iterable[str] = ()) -> tuple[list[SymbolRecord], Survey]:
    """Its symbols with their sizes and users, including what its assembly defines and `also`."""
    in_assembly = defined_in_assembly(module)
    unmentioned = (name for name in (*also, *in_assembly) if name not in module.symbols)
    implied = {name: Symbol(name, "function", Place(module.name)) for name in unmentioned}
    module = replace(module, symbols={**module.symbols, **implied})
    records = [
        record._replace(kind="assembly", linkage=in_assembly[name], defined=True)
        if name in in_assembly and not record.defined
        else record
        for name, record in zip(module.symbols, symbol_records(module.symbols), strict=True)
    ]
    return records, survey(module)


def _plain(name: str | None) -> str:
    return plain(name) if name else ""


def _sizes(module: Module) -> tuple[dict[str, int], Counter[_Owner]]:
    """Each symbol's size without debug info, and how much debug info each owner has."""
    stripped = strip_debug(module).symbols
    sizes, debug_sizes = dict.fromkeys(module.symbols, 0), Counter[_Owner]()
    owners: dict[str, _Owner] = {}
    for name, symbol in module.symbols.items():
        if symbol.is_declaration:
            continue
        bare = symbol_text(stripped[name])
        sizes[name] = len(bare)
        if stripped[name] is not symbol:
            whole, owner = symbol_text(symbol), (input_of(symbol), name)
            debug_sizes[owner] = len(whole) - len(bare)
            _charge({*references(whole, "!")} - {*references(bare, "!")}, owner, owners, module)
    units = module.named_metadata.get("!llvm.dbg.cu", ())
    _charge([unit for unit in units if unit not in owners], (), owners, module)
    for node, of in owners.items():
        debug_sizes[of] += len(f"{node} = {module.metadata[node]}\n")
    return sizes, debug_sizes


def _charge(nodes: Iterable[str], owner: _Owner, owners: dict[str, _Owner], module: Module) -> None:
    """Charges all that `nodes` lead to. A node with two owners gets what those have in common.

    So its owner changes at most twice, however many symbols share it.
    """
    pending = list(nodes)
    while pending:
        node = pending.pop()
        before = owners.get(node)
        after = owner if before in (None, owner) else _common(before, owner)
        if after != before:
            owners[node] = after
            pending += references(module.metadata[node], "!")


def _common(one: _Owner | None, other: _Owner) -> _Owner:
    return other[:1] if one and one[:1] == other[:1] else ()


def _by_input(
    symbols: Iterable[SymbolSurvey], debug_sizes: Counter[_Owner]
) -> tuple[InputSurvey, ...]:
    groups: dict[str, list[SymbolSurvey]] = {}
    for symbol in symbols:
        if symbol.size:
            groups.setdefault(symbol.input, []).append(symbol)
    inputs = (
        InputSurvey(
            name,
            definitions=len(group),
            size=sum(each.size for each in group),
            debug_size=debug_sizes[name,] + sum(each.debug_size for each in group),
        )
        for name, group in groups.items()
    )
    return tuple(sorted(inputs, key=lambda each: -each.size))


def _with_comdats(module: Module, uses: Mapping[str, list[str]]) -> dict[str, list[str]]:
    """A comdat stays or goes whole, so its first member and each of the others keep each other."""
    keeps = {name: used.copy() for name, used in uses.items()}
    for first, *others in comdat_members(module).values():
        keeps[first] += others
        for other in others:
            keeps[other].append(first)
    return keeps


def _shortest_chains(keeps: Mapping[str, list[str]]) -> dict[str, str]:
    """Each live symbol, and the one before it on a shortest chain."""
    kept_by: dict[str, str] = {}
    waiting = [_OUTSIDE]
    for keeper in waiting:  # which grows meanwhile
        for name in keeps[keeper]:
            if name not in kept_by:
                kept_by[name] = keeper
                waiting.append(name)
    return kept_by


def _retainers(keeps: Mapping[str, list[str]], live: Mapping[str, str]) -> dict[str, str]:
    """Each symbol's immediate dominator, which comes before it. What is dead retains nothing."""
    dead = [name for name in keeps if name != _OUTSIDE and name not in live]
    edges = {**keeps, **{name: [] for name in dead}, _OUTSIDE: keeps[_OUTSIDE] + dead}
    return Dominators(_OUTSIDE, edges).immediate
