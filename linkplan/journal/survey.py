"""What a finished module is made of: how large each part is, and what keeps it there.

A size is bytes of IR text, as the module is written, with debug info counted apart. Names are
plain. Surveying reads every body, so it is done only for a report or a question that needs it.
"""

from collections.abc import Mapping
from typing import NamedTuple


class SymbolSurvey(NamedTuple):
    size: int  # 0 for a declaration
    debug_size: int  # its debug records and locations, and the nodes that only it leads to
    retained_size: int  # its own size, and that of all that would go with it
    users: tuple[str, ...]  # the other symbols that mention it
    # Why `globaldce` would keep it. All three are "" if it would not.
    root_reason: str  # a clause that can follow "because", if it stays even with no user
    kept_by: str  # otherwise, the symbol before it on a shortest chain from a root
    retained_by: str  # and the nearest symbol that every such chain passes, if there is one
    input: str  # the file, archive member or compiled source that it came from
    source: str  # `file.c:12`, if debug info says


class InputSurvey(NamedTuple):
    """What is left of one file, archive member or compiled source."""

    name: str
    definitions: int
    size: int
    debug_size: int  # that of its symbols, and the nodes that only they share


class Survey(NamedTuple):
    symbols: Mapping[str, SymbolSurvey]  # in the module's order
    inputs: tuple[InputSurvey, ...]  # the largest first
    shared_debug_size: int  # of the nodes that belong to no one input

    @property
    def size(self) -> int:
        return sum(each.size for each in self.inputs)

    @property
    def debug_size(self) -> int:
        return self.shared_debug_size + sum(each.debug_size for each in self.inputs)

    def largest(self) -> list[str]:
        """The definitions, those that keep the most alive first."""
        defined = (name for name, each in self.symbols.items() if each.size)
        return sorted(defined, key=lambda name: -self.symbols[name].retained_size)
