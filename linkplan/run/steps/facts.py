"""What building one module found out, apart from the module itself."""

import marshal
from typing import NamedTuple, get_args

from linkplan.diagnostics import Diagnostic
from linkplan.journal.events import Event, ImportVerdict
from linkplan.journal.record import SymbolRecord
from linkplan.run.scheduling.results import diagnostic_from, plain_diagnostic

# The part of a module's plan that a diagnostic belongs to: an edge's number, or one of "content",
# "attributes", "pipeline" and "module". Lines move without changing a result, so none is cached.
Stage = int | str

_EVENTS = {kind.__name__: kind for kind in get_args(Event)}
_make = tuple.__new__  # a NamedTuple from its fields, without the checks of its constructor


class Facts(NamedTuple):
    events: list[Event]
    pass_seconds: list[float]
    symbols: list[SymbolRecord]
    findings: list[tuple[Stage, Diagnostic]]
    undefined: list[str]


def pack_facts(facts: Facts) -> bytes:
    events = [(type(event).__name__, tuple(event)) for event in facts.events]
    cures = {at: e.cure for at, e in enumerate(facts.events) if isinstance(e, ImportVerdict)}
    findings = [(stage, plain_diagnostic(found)) for stage, found in facts.findings]
    symbols = list(map(tuple, facts.symbols))
    return marshal.dumps((events, cures, facts.pass_seconds, symbols, findings, facts.undefined))


def unpack_facts(packed: bytes) -> Facts:
    plain_events, cures, pass_seconds, symbols, findings, undefined = marshal.loads(packed)
    events = [_make(_EVENTS[kind], values) for kind, values in plain_events]
    for at, cure in cures.items():
        events[at] = events[at].with_cure(cure)
    return Facts(
        events,
        pass_seconds,
        [_make(SymbolRecord, values) for values in symbols],
        [(stage, diagnostic_from(found)) for stage, found in findings],
        undefined,
    )
