"""The way from a root down to a symbol.

A long chain loses its middle. Otherwise, to tell the story of each of its symbols would take the
square of its length.
"""

from collections.abc import Callable, Hashable
from typing import Generic, TypeVar

Link = TypeVar("Link", bound=Hashable)

SHOWN_AT_EACH_END = 12


class Chains(Generic[Link]):
    def __init__(self, before: Callable[[Link], Link | None]) -> None:
        """`before` gives the link that led to another, and None for a root."""
        self._before = before
        self._known: dict[Link, tuple[int, tuple[Link, ...]]] = {}  # a chain's length and start

    def lines(self, last: Link, tell: Callable[[Link], str]) -> list[str]:
        """`tell` words one link. It is called in the order of the lines."""
        length, start = self._length_and_start(last)
        end: list[Link] = []
        link: Link | None = last
        while link is not None and len(end) < min(length - len(start), SHOWN_AT_EACH_END):
            end.append(link)
            link = self._before(link)
        left_out = length - len(start) - len(end)
        gap = [f"... {left_out:,} more ..."] if left_out else []
        return [*map(tell, start), *gap, *map(tell, reversed(end))]

    def _length_and_start(self, last: Link) -> tuple[int, tuple[Link, ...]]:
        unknown: dict[Link, None] = {}
        link: Link | None = last
        while link is not None and link not in self._known and link not in unknown:
            unknown[link] = None
            link = self._before(link)
        length, start = (0, ()) if link is None else self._known.get(link, (0, ()))
        for link in reversed(unknown):
            length, start = length + 1, (*start, link)[:SHOWN_AT_EACH_END]
            self._known[link] = length, start
        return length, start
