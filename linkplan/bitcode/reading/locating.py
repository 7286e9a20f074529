"""Where a block's records start, found without decoding them.

A regular expression over the window steps across a record several times sooner than its decoder
reads it. That pays in a block of 100,000 records, of which a few hundred will be wanted.
"""

import re
from collections import defaultdict
from collections.abc import Container
from itertools import groupby

from linkplan.bitcode.blocks import (
    ARRAY,
    CHAR6,
    DEFINE_ABBREVIATION,
    FIXED,
    LITERAL,
    UNABBREVIATED,
    VBR,
)
from linkplan.bitcode.reading.abbreviations import Field, read_abbreviation
from linkplan.bitcode.reading.stream import Cursor

Layout = tuple[Field, ...]

_ONE_CHUNK = range(32)  # the values that a vbr6 holds in its first chunk
_NEVER = "(?!)"


def record_starts(cursor: Cursor) -> list[int]:
    """Each position for `cursor.record_at`. The block must inherit no abbreviation."""
    bits, width = cursor.bits, cursor.block.width
    mask = (1 << width) - 1
    layouts: dict[int, Layout] = {}
    starts, match = [], None
    while not cursor.is_at_end:
        at = cursor.at
        if bits[at] & mask == DEFINE_ABBREVIATION:
            layouts[UNABBREVIATED + 1 + len(layouts)] = read_abbreviation(bits, at + width)[0]
            cursor.step()
            match = None
            continue
        match = match or _any_record(layouts, width).match
        while found := match(bits, at):
            starts.append(at)
            at = found.end()
        # Whatever else follows is left to the cursor, which also says what is wrong with it.
        cursor.at = at
        if bits[at] & mask != DEFINE_ABBREVIATION and cursor.step():
            starts.append(at)
    return starts


def _any_record(layouts: dict[int, Layout], width: int) -> re.Pattern[bytes]:
    """Matches the records whose array, if they have one, is short."""
    # By the element of the array that follows, whose pattern is long, and so is written once.
    heads: dict[Field | None, list[str]] = defaultdict(list)
    heads[VBR, 6].append(_one_of([UNABBREVIATED], width) + _scalar((VBR, 6)))
    for kind, fields in layouts.items():
        has_array = len(fields) > 2 and fields[-2][0] == ARRAY
        scalars, element = (fields[:-2], fields[-1]) if has_array else (fields, None)
        heads[element].append(_one_of([kind], width) + "".join(map(_scalar, scalars)))
    choices = (
        f"(?>{'|'.join(alike)}){_array(element) if element else ''}"
        for element, alike in heads.items()
    )
    return re.compile("|".join(choices).encode(), re.DOTALL)


def _one_of(values: Container[int], width: int) -> str:
    """A field of at most eight bits that has one of these values."""
    runs = groupby(range(256), lambda byte: byte % (1 << width) in values)
    spans = [list(run) for is_allowed, run in runs if is_allowed]
    allowed = "".join(rf"\x{span[0]:02x}-\x{span[-1]:02x}" for span in spans)
    return f"[{allowed}]{_any_bits(width - 1)}" if allowed else _NEVER


def _scalar(field: Field) -> str:
    encoding, width = field
    if encoding == LITERAL:
        return ""
    if encoding == VBR and 0 < width <= 8:
        continuing = _one_of(range(1 << width - 1, 1 << width), width)
        return f"(?:{continuing})*+{_any_bits(width)}"
    return {FIXED: _any_bits(width), CHAR6: _any_bits(6)}.get(encoding, _NEVER)


def _any_bits(count: int) -> str:
    return "." * count  # matched sooner than `.{count}`


def _array(element: Field) -> str:
    each = _scalar(element)
    return "(?:" + "|".join(f"{_one_of([n], 6)}(?:{each}){{{n}}}" for n in _ONE_CHUNK) + ")"
