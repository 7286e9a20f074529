"""What the scheduler is given, and what it gives back. These are plain, picklable values."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import NamedTuple

from linkplan.diagnostics import LinkplanError, Place
from linkplan.passes.base import Pass
from linkplan.passes.properties import Contract


class PipelineEntry(NamedTuple):
    """A pass in a pipeline, as the plan wrote it. Named pipelines are already spliced in."""

    name: str
    options: object = None  # dicts, lists and scalars
    place: Place | None = None


class DeclaredPass(NamedTuple):
    """One of a plan's own `passes`."""

    name: str
    run: tuple[PipelineEntry, ...] = ()
    contract: Contract = Contract()
    place: Place | None = None


@dataclass(frozen=True)
class ScheduledPass:
    """One run of a pass. One that the plan declares has `inner` steps instead of an `action`."""

    name: str
    reason: str
    contract: Contract
    action: Pass | None = None
    inner: tuple["ScheduledPass", ...] = ()
    provider: str = ""  # the package, version and code of a pass that is not built in
    place: Place | None = field(default=None, repr=False, compare=False)

    def actions(self) -> Iterator[Pass]:
        if self.action:
            yield self.action
        for step in self.inner:
            yield from step.actions()

    @property
    def needs_only_headers(self) -> bool:
        return all(action.needs_only_headers for action in self.actions())


@dataclass(frozen=True)
class Schedule:
    """Its `repr` holds all that affects the result, and so serves as a cache key."""

    steps: tuple[ScheduledPass, ...] = ()

    def __bool__(self) -> bool:
        return bool(self.steps)

    @property
    def needs_only_headers(self) -> bool:
        return all(step.needs_only_headers for step in self.steps)

    @property
    def needs_tools(self) -> bool:
        return any(action.needs_tools for step in self.steps for action in step.actions())


@contextmanager
def placed_at(place: Place | None) -> Iterator[None]:
    """An error that has no place of its own gets this one: the plan's line for a pass."""
    try:
        yield
    except LinkplanError as failed:
        placed = (one._replace(place=one.place or place) for one in failed.diagnostics)
        raise LinkplanError(*placed) from None
