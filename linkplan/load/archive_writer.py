"""Writes an archive of bitcode with a symbol table, as `llvm-ar rcsD` does.

`archives.py` describes the two formats. Apple's linker wants BSD's, and every other reads GNU's.
No date, owner or mode is taken from the machine, so the same members give the same bytes.
"""

import os
import re
import struct
from collections import Counter
from collections.abc import Callable, Sequence
from itertools import accumulate
from typing import NamedTuple

from linkplan.bitcode.reading.symtab import defined_by
from linkplan.ir.data_layout import DataLayout
from linkplan.ir.grammar.symbols import parse_signature
from linkplan.ir.input_file import InputFile
from linkplan.ir.module import SYMBOL_TABLE_ORDER, Symbol, TopLevel
from linkplan.ir.names import VERBATIM, label_prefix, object_name, raw_name
from linkplan.target.triple import object_format

_MAGIC = b"!<arch>\n"
_HEADER_SIZE = 60
_LONGEST_GNU_NAME = 15  # that fits in a header, before the slash that ends it
_BSD_ALIGNMENT = 8


class NewMember(NamedTuple):
    stem: str  # of its file name
    bitcode: bytes
    symbols: list[bytes]  # the mangled names of its non-local definitions
    triple: str

    @classmethod
    def of(cls, stem: str, bitcode: bytes, module: InputFile) -> "NewMember":
        in_ir, in_assembly = defined_by(module)
        in_ir = [name for name in in_ir if module.symbols[name].section != '"llvm.metadata"']
        in_ir.sort(key=lambda name: SYMBOL_TABLE_ORDER.index(module.index[name].kind))
        names = (_mangled_name(name, module) for name in [*in_ir, *in_assembly])
        return cls(stem, bitcode, [name.encode("latin-1") for name in names], module.triple)


def write_archive(members: Sequence[NewMember]) -> bytes:
    is_bsd = any(object_format(member.triple) == "Mach-O" for member in members[:1])
    return _MAGIC + (_bsd if is_bsd else _gnu)(members, _file_names(members))


def _mangled_name(name: str, module: TopLevel) -> str:
    """What a linker calls the symbol `name` of the module, by the rules of LLVM's Mangler."""
    is_windows = "m:w" in module.datalayout or "m:x" in module.datalayout
    if name.startswith(VERBATIM) or (is_windows and raw_name(name).startswith("?")):
        return object_name(name, "")
    prefix, symbol = label_prefix(module.datalayout, module.triple), module.symbols.get(name)
    while symbol and symbol.kind == "alias":  # it is decorated as the function behind it is
        symbol = module.symbols.get(symbol.body.rpartition(" ")[2])
    if symbol and symbol.kind == "function":
        convention = symbol.type.partition(" ")[0]
        is_32_bit_windows = "m:x" in module.datalayout
        if convention == "x86_vectorcallcc":
            return f"{raw_name(name)}@{_byte_count_suffix(symbol, module)}"
        if is_32_bit_windows and convention in ("x86_stdcallcc", "x86_fastcallcc"):
            prefix = "@" if convention == "x86_fastcallcc" else prefix
            return prefix + raw_name(name) + _byte_count_suffix(symbol, module)
    return object_name(name, prefix)


def _byte_count_suffix(function: Symbol, module: TopLevel) -> str:
    """`@8` for a function whose arguments take eight bytes of the stack."""
    layout, signature = DataLayout(module.datalayout, module.types), parse_signature(function)
    word, sizes = layout.pointer_bits() // 8, []
    for parameter in signature.parameters:
        types = {attribute.name: attribute.type for attribute in parameter.attributes}
        if "sret" not in types:
            copied = types.get("byval") or types.get("inalloca") or types.get("preallocated")
            size = layout.size((copied or parameter.type).text)
            sizes.append(size + -size % word)
    return "" if sizes and signature.type.is_variadic else f"@{sum(sizes)}"


def _file_names(members: Sequence[NewMember]) -> list[bytes]:
    """A different file name for each member, so that `ar x` loses none."""
    names: dict[str, None] = {}
    repeats = Counter[str]()
    for member in members:
        name = stem = re.sub(r"[/\\\n\0]", "_", member.stem)
        while name in names:
            repeats[stem] += 1
            name = f"{stem}.{repeats[stem]}"
        names[name] = None
    return [os.fsencode(f"{name}.bc") for name in names]


def _gnu(members: Sequence[NewMember], names: Sequence[bytes]) -> bytes:
    long_names, entries = b"", []
    for name, member in zip(names, members, strict=True):
        label = name + b"/"
        if len(name) > _LONGEST_GNU_NAME:
            label, long_names = b"/%d" % len(long_names), long_names + label + b"\n"
        entries.append(_header(label, len(member.bitcode)) + _padded(member.bitcode, 2, b"\n"))
    if long_names := _padded(long_names, 2, b"\n"):
        long_names = b"%-48s%-10d`\n%s" % (b"//", len(long_names), long_names)

    def tables(symbols: Sequence[bytes], offsets: Sequence[int]) -> bytes:
        numbers = struct.pack(f">{len(offsets) + 1}I", len(offsets), *offsets)
        strings = b"".join(symbol + b"\0" for symbol in symbols)
        index = _padded(numbers + (strings or bytes(4)), 2, b"\0")
        return _header(b"/", len(index), mode=0) + index + long_names

    return _after_tables(tables, members, entries)


def _bsd(members: Sequence[NewMember], names: Sequence[bytes]) -> bytes:
    def tables(symbols: Sequence[bytes], offsets: Sequence[int]) -> bytes:
        strings = _padded(b"".join(symbol + b"\0" for symbol in symbols), 4, b"\0")
        starts = accumulate((len(symbol) + 1 for symbol in symbols), initial=0)
        pairs = b"".join(map(struct.Struct("<II").pack, starts, offsets))
        index = b"".join(len(part).to_bytes(4, "little") + part for part in (pairs, strings))
        return _bsd_entry(b"__.SYMDEF", _padded(index, _BSD_ALIGNMENT, b"\0"), mode=0)

    contents = (_padded(member.bitcode, _BSD_ALIGNMENT, b"\n") for member in members)
    return _after_tables(tables, members, list(map(_bsd_entry, names, contents)))


def _after_tables(
    tables: Callable[[Sequence[bytes], Sequence[int]], bytes],
    members: Sequence[NewMember],
    entries: Sequence[bytes],
) -> bytes:
    """Joins the tables and the members. The tables are made twice, since they hold the members'
    offsets, which depend on the tables' own size."""
    symbols = [symbol for member in members for symbol in member.symbols]
    first = len(_MAGIC) + len(tables(symbols, [0] * len(symbols)))
    starts = accumulate(map(len, entries), initial=first)
    offsets = [start for start, one in zip(starts, members, strict=False) for _ in one.symbols]
    return b"".join([tables(symbols, offsets), *entries])


def _bsd_entry(name: bytes, content: bytes, mode: int = 0o644) -> bytes:
    name += bytes(-(_HEADER_SIZE + len(name)) % _BSD_ALIGNMENT)
    return _header(b"#1/%d" % len(name), len(name) + len(content), mode) + name + content


def _header(label: bytes, size: int, mode: int = 0o644) -> bytes:
    """The zeros are the date, the owner and the group."""
    return b"%-16s%-12d%-6d%-6d%-8o%-10d`\n" % (label, 0, 0, 0, mode, size)


def _padded(content: bytes, alignment: int, filler: bytes) -> bytes:
    return content + filler * (-len(content) % alignment)
