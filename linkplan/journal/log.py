"""The part of the journal that is still being written."""

from dataclasses import dataclass, field

from linkplan.diagnostics import Diagnostic
from linkplan.journal.events import Event


@dataclass
class Log:
    """What the linker and the passes write to while they work on one module."""

    events: list[Event] = field(default_factory=list)
    warnings: list[Diagnostic] = field(default_factory=list)
    # One for each PassRan. They are kept out of the events, which must be the same on every run.
    pass_seconds: list[float] = field(default_factory=list)
    # If False, nobody will read the events, and a link may skip those about symbols and types.
    keeps_events: bool = True

    def record(self, event: Event) -> None:
        self.events.append(event)

    def warn(self, diagnostic: Diagnostic) -> None:
        self.warnings.append(diagnostic)
