"""The lines that differ between two listings.

One new instruction renumbers all the values after it. So lines are first aligned with their values
blanked out. That says which old value is which new one, and an aligned line has changed only if it
then uses another value than before.
"""

from collections.abc import Iterator
from difflib import SequenceMatcher
from typing import Literal, NamedTuple

from linkplan.analysis.comparison.identities import Identities
from linkplan.analysis.comparison.listing import Line
from linkplan.analysis.comparison.parts import differing_parts
from linkplan.analysis.comparison.side import Side
from linkplan.ir.scanning.instructions import local_names

_MOST_ALIGNED_EXACTLY = 3000  # lines; beyond, frequent ones are no anchors, which is much quicker


class Edit(NamedTuple):
    """With the mark " ", the line reads the same, and the edits after it say what it now means."""

    mark: Literal["-", "+", " "]
    text: str


class _Stretch(NamedTuple):
    is_aligned: bool
    old: list[Line]
    new: list[Line]


def edits(
    old: Side, new: Side, old_lines: list[Line], new_lines: list[Line], identities: Identities
) -> Iterator[Edit]:
    stretches = _stretches(old, new, old_lines, new_lines)
    successors = _successors(stretches)
    if old_lines and new_lines:  # parameters go by position, however the lines were aligned
        successors.update(zip(old_lines[0].defines, new_lines[0].defines, strict=False))
    in_old, in_new = _part_numbers(old, old_lines), _part_numbers(new, new_lines)
    explained: set[tuple[str, str]] = set()
    for is_aligned, gone, come in stretches:
        if not is_aligned:
            yield from (Edit("-", text) for text in _with_constants(old, gone, in_new))
            yield from (Edit("+", text) for text in _with_constants(new, come, in_old))
            continue
        for (before, _), (after, _) in zip(gone, come, strict=True):
            if [successors.get(name, name) for name in local_names(before)] != local_names(after):
                yield from (Edit("-", before), Edit("+", after))
            elif causes := list(differing_parts(old, new, before, after, explained)):
                yield Edit(" ", after)
                for was, now in causes:
                    yield from (Edit("-", was), Edit("+", now))
            elif _have_equal_parts(old, new, before, after) and (
                clash := identities.clash(before, after)
            ):
                was, now = old.definition(clash[0]), new.definition(clash[1])
                yield from (Edit(" ", after), Edit("-", was), Edit("+", now))


def _have_equal_parts(old: Side, new: Side, before: str, after: str) -> bool:
    pairs = zip(old.parts_in(before), new.parts_in(after), strict=True)
    return all(old.part_numbers[was] == new.part_numbers[now] for was, now in pairs)


def _stretches(
    old: Side, new: Side, old_lines: list[Line], new_lines: list[Line]
) -> list[_Stretch]:
    before = [old.outline(line.text) for line in old_lines]
    after = [new.outline(line.text) for line in new_lines]
    if before == after:
        return [_Stretch(True, old_lines, new_lines)]
    matcher = SequenceMatcher(None, before, after, autojunk=len(after) > _MOST_ALIGNED_EXACTLY)
    return [
        _Stretch(kind == "equal", old_lines[old_start:old_end], new_lines[new_start:new_end])
        for kind, old_start, old_end, new_start, new_end in matcher.get_opcodes()
    ]


def _successors(stretches: list[_Stretch]) -> dict[str, str | None]:
    """For each old value and block, the new one that is defined in its place, if any."""
    successors: dict[str, str | None] = {}
    for stretch in stretches:
        successors |= dict.fromkeys(name for line in stretch.old for name in line.defines)
        # Where lines were replaced by more or fewer, the last is most likely the result of both.
        for before, after in zip(stretch.old[::-1], stretch.new[::-1], strict=False):
            successors.update(zip(before.defines, after.defines, strict=False))
    return successors


def _part_numbers(side: Side, lines: list[Line]) -> set[int]:
    return {side.part_numbers[part] for text, _ in lines for part in side.parts_in(text)}


def _with_constants(side: Side, lines: list[Line], on_other_side: set[int]) -> list[str]:
    """`@.str.7` tells a reader nothing, so a constant that only this side uses is shown too."""
    texts = [text for text, _ in lines]
    parts = dict.fromkeys(part for text in texts for part in side.parts_in(text))
    own = (part for part in parts if side.part_numbers[part] not in on_other_side)
    return texts + [side.definition(part) for part in own if part[0] == "@"]
