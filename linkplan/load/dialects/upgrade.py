"""Brings one input to a newer dialect.

The changes are made as the file hands things over, so they cost nothing for what a link leaves.
"""

from collections.abc import Collection
from dataclasses import replace

from linkplan.ir.input_file import InputFile
from linkplan.ir.tables.keywords import OLDEST, OPAQUE_POINTERS_SINCE, RETAINED_IMPORTS_SINCE
from linkplan.load.dialects.dialect import (
    DEBUG_RECORDS_SINCE,
    LATEST_LAYOUT,
    SIZELESS_LIFETIMES_SINCE,
    Dialect,
    dialect_of,
)
from linkplan.load.dialects.flags import (
    leaves_protection_to_flags,
    with_arc_flag,
    with_linker_options,
    with_minimum_flags,
    with_new_flags,
)
from linkplan.target.data_layout import is_later_edition, latest_edition
from linkplan.target.triple import is_of_libdevice

_ATOMIC_METADATA_SINCE = 20


def upgrade(file: InputFile, own: Dialect, wanted: Dialect) -> InputFile:
    """`file`, whose dialect is `own`, in the `wanted` one. The same object if it fits already."""
    file = _with_new_meanings(file, own.version, wanted.version)
    if wanted.minimum_flags:
        file = with_minimum_flags(file)
    if own == wanted:
        return file
    file = _with_newest_layout(file, wanted.layouts)
    if wanted.arc_flag:
        file = with_arc_flag(file)
    # Bitcode that linkplan wrote for a new LLVM names that version, and may still have old forms.
    reached = _version_reached(own, wanted)
    if (own.version < wanted.version or reached) and (file.index or file.named_metadata):
        from linkplan.load.dialects.retired import without_retired_syntax

        file = without_retired_syntax(file, own, wanted)
    return replace(file, version=reached) if reached > (file.version or 0) else file


def _with_newest_layout(module: InputFile, layouts: Collection[str]) -> InputFile:
    """`module` with the fullest of `layouts` that is a later edition of its own."""
    own, triple = module.datalayout, module.triple
    if is_of_libdevice(triple):
        return module  # it is written for any of them
    offered = (latest_edition(own, triple) if one == LATEST_LAYOUT else one for one in layouts)
    editions = [layout for layout in offered if is_later_edition(layout, own, triple)]
    if not editions:
        return module
    return replace(module, datalayout=max(sorted(editions), key=len))


def _version_reached(own: Dialect, wanted: Dialect) -> int:
    """The first LLVM to have all the forms that the upgrade brings in."""
    since = (OPAQUE_POINTERS_SINCE, DEBUG_RECORDS_SINCE, SIZELESS_LIFETIMES_SINCE)
    forms = zip(since, own.changes().values(), wanted.changes().values(), strict=True)
    return max((version for version, old, new in forms if old is False and new), default=0)


def upgraded_alone(module: InputFile) -> InputFile:
    """The upgrades that every input gets, for one that is an output without having been linked."""
    version = dialect_of(module).version
    return with_new_imports(_with_new_meanings(module, version, version), version)


def with_new_imports(module: InputFile, version: int) -> InputFile:
    """Moves each `using` that is inside a function to where LLVM `version` expects it.

    A file of any version may need this, since llvm-as keeps the old form.
    """
    if version < RETAINED_IMPORTS_SINCE or "!llvm.dbg.cu" not in module.named_metadata:
        return module
    from linkplan.ir.metadata.local_imports import lists_local_imports, with_retained_imports

    is_old = lists_local_imports(module)
    return InputFile.of(with_retained_imports(module.module())) if is_old else module


def _with_new_meanings(module: InputFile, own: int, wanted: int) -> InputFile:
    """Upgrades what later LLVMs still read, but ignore or take to mean something else.

    Even an input of the wanted dialect may need this, since a later LLVM may read the output.
    """
    # Bitcode has all attributes in groups. Text may also have them in headers and in calls.
    in_headers = () if module.bitcode else {each.attributes for each in module.symbols.values()}
    attributes = " ".join([*module.attribute_groups.values(), *in_headers])
    if '"implicit-section-name"' in attributes:
        from linkplan.load.dialects.attributes import with_explicit_sections

        module = with_explicit_sections(module)
    if leaves_protection_to_flags(module, own, wanted):
        from linkplan.load.dialects.attributes import with_protected_functions

        module = with_protected_functions(module, wanted)
    is_old_text = own < wanted and module.index and not module.bitcode
    if is_old_text or ("strictfp" in attributes and (own < wanted or own == OLDEST)):
        from linkplan.load.dialects.retired import without_stray_strictfp

        module = without_stray_strictfp(module)
    if '"amdgpu-unsafe-fp-atomics"' in attributes and own < _ATOMIC_METADATA_SINCE:
        from linkplan.load.dialects.retired import with_atomic_permissions

        module = with_atomic_permissions(module)
    if "@clang.arc.use" in module.symbols:  # no library defines it
        from linkplan.load.dialects.retired import with_arc_use_intrinsic

        module = with_arc_use_intrinsic(module)
    return with_new_flags(with_linker_options(module), wanted)
