"""The outside of a bitcode file: its wrapper, its producer and its top-level blocks."""

import re
import struct

from linkplan.bitcode.blocks import MAGIC, WRAPPER_MAGIC, BlockId
from linkplan.bitcode.reading.faults import Faults, Malformed, TooLarge, Unknown
from linkplan.bitcode.reading.stream import Block, Stream, characters
from linkplan.diagnostics import Place, failure

MAX_FILE_SIZE = 200_000_000  # reading takes eight bytes of memory for each

_PRODUCER_STRING, _EPOCH = 1, 2


class Container:
    def __init__(self, data: bytes, name: str) -> None:
        self.faults = Faults(name)
        with self.faults:
            self.stream = Stream(_unwrapped(data))
            self._blocks = self.stream.top_level_blocks()

    def blocks(self, block_id: int) -> list[Block]:
        return [block for block in self._blocks if block.id == block_id]

    def table(self, block_id: int) -> bytes:
        """The string table or the symbol table; empty if the file has none."""
        blocks = self.blocks(block_id)
        return self.stream.blob(blocks[0]) if blocks else b""

    def module(self) -> Block:
        modules = self.blocks(BlockId.MODULE)
        if not modules:
            raise Malformed("it holds no module")
        if len(modules) > 1:
            raise failure(
                "unsupported-bitcode",
                f"this file holds {len(modules)} modules, and linkplan reads one to a file",
                Place(self.faults.name),
                help="split it with `llvm-modextract`, or compile without `-fsplit-lto-unit`",
            )
        return modules[0]

    def is_index(self) -> bool:
        """A ThinLTO index has summaries of other modules, and neither IR nor a producer."""
        if self.blocks(BlockId.IDENTIFICATION):
            return False
        inner = {block.id for block in self.stream.read(self.module()).blocks}
        return BlockId.THIN_SUMMARY in inner and BlockId.TYPES not in inner

    def identify(self) -> int:
        """The producer's major version. From here on, errors name the producer."""
        blocks = self.blocks(BlockId.IDENTIFICATION)
        if not blocks:
            self.module()
            raise failure(
                "unsupported-bitcode",
                "this bitcode names no producer: it is a ThinLTO index, or older than LLVM 3.8",
                Place(self.faults.name),
                help="leave out an index; turn a module into text with `llvm-dis`, and link that",
            )
        fields = {record[0]: record[1:] for record in self.stream.read(blocks[0]).records}
        self.faults.producer = characters(fields[_PRODUCER_STRING])[:100]
        if fields[_EPOCH] != (0,):
            raise Unknown(f"epoch {fields[_EPOCH][0]}")
        version = re.match(r"LLVM ?([0-9]+)\.", self.faults.producer)
        if not version:
            raise Unknown("producer")
        return int(version[1])


def _unwrapped(data: bytes) -> bytes:
    if len(data) > MAX_FILE_SIZE:
        raise TooLarge(f"it has {len(data):,} bytes; the limit is {MAX_FILE_SIZE:,}")
    if data.startswith(WRAPPER_MAGIC):
        offset, size = struct.unpack_from("<II", data, 8)
        if offset + size > len(data):
            raise Malformed("it is shorter than its wrapper header says")
        data = data[offset : offset + size]
    if not data.startswith(MAGIC):
        raise Malformed("it does not start as bitcode does")
    return data
