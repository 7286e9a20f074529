"""Which of the types, metadata nodes and anonymous constants of two modules are equal.

They may refer to each other in cycles, so this is partition refinement, as for the states of an
automaton. All that have the same text, apart from the names in it, start in one class. A class is
then split for as long as its members mention things of different classes.
"""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator
from itertools import chain, count

from linkplan.comparison.canonical import CanonicalModule
from linkplan.ir.scanning.instructions import substitute_locals
from linkplan.ir.scanning.references import references, substitute

Pair = tuple[str, str]  # something of the old module, and its counterpart in the new one


class Side:
    """One of the two modules, with the labels and classes that make their names comparable."""

    def __init__(self, module: CanonicalModule) -> None:
        self.module = module
        self.labels: dict[str, str] = {}  # of its symbols; two that are paired have the same one
        self.classes: dict[str, int] = {}  # of what is anonymous

    def template(self, text: str) -> str:
        """`text` with labels for symbols, and a bare sigil for each local or anonymous name."""
        text = substitute_locals(text, lambda _: "%")
        return substitute(text, lambda name: self._label(name) or name[0])

    def key(self, text: str) -> str:
        """`text` with labels for symbols and classes for anonymous names."""
        return substitute(text, lambda name: self._label(name) or f"{name[0]}{self.classes[name]}")

    def classes_in(self, text: str) -> list[int]:
        return [self.classes[name] for name in self.module.anonymous_in(text)]

    def _label(self, name: str) -> str:
        return "" if self.module.is_anonymous(name) else self.labels.get(name, name)


class Equivalence:
    """Fills in the `classes` of both sides."""

    def __init__(self, old: Side, new: Side) -> None:
        self.old, self.new = old, new
        self._new_nodes: dict[str, str] = {}  # the counterparts of nodes that have an identity
        self._old_nodes: dict[str, str] = {}
        self._consistent: set[Pair] = set()
        mentions = {side: _mentions(side.module) for side in (old, new)}
        classes: dict[Hashable, int] = defaultdict(count().__next__)
        for side, names in mentions.items():
            side.classes = {name: classes[side.template(side.module.text(name))] for name in names}
        known = 0
        while len(classes) > known:
            known, classes = len(classes), defaultdict(count().__next__)
            for side, names in mentions.items():
                class_of = side.classes.__getitem__
                side.classes = {
                    name: classes[tuple(map(class_of, others))] for name, others in names.items()
                }

    def differing_definitions(self, before: str, after: str, seen: set[Pair]) -> Iterator[Pair]:
        """For two texts with one template, the definitions that make them differ.

        Those that are in `seen` are skipped, and the others are added to it.
        """
        old, new, pending = self.old, self.new, [(before, after)]
        while pending:
            before, after = pending.pop()
            if old.template(before) != new.template(after):
                yield before, after
                continue
            olds, news = old.module.anonymous_in(before), new.module.anonymous_in(after)
            for was, now in zip(olds, news, strict=True):
                if old.classes[was] != new.classes[now] and (was, now) not in seen:
                    seen.add((was, now))
                    pending.append((old.module.text(was), new.module.text(now)))

    def identity_conflict(self, before: str, after: str) -> Pair | None:
        """For two texts with one key, two nodes that correspond here but not in an earlier text.

        Alias scopes, access groups and private type ids all read `distinct !{...}`. Their contents
        are equal, yet it matters which instructions share one. So each old one may stand for just
        one new one.
        """
        visited: set[Pair] = set()
        pending = _node_pairs(before, after)
        while pending:
            was, now = pair = pending.pop()
            if pair in self._consistent or pair in visited:
                continue
            text = self.old.module.text(was)
            if text.startswith(f"{was} = distinct !{{"):
                if (self._new_nodes.get(was, now), self._old_nodes.get(now, was)) != (now, was):
                    return pair
                self._new_nodes[was], self._old_nodes[now] = now, was
            elif not text.startswith(f"{was} = !{{"):
                continue
            visited.add(pair)
            pending += _node_pairs(text, self.new.module.text(now))
        self._consistent |= visited
        return None


def _mentions(module: CanonicalModule) -> dict[str, list[str]]:
    """Each anonymous name in use, and those that its definition mentions, itself among them."""
    texts: Iterable[str] = chain(map(module.text, module.symbols), *module.properties.values())
    mentions: dict[str, list[str]] = {}
    pending = list({name for text in texts for name in module.anonymous_in(text)})
    while pending:
        if (name := pending.pop()) not in mentions:
            mentions[name] = module.anonymous_in(module.text(name))
            pending += mentions[name]
    return mentions


def _node_pairs(before: str, after: str) -> list[Pair]:
    return list(zip(references(before, "!"), references(after, "!"), strict=True))
