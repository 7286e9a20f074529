"""A ThinLTO index, as `llvm-lto -thinlto-action=thinlink` writes it: which module defines what.

An index holds no names. It knows a symbol by its GUID, the first eight bytes of its name's MD5.
"""

from hashlib import md5
from typing import NamedTuple

from linkplan.bitcode.blocks import BlockId
from linkplan.bitcode.reading.container import Container
from linkplan.bitcode.reading.faults import Malformed
from linkplan.bitcode.reading.operands import characters
from linkplan.bitcode.records import MODULE_PATH, SummaryCode

_NOT_ELIGIBLE = 1 << 4  # among a summary's flags, after the four bits of its linkage
_FUNCTIONS = (SummaryCode.FUNCTION, SummaryCode.FUNCTION_WITH_PROFILE)


class FunctionSummary(NamedTuple):
    module: str  # its path, as llvm-lto was given it
    instructions: int
    is_eligible: bool  # to be imported


class ThinIndex:
    def __init__(self, data: bytes, name: str) -> None:
        container = Container(data, name)
        self._functions: dict[int, list[FunctionSummary]] = {}
        with container.faults:
            stream = container.stream
            blocks = {block.id: block for block in stream.read_outer(container.module()).blocks}
            if not blocks.keys() >= {BlockId.MODULE_PATHS, BlockId.THIN_SUMMARY}:
                raise Malformed("it is a module, not a ThinLTO index")
            paths = {
                record[1]: characters(record[2:]).encode("latin-1").decode(errors="surrogateescape")
                for record in stream.read(blocks[BlockId.MODULE_PATHS]).records
                if record[0] == MODULE_PATH
            }
            guids = {}
            for record in stream.read(blocks[BlockId.THIN_SUMMARY]).records:
                if record[0] == SummaryCode.GUID:
                    # Later LLVMs write a GUID in two halves.
                    guids[record[1]] = record[2] << 32 | record[3] if record[3:] else record[2]
                elif record[0] in _FUNCTIONS:
                    _, value, module, flags, size = record[:5]
                    summary = FunctionSummary(paths[module], size, not flags & _NOT_ELIGIBLE)
                    self._functions.setdefault(guids[value], []).append(summary)

    def summaries(self, function: str) -> list[FunctionSummary]:
        """Of each definition of the non-local function with this plain name."""
        digest = md5(function.encode(errors="surrogateescape"), usedforsecurity=False).digest()
        return self._functions.get(int.from_bytes(digest[:8], "little"), [])
