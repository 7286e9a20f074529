"""The HTML report: one file, which asks nothing of the network.

The verdict, diagnostics and graph are markup. The modules' tables are data, of which the page's
script draws a few rows at a time, so a link of any size opens at once.
"""

import base64
import hashlib
from collections import defaultdict
from itertools import count
from typing import Any

from jinja2.utils import htmlsafe_json_dumps
from markupsafe import Markup

from linkplan.journal.record import Journal
from linkplan.report.drawing import BOX_HEIGHT, BOX_WIDTH, draw
from linkplan.report.environment import TEMPLATES, render_builtin
from linkplan.report.formats import printable_lines
from linkplan.report.overview import ModuleOverview, RunOverview, overviews, tally
from linkplan.report.phrases import listed
from linkplan.report.tables import tables
from linkplan.version import __version__


def html_report(journal: Journal) -> str:
    runs = overviews(journal)
    script = (TEMPLATES / "report.js").read_text(encoding="utf-8")
    return render_builtin(
        "report.html",
        journal=journal,
        runs=runs,
        tally=tally(journal.runs),
        draw=draw,
        box_size=(BOX_WIDTH, BOX_HEIGHT),
        data=htmlsafe_json_dumps(_data(runs), separators=(",", ":")),
        style=Markup((TEMPLATES / "report.css").read_text(encoding="utf-8")),
        script=Markup(script),
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
        version=__version__,
    )


def _data(runs: list[RunOverview]) -> dict[str, Any]:
    """Cells repeat a great deal, so each is an index into one list of strings."""
    numbers: dict[str, int] = defaultdict(count().__next__)
    data = [
        {"first": _first_module(run), "modules": [_module(each, numbers) for each in run.modules]}
        for run in runs
    ]
    return {"runs": data, "strings": [printable_lines(string) for string in numbers]}


def _first_module(run: RunOverview) -> int:
    return next((run.modules.index(module) for module in run.foremost(1)), 0)


def _module(module: ModuleOverview, numbers: dict[str, int]) -> dict[str, Any]:
    facts = [module.contents]
    if module.record.inputs:
        facts.append(f"reads {listed(module.record.inputs)}")
    return {
        "name": printable_lines(module.name),
        "status": module.status,
        "facts": " · ".join(facts),
        "tables": [
            {
                "title": title,
                "columns": list(columns.items()),
                "cells": [numbers[cell] for row in rows for cell in row],
            }
            for title, columns, rows in tables(module)
        ],
    }
