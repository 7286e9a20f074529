"""The edges between a function's blocks, by label."""

from collections.abc import Hashable, Iterable, Mapping
from typing import TypeVar

from linkplan.ir.body.errors import malformed
from linkplan.ir.body.function import Function

Node = TypeVar("Node", bound=Hashable)


class ControlFlow:
    """A snapshot. Two edges between the same blocks are listed twice, as a `phi` lists them."""

    def __init__(self, function: Function) -> None:
        self.entry = function.entry.label
        self.successors = {label: block.successors for label, block in function.blocks.items()}
        self.predecessors: dict[str, list[str]] = {label: [] for label in self.successors}
        for label, successors in self.successors.items():
            for successor in successors:
                if successor not in self.predecessors:
                    raise malformed(successor, "is branched to, but is no block")
                self.predecessors[successor].append(label)
        if self.predecessors[self.entry]:
            raise malformed(self.entry, "is branched to, but is the entry block")

    def has_backward_edge(self) -> bool:
        """Whether a block branches to itself or to one written earlier, as every cycle must."""
        seen = set()
        for label, successors in self.successors.items():
            seen.add(label)
            if not seen.isdisjoint(successors):
                return True
        return False

    def reachable(self) -> list[str]:
        """The blocks that can run, each before its successors but for the edges that go back."""
        return postorder([self.entry], self.successors)[::-1]


def postorder(
    roots: Iterable[Node], successors: Mapping[Node, Iterable[Node]], seen: set[Node] | None = None
) -> list[Node]:
    """The nodes that `roots` reach, as a depth-first search leaves them. It avoids `seen`."""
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
    predecessors: dict[Node, list[Node]] = {node: [] for node in successors}
    for node, targets in successors.items():
        for target in targets:
            predecessors[target].append(node)
    cyclic: set[Node] = set()
    seen: set[Node] = set()
    for root in reversed(postorder(successors, successors)):
        component = postorder([root], predecessors, seen)
        if len(component) > 1 or root in successors[root]:
            cyclic.update(component)
    return cyclic
