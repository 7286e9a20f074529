"""Say why a symbol is in a module, or is not, or was not imported or inlined.

This builds the module, with the cache, and writes no output or report.
"""

import argparse
from pathlib import Path

from linkplan.cli.console import show_diagnostics
from linkplan.cli.plans import load
from linkplan.cli.running import add_run_options, run_options
from linkplan.diagnostics import did_you_mean, failure
from linkplan.ir.names import spell
from linkplan.plan.model import PlanFile
from linkplan.report.phrases import listed
from linkplan.report.why import Definers, has_definition, why
from linkplan.run.executor import examine
from linkplan.run.inputs import Inputs

EXAMPLES = """\
  linkplan why app.plan.yaml app helper
  linkplan why runtime.plan.yaml runtime memcpy --set cpu=haswell"""


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("plan", type=Path, metavar="PLAN")
    parser.add_argument("module", metavar="MODULE", help="one of the plan's modules")
    parser.add_argument("symbol", metavar="SYMBOL", help="its name now, or before a rename")
    add_run_options(parser)


def execute(arguments: argparse.Namespace) -> int:
    module, symbol = arguments.module, arguments.symbol.removeprefix("@")
    plan_file = load(arguments.plan, arguments)
    modules = dict.fromkeys(name for plan in plan_file.plans for name in plan.modules)
    if module not in modules:
        message = f"`{module}` is not a module that the plan builds"
        hint = did_you_mean(module, modules) or f"it builds {listed(list(modules), 10)}"
        raise failure("unknown-name", message, help=hint)
    journal = examine(plan_file, run_options(arguments), module)
    show_diagnostics(found for found in journal.problems() if found.severity == "error")
    status = 0 if journal.succeeded else 1
    in_libraries = None
    if journal.succeeded and not has_definition(journal, symbol):
        # Perhaps an edge is missing, or nothing needed it. So the rest of the plan is searched too.
        in_libraries = _library_definers(plan_file, symbol)
        if any(run.modules.keys() != modules.keys() for run in journal.runs):
            journal = examine(plan_file, run_options(arguments))
    print(why(journal, module, symbol, in_libraries), end="")
    return status


def _library_definers(plan_file: PlanFile, symbol: str) -> list[Definers]:
    inputs, name = Inputs(None, needs_digests=False), spell("@", symbol)
    return [
        {
            library.name: members[0]
            for library in plan.libraries.values()
            if (members := inputs.library(library, plan)[0].opened.definers(name))
        }
        for plan in plan_file.plans
    ]
