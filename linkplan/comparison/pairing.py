"""Which old symbol is which new one.

A name says so, unless it is local: `helper.1` of one link may be `helper.4` of another. Locals that
share a name apart from its suffix are told apart by their text, by what they use and by who uses
them. Each pair that is found makes its neighbours easier to tell apart, so the search repeats, and
turns to weaker evidence only when the stronger finds nothing more.
"""

from collections import defaultdict
from collections.abc import Callable, Hashable
from functools import cache, cached_property

from linkplan.comparison.canonical import CanonicalModule
from linkplan.comparison.equivalence import Side
from linkplan.ir.names import is_numbered, stem, with_suffix
from linkplan.ir.scanning.instructions import substitute_locals
from linkplan.ir.scanning.references import references, without_names


class _Evidence:
    def __init__(self, side: Side) -> None:
        self._module = module = side.module
        self.labels = side.labels = {name: _first_label(module, name) for name in module.symbols}
        self.unpaired = dict.fromkeys(module.symbols)
        self._text = cache(lambda name: substitute_locals(without_names(module.text(name)), _blank))

    @cached_property
    def _uses(self) -> dict[str, list[str]]:
        module = self._module
        names = [n for n in module.module.symbols if n in module.symbols or module.is_anonymous(n)]
        return {name: references(module.text(name), "@") for name in names}

    @cached_property
    def _users(self) -> dict[str, list[tuple[str, int]]]:
        users = defaultdict(list)
        for user, used in self._uses.items():
            for position, name in enumerate(used):
                users[name].append((user, position))
        return users

    def by_everything(self, name: str) -> Hashable:
        places = sorted((self._label(user), position) for user, position in self._users[name])
        return self.by_content(name), tuple(places)

    def by_content(self, name: str) -> Hashable:
        return self._text(name), tuple(map(self._label, self._uses[name]))

    def by_users(self, name: str) -> Hashable:
        return frozenset(self._label(user) for user, _ in self._users[name])

    def by_name(self, name: str) -> Hashable:
        return name

    def by_label(self, name: str) -> Hashable:
        return None

    def groups(self, trait: "_Trait") -> dict[tuple[str, Hashable], list[str]]:
        groups = defaultdict(list)
        for name in self.unpaired:
            groups[self.labels[name], trait(self, name)].append(name)
        return groups

    def _label(self, name: str) -> str:
        """An anonymous constant is known by its text, and an intrinsic by its name."""
        return self.labels.get(name) or (self._text(name) if name in self._uses else name)


def _first_label(module: CanonicalModule, name: str) -> str:
    """Only symbols that start with the same label can be paired."""
    if is_numbered(name):
        return "@unnamed"
    if name in module.named_in_asm and module.symbols[name].is_local:  # then its suffix matters
        return with_suffix(name, ".exactly")
    return stem(name) if module.symbols[name].is_local else name


def _blank(local: str) -> str:
    return "%"


_Trait = Callable[[_Evidence, str], Hashable]

# The strongest evidence comes first. With True, symbols that it cannot tell apart are paired too,
# in the order of their modules.
_LADDER: tuple[tuple[_Trait, bool], ...] = (
    (_Evidence.by_label, False),
    (_Evidence.by_everything, False),
    (_Evidence.by_content, False),
    (_Evidence.by_users, False),
    (_Evidence.by_everything, True),
    (_Evidence.by_content, True),
    (_Evidence.by_name, False),
    (_Evidence.by_label, True),
)


def pair_symbols(old: Side, new: Side) -> dict[str, str]:
    """The new name of each old symbol that has one. It also fills in the `labels` of both sides."""
    before, after = _Evidence(old), _Evidence(new)
    pairs: dict[str, str] = {}
    while found := _surest_pairs(before, after):
        for old_name, new_name in found:
            del before.unpaired[old_name], after.unpaired[new_name]
            before.labels[old_name] = after.labels[new_name] = f"@pair.{len(pairs)}"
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
