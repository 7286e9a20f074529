"""The part of the journal that is still being written."""

from dataclasses import dataclass, field

from linkplan.diagnostics import Diagnostic
from linkplan.journal.events import Event


@dataclass
class Log:
    """What the linker and the passes write to while they work on one module."""

    events: list[Event] = field(default_factory=list)
    warnings: list[Diagnostic] = field(default_factory=list)
    # One for each PassRan. Apart from the events, which are the same on every run.
    pass_seconds: list[float] = field(default_factory=list)
    keeps_events: bool = True  # if not, a link may leave out those of single symbols and types

    def record(self, event: Event) -> None:
        self.events.append(event)

    def warn(self, diagnostic: Diagnostic) -> None:
        self.warnings.append(diagnostic)
