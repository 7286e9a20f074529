"""What building one module found out, apart from the module itself."""

from dataclasses import dataclass, field

from linkplan.diagnostics import Diagnostic
from linkplan.journal.events import Event
from linkplan.journal.record import SymbolRecord

# The part of a module's plan that a diagnostic belongs to: an edge's number, or one of "content",
# "attributes", "pipeline" and "module". Lines move without changing a result, so none is cached.
Stage = int | str


@dataclass
class Facts:
    events: list[Event] = field(default_factory=list)
    pass_seconds: list[float] = field(default_factory=list)
    symbols: list[SymbolRecord] = field(default_factory=list)
    findings: list[tuple[Stage, Diagnostic]] = field(default_factory=list)
    # Folders beside its libraries that it, or a source of it, looked for. Only building tells.
    siblings: list[str] = field(default_factory=list)
