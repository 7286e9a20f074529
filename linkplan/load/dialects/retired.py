"""Upgrades of syntax that later LLVMs refuse, with the results that their bitcode readers give."""

import re
from collections.abc import Callable, Sequence
from functools import partial

from linkplan.diagnostics import failure
from linkplan.ir.input_file import InputFile
from linkplan.ir.module import Symbol
from linkplan.ir.names import STRING, plain
from linkplan.ir.scanning.syntax import has_keyword, split_commas
from linkplan.ir.tables import dwarf
from linkplan.ir.tables.intrinsics import UNALIGNED_MASKED_SINCE, masked_pointer
from linkplan.ir.tables.keywords import CURRENT, WORD_TYPES
from linkplan.ir.tables.opcodes import (
    DEBUG_INTRINSICS,
    DEBUG_PREFIX,
    INRANGE_OFFSETS_SINCE,
    LABEL_CONSTRAINTS_SINCE,
    OPCODES,
    PREDICATES,
    Opcode,
)
from linkplan.load.dialects import instructions
from linkplan.load.dialects.dialect import LIFETIME_MARKERS, Dialect
from linkplan.load.dialects.pointers import with_opaque_pointers
from linkplan.regexes import regex

_DBG_ADDR_UNTIL = 16
_MMX = regex(rf"({STRING})|(?<![-\w$.@%§!])x86_mmx\b")
# What only an optimization needs, and so is dropped: the first LLVM to refuse it, a word that it
# has, and a pattern for all of it.
_HINTS = (
    (INRANGE_OFFSETS_SINCE, "inrange ", r"(?<=[,\s])inrange (?=i\d)"),
    (15, '"clang.arc.attachedcall"()', r' \[ "clang\.arc\.attachedcall"\(\) \]'),
)


def without_retired_syntax(file: InputFile, own: Dialect, wanted: Dialect) -> InputFile:
    def crosses(version: int) -> bool:
        """Whether the first LLVM to refuse something lies between the two dialects."""
        return own.version < version <= wanted.version

    if crosses(LABEL_CONSTRAINTS_SINCE):
        file = _with_functions(file, ["callbr "], instructions.with_label_constraints)
    if wanted.opaque_pointers and own.opaque_pointers is False:
        file = _with_functions(file, ["asm ", "@llvm."], instructions.with_element_types)
        file = with_opaque_pointers(file)
    if crosses(WORD_TYPES.words["x86_mmx"].until + 1):
        file = file.with_text(_without_mmx)
    if crosses(_DBG_ADDR_UNTIL + 1) and "@llvm.dbg.addr" in file.index:
        change = partial(instructions.without_dbg_addr, file.metadata)
        file = file.with_declarations_renamed({"@llvm.dbg.addr": "@llvm.dbg.value"})
        file = _with_functions(file, ["@llvm.dbg.addr"], change)
    if crosses(UNALIGNED_MASKED_SINCE) and "@llvm.masked." in "".join(file.index):
        change = partial(instructions.with_masked_alignments, file)
        file = _with_functions(file.with_headers(_without_alignment), ["@llvm.masked."], change)
    if hints := [(word, pattern) for since, word, pattern in _HINTS if crosses(since)]:
        file = file.with_bodies(partial(_without_hints, hints))
    expressions = (row for row in OPCODES.values() if 0 < row.constant_until < CURRENT)
    if retired := [row for row in expressions if crosses(row.constant_until + 1)]:
        file = _without_expressions(file, retired, own, wanted)
    if wanted.debug_records and own.debug_records is False:
        file = file.with_declarations_renamed(dict.fromkeys(DEBUG_INTRINSICS))
        file = _with_functions(file, [DEBUG_PREFIX], instructions.with_records)
    if wanted.sizeless_lifetimes and own.sizeless_lifetimes is False:
        file = file.with_headers(_without_size)
        file = _with_functions(file, [LIFETIME_MARKERS], instructions.with_sizeless_markers)
    return _with_new_dwarf_names(file, own, wanted)


def _with_functions(
    file: InputFile, words: Sequence[str], change: Callable[[Symbol], str]
) -> InputFile:
    """Only a function that has one of `words` is parsed and changed."""

    def changed(symbol: Symbol) -> str:
        is_affected = symbol.kind == "function" and any(map(symbol.body.__contains__, words))
        return change(symbol) if is_affected else symbol.body

    return file.with_bodies(changed)


def _without_mmx(text: str) -> str:
    return _MMX.sub(lambda found: found[1] or "<1 x i64>", text) if "x86_mmx" in text else text


def _without_alignment(symbol: Symbol) -> Symbol:
    """A masked load or store once took its alignment as the argument after its pointer."""
    pointer = masked_pointer(symbol.name)
    if pointer is None or len(parameters := split_commas(symbol.parameters)) < 4:
        return symbol
    del parameters[pointer + 1]
    return symbol._replace(parameters=", ".join(parameters))


def _without_size(symbol: Symbol) -> Symbol:
    if not symbol.name.startswith(LIFETIME_MARKERS):
        return symbol
    return symbol._replace(parameters=", ".join(split_commas(symbol.parameters)[-1:]))


def _without_hints(hints: Sequence[tuple[str, str]], symbol: Symbol) -> str:
    body = symbol.body
    for word, pattern in hints:
        if word in body:
            body = re.sub(rf"({STRING})|{pattern}", r"\1", body)
    return body


def _without_expressions(
    file: InputFile, retired: Sequence[Opcode], own: Dialect, wanted: Dialect
) -> InputFile:
    """In a function they become instructions, and in metadata `poison`. LLVM refuses the rest."""
    patterns = {row.name: _expression_pattern(row) for row in retired}

    def first_in(text: str) -> str:
        found = (
            name for name, each in patterns.items() if name in text and has_keyword(text, each)
        )
        return next(found, "")

    def changed_body(symbol: Symbol) -> str:
        if not first_in(body := symbol.body):
            return body
        if symbol.kind == "function":
            body = instructions.with_expressions_expanded(symbol, patterns)
        if opcode := first_in(body):
            raise failure(
                "mixed-dialects",
                f"`{plain(symbol.name)}` needs a `{opcode}` constant expression, which "
                f"{file.name} ({own}) can have and {wanted.witness} ({wanted}) cannot",
                symbol.origin,
                help="compile both with one version of LLVM",
            )
        return body

    def changed_node(_: str, node: str) -> str:
        is_affected = node.count("(") > node.count("!DI") and first_in(node)
        return instructions.with_expressions_poisoned(node, patterns) if is_affected else node

    return file.with_bodies(changed_body).with_nodes(changed_node)


def _expression_pattern(row: Opcode) -> str:
    words = "|".join([*row.flags.words, *PREDICATES.get(row.name, row.flags).words])
    return rf"{row.name}(?: (?:{words}))* \("


def _with_new_dwarf_names(file: InputFile, own: Dialect, wanted: Dialect) -> InputFile:
    """LLVM 21 refuses `DW_CC_LLVM_OpenCLKernel`, for one, and has another name for its number."""
    renames = {
        f"cc: {word.name}": f"cc: {dwarf.CONVENTIONS.name_in(wanted.version, word.code)}"
        for word in dwarf.CONVENTIONS.words.values()
        if own.version <= word.until < wanted.version
    }

    def renamed(_: str, node: str) -> str:
        if node.removeprefix("distinct ").startswith("!DISubroutineType"):
            for old, new in renames.items():
                node = node.replace(old, new)
        return node

    return file.with_nodes(renamed) if renames else file
