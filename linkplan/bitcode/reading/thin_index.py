"""A ThinLTO index, as `llvm-lto -thinlto-action=thinlink` writes it: which module defines what.

An index holds no names. It knows a symbol by its GUID, the first eight bytes of its name's MD5.
Its records give each GUID a number, and then each number its summaries. LLVM writes both lists in
ascending order, so a look-up bisects them and decodes only what it meets.
"""

import re
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Collection, Iterator
from hashlib import md5
from itertools import groupby
from typing import NamedTuple

from linkplan.bitcode.blocks import (
    ARRAY,
    CHAR6,
    DEFINE_ABBREVIATION,
    FIXED,
    LITERAL,
    UNABBREVIATED,
    VBR,
    BlockId,
)
from linkplan.bitcode.reading.container import Container
from linkplan.bitcode.reading.decoders import AbbreviationField, read_abbreviation
from linkplan.bitcode.reading.faults import Malformed
from linkplan.bitcode.reading.fields import characters
from linkplan.bitcode.reading.stream import BitstreamCursor
from linkplan.bitcode.records import MODULE_PATH, Record, SummaryCode

_NOT_ELIGIBLE = 1 << 4  # among a summary's flags, after the four bits of its linkage
_FUNCTIONS = (SummaryCode.FUNCTION, SummaryCode.FUNCTION_WITH_PROFILE)

_Key = tuple[int, int]  # the list that a record is in, and its GUID or its number
_GUIDS, _SUMMARIES = 0, 1
_AFTER_ALL = (2, 0)

_Abbreviation = tuple[AbbreviationField, ...]

_ONE_CHUNK = range(32)  # the values that a vbr6 holds in its first chunk
_NEVER = "(?!)"


class FunctionSummary(NamedTuple):
    module: str  # its path, as llvm-lto was given it
    instructions: int
    is_eligible: bool  # to be imported


class ThinIndex:
    def __init__(self, data: bytes, name: str) -> None:
        container = Container(data, name)
        self._faults = container.faults
        with container.faults:
            stream = container.stream
            blocks = {block.id: block for block in stream.read_outer(container.module()).blocks}
            if not blocks.keys() >= {BlockId.MODULE_PATHS, BlockId.THIN_SUMMARY}:
                raise Malformed("it is a module, not a ThinLTO index")
            self.paths = {
                record[1]: characters(record[2:]).encode("latin-1").decode(errors="surrogateescape")
                for record in stream.read(blocks[BlockId.MODULE_PATHS]).records
                if record[0] == MODULE_PATH
            }
            self._cursor = stream.open(blocks[BlockId.THIN_SUMMARY])
            self._starts = _record_starts(self._cursor)
        self._keys: dict[int, _Key] = {}  # every bisection starts with the same records

    def summaries(self, function: str) -> list[FunctionSummary]:
        """Of each definition of the non-local function with this plain name."""
        digest = md5(function.encode(errors="surrogateescape"), usedforsecurity=False).digest()
        with self._faults:
            return [
                FunctionSummary(self.paths[module], size, not flags & _NOT_ELIGIBLE)
                for _, number, *_ in self._find((_GUIDS, int.from_bytes(digest[:8], "little")))
                for _, _, module, flags, size, *_ in self._find((_SUMMARIES, number))
            ]

    def _find(self, wanted: _Key) -> Iterator[Record]:
        first = bisect_left(range(len(self._starts)), wanted, key=self._next_key)
        for key, record in self._keyed_from(first):
            if key != wanted:
                return
            yield record

    def _next_key(self, at: int) -> _Key:
        if at not in self._keys:
            self._keys[at] = next((key for key, _ in self._keyed_from(at)), _AFTER_ALL)
        return self._keys[at]

    def _keyed_from(self, first: int) -> Iterator[tuple[_Key, Record]]:
        for position in range(first, len(self._starts)):
            record = self._cursor.record_at(self._starts[position])
            if record[0] == SummaryCode.GUID:
                yield (_GUIDS, _guid(record)), record
            elif record[0] in _FUNCTIONS:
                yield (_SUMMARIES, record[1]), record


def _guid(record: Record) -> int:
    """Later LLVMs write it in two halves."""
    return record[2] << 32 | record[3] if record[3:] else record[2]


def _record_starts(cursor: BitstreamCursor) -> list[int]:
    """Each position for `cursor.record_at`. The block must inherit no abbreviation.

    A regular expression over the window steps across a record several times sooner than its decoder
    reads it. That pays in a block of 100,000 records, of which a few hundred will be wanted.
    """
    bits, width = cursor.bits, cursor.block.width
    mask = (1 << width) - 1
    layouts: dict[int, _Abbreviation] = {}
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


def _any_record(layouts: dict[int, _Abbreviation], width: int) -> re.Pattern[bytes]:
    """Matches the records whose array, if they have one, is short."""
    # By the element of the array that follows, whose pattern is long, and so is written once.
    heads: dict[AbbreviationField | None, list[str]] = defaultdict(list)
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


def _one_of(values: Collection[int], width: int) -> str:
    """A field of at most eight bits that has one of these values."""
    runs = groupby(range(256), lambda byte: byte % (1 << width) in values)
    spans = [list(run) for is_allowed, run in runs if is_allowed]
    allowed = "".join(rf"\x{span[0]:02x}-\x{span[-1]:02x}" for span in spans)
    return f"[{allowed}]{_any_bits(width - 1)}" if allowed else _NEVER


def _scalar(field: AbbreviationField) -> str:
    encoding, width = field
    if encoding == LITERAL:
        return ""
    if encoding == VBR and 0 < width <= 8:
        continuing = _one_of(range(1 << width - 1, 1 << width), width)
        return f"(?:{continuing})*+{_any_bits(width)}"
    return {FIXED: _any_bits(width), CHAR6: _any_bits(6)}.get(encoding, _NEVER)


def _any_bits(count: int) -> str:
    return "." * count  # matched sooner than `.{count}`


def _array(element: AbbreviationField) -> str:
    each = _scalar(element)
    return "(?:" + "|".join(f"{_one_of([n], 6)}(?:{each}){{{n}}}" for n in _ONE_CHUNK) + ")"
