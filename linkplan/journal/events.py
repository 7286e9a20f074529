"""The decisions made while one module is built, and the log that collects them.

Events hold only text and numbers, and never depend on time, workers or the cache. Names are
plain (`main`, `struct.t`). `edge` is an index into the plan's edges, or None for the module's own
content. `source` is the module, file or library member that the edge read, and `origin` the file
and line where a definition was first written. A `reason` is a clause that can follow "because".
"""

from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from linkplan.diagnostics import Diagnostic


class SourceLinked(NamedTuple):
    """A source was offered to the module; `selection` says in words which part was wanted."""

    source: str
    edge: int | None
    selection: str
    struct_types: int  # how many the source has


class Linked(NamedTuple):
    """A definition came in. `needed_by` is the symbol that pulled it in, or "" for a root."""

    symbol: str
    source: str
    edge: int | None
    origin: str
    reason: str
    needed_by: str = ""


class Lost(NamedTuple):
    """The definition at `origin` gave way to the one at `winner`."""

    symbol: str
    source: str
    edge: int | None
    origin: str
    winner: str
    reason: str


class Clashed(NamedTuple):
    """The definition at `origin` met the one at `first_origin`, and the link failed."""

    symbol: str
    source: str
    edge: int | None
    origin: str
    first_origin: str
    reason: str


class LeftBehind(NamedTuple):
    """A source defines this, but it did not come in."""

    symbol: str
    source: str
    edge: int | None
    origin: str
    reason: str


class Renamed(NamedTuple):
    symbol: str  # the new name
    old_name: str
    origin: str
    reason: str


class Dropped(NamedTuple):
    """A symbol was removed, or lost its body."""

    symbol: str
    origin: str
    reason: str


class LinkageChanged(NamedTuple):
    symbol: str
    old: str
    new: str
    reason: str


class TypeMapped(NamedTuple):
    """What became of a source's struct type `name`: the module's type `becomes`.

    `first_source`, `first_edge` and `first_name` say who brought `becomes` into the module; the
    source is "" for a type that the module began with.
    """

    action: Literal["merged", "completed", "renamed"]
    name: str
    becomes: str
    source: str
    edge: int | None
    reason: str
    first_source: str = ""
    first_edge: int | None = None
    first_name: str = ""


class ImportVerdict(NamedTuple):
    """One candidate of an `import` edge."""

    symbol: str
    asked_by: str  # "" when the destination declares it
    source: str  # the library member; "" if nothing defines it
    edge: int | None
    verdict: Literal["imported", "too-costly", "refused", "not-found"]
    cost: int
    limit: int
    reason: str
    cure: str = ""  # what the function's author can do about it, if anything


class InlineVerdict(NamedTuple):
    """One call site."""

    caller: str
    callee: str
    inlined: bool
    reason: str


class TargetSetting(NamedTuple):
    """An effective setting, such as `target-cpu`, and the symbols that have it."""

    setting: str
    value: str
    came_from: str
    symbols: tuple[str, ...] = ()  # empty for a setting of the whole module


class PassRan(NamedTuple):
    """`reason` says why it was scheduled. Sizes are characters of IR."""

    name: str
    reason: str
    size_before: int
    size_after: int


Event = (
    SourceLinked
    | Linked
    | Lost
    | Clashed
    | LeftBehind
    | Renamed
    | Dropped
    | LinkageChanged
    | TypeMapped
    | ImportVerdict
    | InlineVerdict
    | TargetSetting
    | PassRan
)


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
