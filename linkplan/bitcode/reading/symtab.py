"""What a file defines, from the table that LLVM leaves for linkers, with no IR decoded."""

import struct
from collections.abc import Sequence
from typing import NamedTuple

from linkplan.analysis.assembly import defined_in_assembly
from linkplan.bitcode.blocks import BlockId
from linkplan.bitcode.reading.container import Container
from linkplan.bitcode.reading.faults import Malformed
from linkplan.bitcode.reading.reader import open_bitcode
from linkplan.ir.input_file import InputFile
from linkplan.ir.module import LOCAL_LINKAGES, RESERVED
from linkplan.ir.names import is_numbered, spell_bytes

_HEADER = struct.Struct("<I24xII")  # version, and where the symbols are and how many
_SYMBOL = struct.Struct("<8xII4xI")  # where its IR name is and how long, and flags
_VERSION = 3
_UNDEFINED, _GLOBAL = 1 << 3, 1 << 10


class Defined(NamedTuple):
    in_ir: list[str]
    in_assembly: Sequence[str] = ()


def defined_symbols(data: bytes, name: str) -> Defined:
    """The definitions that other modules can link to, named as in the IR: `@f`.

    That leaves out local and `available_externally` symbols, and LLVM's own `llvm.*` arrays.
    """
    container = Container(data, name)
    with container.faults:
        if not (halves := container.halves()):  # the table of a split unit lists both
            container.module()
        table = container.table(BlockId.SYMBOL_TABLE)
        if len(table) < _HEADER.size or _HEADER.unpack_from(table)[0] != _VERSION:
            return _from_modules(halves or [data], name)
        _, start, count = _HEADER.unpack_from(table)
        symbols = table[start : start + count * _SYMBOL.size]
        if len(symbols) != count * _SYMBOL.size:
            raise Malformed("the symbol table is shorter than it says")
        strings = container.table(BlockId.STRING_TABLE).decode("latin-1")
        spans = [
            (offset, offset + size)
            for offset, size, flags in _SYMBOL.iter_unpack(symbols)
            if flags & (_UNDEFINED | _GLOBAL) == _GLOBAL
        ]
        if any(offset == end for offset, end in spans):  # what assembly defines has no IR name
            return _from_modules(halves or [data], name)
        if any(end > len(strings) for _, end in spans):
            raise Malformed("the symbol table points outside the file")
        names = (strings[offset:end] for offset, end in spans)
        return Defined([spell_bytes("@", raw) for raw in names if not raw.startswith("llvm.")])


def _from_modules(contents: Sequence[bytes], name: str) -> Defined:
    """LLVM writes no table for a module that lacks a data layout or a known target.

    Other producers write none, and older LLVMs another version.
    """
    return defined_by(*(open_bitcode(content, name) for content in contents))


def defined_by(*files: InputFile) -> Defined:
    """What the symbol table of these modules would list, worked out from the modules."""
    in_ir = [
        name
        for file in files
        for name, symbol in file.index.items()
        if not symbol.is_declaration
        and symbol.linkage not in LOCAL_LINKAGES
        and symbol.linkage != "available_externally"
        and not (name.startswith(RESERVED) or is_numbered(name))
    ]
    return Defined(in_ir, [symbol for each in files for symbol in defined_in_assembly(each)])
