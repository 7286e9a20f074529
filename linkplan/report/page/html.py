"""The HTML report: one file, which asks nothing of the network.

The verdict, diagnostics and graph are markup. The modules' tables and stories are data, of which
the page's script unpacks one module and draws a few rows at a time.
"""

import base64
import hashlib

from markupsafe import Markup

from linkplan.journal.record import Journal
from linkplan.report.environment import TEMPLATES, render_builtin
from linkplan.report.formats import split_at_names
from linkplan.report.index import RunIndex
from linkplan.report.overview import tally
from linkplan.report.page.data import page_data
from linkplan.report.page.drawing import BOX_HEIGHT, BOX_WIDTH, draw
from linkplan.version import __version__

# In templates/page/. The scripts are joined into one, so each may use what the others define.
SCRIPTS = "dom data address names search cells controls table treemap sizes story main".split()
STYLES = "base graph explorer table treemap story".split()


def html_report(journal: Journal) -> str:
    runs = [RunIndex(run) for run in journal.runs]
    script = '"use strict";\n' + _joined(SCRIPTS, ".js")
    return render_builtin(
        "report.html",
        journal=journal,
        runs=[run.overview for run in runs],
        tally=tally(journal.runs),
        draw=draw,
        split_at_names=split_at_names,
        box_size=(BOX_WIDTH, BOX_HEIGHT),
        data=Markup(page_data(runs)),
        style=Markup(_joined(STYLES, ".css")),
        script=Markup(script),
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
        version=__version__,
    )


def _joined(names: list[str], extension: str) -> str:
    files = (TEMPLATES / "page" / f"{name}{extension}" for name in names)
    return "\n".join(file.read_text(encoding="utf-8") for file in files)
