"""The lines that differ between two symbols.

One new instruction renumbers all the values after it. So lines are first aligned with their values
blanked out. That says which old value is which new one, and an aligned line has changed only if it
then uses another value than before.
"""

from collections.abc import Iterator
from difflib import SequenceMatcher
from typing import NamedTuple

from linkplan.comparison.canonical import Line
from linkplan.comparison.equivalence import Equivalence, Pair, Side
from linkplan.ir.scanning.instructions import local_names
from linkplan.journal.record import Edit

# In more lines than this, frequent ones are not used to align the others, which is much quicker.
_MOST_ALIGNED_EXACTLY = 3000


class _Hunk(NamedTuple):
    is_aligned: bool
    old: list[Line]
    new: list[Line]


def edits(equivalence: Equivalence, old_lines: list[Line], new_lines: list[Line]) -> Iterator[Edit]:
    old, new = equivalence.old, equivalence.new
    hunks = _hunks(old, new, old_lines, new_lines)
    new_names = _new_names(hunks)
    if old_lines and new_lines:  # parameters go by position, however the lines were aligned
        new_names.update(zip(old_lines[0].defines, new_lines[0].defines, strict=False))
    in_old, in_new = _classes(old, old_lines), _classes(new, new_lines)
    explained: set[Pair] = set()
    for is_aligned, removed, added in hunks:
        if not is_aligned:
            yield from (Edit("-", text) for text in with_constants(old, removed, in_new))
            yield from (Edit("+", text) for text in with_constants(new, added, in_old))
            continue
        for (before, _), (after, _) in zip(removed, added, strict=True):
            if [new_names.get(name, name) for name in local_names(before)] != local_names(after):
                yield from (Edit("-", before), Edit("+", after))
            elif causes := _causes(equivalence, before, after, explained):
                yield Edit(" ", after)
                for was, now in causes:
                    yield from (Edit("-", was), Edit("+", now))


def with_constants(side: Side, lines: list[Line], on_other_side: set[int]) -> list[str]:
    """`@.str.7` tells a reader nothing, so a constant that only this side uses is shown too."""
    texts = [text for text, _ in lines]
    names = dict.fromkeys(name for text in texts for name in side.module.anonymous_in(text))
    own = (name for name in names if side.classes[name] not in on_other_side)
    return texts + [side.module.text(name) for name in own if name[0] == "@"]


def _causes(equivalence: Equivalence, before: str, after: str, explained: set[Pair]) -> list[Pair]:
    """The definitions that make two lines differ although they read the same."""
    old, new = equivalence.old, equivalence.new
    if old.classes_in(before) != new.classes_in(after):
        return list(equivalence.differing_definitions(before, after, explained))
    nodes = equivalence.identity_conflict(before, after)
    return [(old.module.text(nodes[0]), new.module.text(nodes[1]))] if nodes else []


def _hunks(old: Side, new: Side, old_lines: list[Line], new_lines: list[Line]) -> list[_Hunk]:
    before = [old.template(line.text) for line in old_lines]
    after = [new.template(line.text) for line in new_lines]
    if before == after:
        return [_Hunk(True, old_lines, new_lines)]
    matcher = SequenceMatcher(None, before, after, autojunk=len(after) > _MOST_ALIGNED_EXACTLY)
    return [
        _Hunk(kind == "equal", old_lines[old_start:old_end], new_lines[new_start:new_end])
        for kind, old_start, old_end, new_start, new_end in matcher.get_opcodes()
    ]


def _new_names(hunks: list[_Hunk]) -> dict[str, str | None]:
    """For each old value and block, the new one that is defined in its place, if any."""
    new_names: dict[str, str | None] = {}
    for hunk in hunks:
        new_names |= dict.fromkeys(name for line in hunk.old for name in line.defines)
        # Where lines were replaced by more or fewer, the last is most likely the result of both.
        for before, after in zip(hunk.old[::-1], hunk.new[::-1], strict=False):
            new_names.update(zip(before.defines, after.defines, strict=False))
    return new_names


def _classes(side: Side, lines: list[Line]) -> set[int]:
    return {number for text, _ in lines for number in side.classes_in(text)}
