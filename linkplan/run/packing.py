"""Modules and what was learned while building them, as bytes for the cache and for workers.

The format is `marshal` of plain tuples and text: it holds no class and runs no code when read, and
it loads several times faster than IR text.
"""

import marshal
from dataclasses import fields
from typing import Any, get_args

from linkplan.diagnostics import Diagnostic, Place
from linkplan.ir.module import Module, Symbol
from linkplan.journal.events import Event
from linkplan.journal.record import SymbolRecord
from linkplan.run.facts import Facts

_TABLES = ("types", "comdats", "attribute_groups", "metadata", "named_metadata")
_EVENTS = {kind.__name__: kind for kind in get_args(Event)}
_make = tuple.__new__  # a NamedTuple from its fields, without the checks of its constructor


def pack_module(module: Module) -> bytes:
    """Decodes whatever in `module` was still waiting to be asked for."""
    plain: dict[str, Any] = {
        field.name: getattr(module, field.name) for field in fields(module) if field.init
    }
    plain |= {table: dict(plain[table]) for table in _TABLES}
    plain["origins"] = {key: tuple(place) for key, place in module.origins.items()}
    plain["symbols"] = [
        (name, kind, tuple(origin), content() if callable(content) else content, tuple(rest))
        for name, kind, origin, content, *rest in module.symbols.values()
    ]
    return marshal.dumps(plain)


def unpack_module(packed: bytes) -> Module:
    plain = marshal.loads(packed)
    plain["origins"] = {key: Place(*place) for key, place in plain["origins"].items()}
    plain["symbols"] = {
        name: _make(Symbol, (name, kind, _make(Place, origin), content, *rest))
        for name, kind, origin, content, rest in plain["symbols"]
    }
    return Module(**plain)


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
