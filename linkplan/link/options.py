"""What an edge asks of the linker, and what it can read from."""

from collections.abc import Sequence
from typing import Literal, NamedTuple, Protocol

from linkplan.ir.input_file import InputFile
from linkplan.ir.tables.keywords import LINKAGES

Duplicates = Literal["error", "override", "keep-first"]
TargetMismatch = Literal["error", "warn", "retarget"]
Ctors = Literal["keep", "drop"]
Take = Literal["symbols", "members"]
EDGE_LINKAGES = tuple(sorted(LINKAGES.words.keys() - {"appending", "common", "extern_weak"}))


class LinkOptions(NamedTuple):
    symbols: tuple[str, ...] | None = None  # plain names and `*` patterns
    only_needed: bool = False
    linkage: str | None = None
    duplicates: Duplicates = "error"
    target_mismatch: TargetMismatch = "error"
    ctors: Ctors = "keep"
    take: Take = "symbols"  # of a library
    keep_unused: bool = False  # take even the discardable definitions that nothing uses
    undefined: tuple[str, ...] = ()  # as ld's -u: taken where they are defined, and left visible


class Library(Protocol):
    """A set of modules that is searched by symbol, and read only as needed."""

    @property
    def name(self) -> str: ...

    def defined_names(self) -> Sequence[str]:
        """Every non-local symbol that some member defines, as the IR spells it (`@f`).

        Those of an earlier member come first.
        """

    def supplier(self, symbol: str) -> str:
        """The first member that defines it, in IR or in assembly; or ""."""

    def definers(self, symbol: str) -> Sequence[str]:
        """The members that define the non-local `symbol`, in search order."""

    def load(self, member: str) -> InputFile:
        """The same InputFile each time."""

    def sibling(self, name: str) -> "Library | None":
        """The library in the folder `name` beside this one's, if there is one."""
