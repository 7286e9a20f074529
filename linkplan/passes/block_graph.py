"""A function's control flow, open for editing.

An edit changes only the edges and the opened phis, at a cost that doesn't grow with the function.
The text of the instructions is updated once, in `write_back`.
"""

from collections import Counter

from linkplan.analysis.control_flow import ControlFlow
from linkplan.graphs import postorder
from linkplan.ir.body.function import Function, Instruction, Replacements
from linkplan.ir.body.phis import Phi, open_phi

Edges = dict[str, int]  # how many lead to, or come from, each block


class BlockGraph:
    """Until `write_back`, a block's phis are in `phis` and not among its instructions."""

    def __init__(self, function: Function) -> None:
        flow = ControlFlow(function)
        self.entry, self.blocks = flow.entry, function.blocks
        self.address_taken = function.address_taken
        self.successors = {label: _counted(edges) for label, edges in flow.successors.items()}
        self.predecessors = {label: _counted(edges) for label, edges in flow.predecessors.items()}
        self.edits = 0
        self._function = function
        self._replacements = Replacements()
        self.resolve = self._replacements.resolve  # what a value or label in the text now means
        self._written_phis: dict[str, list[Instruction]] = {}  # of blocks whose edges are as read
        self._phis: dict[str, dict[str, Phi]] = {}
        for label, block in self.blocks.items():
            if block.instructions[0].opcode == "phi":
                phis = self._written_phis[label] = block.phis
                self._phis[label] = {phi.name: open_phi(phi) for phi in phis}
                del block.instructions[: len(phis)]

    def phis(self, label: str) -> dict[str, Phi]:
        return self._phis.get(label, {})

    def replace_phi(self, label: str, name: str, value: str) -> None:
        del self._phis[label][name]
        self._replacements.add(name, value)
        self._edited(label)

    def jump(self, label: str, target: str, text: str) -> None:
        """Ends the block in `text`, a `br` to one of its successors."""
        for successor in list(self.successors[label]):
            if successor != target:
                self._cut(label, successor)
        self.successors[label][target] = self.predecessors[target][label] = 1
        self.blocks[label].instructions[-1] = Instruction("", "br", text)
        self._edited(target)

    def merge(self, label: str, successor: str) -> None:
        """Appends to a block its only successor, which has no phis and no other predecessor."""
        self.blocks[label].instructions[-1:] = self.blocks[successor].instructions
        self._cut(label, successor)
        for target, edges in self.successors[successor].items():
            self._join(label, target, edges, like=successor)
        self._delete(successor)

    def bypass(self, label: str) -> None:
        """Sends an empty block's predecessors straight to its only successor."""
        (target,) = self.successors[label]
        for source, edges in list(self.predecessors[label].items()):
            self._cut(source, label)
            self._join(source, target, edges, like=label)
        self._replacements.add(label, target)
        self._delete(label)

    def remove(self, label: str) -> None:
        """Removes a block that can't run. If its address is taken, an `unreachable` stays."""
        instructions = self.blocks[label].instructions
        if label in self.address_taken and not self.phis(label) and _is_stub(instructions):
            return
        # Debug records may mention what doesn't dominate them.
        for name in (*self.phis(label), *(one.name for one in instructions if one.name)):
            self._replacements.add(name, "poison")
        if label in self.address_taken:
            self._cut_all(label)
            self._phis.pop(label, None)
            instructions[:] = [Instruction("", "unreachable", "unreachable")]
            self._edited(label)
        else:
            self._delete(label)

    def remove_unreachable(self) -> list[str]:
        """Returns the blocks that can run, in reverse postorder."""
        order = postorder([self.entry], self.successors)[::-1]
        if len(order) < len(self.blocks):
            reachable = set(order)
            for label in [label for label in self.blocks if label not in reachable]:
                self.remove(label)
        return order

    def write_back(self) -> None:
        for label, phis in self._phis.items():
            written = self._written_phis.get(label)
            if written is None:
                sources = self.predecessors[label]
                edges = [source for source in sources for _ in range(sources[source])]
                written = [Instruction(name, "phi", phi.text(edges)) for name, phi in phis.items()]
            self.blocks[label].instructions[:0] = written
        self._function.replace_uses(self._replacements.resolved())

    def _join(self, source: str, target: str, edges: int, like: str) -> None:
        """Adds edges that bring the target's phis the values that the edge from `like` does."""
        total = self.successors[source].get(target, 0) + edges
        self.successors[source][target] = self.predecessors[target][source] = total
        for phi in self.phis(target).values():
            phi.incoming[source] = phi.value_from(like)
        self._edited(target)

    def _cut(self, source: str, target: str) -> None:
        del self.successors[source][target], self.predecessors[target][source]
        for phi in self.phis(target).values():
            phi.incoming.pop(source, None)
        self._edited(target)

    def _cut_all(self, label: str) -> None:
        for target in list(self.successors[label]):
            self._cut(label, target)
        for source in list(self.predecessors[label]):
            self._cut(source, label)

    def _delete(self, label: str) -> None:
        self._cut_all(label)
        del self.blocks[label], self.successors[label], self.predecessors[label]
        self._phis.pop(label, None)
        self._edited(label)

    def _edited(self, label: str) -> None:
        self._written_phis.pop(label, None)
        self.edits += 1


def _counted(labels: list[str]) -> Edges:
    edges = dict.fromkeys(labels, 1)
    return edges if len(edges) == len(labels) else dict(Counter(labels))


def _is_stub(instructions: list[Instruction]) -> bool:
    return len(instructions) == 1 and instructions[0].opcode == "unreachable"
