"""Walking any graph: of symbols, blocks, metadata or modules."""

from collections.abc import Callable, Iterable, Mapping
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


def predecessors_in(successors: Mapping[Node, Iterable[Node]]) -> dict[Node, list[Node]]:
    predecessors: dict[Node, list[Node]] = {node: [] for node in successors}
    for node, targets in successors.items():
        for target in targets:
            predecessors[target].append(node)
    return predecessors


def postorder(
    roots: Iterable[Node], successors: Mapping[Node, Iterable[Node]], seen: set[Node] | None = None
) -> list[Node]:
    """The nodes that `roots` reach, in postorder. Any in `seen` are skipped; the rest join it."""
    order: list[Node] = []
    seen = set() if seen is None else seen
    path: list[Node] = []
    pending = [iter(roots)]
    while pending:
        for node in pending[-1]:
            if node not in seen:
                seen.add(node)
                path.append(node)
                pending.append(iter(successors[node]))
                break
        else:
            pending.pop()
            if path:
                order.append(path.pop())
    return order


def on_cycles(successors: Mapping[Node, list[Node]]) -> set[Node]:
    """The nodes that can reach themselves, by Kosaraju's algorithm."""
    predecessors = predecessors_in(successors)
    cyclic: set[Node] = set()
    seen: set[Node] = set()
    for root in reversed(postorder(successors, successors)):
        component = postorder([root], predecessors, seen)
        if len(component) > 1 or root in successors[root]:
            cyclic.update(component)
    return cyclic
