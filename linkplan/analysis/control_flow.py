"""The edges between a function's blocks, and the loops that they form. A block is its label."""

from dataclasses import dataclass, field

from linkplan.analysis.dominators import Dominators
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
        """The blocks that can run, in reverse postorder."""
        return postorder([self.entry], self.successors)[::-1]


@dataclass(eq=False)
class Loop:
    """A natural loop: a header, and the blocks that it dominates and that can come back to it."""

    header: str
    children: list["Loop"] = field(default_factory=list)
    parent: "Loop | None" = None
    span: range = range(0)  # the positions in `Loops.inner_first` of itself and the loops in it


class Loops:
    def __init__(self, flow: ControlFlow, dominators: Dominators) -> None:
        self.innermost: dict[str, Loop] = {}  # for each block that is in a loop
        self._outermost: dict[Loop, Loop] = {}  # as far as known, to cross a deep nest at once
        loops = []
        for header in reversed(dominators.immediate):
            latches = [
                source
                for source in flow.predecessors[header]
                if dominators.dominates(header, source) and dominators.is_reachable(source)
            ]
            if latches:
                loops.append(self._gather(header, latches, flow, dominators))
        roots = [loop for loop in loops if loop.parent is None]
        self.inner_first = postorder(roots, {loop: loop.children for loop in loops})
        for position, loop in enumerate(self.inner_first):
            first = loop.children[0].span.start if loop.children else position
            loop.span = range(first, position + 1)

    def contains(self, loop: Loop, label: str) -> bool:
        inner = self.innermost.get(label)
        return inner is not None and inner.span[-1] in loop.span

    def _gather(
        self, header: str, pending: list[str], flow: ControlFlow, dominators: Dominators
    ) -> Loop:
        """Walks back from the latches. Inner loops are known by now, and are crossed in a step."""
        loop = self.innermost[header] = Loop(header)
        while pending:
            label = pending.pop()
            if label in self.innermost:
                inner = self._root_of(self.innermost[label])
                if inner is not loop:
                    inner.parent = self._outermost[inner] = loop
                    loop.children.append(inner)
                    pending += flow.predecessors[inner.header]
            elif dominators.is_reachable(label):
                self.innermost[label] = loop
                pending += flow.predecessors[label]
        return loop

    def _root_of(self, loop: Loop) -> Loop:
        path = []
        while loop in self._outermost:
            path.append(loop)
            loop = self._outermost[loop]
        self._outermost.update(dict.fromkeys(path, loop))
        return loop
