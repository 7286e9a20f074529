"""The HTML report: one file, which asks nothing of the network.

The verdict, diagnostics and graph are markup. The modules' tables and stories are JSON, which
templates/page/data.js describes. It comes in chunks: one with a module's tables, and one with its
stories. The script unpacks only those that it needs, and runs share the chunks that are equal.
"""

import base64
import hashlib
import json
import zlib
from collections import defaultdict
from collections.abc import Iterable
from itertools import count

from markupsafe import Markup

from linkplan.demangling import demangled, mangled_in_prose
from linkplan.journal.record import Journal
from linkplan.report.environment import TEMPLATES, render_builtin
from linkplan.report.formats import printable_lines, split_at_names
from linkplan.report.overview import tally
from linkplan.report.page.differences import MarkedTable, RunVersion, compared_tables
from linkplan.report.page.drawing import BOX_HEIGHT, BOX_WIDTH, draw
from linkplan.report.page.tables import Cell, tables
from linkplan.report.phrases import listed, sizes
from linkplan.report.story import ModuleIndex, Storyteller
from linkplan.version import __version__

# In templates/page/. The scripts are joined into one, so each may use what the others define.
SCRIPTS = "dom data address names search cells controls table treemap sizes story main".split()
STYLES = "base graph explorer table treemap story".split()

COMPRESS_ABOVE = 1_000_000  # bytes of chunks; a smaller page stays open to grep


def html_report(journal: Journal) -> str:
    runs = [Storyteller(run) for run in journal.runs]
    script = '"use strict";\n' + _joined(SCRIPTS, ".js")
    return render_builtin(
        "report.html",
        journal=journal,
        runs=[run.overview for run in runs],
        tally=tally(journal.runs),
        draw=draw,
        split_at_names=split_at_names,
        box_size=(BOX_WIDTH, BOX_HEIGHT),
        data=Markup(_page_data(runs)),
        style=Markup(_joined(STYLES, ".css")),
        script=Markup(script),
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
        version=__version__,
    )


def _joined(names: list[str], extension: str) -> str:
    files = (TEMPLATES / "page" / f"{name}{extension}" for name in names)
    return "\n".join(file.read_text(encoding="utf-8") for file in files)


def _page_data(runs: list[Storyteller]) -> str:
    """JSON that is safe inside a `<script>` element."""
    chunks = _numbering()
    entries: dict[ModuleIndex, object] = {}
    for name in dict.fromkeys(name for run in runs for name in run.modules):
        for alike in _by_status(name, runs):
            modules = [run.modules[name] for run in alike]
            versions = [
                RunVersion(run.overview.title, tables(module), module.record.differences)
                for run, module in zip(alike, modules, strict=True)
            ]
            compared = compared_tables(versions)
            differs = (
                len(alike) < len(runs)
                or any(version.differences for version in versions)
                or any(marks for its_tables in compared for _, marks in its_tables)
            )
            for run, module, its_tables in zip(alike, modules, compared, strict=True):
                entries[module] = {
                    "name": printable_lines(name),
                    "facts": _facts(module),
                    "differs": differs,
                    "built": module.status == "built",
                    "tables": chunks[_json(_tables(module, its_tables))],
                    "stories": chunks[_json(_stories(module, run))],
                }
    run_entries = [
        {
            "succeeded": run.overview.succeeded,
            "first": next(
                (printable_lines(each.name) for each in run.overview.most_important(1)), None
            ),
            "modules": [entries[module] for module in run.modules.values()],
        }
        for run in runs
    ]
    is_large = sum(map(len, chunks)) > COMPRESS_ABOVE
    packed = ",\n".join(map(_compressed, chunks) if is_large else chunks)
    return f'{{"runs":{_json(run_entries)},"chunks":[\n{packed}]}}'.replace("<", "\\u003c")


def _facts(module: ModuleIndex) -> str:
    facts = [module.contents]
    if module.record.survey:
        facts.append(sizes(module.record.survey))
    if module.record.inputs:
        facts.append(f"reads {listed(module.record.inputs)}")
    return printable_lines(" · ".join(facts))


def _by_status(module: str, runs: list[Storyteller]) -> list[list[Storyteller]]:
    """The runs to compare. Beside one where the module failed, every row would differ."""
    groups: dict[str, list[Storyteller]] = {}
    for run in runs:
        if module in run.modules:
            groups.setdefault(run.modules[module].status, []).append(run)
    return list(groups.values())


def _tables(module: ModuleIndex, its_tables: list[MarkedTable]) -> object:
    cells = (cell for table, _ in its_tables for row in table.rows for cell in row)
    # A symbol of another run has no story here, but is shown demangled too.
    symbols = [str(row[0]) for table, _ in its_tables[:2] for row in table.rows]
    return {
        "names": module.names,
        "demangled": _demangled(module.names + symbols, cells),
        "tables": [
            {
                "title": table.title,
                "columns": [{"title": each, "kind": kind} for each, kind in table.columns.items()],
                "rows": table.rows,
                "marks": {
                    row: {key: value for key, value in vars(mark).items() if value}
                    for row, mark in marks.items()
                },
            }
            for table, marks in its_tables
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


def _compressed(chunk: str) -> str:
    return f'"{base64.b64encode(zlib.compress(chunk.encode())).decode()}"'
