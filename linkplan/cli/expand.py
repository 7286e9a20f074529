"""Print a plan with its includes, loops, globs and variables expanded.

The result is a valid plan. Its paths are relative to PLAN's folder, so save it there to run it.
"""

import argparse
from pathlib import Path

from linkplan.cli.console import add_set_option, show_diagnostics
from linkplan.cli.plans import load
from linkplan.plan.standalone import joined_plan, standalone_plans
from linkplan.plan.writing import plan_yaml

EXAMPLES = """\
  linkplan expand app.plan.yaml
  linkplan expand runtime.plan.yaml --set cpu=haswell > haswell.plan.yaml"""


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("plan", type=Path, metavar="PLAN", help="the plan to expand")
    add_set_option(parser)


def execute(arguments: argparse.Namespace) -> int:
    plan_file = load(arguments.plan, arguments)
    show_diagnostics(plan_file.plans[0].warnings)
    plans = standalone_plans(arguments.plan, dict(arguments.settings))
    print(plan_yaml(joined_plan(plans, plan_file)), end="")
    return 0
