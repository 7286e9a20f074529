"""Tables whose values are made when they are first looked up.

A link may take twenty functions from a library of ten thousand, and should pay for twenty.
"""

from collections.abc import Callable, Iterator, Mapping
from itertools import count
from typing import TypeVar

from linkplan.ir.module import Symbol

Value = TypeVar("Value")
# A symbol's kind, linkage and comdat, and whether it is defined: enough to find it in a search.
Outline = tuple[str, str, str, bool]


class LazyTable(Mapping[str, Value]):
    """Has the keys of `names`, in their order."""

    def __init__(self, names: Mapping[str, object], make: Callable[[str], Value]) -> None:
        self._names, self._make = names, make
        self._made: dict[str, Value] = {}

    def __getitem__(self, name: str) -> Value:
        if name not in self._made:
            if name not in self._names:
                raise KeyError(name)
            self._made[name] = self._make(name)
        return self._made[name]

    def __contains__(self, name: object) -> bool:
        return name in self._names

    def __iter__(self) -> Iterator[str]:
        return iter(self._names)

    def __len__(self) -> int:
        return len(self._names)


class LazySymbols(LazyTable[Symbol]):
    def __init__(self, outlines: Mapping[str, Outline], make: Callable[[str], Symbol]) -> None:
        super().__init__(outlines, make)
        self.outlines = outlines
        self.positions: dict[str, int] = {}  # filled by `positions`


def positions(symbols: Mapping[str, Symbol]) -> Mapping[str, int]:
    """Each name's place in the table. A lazy one, which many links may pick from, keeps them."""
    known = symbols.positions if isinstance(symbols, LazySymbols) else {}
    if not known:
        known.update(zip(symbols, count(), strict=False))
    return known


def outlines(symbols: Mapping[str, Symbol]) -> Mapping[str, Outline]:
    """Makes no symbol that is still waiting."""
    if isinstance(symbols, LazySymbols):
        return symbols.outlines
    return {
        name: (symbol.kind, symbol.linkage, symbol.comdat, symbol.content is not None)
        for name, symbol in symbols.items()
    }
