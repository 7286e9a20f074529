"""Syntax that later LLVMs refuse. Only the old `inrange` is simple enough to mend here."""

import re
from dataclasses import replace
from typing import NamedTuple

from linkplan.ir.module import Module
from linkplan.ir.names import STRING
from linkplan.load.dialects.dialect import Dialect
from linkplan.load.dialects.marks import mentions

_INRANGE_CHANGED = 19
_OLD_INRANGE = re.compile(rf"({STRING})|(?<=[,\s])inrange (?=i\d)")


class _Retired(NamedTuple):
    since: int
    what: str
    pattern: str


def _constants(since: int, opcodes: str) -> list[_Retired]:
    flags = r"(?: (?:nuw|nsw|exact))*"
    return [
        _Retired(since, f"a `{opcode}` constant expression", rf"{opcode}{flags} \(")
        for opcode in opcodes.split()
    ]


_RETIRED = (
    _Retired(15, "the old form of `callbr`", r"callbr [^\n]*blockaddress"),
    _Retired(
        15,
        "an indirect `asm` operand without `elementtype`",
        rf'asm [a-z ]*{STRING}, "[^"]*\*[^"]*"(?![^\n]*elementtype)',
    ),
    _Retired(
        15,
        "an intrinsic that now needs `elementtype`",
        r"@llvm\.(?:(?:arm|aarch64)\.(?:ld|st)[al]?(?:r?ex|xr)\.|experimental\.gc\.statepoint)"
        r"(?![^\n]*elementtype)",
    ),
    *_constants(15, "extractvalue insertvalue udiv sdiv urem srem fadd fsub fmul fdiv frem"),
    *_constants(16, "fneg"),
    *_constants(17, "select"),
    _Retired(17, "`llvm.dbg.addr`", r"@llvm\.dbg\.addr\b"),
    *_constants(18, "and or lshr ashr zext sext fptrunc fpext fptoui fptosi uitofp sitofp"),
    *_constants(19, "shl"),
    _Retired(19, "a comparison as a constant expression", r"[if]cmp \w+ \("),
    _Retired(20, "the type `x86_mmx`", r"x86_mmx\b"),
    *_constants(21, "mul"),
    _Retired(
        22,
        "a masked intrinsic with an alignment argument",
        r"@llvm\.masked\.(?:load|store|gather|scatter)\.[^\n]*, i32 \d+, <",
    ),
)


def retired_syntax(module: Module, own: Dialect, wanted: Dialect) -> str:
    """In words, something in `module` that an LLVM between the two dialects removed; or ""."""
    since_then = [entry for entry in _RETIRED if own.version < entry.since <= wanted.version]
    if not since_then:
        return ""
    text = "\n".join([*(s.body for s in module.symbols.values()), *module.metadata.values()])
    return next((entry.what for entry in since_then if mentions(text, entry.pattern)), "")


def without_old_inrange(module: Module, own: Dialect, wanted: Dialect) -> Module:
    """It is only a hint for splitting vtables, and LLVM drops it from old bitcode too."""
    if not own.version < _INRANGE_CHANGED <= wanted.version:
        return module
    changed = {
        name: symbol._replace(content=_OLD_INRANGE.sub(r"\1", symbol.body))
        for name, symbol in module.symbols.items()
        if "inrange " in symbol.body
    }
    return replace(module, symbols={**module.symbols, **changed}) if changed else module
