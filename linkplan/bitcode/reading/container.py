"""The outside of a bitcode file: its wrapper, its blocks, its modules and their producer."""

import re
import struct
from typing import NamedTuple

from linkplan.bitcode.blocks import MAGIC, TOP_LEVEL_WIDTH, WRAPPER_MAGIC, BlockId, is_bitcode
from linkplan.bitcode.reading.faults import Faults, Malformed, TooLarge, Unknown
from linkplan.bitcode.reading.fields import characters
from linkplan.bitcode.reading.stream import BitstreamBlock, Stream
from linkplan.bitcode.records import IdentificationCode
from linkplan.diagnostics import Place, failure
from linkplan.ir.tables.keywords import NEWEST, OLDEST
from linkplan.regexes import regex

MAX_FILE_SIZE = 200_000_000  # reading takes up to eight bytes of memory for each

_BLOCK_HEADER_SIZE = 8
_WRAPPER = struct.Struct("<8xII")  # where the bitcode starts, and its size
_PADDING = re.compile(rb"[\0\n]*")  # of archivers, linkers and wrappers

_LLVM_VERSION = regex(r"LLVM ?([0-9]{1,3})\.")


class Container:
    """A file of one module."""

    def __init__(self, data: bytes, name: str) -> None:
        self.faults = Faults(name)
        self.stream = Stream(data)
        with self.faults:
            if len(data) > MAX_FILE_SIZE:
                raise TooLarge(f"it has {len(data):,} bytes; the limit is {MAX_FILE_SIZE:,}")
            self._blocks = [block for blocks in _files(self.stream) for block in blocks]

    def blocks(self, block_id: int) -> list[BitstreamBlock]:
        return [block for block in self._blocks if block.id == block_id]

    def table(self, block_id: int) -> bytes:
        """The string table or the symbol table; empty if the file has none."""
        blocks = self.blocks(block_id)
        return self.stream.blob(blocks[0]) if blocks else b""

    def module(self) -> BitstreamBlock:
        modules = self.blocks(BlockId.MODULE)
        if not modules:
            raise Malformed("it holds no module")
        if len(modules) > 1:
            raise failure(
                "unsupported-bitcode",
                f"this file holds {len(modules)} modules, where one is needed",
                Place(self.faults.name),
                help="split it with `llvm-modextract`",
            )
        return modules[0]

    def is_index(self) -> bool:
        """A ThinLTO index has summaries of other modules, and neither IR nor a producer."""
        if self.blocks(BlockId.IDENTIFICATION):
            return False
        inner = _inner_blocks(self.stream, self.module())
        return BlockId.THIN_SUMMARY in inner and BlockId.TYPES not in inner

    def halves(self) -> list[bytes]:
        """The two modules of a split LTO unit, each as a file; none for any other file."""
        with self.faults:
            if not _is_split_unit(self.stream, self._blocks):
                return []
            return [_as_file(self.stream.data, blocks) for blocks in _by_module(self._blocks)]


def split_modules(data: bytes, name: str) -> list[bytes]:
    """Each module in `data` as a bitcode file of its own; none if there is only padding.

    A linker joins whole files in one section, with padding. One file can also hold several
    modules, which share the string table that follows them. A split LTO unit counts as one.
    """
    stream, files = Stream(data), []
    with Faults(name):
        for blocks in _files(stream):
            files += [blocks] if _is_split_unit(stream, blocks) else _by_module(blocks)
    if len(files) == 1 and is_bitcode(data):
        return [data]
    return [_as_file(data, blocks) for blocks in files]


def _as_file(data: bytes, blocks: list[BitstreamBlock]) -> bytes:
    return b"".join([MAGIC, *(data[one.start - _BLOCK_HEADER_SIZE : one.end] for one in blocks)])


def _is_split_unit(stream: Stream, blocks: list[BitstreamBlock]) -> bool:
    """A module for ThinLTO and one for full LTO, with one string table."""
    modules = [block for block in blocks if block.id == BlockId.MODULE]
    return (
        len(modules) == 2
        and sum(block.id == BlockId.STRING_TABLE for block in blocks) == 1
        and BlockId.THIN_SUMMARY in _inner_blocks(stream, modules[0])
        and BlockId.FULL_SUMMARY in _inner_blocks(stream, modules[1])
    )


def _inner_blocks(stream: Stream, module: BitstreamBlock) -> set[int]:
    fresh = Stream(stream.data)  # a stream keeps the abbreviations of the one module that it reads
    return {block.id for block in fresh.read_outer(module).blocks}


def _by_module(blocks: list[BitstreamBlock]) -> list[list[BitstreamBlock]]:
    positions = [at for at, block in enumerate(blocks) if block.id == BlockId.MODULE]
    if not positions:
        raise Malformed("it holds no module")
    if len(positions) == 1:
        return [blocks]
    modules = []
    for at in positions:  # the symbol table lists them all together, and so is left out
        is_identified = at and blocks[at - 1].id == BlockId.IDENTIFICATION
        tables = [block for block in blocks[at:] if block.id == BlockId.STRING_TABLE]
        modules.append([*blocks[at - is_identified : at + 1], *tables[:1]])
    return modules


def _files(stream: Stream) -> list[list[BitstreamBlock]]:
    """The top-level blocks of each of the files that lie end to end in the stream."""
    data = stream.data
    files: list[list[BitstreamBlock]] = []
    at = _after_padding(data, 0)
    while at < len(data):
        limit = len(data)
        if data.startswith(WRAPPER_MAGIC, at) and at + _WRAPPER.size <= limit:
            offset, size = _WRAPPER.unpack_from(data, at)
            at, limit = at + offset, at + offset + size
            if limit > len(data):
                raise Malformed("it is shorter than its wrapper header says")
        if not data.startswith(MAGIC, at):
            raise Malformed(f"there is no block at byte {at}")
        files.append([])
        at += len(MAGIC)
        while block := stream.block_at(at, TOP_LEVEL_WIDTH, limit):
            files[-1].append(block)
            at = block.end
        at = _after_padding(data, at)
    return files


def _after_padding(data: bytes, at: int) -> int:
    padding = _PADDING.match(data, at)
    return padding.end() if padding else at


class Producer(NamedTuple):
    version: int  # of LLVM; 0 if nothing shows it

    @property
    def dialect(self) -> int:
        """Older bitcode is brought up to the oldest, and newer is read if it fits the newest."""
        return min(max(self.version, OLDEST), NEWEST)

    @property
    def needs_upgrades(self) -> bool:
        return self.version < OLDEST


def named_version(container: Container) -> int:
    """The version in the producer's name, or 0. From here on, errors name the producer."""
    blocks = container.blocks(BlockId.IDENTIFICATION)
    if not blocks:
        container.module()  # a file without a module is damaged, and not just old
        raise Unknown("format: it names no producer, as before LLVM 3.8")
    fields = {record[0]: record[1:] for record in container.stream.read(blocks[0]).records}
    name, epoch = fields.get(IdentificationCode.PRODUCER), fields.get(IdentificationCode.EPOCH)
    if name is None or not epoch:
        raise Malformed("its producer has no name or epoch")
    container.faults.producer = ascii(characters(name)[:100])[1:-1]
    if epoch != (0,):
        raise Unknown(f"epoch {epoch[0]}")
    found = _LLVM_VERSION.match(container.faults.producer)
    return int(found[1]) if found else 0
