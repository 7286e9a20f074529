"""Simplifies control flow: folds decided branches, and removes dead, empty and needless blocks.

Each sweep visits the blocks in the order in which one change enables the next, so that a few
rounds do, however long the chains are.
"""

from collections import Counter
from dataclasses import dataclass

from linkplan.analysis.control_flow import ControlFlow
from linkplan.graphs import postorder
from linkplan.ir.body.function import (
    Function,
    Instruction,
    Phi,
    Replacements,
    open_phi,
    with_attachments,
)
from linkplan.ir.grammar.constants import parse_constant
from linkplan.ir.grammar.numbers import integer_of
from linkplan.ir.grammar.values import Value
from linkplan.passes.base import FunctionContext, FunctionPass
from linkplan.passes.properties import STACK_PROTECTED, Contract

MAX_ROUNDS = 16

_KEPT_ON_FOLDING = ("!dbg", "!llvm.loop")


@dataclass(frozen=True)
class SimplifyControlFlow(FunctionPass):
    name = "simplifycfg"
    contract = Contract(preserves=(STACK_PROTECTED,))

    def run(self, function: Function, context: FunctionContext) -> bool:
        if len(function.blocks) == 1:
            return False
        graph = _Graph(function)
        order = graph.remove_unreachable()
        for _ in range(MAX_ROUNDS):
            edits = graph.edits
            _sweep_forward(graph, order)
            _sweep_backward(graph, order)
            if graph.edits == edits:
                break
            order = graph.remove_unreachable()
        graph.write_back()
        return graph.edits > 0


class _Graph:
    """A function's control flow, open for editing.

    An edit changes only the edges and the phis, at a cost that doesn't grow with the function. The
    text is updated once, in `write_back`. Until then, phis are not among the instructions.
    """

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
        self._unchanged_phis: dict[str, list[Instruction]] = {}  # by block, until its edges change
        self._phis: dict[str, dict[str, Phi]] = {}
        for label, block in self.blocks.items():
            if block.instructions[0].opcode == "phi":
                phis = self._unchanged_phis[label] = block.phis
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
        is_emptied = not self.phis(label) and instructions[0].opcode == "unreachable"
        if label in self.address_taken and is_emptied:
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
            written = self._unchanged_phis.get(label)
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
        self._unchanged_phis.pop(label, None)
        self.edits += 1


def _counted(labels: list[str]) -> dict[str, int]:
    """How many edges lead to, or come from, each block."""
    edges = dict.fromkeys(labels, 1)
    return edges if len(edges) == len(labels) else dict(Counter(labels))


def _sweep_forward(graph: _Graph, order: list[str]) -> None:
    for label in order:
        if label not in graph.blocks:
            continue
        if not graph.predecessors[label] and label != graph.entry:
            graph.remove(label)
            continue
        _remove_trivial_phis(graph, label)
        _fold_branch(graph, label)
        while successor := _mergeable_successor(graph, label):
            _remove_trivial_phis(graph, successor)
            graph.merge(label, successor)
            _fold_branch(graph, label)


def _sweep_backward(graph: _Graph, order: list[str]) -> None:
    for label in reversed(order):
        if label in graph.blocks:
            if len(graph.blocks[label].instructions) == 1:
                _fold_branch(graph, label)
            if _can_bypass(graph, label):
                graph.bypass(label)


def _remove_trivial_phis(graph: _Graph, label: str) -> None:
    for name, phi in list(graph.phis(label).items()):
        values = set(map(graph.resolve, phi.incoming.values())) - {name}
        if len(values) <= 1:
            graph.replace_phi(label, name, values.pop() if values else "poison")


def _fold_branch(graph: _Graph, label: str) -> None:
    """Turns a `br` or `switch` that can go only one way into a plain `br`."""
    terminator, successors = graph.blocks[label].terminator, graph.successors[label]
    if terminator.opcode not in ("br", "switch") or _jump_target(graph, label):
        return
    taken = next(iter(successors)) if len(successors) == 1 else _decided_target(graph, label)
    if taken:
        attachments = terminator.split_attachments()[1]
        kept = {kind: attachments[kind] for kind in _KEPT_ON_FOLDING if kind in attachments}
        graph.jump(label, taken, with_attachments(f"br label {taken}", kept))


def _decided_target(graph: _Graph, label: str) -> str:
    """Where the block's `br` or `switch` goes, if its condition is an integer constant."""
    terminator = graph.blocks[label].terminator
    # Most conditions are local values, which shows without parsing.
    mentioned = [graph.resolve(name) for name in terminator.operands[:1]]
    if any(name[0] == "%" and name not in graph.blocks for name in mentioned):
        return ""
    condition, first, *rest = terminator.operation.operands
    known = _integer(parse_constant(graph.resolve(condition.text), condition.type))
    if known is None:
        return ""
    if terminator.opcode == "br":
        return graph.resolve((first if known else rest[0]).text)
    cases = dict(zip(map(_integer, rest[::2]), rest[1::2], strict=True))
    return "" if None in cases else graph.resolve(cases.get(known, first).text)


def _integer(value: Value) -> int | None:
    return integer_of(value.text) % (1 << value.type.width) if value.kind == "integer" else None


def _jump_target(graph: _Graph, label: str) -> str:
    """Where the block goes, if it ends in a `br` without a condition."""
    successors = graph.successors[label]
    if len(successors) != 1 or graph.blocks[label].terminator.opcode != "br":
        return ""
    ((target, edges),) = successors.items()
    return target if edges == 1 else ""


def _mergeable_successor(graph: _Graph, label: str) -> str:
    target = _jump_target(graph, label)
    if not target or target == label or target in graph.address_taken:
        return ""
    return target if len(graph.predecessors[target]) == 1 else ""


def _can_bypass(graph: _Graph, label: str) -> bool:
    """Whether the block only jumps on, and its predecessors could as well go straight there."""
    instructions = graph.blocks[label].instructions
    if len(instructions) > 1 or graph.phis(label) or "!llvm.loop" in instructions[0].text:
        return False
    target, sources = _jump_target(graph, label), graph.predecessors[label]
    if not target or target == label or not sources or label in graph.address_taken:
        return False
    if {graph.blocks[one].terminator.opcode for one in sources} - {"br", "switch", "invoke"}:
        return False
    # A block that goes there both ways can bring each `phi` only one value.
    return all(
        graph.resolve(phi.value_from(source)) == graph.resolve(phi.value_from(label))
        for phi in graph.phis(target).values()
        for source in sources
        if source in graph.predecessors[target]
    )
