"""`context: shared`: what one long-lived LLVMContext would suffer from a plan's edges.

There a clone shares its struct types with its source. When a later link gives a body to one that
was opaque, LLVM's IRMover completes it in place, and so changes the source too:

    a -> main1    main1 now holds a's opaque %t
    b -> main1    b completes %t, in main1 and in a
    a -> main2    fails: "mapping to a source type"

The way around that, reading the source again for each destination, leaks: a context never frees a
type. Both are derived here from the journal of links that suffered neither.
"""

from collections import defaultdict
from collections.abc import Iterator, Mapping

from linkplan.diagnostics import Diagnostic, error, warning
from linkplan.journal.events import SourceLinked, TypeMapped
from linkplan.journal.record import ModuleRecord
from linkplan.plan.model import Edge, Plan

_History = list[tuple[Edge, SourceLinked | TypeMapped]]


def shared_context_faults(plan: Plan, modules: Mapping[str, ModuleRecord]) -> list[Diagnostic]:
    """At most one error for each destination, then one warning for each source that is re-read."""
    by_edge = defaultdict(list)
    for module in modules.values():
        for event in module.events:
            if isinstance(event, SourceLinked | TypeMapped):
                by_edge[event.edge].append(event)
    history = [(edge, event) for edge in plan.edges for event in by_edge[edge.number]]
    return [*_mutations(history), *_leaks(history)]


def _mutations(history: _History) -> Iterator[Diagnostic]:
    mutated: dict[str, tuple[Edge, TypeMapped]] = {}
    failed: set[str] = set()
    for edge, event in history:
        if edge.destination in failed:
            continue
        if isinstance(event, TypeMapped):
            if event.action == "completed" and event.first_edge is not None:
                mutated.setdefault(event.first_source, (edge, event))
        elif event.source in mutated and mutated[event.source][0] is not edge:
            failed.add(edge.destination)
            yield _at(edge, _mutation(edge, *mutated[event.source]))


def _mutation(edge: Edge, culprit: Edge, completion: TypeMapped) -> Diagnostic:
    source, name = completion.first_source, completion.first_name or completion.becomes
    where = f" ({culprit.origin.place})" if culprit.origin.place else ""
    return error(
        "shared-type-mutation",
        f"edge {edge.number} reads `{source}`, whose opaque type `%{name}` was completed "
        f"by `{completion.source}` at edge {culprit.number}",
        notes=[
            f"edge {completion.first_edge} shared `%{name}` between `{source}` and "
            f"`{culprit.destination}`",
            f"edge {culprit.number}{where} gave it a body in place, which changed `{source}` too",
        ],
        help=f"give `%{name}` its body in `{source}`, or use `context: isolated`",
    )


def _leaks(history: _History) -> Iterator[Diagnostic]:
    readers: dict[str, dict[str, Edge]] = defaultdict(dict)
    struct_types = {}
    for edge, event in history:
        if isinstance(event, SourceLinked) and event.struct_types:
            readers[event.source].setdefault(edge.destination, edge)
            struct_types[event.source] = event.struct_types
    for source, edges in readers.items():
        _, *repeats = edges.values()
        if repeats:
            leaked = struct_types[source] * len(repeats)
            leak = warning(
                "shared-type-leak",
                f"reading `{source}` again for each of its {len(edges)} destinations would leave "
                f"{leaked} more struct type{'s' * (leaked != 1)} in the context",
                notes=[f"each reading adds {struct_types[source]}, and none is ever freed"],
                help="use one context for each destination, as `context: isolated` does",
            )
            yield _at(repeats[0], leak)


def _at(edge: Edge, diagnostic: Diagnostic) -> Diagnostic:
    return edge.origin.locate(diagnostic)._replace(module=edge.destination)
