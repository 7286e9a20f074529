"""Text in which each reference is a hole, so that a link can rename without searching again.

    call void @f(§node* %0) #2    is stored as    call void ␀@f␀(␀§node␀* %0) ␀#2␀

Such text is *marked*: it has a NUL on each side of each reference. Split at those, every second
piece is a name. Metadata nodes are marked too, but are many and small, so their templates are bare
strings (see `Nodes`).
"""

from collections.abc import Mapping
from sys import intern
from typing import NamedTuple

from linkplan.ir.scanning.references import SEPARATOR, with_references_marked

_NOT_ONLY_NAMES = ("blockaddress", "nocallback", "dso_local_equivalent", "no_cfi")


class Template(NamedTuple):
    """A body or an initializer, marked.

    A link chooses symbols by `references` alone, and does not look at the text until it is written.
    """

    marked: bytes  # Latin-1; the cache loads bytes quicker than text
    references: tuple[str, ...]  # each once: globals, then types, attribute groups and nodes
    needs_only_renaming: bool  # whether filling its holes is all that a link has to do

    @classmethod
    def of(cls, text: str) -> "Template":
        marked, names = with_references_marked(text)
        references = tuple(map(intern, dict.fromkeys(names)))
        return cls(marked.encode("latin-1"), references, not needs_rewriting(text))

    @property
    def text(self) -> str:
        return self.marked.decode("latin-1").replace(SEPARATOR, "")

    @property
    def assembly(self) -> str:
        """The whole text if it may have inline assembly, or else ""."""
        return self.text if b'"' in self.marked and b"asm" in self.marked else ""

    def fill(self, names: Mapping[str, str]) -> str:
        """The text, with each reference replaced by its value in `names`."""
        parts = self.marked.decode("latin-1").split(SEPARATOR)
        parts[1::2] = map(names.__getitem__, parts[1::2])
        return "".join(parts)


class Section(NamedTuple):
    """A body or an initializer as records of bitcode, with holes for what they mention.

    It is like a section of an object file, with its relocations, and has nothing to do with a
    symbol's `section`. It stands in for the template when a link both reads and writes bitcode
    (`bitcode/sections.py`).
    """

    name: str  # of its symbol in the input file
    records: bytes
    holes: tuple[str, ...]
    references: tuple[str, ...]  # as in a template, but a debug location's scope replaces it
    constant_count: int = 0  # of an initializer, whose own record is the last
    location_count: int = 0  # the most `DILocation` nodes that a body's text would need
    assembly: str = ""  # each use of inline assembly, as text
    labels: tuple[str, ...] = ()  # of its blocks, if it can branch to their addresses


def needs_rewriting(text: str) -> bool:
    """Whether to link this text takes more than replacing its names."""
    return any(map(text.__contains__, _NOT_ONLY_NAMES))
