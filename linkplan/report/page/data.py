"""The JSON that the page's script reads; templates/page/data.js describes it.

A module's tables are one parcel and its stories another. The script unpacks only those that it
needs, and runs that built a module alike share its parcels.
"""

import base64
import json
import zlib
from collections import defaultdict
from collections.abc import Iterable
from itertools import count
from typing import Any

from linkplan.demangling import demangled, mangled_in_prose
from linkplan.report.formats import printable_lines
from linkplan.report.index import ModuleIndex, RunIndex
from linkplan.report.page.differences import Differences, differences
from linkplan.report.page.tables import Cell, Table, tables
from linkplan.report.phrases import listed, sizes
from linkplan.report.story import Storyteller

COMPRESS_ABOVE = 1_000_000  # bytes of parcels; a smaller page stays open to grep


def page_data(runs: list[RunIndex]) -> str:
    """JSON that is safe inside a `<script>` element."""
    parcels = _numbering()
    storytellers = {run: Storyteller(run) for run in runs}
    entries: dict[RunIndex, dict[str, Any]] = {run: {} for run in runs}
    for name in dict.fromkeys(name for run in runs for name in run.modules):
        for alike in _by_status(name, runs):
            versions = {run: tables(run.modules[name]) for run in alike}
            marks = differences([(run.overview.title, each) for run, each in versions.items()])
            for (run, its_tables), its_marks in zip(versions.items(), marks, strict=True):
                module = run.modules[name]
                entries[run][name] = {
                    "name": printable_lines(name),
                    "facts": _facts(module),
                    "differs": len(versions) < len(runs) or any(map(any, marks)),
                    "tables": parcels[_json(_tables(module, its_tables, its_marks))],
                    "stories": parcels[_json(_stories(module, storytellers[run]))],
                }
    outline = [
        {
            "succeeded": run.overview.succeeded,
            "first": next((printable_lines(each.name) for each in run.overview.foremost(1)), None),
            "modules": [entries[run][name] for name in run.modules],
        }
        for run in runs
    ]
    is_large = sum(map(len, parcels)) > COMPRESS_ABOVE
    packed = ",\n".join(map(_compressed, parcels) if is_large else parcels)
    return f'{{"runs":{_json(outline)},"parcels":[\n{packed}]}}'.replace("<", "\\u003c")


def _facts(module: ModuleIndex) -> str:
    facts = [module.overview.contents]
    if module.record.survey:
        facts.append(sizes(module.record.survey))
    if module.record.inputs:
        facts.append(f"reads {listed(module.record.inputs)}")
    return printable_lines(" · ".join(facts))


def _by_status(module: str, runs: list[RunIndex]) -> list[list[RunIndex]]:
    """The runs to compare. Beside one where the module failed, every row would differ."""
    groups: dict[str, list[RunIndex]] = {}
    for run in runs:
        if module in run.modules:
            groups.setdefault(run.modules[module].record.status, []).append(run)
    return list(groups.values())


def _tables(module: ModuleIndex, its_tables: list[Table], marks: list[Differences]) -> object:
    cells = (cell for table in its_tables for row in table.rows for cell in row)
    return {
        "names": module.names,
        "demangled": _demangled(module.names, cells),
        "tables": [
            {
                "title": title,
                "columns": [{"title": each, "kind": kind} for each, kind in columns.items()],
                "rows": rows,
                "differences": marked,
            }
            for (title, columns, rows, _), marked in zip(its_tables, marks, strict=True)
        ],
    }


def _stories(module: ModuleIndex, storyteller: Storyteller) -> object:
    """Stories share most of their lines, so each is a number in one list."""
    lines = _numbering()
    stories = []
    for name in module.names:
        summary, paragraphs = storyteller.story(module.name, name, in_libraries={})
        parts = [summary, *([heading, *body] for heading, body in paragraphs)]
        stories.append([list(map(lines.__getitem__, part)) for part in parts])
    return {"lines": list(lines), "stories": stories, "demangled": _demangled([], lines)}


def _demangled(names: list[str], prose: Iterable[Cell]) -> list[tuple[str, str]]:
    text = "\n".join([each for each in prose if type(each) is str])
    every = dict.fromkeys(names + mangled_in_prose(text))
    return [(name, demangled(name)) for name in every if demangled(name) != name]


def _numbering() -> dict[str, int]:
    """Gives each key the next number when it is first looked up."""
    return defaultdict(count().__next__)


def _json(value: object) -> str:
    return json.dumps(value, separators=(",", ":"))


def _compressed(parcel: str) -> str:
    return f'"{base64.b64encode(zlib.compress(parcel.encode())).decode()}"'
