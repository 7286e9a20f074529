"""Simplifies control flow: folds decided branches, and removes dead, empty and needless blocks.

Each sweep visits the blocks in the order in which one change enables the next, so that a few
rounds do, however long the chains are.
"""

from dataclasses import dataclass

from linkplan.ir.body.function import Function, with_attachments
from linkplan.ir.grammar.constants import parse_constant
from linkplan.ir.grammar.numbers import integer_of
from linkplan.ir.grammar.values import Value
from linkplan.passes.base import FunctionContext, FunctionPass
from linkplan.passes.block_graph import BlockGraph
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
        graph = BlockGraph(function)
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


def _sweep_forward(graph: BlockGraph, order: list[str]) -> None:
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


def _sweep_backward(graph: BlockGraph, order: list[str]) -> None:
    for label in reversed(order):
        if label in graph.blocks:
            if len(graph.blocks[label].instructions) == 1:
                _fold_branch(graph, label)
            if _can_bypass(graph, label):
                graph.bypass(label)


def _remove_trivial_phis(graph: BlockGraph, label: str) -> None:
    for name, phi in list(graph.phis(label).items()):
        values = set(map(graph.resolve, phi.incoming.values())) - {name}
        if len(values) <= 1:
            graph.replace_phi(label, name, values.pop() if values else "poison")


def _fold_branch(graph: BlockGraph, label: str) -> None:
    """Turns a `br` or `switch` that can go only one way into a plain `br`."""
    terminator, successors = graph.blocks[label].terminator, graph.successors[label]
    if terminator.opcode not in ("br", "switch") or _jump_target(graph, label):
        return
    taken = next(iter(successors)) if len(successors) == 1 else _decided_target(graph, label)
    if taken:
        attachments = terminator.split_attachments()[1]
        kept = {kind: attachments[kind] for kind in _KEPT_ON_FOLDING if kind in attachments}
        graph.jump(label, taken, with_attachments(f"br label {taken}", kept))


def _decided_target(graph: BlockGraph, label: str) -> str:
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


def _jump_target(graph: BlockGraph, label: str) -> str:
    """Where the block goes, if it ends in a `br` without a condition."""
    successors = graph.successors[label]
    if len(successors) != 1 or graph.blocks[label].terminator.opcode != "br":
        return ""
    ((target, edges),) = successors.items()
    return target if edges == 1 else ""


def _mergeable_successor(graph: BlockGraph, label: str) -> str:
    target = _jump_target(graph, label)
    if not target or target == label or target in graph.address_taken:
        return ""
    return target if len(graph.predecessors[target]) == 1 else ""


def _can_bypass(graph: BlockGraph, label: str) -> bool:
    """Whether the block only jumps on, and its predecessors could as well go straight there."""
    instructions = graph.blocks[label].instructions
    if len(instructions) > 1 or graph.phis(label) or "!llvm.loop" in instructions[0].text:
        return False
    target, sources = _jump_target(graph, label), graph.predecessors[label]
    if not target or target == label or not sources or label in graph.address_taken:
        return False
    if any(
        graph.blocks[one].terminator.opcode not in ("br", "switch", "invoke") for one in sources
    ):
        return False
    # A block that goes there both ways can bring each `phi` only one value.
    return all(
        graph.resolve(phi.value_from(source)) == graph.resolve(phi.value_from(label))
        for phi in graph.phis(target).values()
        for source in sources
        if source in graph.predecessors[target]
    )
