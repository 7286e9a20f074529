"""The journal as plain data. This is both the JSON report and the context of users' templates.

schemas/report.schema.json describes it. Keys may be added within a version, and none is changed.
"""

import json
import re
from collections.abc import Iterator
from typing import Any, get_args

from linkplan.demangling import demangled, mangled_in_prose
from linkplan.diagnostics import Diagnostic
from linkplan.journal.events import Event
from linkplan.journal.record import (
    EdgeRecord,
    ExpectationRecord,
    Journal,
    ModuleRecord,
    Run,
    Survey,
    SymbolRecord,
)
from linkplan.report.histories import mentioned

VERSION = 1

# `SourceLinked` is "source-linked".
_EVENT_NAMES = {
    kind: re.sub(r"\B(?=[A-Z])", "-", kind.__name__).lower() for kind in get_args(Event)
}


def document(journal: Journal) -> dict[str, Any]:
    return {
        "version": VERSION,
        "name": journal.name,
        "description": journal.description,
        "succeeded": journal.succeeded,
        "tools": [tool._asdict() for tool in journal.tools],
        "runs": [_run(run) for run in journal.runs],
        "demangled": _demangled_names(journal),
    }


def json_text(value: Any) -> str:
    """JSON with one record a line, which suits grep and diff."""
    return "".join(_json_pieces(value, "\n")) + "\n"


def symbol_entry(symbol: SymbolRecord, survey: Survey | None) -> dict[str, Any]:
    entry = symbol._asdict() | {"demangled": demangled(symbol.name)}
    return entry | survey.symbols[symbol.name]._asdict() if survey else entry


def _demangled_names(journal: Journal) -> dict[str, str]:
    names = list(mentioned(journal.runs))
    for run in journal.runs:
        for found in run.diagnostics + run.expected_diagnostics:
            names += mangled_in_prose(" ".join([found.message, *found.notes]))
    return {name: demangled(name) for name in names if demangled(name) != name}


def _run(run: Run) -> dict[str, Any]:
    return {
        "combination": dict(run.combination),
        "succeeded": run.succeeded,
        "diagnostics": [_with_place(found) for found in run.diagnostics],
        "expected_diagnostics": [_with_place(found) for found in run.expected_diagnostics],
        "expectations": [_expectation(expectation) for expectation in run.expectations],
        "outputs": [
            output._asdict() | {"sources": list(run.sources_of(output))} for output in run.outputs
        ],
        "libraries": list(run.libraries),
        "edges": [_with_place(edge) for edge in run.edges],
        "modules": [_module(module) for module in run.modules.values()],
    }


def _module(module: ModuleRecord) -> dict[str, Any]:
    return {
        "name": module.name,
        "status": module.status,
        "inputs": list(module.inputs),
        "symbols": [symbol_entry(symbol, module.survey) for symbol in module.symbols],
        "events": [{"event": _EVENT_NAMES[type(each)], **each._asdict()} for each in module.events],
        "sizes": module.survey and _sizes(module.survey),
    }


def _sizes(survey: Survey) -> dict[str, Any]:
    inputs = [each._asdict() for each in survey.inputs]
    return {"size": survey.size, "debug_size": survey.debug_size, "inputs": inputs}


def _expectation(record: ExpectationRecord) -> dict[str, Any]:
    return {key: value for key, value in _with_place(record).items() if key != "excerpt"}


def _with_place(record: Diagnostic | EdgeRecord | ExpectationRecord) -> dict[str, Any]:
    return record._asdict() | {"place": record.place._asdict() if record.place else None}


def _json_pieces(value: Any, newline: str) -> Iterator[str]:
    """A list, and a dict that holds one, get a line for each item. Records hold only tuples."""
    inner = newline + "  "
    if isinstance(value, list) and value:
        for index, item in enumerate(value):
            yield ("," if index else "[") + inner
            yield from _json_pieces(item, inner)
        yield newline + "]"
    elif isinstance(value, dict) and list in map(type, value.values()):
        for index, (key, item) in enumerate(value.items()):
            yield f"{',' if index else '{'}{inner}{json.dumps(key)}: "
            if key == "demangled":  # each of its entries is a record
                yield json.dumps(item, indent=2).replace("\n", inner)
            else:
                yield from _json_pieces(item, inner)
        yield newline + "}"
    else:
        yield json.dumps(value)
