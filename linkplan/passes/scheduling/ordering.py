"""Finds an order of passes after which several properties hold at once.

The search runs backwards. The last pass must establish some of the goal and preserve the rest;
that rest, with what the pass itself requires, is the goal of the passes before it. For the goal
{lcssa, stack-protected}, a `guard` that preserves nothing cannot be last, but a `close-loops` that
preserves `stack-protected` can, which leaves {stack-protected} to `guard`.
"""

import heapq
from collections.abc import Callable, Iterator, Mapping
from typing import NamedTuple

from linkplan.diagnostics import failure
from linkplan.passes.properties import Contract

MAX_GOALS = 5_000

Goal = tuple[str, ...]
Establishers = Callable[[str], Mapping[str, Contract]]


class Added(NamedTuple):
    name: str
    establishes: Goal  # the part of the goal that it is there for


class Impossible(NamedTuple):
    """No order makes these hold at once."""

    properties: Goal


def find_order(goal: Goal, held: Goal, establishers: Establishers) -> list[Added] | Impossible:
    """The passes to run so that `goal` holds, when `held` holds now."""
    seen = {frozenset(goal)}
    frontier: list[tuple[int, int, Goal, list[Added]]] = [(0, 0, goal, [])]
    dead_end: Goal = ()
    while frontier:
        *_, wanted, later = heapq.heappop(frontier)
        if set(wanted) <= set(held):
            return later
        if stuck := _unreachable_part(wanted, held, establishers):
            dead_end = dead_end or stuck
            continue
        for added, rest, contract in _last_passes(wanted, held, establishers):
            earlier = tuple(dict.fromkeys((*contract.requires, *rest)))
            if frozenset(earlier) not in seen:
                seen.add(frozenset(earlier))
                missing = len(set(earlier) - set(held))
                heapq.heappush(frontier, (missing, len(seen), earlier, [added, *later]))
        if len(seen) > MAX_GOALS:
            message = f"no order of passes was found among the first {MAX_GOALS:,} tried"
            raise failure("limit-exceeded", message, help="list the passes in the pipeline")
    return Impossible(dead_end or goal)


def _last_passes(
    goal: Goal, held: Goal, establishers: Establishers
) -> Iterator[tuple[Added, Goal, Contract]]:
    """Each pass that can come last, with what must hold before it. Ties keep the goal's order."""
    missing_last = sorted(goal, key=lambda name: name not in held)
    for wanted in reversed(missing_last):
        for name, contract in establishers(wanted).items():
            rest = tuple(other for other in goal if other not in contract.establishes)
            if contract.preserved(rest) == rest:
                met = tuple(other for other in goal if other in contract.establishes)
                yield Added(name, met), rest, contract


def _unreachable_part(goal: Goal, held: Goal, establishers: Establishers) -> Goal:
    """The part of the goal that no order reaches, even if passes required nothing.

    Without requirements the goal only shrinks, so the first pass that fits is as good as any.
    """
    while not set(goal) <= set(held):
        last = next(_last_passes(goal, held, establishers), None)
        if last is None:
            return goal
        goal = last[1]
    return ()
