"""Run every *.plan.yaml below the paths, each into a scratch folder, and print one line for each.

A plan that needs a tool which is not installed is skipped, and the line says which.
"""

import argparse
import os
import tempfile
from collections import Counter
from pathlib import Path

from linkplan.cli.console import show_diagnostics
from linkplan.cli.plans import load, plans_below
from linkplan.cli.running import add_fatal_warnings_option, add_run_options, run_options
from linkplan.diagnostics import Diagnostic, LinkplanError, Place, printable
from linkplan.journal.record import Journal
from linkplan.plan.model import PlanFile
from linkplan.report.formats import printable_lines
from linkplan.report.phrases import counted
from linkplan.report.render import PlanResult, render_junit
from linkplan.run.delivery import FileToWrite, check_files, write_whole
from linkplan.run.executor import execute as execute_plan
from linkplan.run.expectations import updated_lists

EXAMPLES = """\
  linkplan test recipes
  linkplan test plans --junit results.xml --no-skip
  linkplan test library.plan.yaml --update"""

_REASONS_TO_SKIP = ("tool-missing", "tools-refused")
_ANNOTATION_TEXT = str.maketrans({"%": "%25", "\r": "%0D", "\n": "%0A"})
_ANNOTATION_PROPERTY = _ANNOTATION_TEXT | str.maketrans({":": "%3A", ",": "%2C"})


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("paths", nargs="+", type=Path, metavar="PATH", help="a plan, or a folder to search")
    add("--junit", type=Path, metavar="FILE", help="write the results as JUnit XML")
    add("--update", action="store_true", help='first rewrite the "@FILE" of each `exports` claim')
    add("--no-skip", action="store_true", help="fail a plan whose tools are missing")
    meaning = "print annotations for GitHub Actions (default: when it is running this)"
    is_github = os.environ.get("GITHUB_ACTIONS") == "true"
    add("--github", action=argparse.BooleanOptionalAction, default=is_github, help=meaning)
    add_run_options(parser)
    add_fatal_warnings_option(parser)


def execute(arguments: argparse.Namespace) -> int:
    plans = plans_below(arguments.paths)
    if arguments.junit:
        check_files([FileToWrite(arguments.junit)], plans)
    results, tally = [], Counter[str]()
    for path in plans:
        result = _test(path, arguments)
        outcome, detail = _outcome(result)
        results.append(result)
        tally[outcome] += 1
        print(printable(f"{outcome} {path}: {detail}"), flush=True)
        if outcome == "FAIL":
            show_diagnostics(_problems(result))
        for problem in _problems(result) if arguments.github else ():
            print(_annotation(problem, path))
    print(f"{tally['PASS']} passed, {tally['FAIL']} failed, {tally['SKIP']} skipped")
    if arguments.junit:
        write_whole(arguments.junit, render_junit(results).encode(errors="backslashreplace"))
    return 1 if tally["FAIL"] else 0


def _test(path: Path, arguments: argparse.Namespace) -> PlanResult:
    try:
        plan_file, journal = _run(path, arguments)
        if arguments.update and (lists := list(updated_lists(plan_file, journal))):
            for file, text in lists:
                write_whole(file, text.encode())
                print(printable(f"updated {os.path.relpath(file)}"))
            _, journal = _run(path, arguments)
        result = PlanResult(str(path), journal)
        found = [each for run in journal.runs for each in run.diagnostics]
    except LinkplanError as failed:
        result = PlanResult(str(path), diagnostics=failed.diagnostics)
        found = list(failed.diagnostics)
    errors = [each for each in found if each.severity == "error"]
    if errors and all(each.code in _REASONS_TO_SKIP for each in errors) and not arguments.no_skip:
        return PlanResult(str(path), skipped="; ".join(each.message for each in errors))
    return result


def _run(path: Path, arguments: argparse.Namespace) -> tuple[PlanFile, Journal]:
    plan_file = load(path, arguments)
    with tempfile.TemporaryDirectory(prefix="linkplan-") as scratch:
        options = run_options(arguments)._replace(
            out_dir=Path(scratch), fatal_warnings=arguments.fatal_warnings
        )
        return plan_file, execute_plan(plan_file, options)


def _problems(result: PlanResult) -> list[Diagnostic]:
    return result.journal.problems() if result.journal else list(result.diagnostics)


def _outcome(result: PlanResult) -> tuple[str, str]:
    if result.skipped:
        return "SKIP", result.skipped
    if errors := [found for found in _problems(result) if found.severity == "error"]:
        return "FAIL", f"{errors[0].code}: {errors[0].message}"
    held = sum(len(run.expectations) for run in result.journal.runs) if result.journal else 0
    return "PASS", f"{counted(held, 'expectation')} held" if held else "it ran, and expects nothing"


def _annotation(problem: Diagnostic, plan: Path) -> str:
    place = problem.place or Place(str(plan))
    # Inputs are named from the plan's folder, and GitHub wants them from the repository's.
    file = place.file if place.file == str(plan) else os.path.normpath(plan.parent / place.file)
    properties = {"file": file, "line": place.line, "col": place.column, "title": problem.code}
    listed = ",".join(
        f"{name}={printable(str(value)).translate(_ANNOTATION_PROPERTY)}"
        for name, value in properties.items()
        if value
    )
    text = "\n".join([problem.message, *problem.notes, problem.help]).strip()
    return f"::{problem.severity} {listed}::{printable_lines(text).translate(_ANNOTATION_TEXT)}"
