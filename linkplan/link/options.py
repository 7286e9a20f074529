"""What an edge asks of the linker."""

from typing import Literal, NamedTuple

from linkplan.ir.tables.keywords import LINKAGES

Duplicates = Literal["error", "override", "keep-first"]
TargetMismatch = Literal["error", "warn", "retarget"]
Ctors = Literal["keep", "drop"]
TakeMode = Literal["symbols", "members"]
EDGE_LINKAGES = tuple(sorted(LINKAGES.words.keys() - {"appending", "common", "extern_weak"}))


class LinkOptions(NamedTuple):
    symbols: tuple[str, ...] | None = None  # plain names and `*` patterns
    only_needed: bool = False
    linkage: str | None = None
    duplicates: Duplicates = "error"
    target_mismatch: TargetMismatch = "error"
    ctors: Ctors = "keep"
    take: TakeMode = "symbols"  # what is taken from a library
    keep_unused: bool = False  # take even the discardable definitions that nothing uses
    undefined: tuple[str, ...] = ()  # as ld's -u: taken where they are defined, and left visible
