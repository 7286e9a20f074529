"""Natural loops: a header, and the blocks that it dominates and that can come back to it."""

from dataclasses import dataclass, field

from linkplan.analysis.control_flow import ControlFlow
from linkplan.analysis.dominators import Dominators
from linkplan.graphs import postorder


@dataclass(eq=False)
class Loop:
    header: str
    children: list["Loop"] = field(default_factory=list)
    parent: "Loop | None" = None
    span: range = range(0)  # the positions in `Loops.inner_first` of itself and the loops in it


class Loops:
    def __init__(self, flow: ControlFlow, dominators: Dominators) -> None:
        self.innermost: dict[str, Loop] = {}  # for each block that is in a loop
        self._outermost: dict[Loop, Loop] = {}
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
            loop.span = range(
                loop.children[0].span.start if loop.children else position, position + 1
            )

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
