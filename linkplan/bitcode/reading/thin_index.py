"""A ThinLTO index, as `llvm-lto -thinlto-action=thinlink` writes it: which module defines what.

An index holds no names. It knows a symbol by its GUID, the first eight bytes of its name's MD5.
Its records give each GUID a number, and then each number its summaries. LLVM writes both lists in
ascending order, so a look-up bisects them and decodes only what it meets.
"""

from bisect import bisect_left
from collections.abc import Iterator
from hashlib import md5
from typing import NamedTuple

from linkplan.bitcode.blocks import BlockId
from linkplan.bitcode.reading.abbreviations import Record
from linkplan.bitcode.reading.container import Container
from linkplan.bitcode.reading.faults import Malformed
from linkplan.bitcode.reading.locating import record_starts
from linkplan.bitcode.reading.operands import characters
from linkplan.bitcode.records import MODULE_PATH, SummaryCode

_NOT_ELIGIBLE = 1 << 4  # among a summary's flags, after the four bits of its linkage
_FUNCTIONS = (SummaryCode.FUNCTION, SummaryCode.FUNCTION_WITH_PROFILE)

_Key = tuple[int, int]  # the list that a record is in, and its GUID or its number
_GUIDS, _SUMMARIES = 0, 1
_AFTER_ALL = (2, 0)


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
            self._starts = record_starts(self._cursor)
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
