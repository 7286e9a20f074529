"""The journal of a whole run: all that a report may show."""

from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from linkplan.diagnostics import Diagnostic, Place
from linkplan.journal.events import Event


class SymbolRecord(NamedTuple):
    """A symbol of a finished module."""

    name: str
    kind: str
    linkage: str
    defined: bool
    origin: str


class EdgeRecord(NamedTuple):
    number: int  # the `edge` of events
    kind: str
    sources: tuple[str, ...]
    destination: str
    options: str  # in words; "" if it has none
    place: Place | None


class OutputRecord(NamedTuple):
    module: str
    file: str  # relative to the output folder
    size: int


class ExpectationRecord(NamedTuple):
    module: str
    description: str
    held: bool
    detail: str  # why it did not hold
    place: Place | None


class StepRecord(NamedTuple):
    """Why a step ran, or did not. This depends on the cache, so report files leave it out."""

    name: str
    ran: bool
    reason: str


@dataclass
class ModuleRecord:
    name: str
    status: Literal["built", "failed", "skipped"]
    inputs: list[str] = field(default_factory=list)
    symbols: list[SymbolRecord] = field(default_factory=list)
    events: list[Event] = field(default_factory=list)
    pass_seconds: list[float] = field(default_factory=list)


@dataclass
class Run:
    """One combination of the matrix; a plan without a matrix has one, with no `combination`."""

    combination: dict[str, str] = field(default_factory=dict)
    modules: dict[str, ModuleRecord] = field(default_factory=dict)
    libraries: list[str] = field(default_factory=list)
    edges: list[EdgeRecord] = field(default_factory=list)
    outputs: list[OutputRecord] = field(default_factory=list)
    expectations: list[ExpectationRecord] = field(default_factory=list)
    diagnostics: list[Diagnostic] = field(default_factory=list)  # those that nothing expected
    expected_diagnostics: list[Diagnostic] = field(default_factory=list)

    @property
    def succeeded(self) -> bool:
        no_error = all(found.severity != "error" for found in self.diagnostics)
        return no_error and all(expectation.held for expectation in self.expectations)


@dataclass
class Journal:
    name: str
    description: str = ""
    runs: list[Run] = field(default_factory=list)
    steps: list[StepRecord] = field(default_factory=list)

    @property
    def succeeded(self) -> bool:
        return all(run.succeeded for run in self.runs)
