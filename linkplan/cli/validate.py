"""Find every error in plans that can be known without linking. It starts no program."""

import argparse
from pathlib import Path

from linkplan.cli.console import add_set_option, show_diagnostics
from linkplan.cli.plans import load, plans_below
from linkplan.diagnostics import LinkplanError, printable
from linkplan.plan.inputs import text_from

EXAMPLES = """\
  linkplan validate app.plan.yaml
  linkplan validate recipes
  linkplan validate runtime.plan.yaml --set cpu=haswell"""


def add_arguments(parser: argparse.ArgumentParser) -> None:
    meaning = "a plan, or a folder to search"
    parser.add_argument("plans", nargs="+", type=Path, metavar="PLAN", help=meaning)
    add_set_option(parser)


def execute(arguments: argparse.Namespace) -> int:
    status = 0
    for path in plans_below(arguments.plans):
        try:
            plans = load(path, arguments).plans
        except LinkplanError as failed:
            show_diagnostics(failed.diagnostics)
            status = 1
            continue
        show_diagnostics(plans[0].warnings)
        errors = (found for plan in plans for one in plan.modules.values() for found in one.errors)
        expected = ", ".join(dict.fromkeys(found.code for found in errors))
        remark = f"; as it expects, it has {expected}" if expected else ""
        print(f"{printable(text_from(path))}: valid{remark}")
    return status
