"""The edges between a function's blocks, by label."""

from linkplan.graphs import postorder
from linkplan.ir.body.errors import malformed
from linkplan.ir.body.function import Function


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
