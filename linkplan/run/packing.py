"""What was learned while building a module, as bytes for the cache and for workers."""

import marshal
from typing import Any, get_args

from linkplan.diagnostics import Diagnostic, Place
from linkplan.journal.events import Event
from linkplan.journal.record import SymbolRecord
from linkplan.run.facts import Facts

_EVENTS = {kind.__name__: kind for kind in get_args(Event)}
_make = tuple.__new__  # a NamedTuple from its fields, without the checks of its constructor


def pack_facts(facts: Facts, sibling_identities: list[str], module: bytes) -> bytes:
    events = [(type(event).__name__, tuple(event)) for event in facts.events]
    symbols = list(map(tuple, facts.symbols))
    findings = [(stage, plain_diagnostic(found)) for stage, found in facts.findings]
    plain = events, facts.pass_seconds, symbols, findings, facts.siblings
    return marshal.dumps((plain, sibling_identities, module))


def unpack_facts(packed: bytes) -> tuple[Facts, list[str], bytes]:
    plain, sibling_identities, module = marshal.loads(packed)
    events, pass_seconds, symbols, findings, siblings = plain
    facts = Facts(
        [_make(_EVENTS[kind], values) for kind, values in events],
        pass_seconds,
        [_make(SymbolRecord, values) for values in symbols],
        [(stage, diagnostic_from(found)) for stage, found in findings],
        siblings,
    )
    return facts, sibling_identities, module


def plain_diagnostic(diagnostic: Diagnostic) -> dict[str, Any]:
    return diagnostic._asdict() | {"place": diagnostic.place and tuple(diagnostic.place)}


def diagnostic_from(plain: dict[str, Any]) -> Diagnostic:
    return Diagnostic(**plain)._replace(place=plain["place"] and Place(*plain["place"]))
