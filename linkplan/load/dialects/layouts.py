"""Data layouts that differ only by what later LLVMs added to one target's."""

from collections.abc import Collection
from dataclasses import replace

from linkplan.diagnostics import Place, warning
from linkplan.ir.module import Module
from linkplan.ir.names import plain
from linkplan.journal.log import Log
from linkplan.load.dialects.marks import mentions

_ALIGNED_I128 = "i128:128"
_LATER_ADDITIONS = {_ALIGNED_I128, "p270:32:32", "p271:32:32", "p272:64:64", "Fn32"}


def with_newest_layout(module: Module, layouts: Collection[str], log: Log) -> Module:
    """`module` with the fullest of `layouts` that is a later edition of its own."""
    own = set(module.datalayout.split("-"))
    editions = [layout for layout in layouts if _is_later_edition(set(layout.split("-")), own)]
    if not editions or not module.triple:
        return module
    layout = max(sorted(editions), key=len)
    if _ALIGNED_I128 in layout and _ALIGNED_I128 not in own:
        _warn_of_i128(module, log)
    return replace(module, datalayout=layout)


def _is_later_edition(other: set[str], own: set[str]) -> bool:
    return own < other and other - own <= _LATER_ADDITIONS


def _warn_of_i128(module: Module, log: Log) -> None:
    users = [(name, Place(module.name), body) for name, body in module.types.items()]
    users += [(name, s.origin, " ".join(s.texts())) for name, s in module.symbols.items()]
    for name, place, text in users:
        if "i128" in text and mentions(text, r"i128\b"):
            log.warn(
                warning(
                    "i128-alignment",
                    f"`{plain(name)}` uses i128, which was aligned to 8 bytes in {module.name} "
                    "and is aligned to 16 in the newer inputs",
                    place,
                    notes=["a struct with an i128 member may now have other offsets"],
                    help=f"compile {module.name} with LLVM 18 or later",
                )
            )
            return
