"""One module into a newer dialect: here where that is simple, else through LLVM's own tools.

The simple upgrades are made as the file hands things over, so they cost nothing for what a link
leaves behind.
"""

from collections.abc import Callable
from dataclasses import replace

from linkplan.ir.input_file import InputFile
from linkplan.ir.module import Symbol
from linkplan.ir.scanning.syntax import split_commas
from linkplan.ir.tables.enumeration import OLDEST
from linkplan.ir.tables.keywords import OPAQUE_POINTERS_SINCE
from linkplan.ir.tables.opcodes import DEBUG_INTRINSICS, DEBUG_PREFIX
from linkplan.journal.log import Log
from linkplan.load.dialects.dialect import Dialect, dialect_of
from linkplan.load.dialects.flags import (
    leaves_protection_to_flags,
    with_minimum_flags,
    with_moved_flags,
    with_new_flags,
)
from linkplan.load.dialects.layouts import with_newest_layout
from linkplan.load.dialects.marks import (
    DEBUG_RECORDS_SINCE,
    LIFETIME_MARKERS,
    SIZELESS_LIFETIMES_SINCE,
)
from linkplan.load.dialects.pointers import with_opaque_pointers
from linkplan.load.dialects.retired import (
    refusing_retired_syntax,
    retired_syntax,
    with_new_dwarf_names,
    without_old_hints,
)
from linkplan.toolchain.tools import Toolchain

_ATOMIC_METADATA_SINCE = 20


def upgrade(
    module: InputFile,
    own: Dialect,
    wanted: Dialect,
    toolchain: Toolchain,
    log: Log,
    searches_all: bool,
) -> InputFile:
    """`module`, whose dialect is `own`, in the `wanted` one. The same object if it fits already.

    LLVM's tools may be of a later version than was wanted, and then so is the result. Without
    `searches_all` they are never asked, and reading what would need them raises RetiredSyntaxError.
    """
    module = _with_new_meanings(module, own.version, wanted.version)
    if own == wanted:
        return module
    module = with_newest_layout(module, wanted.layouts)
    if not searches_all:
        module = refusing_retired_syntax(module, own, wanted)
    elif retired := retired_syntax(module, own, wanted):
        from linkplan.load.dialects.translation import through_tools

        module = through_tools(module, retired, own, wanted, toolchain, log)
        own = dialect_of(module)
    if wanted.minimum_flags and not own.minimum_flags:
        module = with_minimum_flags(module)
    version = module.version or 0
    if wanted.opaque_pointers and own.opaque_pointers is False:
        module, version = with_opaque_pointers(module), max(version, OPAQUE_POINTERS_SINCE)
    if wanted.debug_records and own.debug_records is False:
        module, version = _with_debug_records(module), max(version, DEBUG_RECORDS_SINCE)
    if wanted.sizeless_lifetimes and own.sizeless_lifetimes is False:
        module, version = _with_sizeless_lifetimes(module), max(version, SIZELESS_LIFETIMES_SINCE)
    module = without_old_hints(module, own, wanted)
    module = with_new_dwarf_names(module, own, wanted)
    return replace(module, version=version) if version > (module.version or 0) else module


def upgraded_alone(module: InputFile) -> InputFile:
    """The upgrades that every input gets, for one that is an output without having been linked."""
    version = dialect_of(module).version
    return _with_new_meanings(module, version, version)


def _with_new_meanings(module: InputFile, own: int, wanted: int) -> InputFile:
    """Upgrades what later LLVMs still read, but ignore or take to mean something else.

    Even an input of the wanted dialect may need this, since a later LLVM may read the output.
    """
    attributes = " ".join(module.attribute_groups.values())
    if '"implicit-section-name"' in attributes:
        from linkplan.load.dialects.attributes import with_explicit_sections

        module = with_explicit_sections(module)
    if leaves_protection_to_flags(module, own, wanted):
        from linkplan.load.dialects.attributes import with_protected_functions

        module = with_protected_functions(module, wanted)
    if "strictfp" in attributes and (own < wanted or own == OLDEST):
        from linkplan.load.dialects.old_instructions import without_stray_strictfp

        module = without_stray_strictfp(module)
    if '"amdgpu-unsafe-fp-atomics"="true"' in attributes and own < _ATOMIC_METADATA_SINCE:
        from linkplan.load.dialects.old_instructions import with_atomic_permissions

        module = with_atomic_permissions(module)
    if "@clang.arc.use" in module.symbols:  # no library defines it
        from linkplan.ir.edit import rename_symbols

        renames = {"@clang.arc.use": "@llvm.objc.clang.arc.use"}
        module = InputFile.of(rename_symbols(module.module(), renames))
    return with_new_flags(with_moved_flags(module), wanted)


def _with_debug_records(module: InputFile) -> InputFile:
    def upgraded(function: Symbol) -> str:
        from linkplan.load.dialects.debug_records import with_records

        return with_records(function)

    return _with_callers(
        module.with_declarations_renamed(dict.fromkeys(DEBUG_INTRINSICS)), DEBUG_PREFIX, upgraded
    )


def _with_sizeless_lifetimes(module: InputFile) -> InputFile:
    def without_size(symbol: Symbol) -> Symbol:
        if not symbol.name.startswith(LIFETIME_MARKERS):
            return symbol
        return symbol._replace(parameters=", ".join(split_commas(symbol.parameters)[-1:]))

    def upgraded(function: Symbol) -> str:
        from linkplan.load.dialects.lifetimes import with_sizeless_markers

        return with_sizeless_markers(function)

    return _with_callers(module.with_headers(without_size), LIFETIME_MARKERS, upgraded)


def _with_callers(module: InputFile, prefix: str, change: Callable[[Symbol], str]) -> InputFile:
    """Only a function that mentions `prefix` is changed, so most links never load the grammar."""

    def changed(symbol: Symbol) -> str:
        body = symbol.body
        is_caller = symbol.kind == "function" and prefix in body
        return change(symbol) if is_caller else body

    return module.with_bodies(changed)
