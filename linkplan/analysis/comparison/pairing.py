"""Which old symbol is which new one.

A name says so, unless it is local: `helper.1` of one link may be `helper.4` of another. Locals of
one stem are told apart by their text, what they use and who uses them. Each pair that is found
makes its neighbours easier to tell, so the search repeats, and turns to weaker evidence only when
the stronger finds nothing more.
"""

from collections import defaultdict
from collections.abc import Callable, Hashable
from functools import cache

from linkplan.analysis.comparison.side import Side
from linkplan.ir.scanning.references import references, without_names
from linkplan.ir.text.writer import symbol_text


class _Evidence:
    def __init__(self, side: Side) -> None:
        self._side, symbols = side, side.module.symbols
        self.unpaired = dict.fromkeys(side.symbols)
        self._uses = {name: references(" ".join(s.texts()), "@") for name, s in symbols.items()}
        self._users = defaultdict(list)
        for user, used in self._uses.items():
            for position, name in enumerate(used):
                self._users[name].append((user, position))
        self._text = cache(lambda name: without_names(symbol_text(symbols[name])))

    def by_everything(self, name: str) -> Hashable:
        places = sorted((self._label(user), position) for user, position in self._users[name])
        return self.by_content(name), tuple(places)

    def by_content(self, name: str) -> Hashable:
        return self._text(name), tuple(map(self._label, self._uses[name]))

    def by_users(self, name: str) -> Hashable:
        return frozenset(self._label(user) for user, _ in self._users[name])

    def by_name(self, name: str) -> Hashable:
        return name

    def by_family(self, name: str) -> Hashable:
        return None

    def groups(self, trait: "_Trait") -> dict[tuple[str, Hashable], list[str]]:
        groups = defaultdict(list)
        for name in self.unpaired:
            groups[self._side.labels[name], trait(self, name)].append(name)
        return groups

    def _label(self, name: str) -> str:
        return self._side.labels.get(name) or self._text(name)


_Trait = Callable[[_Evidence, str], Hashable]

# Strongest first. With True, a trait that several share pairs them too, in their order.
_LADDER: tuple[tuple[_Trait, bool], ...] = (
    (_Evidence.by_family, False),
    (_Evidence.by_everything, False),
    (_Evidence.by_content, False),
    (_Evidence.by_users, False),
    (_Evidence.by_everything, True),
    (_Evidence.by_content, True),
    (_Evidence.by_name, False),
    (_Evidence.by_family, True),
)


def pair_symbols(old: Side, new: Side) -> dict[str, str]:
    """From old names to new ones. The two of each pair get a label of their own."""
    before, after = _Evidence(old), _Evidence(new)
    pairs: dict[str, str] = {}
    while found := _surest_pairs(before, after):
        for old_name, new_name in found:
            del before.unpaired[old_name], after.unpaired[new_name]
            old.labels[old_name] = new.labels[new_name] = f"@pair.{len(pairs)}"
            pairs[old_name] = new_name
    return pairs


def _surest_pairs(before: _Evidence, after: _Evidence) -> list[tuple[str, str]]:
    for trait, takes_ties in _LADDER:
        olds, news = before.groups(trait), after.groups(trait)
        found = [
            pair
            for key, group in olds.items()
            if key in news and (takes_ties or len(group) == len(news[key]) == 1)
            for pair in zip(group, news[key], strict=False)
        ]
        if found:
            return found
    return []
