"""Syntax that later LLVMs refuse. Old hints and DWARF's old names are mended here."""

import re
from typing import NamedTuple

from linkplan.ir.input_file import InputFile
from linkplan.ir.module import Symbol
from linkplan.ir.names import STRING
from linkplan.ir.tables import dwarf
from linkplan.ir.tables.enumeration import CURRENT
from linkplan.ir.tables.intrinsics import MASKED_ACCESS, UNALIGNED_MASKED_SINCE
from linkplan.ir.tables.keywords import WORD_TYPES
from linkplan.ir.tables.opcodes import (
    INRANGE_OFFSETS_SINCE,
    LABEL_CONSTRAINTS_SINCE,
    OPCODES,
    PREDICATES,
    Opcode,
)
from linkplan.load.dialects.dialect import Dialect
from linkplan.load.dialects.marks import mentions

_RENAMED_CONVENTIONS = [word for word in dwarf.CONVENTIONS.words.values() if word.until < CURRENT]


class RetiredSyntaxError(Exception):
    """Something that was read needs LLVM's tools."""


class _Retired(NamedTuple):
    since: int
    what: str
    pattern: str


class _Hint(NamedTuple):
    """Only an optimization needs it, and LLVM drops it from old bitcode too."""

    refused_since: int
    word: str
    pattern: str


_OLD_HINTS = (
    _Hint(INRANGE_OFFSETS_SINCE, "inrange ", r"(?<=[,\s])inrange (?=i\d)"),
    _Hint(15, '"clang.arc.attachedcall"()', r' \[ "clang\.arc\.attachedcall"\(\) \]'),
)


def _expression(row: Opcode) -> _Retired:
    words = "|".join([*row.flags.words, *PREDICATES.get(row.name, row.flags).words])
    pattern = rf"{row.name}(?: (?:{words}))* \("
    return _Retired(row.constant_until + 1, f"a `{row.name}` constant expression", pattern)


_RETIRED = (
    *(_expression(row) for row in OPCODES.values() if 0 < row.constant_until < CURRENT),
    _Retired(LABEL_CONSTRAINTS_SINCE, "the old form of `callbr`", r"callbr [^\n]*blockaddress"),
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
    _Retired(17, "`llvm.dbg.addr`", r"@llvm\.dbg\.addr\b"),
    _Retired(WORD_TYPES.words["x86_mmx"].until + 1, "the type `x86_mmx`", r"x86_mmx\b"),
    _Retired(
        UNALIGNED_MASKED_SINCE,
        "a masked intrinsic with an alignment argument",
        rf"{MASKED_ACCESS}[^\n]*, i32 \d+, <",
    ),
)


def retired_syntax(module: InputFile, own: Dialect, wanted: Dialect) -> str:
    """In words, something in `module` that an LLVM between the two dialects removed; or ""."""
    since_then = _retired_between(own, wanted)
    if not since_then:
        return ""
    text = "\n".join([*map(module.body, module.symbols.values()), *module.metadata.values()])
    return _first_in(text, since_then)


def refusing_retired_syntax(module: InputFile, own: Dialect, wanted: Dialect) -> InputFile:
    """`module`, but reading a body or a node that has such syntax raises RetiredSyntaxError."""
    since_then = _retired_between(own, wanted)

    def checked(text: str) -> str:
        if _first_in(text, since_then):
            raise RetiredSyntaxError
        return text

    def checked_node(_: str, node: str) -> str:
        may_have_expression = node.count("(") > node.count("!DI")
        return checked(node) if may_have_expression or "x86_mmx" in node else node

    if not since_then:
        return module
    return module.with_bodies(lambda symbol: checked(symbol.body)).with_nodes(checked_node)


def _retired_between(own: Dialect, wanted: Dialect) -> list[_Retired]:
    return [entry for entry in _RETIRED if own.version < entry.since <= wanted.version]


def _first_in(text: str, entries: list[_Retired]) -> str:
    return next((entry.what for entry in entries if mentions(text, entry.pattern)), "")


def without_old_hints(module: InputFile, own: Dialect, wanted: Dialect) -> InputFile:
    hints = [hint for hint in _OLD_HINTS if own.version < hint.refused_since <= wanted.version]

    def without_hints(symbol: Symbol) -> str:
        body = symbol.body
        for hint in hints:
            if hint.word in body:
                body = re.sub(rf"({STRING})|{hint.pattern}", r"\1", body)
        return body

    return module.with_bodies(without_hints) if hints and module.symbols else module


def with_new_dwarf_names(module: InputFile, own: Dialect, wanted: Dialect) -> InputFile:
    """LLVM 21 refuses `DW_CC_LLVM_OpenCLKernel`, for one, and has another name for its number."""
    renames = {
        f"cc: {word.name}": f"cc: {dwarf.CONVENTIONS.name_in(wanted.version, word.code)}"
        for word in _RENAMED_CONVENTIONS
        if own.version <= word.until < wanted.version
    }

    def renamed(_: str, node: str) -> str:
        if node.removeprefix("distinct ").startswith("!DISubroutineType"):
            for old, new in renames.items():
                node = node.replace(old, new)
        return node

    return module.with_nodes(renamed) if renames else module
