"""Looks for every kind of hazard."""

from collections.abc import Iterator, Sequence

from linkplan.diagnostics import Diagnostic
from linkplan.link.destination import Destination
from linkplan.link.hazards.calls import mismatched_calls
from linkplan.link.hazards.left_behind import dropped_linkonce, strong_left_behind
from linkplan.link.hazards.spellings import symbols_spelled_twice
from linkplan.link.sources import Source
from linkplan.link.target import Target


def hazards(
    destination: Destination, target: Target, sources: Sequence[Source]
) -> Iterator[Diagnostic]:
    """`sources` are those of all edges."""
    yield from dropped_linkonce(destination)
    yield from strong_left_behind(destination)
    yield from mismatched_calls(destination)
    yield from symbols_spelled_twice(destination, sources, target.triple)
