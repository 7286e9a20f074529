"""Finding the cycles among a plan's modules or pipelines, and spelling one out."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from graphlib import CycleError, TopologicalSorter

_MOST_REPORTED = 5  # each takes another walk of the whole graph


def cycles(uses: Mapping[str, Iterable[str]]) -> Iterator[list[str]]:
    """Cycles that share no name. Each name is used by the next, and the first comes again last."""
    remaining = dict(uses)
    for _ in range(_MOST_REPORTED):
        try:
            return TopologicalSorter(remaining).prepare()
        except CycleError as cycle:
            remaining |= dict.fromkeys(cycle.args[1], ())
            yield cycle.args[1]


def chain(names: Sequence[str]) -> str:
    shown = names if len(names) <= 12 else [*names[:6], f"({len(names) - 9:,} more)", *names[-3:]]
    return " -> ".join(shown)
