"""Walking a graph that is given as a function."""

from collections.abc import Callable, Iterable
from typing import TypeVar

Node = TypeVar("Node")


def reached_from(starts: Iterable[Node], successors: Callable[[Node], Iterable[Node]]) -> set[Node]:
    """`starts` and all that they lead to. `successors` is asked once for each."""
    reached = set(starts)
    pending = list(reached)
    while pending:
        for node in successors(pending.pop()):
            if node not in reached:
                reached.add(node)
                pending.append(node)
    return reached
