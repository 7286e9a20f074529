"""Metadata nodes that mean something by being the same node, or another one.

Alias scopes, access groups and private type ids all read `distinct !{...}`. By content they are
equal, yet it matters which instructions share one. So each old one stands for just one new one.
"""

from linkplan.analysis.comparison.side import Side
from linkplan.ir.scanning.references import references

Pair = tuple[str, str]  # an old node and a new one


class Identities:
    def __init__(self, old: Side, new: Side) -> None:
        self._old_nodes, self._new_nodes = old.module.metadata, new.module.metadata
        self._successors: dict[str, str] = {}
        self._predecessors: dict[str, str] = {}
        self._agreed: set[Pair] = set()

    def clash(self, before: str, after: str) -> Pair | None:
        """An old and a new node that stand in the same place, though one has another partner.

        The two texts are equal but for the numbers of their nodes.
        """
        met: set[Pair] = set()
        pending = _pairs(before, after)
        while pending:
            was, now = pair = pending.pop()
            text = self._old_nodes[was]
            if pair in self._agreed or pair in met or not text.startswith(("!{", "distinct !{")):
                continue
            if _has_identity(was, text) and not self._pair_up(was, now):
                return pair
            met.add(pair)
            pending += _pairs(text, self._new_nodes[now])
        self._agreed |= met
        return None

    def _pair_up(self, was: str, now: str) -> bool:
        """False if either already has another partner."""
        if self._successors.get(was, now) != now or self._predecessors.get(now, was) != was:
            return False
        self._successors[was], self._predecessors[now] = now, was
        return True


def _pairs(before: str, after: str) -> list[Pair]:
    return list(zip(references(before, "!"), references(after, "!"), strict=True))


def _has_identity(node: str, text: str) -> bool:
    return text.startswith("distinct") or node in references(text, "!")
