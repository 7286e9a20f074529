"""Types, attribute groups, metadata and anonymous constants, which are known by content alone.

They may refer to each other in cycles, so equality is found as for the states of an automaton:
parts start out equal if their own text is, and are split for as long as what they mention differs.
"""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator
from itertools import count

from linkplan.analysis.comparison.side import Side


def number_parts(texts: dict[Side, Iterable[str]]) -> None:
    """Sets each side's `part_numbers`, for all the parts that its texts lead to."""
    mentions = {side: _reached(side, texts[side]) for side in texts}
    numbers: dict[Hashable, int] = defaultdict(count().__next__)
    for side, parts in mentions.items():
        side.part_numbers = {part: numbers[side.outline(side.definition(part))] for part in parts}
    distinct = 0
    while len(numbers) > distinct:
        distinct, numbers = len(numbers), defaultdict(count().__next__)
        for side, parts in mentions.items():
            number_of = side.part_numbers.__getitem__
            side.part_numbers = {
                part: numbers[tuple(map(number_of, mentioned))] for part, mentioned in parts.items()
            }


def _reached(side: Side, texts: Iterable[str]) -> dict[str, list[str]]:
    """Each part, and those that its definition mentions, which include itself."""
    mentions: dict[str, list[str]] = {}
    pending = list({part for text in texts for part in side.parts_in(text)})
    while pending:
        if (part := pending.pop()) not in mentions:
            mentions[part] = side.parts_in(side.definition(part))
            pending += mentions[part]
    return mentions


def differing_parts(
    old: Side, new: Side, old_text: str, new_text: str, seen: set[tuple[str, str]]
) -> Iterator[tuple[str, str]]:
    """For two texts of one outline, the definitions that make them differ. Adds to `seen`."""
    pending = [(old_text, new_text)]
    while pending:
        before, after = pending.pop()
        if old.outline(before) != new.outline(after):
            yield before, after
            continue
        for pair in zip(old.parts_in(before), new.parts_in(after), strict=True):
            if old.part_numbers[pair[0]] != new.part_numbers[pair[1]] and pair not in seen:
                seen.add(pair)
                pending.append((old.definition(pair[0]), new.definition(pair[1])))
