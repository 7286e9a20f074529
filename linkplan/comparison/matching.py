"""Which thing of the old module is which of the new one.

Symbols are paired. A name says which, unless it is local: `helper.1` of one link may be `helper.4`
of another. Locals that share a name apart from its suffix are told apart by their text, by what
they use and by who uses them. Each pair that is found makes its neighbours easier to tell apart, so
the search repeats, and turns to weaker evidence only when the stronger finds nothing more.

Types, metadata nodes and anonymous constants are sorted into classes of equal ones. They may refer
to each other in cycles, so this is partition refinement, as for the states of an automaton. All
that have the same text, apart from the names in it, start in one class. A class is then split for
as long as its members mention things of different classes.
"""

from collections import defaultdict
from collections.abc import Callable, Hashable
from functools import cache, cached_property
from itertools import chain, count

from linkplan.comparison.canonical import CanonicalModule
from linkplan.graphs import reached_from
from linkplan.ir.names import is_numbered, stem, with_suffix
from linkplan.ir.scanning.instructions import substitute_locals
from linkplan.ir.scanning.references import references, substitute, without_names


class Side(CanonicalModule):
    """One of the two modules. `match` gives it labels and classes, which stand in for its names."""

    labels: dict[str, str]  # of its symbols; two that are paired have the same one
    classes: dict[str, int]  # of what is anonymous; two that are equal have the same one

    def template(self, text: str) -> str:
        """`text` with labels for symbols, and a bare sigil for each local or anonymous name."""
        return substitute(_without_locals(text), lambda name: self._label(name) or name[0])

    def key(self, text: str) -> str:
        """`text` with labels for symbols and classes for anonymous names."""
        return substitute(text, lambda name: self._label(name) or f"{name[0]}{self.classes[name]}")

    def classes_in(self, text: str) -> list[int]:
        return [self.classes[name] for name in self.anonymous_in(text)]

    def _label(self, name: str) -> str:
        return "" if self.is_anonymous(name) else self.labels.get(name, name)


def match(old: Side, new: Side) -> dict[str, str]:
    """Returns the new name of each old symbol that has a partner."""
    pairs = _pair_symbols(old, new)
    _sort_into_classes(old, new)
    return pairs


def _without_locals(text: str) -> str:
    return substitute_locals(text, lambda _: "%")


# Pairing symbols


class _Evidence:
    """What can be said of a symbol without its name. Each `by_` method gives a key to group by."""

    def __init__(self, side: Side) -> None:
        self._side = side
        self.unpaired = dict.fromkeys(side.symbols)
        self._text = cache(lambda name: _without_locals(without_names(side.text(name))))

    @cached_property
    def _uses(self) -> dict[str, list[str]]:
        names = chain(self._side.symbols, self._side.constants)
        return {name: references(self._side.text(name), "@") for name in names}

    @cached_property
    def _users(self) -> dict[str, list[tuple[str, int]]]:
        """Each user comes with the position of this use among all of its uses."""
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

    def by_label_alone(self, name: str) -> Hashable:
        return None

    def groups(self, key: "_Key") -> dict[tuple[str, Hashable], list[str]]:
        """The unpaired symbols, grouped by their label and by `key`."""
        groups = defaultdict(list)
        for name in self.unpaired:
            groups[self._side.labels[name], key(self, name)].append(name)
        return groups

    def _label(self, name: str) -> str:
        """An anonymous constant is known by its text, and an intrinsic by its name."""
        if name in self._side.constants:
            return self._text(name)
        return self._side.labels.get(name, name)


_Key = Callable[[_Evidence, str], Hashable]

# The strongest evidence comes first. With True, symbols that it cannot tell apart are paired too,
# in the order of their modules.
_WAYS_TO_PAIR: tuple[tuple[_Key, bool], ...] = (
    (_Evidence.by_label_alone, False),
    (_Evidence.by_everything, False),
    (_Evidence.by_content, False),
    (_Evidence.by_users, False),
    (_Evidence.by_everything, True),
    (_Evidence.by_content, True),
    (_Evidence.by_name, False),
    (_Evidence.by_label_alone, True),
)


def _pair_symbols(old: Side, new: Side) -> dict[str, str]:
    for side in (old, new):
        side.labels = {name: _first_label(side, name) for name in side.symbols}
    before, after = _Evidence(old), _Evidence(new)
    pairs: dict[str, str] = {}
    while found := _surest_pairs(before, after):
        for old_name, new_name in found:
            del before.unpaired[old_name], after.unpaired[new_name]
            old.labels[old_name] = new.labels[new_name] = f"@pair.{len(pairs)}"
            pairs[old_name] = new_name
    return pairs


def _first_label(side: Side, name: str) -> str:
    """Only symbols that start with the same label can be paired."""
    if is_numbered(name):
        return "@unnamed"
    if not side.symbols[name].is_local:
        return name
    # If assembly names a local, its suffix matters.
    return with_suffix(name, ".exactly") if name in side.named_in_asm else stem(name)


def _surest_pairs(before: _Evidence, after: _Evidence) -> list[tuple[str, str]]:
    for key, takes_ties in _WAYS_TO_PAIR:
        olds, news = before.groups(key), after.groups(key)
        found = [
            pair
            for value, group in olds.items()
            if value in news and (takes_ties or len(group) == len(news[value]) == 1)
            for pair in zip(group, news[value], strict=False)
        ]
        if found:
            return found
    return []


# Sorting what is anonymous into classes


def _sort_into_classes(old: Side, new: Side) -> None:
    mentions = {side: _anonymous_mentions(side) for side in (old, new)}
    numbers: dict[Hashable, int] = defaultdict(count().__next__)  # a new key gets the next one
    for side, names in mentions.items():
        side.classes = {name: numbers[side.template(side.text(name))] for name in names}
    class_count = 0
    while len(numbers) > class_count:
        class_count, numbers = len(numbers), defaultdict(count().__next__)
        for side, names in mentions.items():
            class_of = side.classes.__getitem__
            side.classes = {
                name: numbers[tuple(map(class_of, others))] for name, others in names.items()
            }


def _anonymous_mentions(side: Side) -> dict[str, list[str]]:
    """Each anonymous name in use, and those that its definition mentions, itself among them."""
    mentions = cache(lambda name: side.anonymous_in(side.text(name)))
    texts = chain(map(side.text, side.symbols), *side.properties.values())
    in_use = reached_from((name for text in texts for name in side.anonymous_in(text)), mentions)
    return {name: mentions(name) for name in in_use}
