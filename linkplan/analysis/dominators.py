"""Which blocks every path to a block must pass.

This is Lengauer and Tarjan's algorithm with path compression, which no shape of graph makes
quadratic. Inside it, a block is its number in a depth-first search.
"""

from collections.abc import Mapping


class Dominators:
    """Knows only the blocks that can run."""

    def __init__(self, entry: str, successors: Mapping[str, list[str]]) -> None:
        labels, parents = _search(entry, successors)
        numbers = {label: number for number, label in enumerate(labels)}
        predecessors: list[list[int]] = [[] for _ in labels]
        for number, label in enumerate(labels):
            for successor in successors[label]:
                predecessors[numbers[successor]].append(number)
        dominators = _immediate_dominators(parents, predecessors)
        # Each block but the entry, after its immediate dominator, which it maps to.
        self.immediate = {labels[n]: labels[dominators[n]] for n in range(1, len(labels))}
        self._spans = dict(zip(labels, _subtree_spans(dominators), strict=True))

    def is_reachable(self, label: str) -> bool:
        return label in self._spans

    def position(self, label: str) -> int:
        """Its place in a walk of the tree, where the blocks that it dominates come right after."""
        return self._spans[label].start

    def dominates(self, above: str, below: str) -> bool:
        """A block dominates itself. As in LLVM, every block dominates one that can't run."""
        if below not in self._spans:
            return True
        return above in self._spans and self._spans[below].start in self._spans[above]


def _search(entry: str, successors: Mapping[str, list[str]]) -> tuple[list[str], list[int]]:
    """The labels in the order in which a depth-first search meets them, and each one's parent."""
    parents: dict[str, int] = {}
    pending = [(entry, 0)]
    while pending:
        label, parent = pending.pop()
        if label not in parents:
            number = len(parents)
            parents[label] = parent
            pending += [(successor, number) for successor in successors[label]]
    return list(parents), list(parents.values())


def _immediate_dominators(parents: list[int], predecessors: list[list[int]]) -> list[int]:
    count = len(parents)
    semidominators, least, ancestors = list(range(count)), list(range(count)), parents.copy()
    dominators = [0] * count
    waiting: list[list[int]] = [[] for _ in parents]

    def least_above(block: int, limit: int) -> int:
        """Of `block` and its ancestors beyond `limit`, the one with the least semidominator."""
        path, top = [], block
        while ancestors[top] > limit:
            path.append(top)
            top = ancestors[top]
        for below in reversed(path):
            if semidominators[least[top]] < semidominators[least[below]]:
                least[below] = least[top]
            ancestors[below] = ancestors[top]
            top = below
        return least[block]

    for block in reversed(range(count)):
        for dominated in waiting[block]:
            rival = least_above(dominated, block)
            dominators[dominated] = rival if semidominators[rival] < block else block
        for source in predecessors[block]:
            candidate = source if source <= block else semidominators[least_above(source, block)]
            if candidate < semidominators[block]:
                semidominators[block] = candidate
        waiting[semidominators[block]].append(block)
    for block in range(1, count):
        if dominators[block] != semidominators[block]:
            dominators[block] = dominators[dominators[block]]
    return dominators


def _subtree_spans(dominators: list[int]) -> list[range]:
    """For each block, the positions of those that it dominates in a walk of the tree."""
    sizes = [1] * len(dominators)
    for block in range(len(dominators) - 1, 0, -1):
        sizes[dominators[block]] += sizes[block]
    spans, next_free = [range(sizes[0])], [1] * len(dominators)
    for block in range(1, len(dominators)):
        start = next_free[dominators[block]]
        next_free[dominators[block]] += sizes[block]
        next_free[block] = start + 1
        spans.append(range(start, start + sizes[block]))
    return spans
