"""Warns of what an object needs and its IR never named, where the plan meant otherwise."""

from collections.abc import Callable, Iterable, Iterator

from linkplan.diagnostics import Diagnostic, warning
from linkplan.ir.module import LOCAL_LINKAGES
from linkplan.ir.names import spell
from linkplan.journal.events import Dropped, LinkageChanged, Linked
from linkplan.journal.record import ModuleRecord, Run
from linkplan.load.libraries import ModuleLibrary as Library
from linkplan.patterns import NamePatterns
from linkplan.plan.model import Origin, Output, Plan


def late_symbol_warnings(
    names: Iterable[str], output: Output, plan: Plan, run: Run, library: Callable[[str], Library]
) -> Iterator[Diagnostic]:
    """`library` opens one of the plan's by name."""
    for name in names:
        message = f"{output.file} needs `{name}`, which the IR of `{output.module}` never names"
        if had := next(_definitions(name, output.module, plan, run, library), None):
            cure = f"take it with `only-needed: true, symbols: [{name}]`, and let no pass drop it"
            yield warning("late-symbol", message, notes=[had], help=cure)
        elif refusals := list(_refusals(name, output.module, plan)):
            cure = f"link a definition with `symbols: [{name}]`, or allow it"
            yield warning("late-symbol", message, notes=refusals, help=cure)


def _definitions(
    name: str, module: str, plan: Plan, run: Run, library: Callable[[str], Library]
) -> Iterator[str]:
    """Says where `name` was left on the way into `module`, the nearest place first."""
    reached = [module]
    for destination in reached:
        if dropped := _dropped_definition(name, run.modules[destination]):
            yield f"`{destination}` had it from {dropped.origin}, and lost it: {dropped.reason}"
        for edge in plan.edges:
            if edge.destination != destination or edge.kind == "import":
                continue
            for source in edge.sources:
                if source in plan.libraries:
                    origins = library(source).definers(spell("@", name))
                else:
                    origins = _origins(name, run.modules[source])
                    reached += [source] * (source not in reached)
                way = f"the edge{_at(edge.origin)}"
                yield from (f"`{source}` defines it in {at}, but {way} left it" for at in origins)


def _origins(name: str, module: ModuleRecord) -> list[str]:
    return [
        symbol.origin
        for symbol in module.symbols
        if symbol.name == name and symbol.defined and symbol.linkage not in LOCAL_LINKAGES
    ]


def _dropped_definition(name: str, module: ModuleRecord) -> Dropped | None:
    """Declarations are dropped too, but only a definition is linked or changes its linkage."""
    was_defined = False
    for event in module.events:
        if isinstance(event, Linked | LinkageChanged) and event.symbol == name:
            was_defined = True
        elif was_defined and isinstance(event, Dropped) and event.symbol == name:
            return event
    return None


def _refusals(name: str, module: str, plan: Plan) -> Iterator[str]:
    for claim in plan.expectations:
        is_relevant = claim.kind == "allow-undefined" and claim.module == module
        if is_relevant and name not in NamePatterns(claim.names):
            yield f"`allow-undefined`{_at(claim.origin)} lacks it"


def _at(origin: Origin) -> str:
    return f" at {origin.place._replace(column=0)}" if origin.place else ""
