"""One module into a newer dialect: here where that is simple, else through LLVM's own tools."""

from dataclasses import replace

from linkplan.ir.module import Module
from linkplan.journal.log import Log
from linkplan.load.dialects.debug_records import with_debug_records
from linkplan.load.dialects.dialect import Dialect, dialect_of
from linkplan.load.dialects.flags import with_minimum_flags
from linkplan.load.dialects.layouts import with_newest_layout
from linkplan.load.dialects.lifetimes import with_sizeless_lifetimes
from linkplan.load.dialects.marks import version_from_marks
from linkplan.load.dialects.pointers import with_opaque_pointers
from linkplan.load.dialects.retired import retired_syntax, without_old_inrange
from linkplan.toolchain.tools import Toolchain


def upgrade(
    module: Module, own: Dialect, wanted: Dialect, toolchain: Toolchain, log: Log
) -> Module:
    """`module`, whose dialect is `own`, in the `wanted` one. The same object if it fits already.

    LLVM's tools may be of a later version than was wanted, and then so is the result.
    """
    if own == wanted:
        return module
    module = with_newest_layout(module, wanted.layouts, log)
    if retired := retired_syntax(module, own, wanted):
        from linkplan.load.dialects.translation import through_tools

        module = through_tools(module, retired, own, wanted, toolchain, log)
        own = dialect_of(module)
    if wanted.minimum_flags and not own.minimum_flags:
        module = with_minimum_flags(module)
    if wanted.opaque_pointers and own.opaque_pointers is False:
        module = with_opaque_pointers(module)
    if wanted.debug_records and own.debug_records is False:
        module = with_debug_records(module)
    if wanted.sizeless_lifetimes and own.sizeless_lifetimes is False:
        module = with_sizeless_lifetimes(module)
    module = without_old_inrange(module, own, wanted)
    marked = version_from_marks(module) if module.version != wanted.version else None
    return replace(module, version=marked) if (marked or 0) > (module.version or 0) else module
