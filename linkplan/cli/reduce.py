"""Shrink a plan and its inputs for as long as a failure stays, and write what is left.

The result stands alone, ready for a bug report. Ctrl-C keeps the best so far.
"""

import argparse
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

from linkplan.cli.console import add_set_option, diagnostic_code
from linkplan.cli.plans import reading_plan
from linkplan.cli.running import add_jobs_option
from linkplan.diagnostics import Place, code_pages, did_you_mean, failure, printable
from linkplan.plan.standalone import standalone_plans
from linkplan.reduction.case import Case, CaseFolder, first_case
from linkplan.reduction.reducer import Reducer
from linkplan.reduction.trials import CommandTrial, DiagnosticTrial, Trial
from linkplan.report.phrases import byte_size, counted
from linkplan.run.executor import with_generated_files
from linkplan.run.options import RunOptions

EXAMPLES = """\
  linkplan reduce app.plan.yaml --diagnostic duplicate-symbol -o small
  linkplan reduce app.plan.yaml --test 'linkplan run "$1" 2>&1 | grep "Cannot select"' -o small"""

_SECONDS_BETWEEN_LINES = 2


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("plan", type=Path, metavar="PLAN", help="the plan that has the failure")
    parser.add_argument("-o", type=Path, required=True, metavar="FOLDER", help="new, or empty")
    add = parser.add_mutually_exclusive_group(required=True).add_argument
    add("--diagnostic", type=diagnostic_code, metavar="CODE", help="keep this error or warning")
    add("--test", metavar="COMMAND", help="keep this shell command at status 0; $1 is the plan")
    add_set_option(parser)
    add_jobs_option(parser)


def execute(arguments: argparse.Namespace) -> int:
    if arguments.o.exists() and (not arguments.o.is_dir() or any(arguments.o.iterdir())):
        message, advice = "this is not an empty folder", "name a new one"
        raise failure("cannot-write", message, Place(str(arguments.o)), help=advice)
    with TemporaryDirectory(prefix="linkplan-reduce-") as temporary:
        work = Path(temporary)
        options = RunOptions(out_dir=work / "out", jobs=arguments.jobs, cache_dir=work / "cache")
        scratch, result = CaseFolder(work / "case"), CaseFolder(arguments.o)
        trial: Trial = (
            DiagnosticTrial(arguments.diagnostic, options)
            if arguments.test is None
            else CommandTrial(arguments.test, options)
        )
        failing = _failing_case(arguments, options, trial, scratch)
        arguments.o.mkdir(parents=True, exist_ok=True)
        reducer = Reducer(failing, trial, scratch, _Progress())
        try:
            reducer.run()
        finally:
            result.write(reducer.best)
            print(f"{_extent(reducer.best)}, after {counted(reducer.trials, 'trial')}")
            print(printable(f"the plan is {result.plan}"))
    return 0


def _failing_case(
    arguments: argparse.Namespace, options: RunOptions, trial: Trial, scratch: CaseFolder
) -> Case:
    """The first combination of the matrix that fails."""
    with reading_plan(arguments.plan):
        combinations = standalone_plans(arguments.plan, dict(arguments.settings))
    for document, plan in combinations:
        with with_generated_files(plan, options) as placed:
            case = first_case(document, placed, options)
        print(f"trying {_extent(case)}", file=sys.stderr)
        scratch.write(case)
        if trial.fails(scratch.plan):
            return case
    message = "a copy of this plan and its inputs does not have the failure"
    code, place = arguments.diagnostic, Place(str(arguments.plan))
    advice = did_you_mean(code, code_pages()) if code and code not in code_pages() else ""
    raise failure("not-reproduced", message, place, notes=[trial.instead], help=advice)


class _Progress:
    def __init__(self) -> None:
        self._due = 0.0

    def __call__(self, best: Case, trials: int) -> None:
        if time.monotonic() >= self._due:
            print(f"trial {trials}: {_extent(best)}", file=sys.stderr)
            self._due = time.monotonic() + _SECONDS_BETWEEN_LINES


def _extent(case: Case) -> str:
    modules, edges = case.document.get("modules", ()), case.document.get("edges", ())
    size = byte_size(sum(len(each.content) for each in case.inputs))
    inputs = counted(len(case.inputs), "input")
    return f"{counted(len(modules), 'module')}, {counted(len(edges), 'edge')}, {inputs} of {size}"
