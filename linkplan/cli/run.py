"""Validate a plan, link its modules, check its expectations, and write its outputs and reports.

A run that fails writes its reports, and leaves earlier outputs as they were.
"""

import argparse
import os
import sys
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING

from linkplan.cli.console import show_diagnostics
from linkplan.cli.plans import load
from linkplan.cli.running import (
    add_fatal_warnings_option,
    add_report_option,
    add_run_options,
    run_options,
    terminal_progress,
)
from linkplan.diagnostics import printable
from linkplan.journal.record import Journal, combination_suffix
from linkplan.plan.model import PlanFile
from linkplan.report.phrases import listed
from linkplan.run.cache import Cache
from linkplan.run.delivery import Reports
from linkplan.run.executor import execute as execute_plan
from linkplan.run.options import RunOptions, output_folder
from linkplan.run.stopping import stop_reported
from linkplan.toolchain.process import echoing_commands

if TYPE_CHECKING:
    from linkplan.passes.schedule import ScheduledPass

EXAMPLES = """\
  linkplan run app.plan.yaml
  linkplan run runtime.plan.yaml libc.a 'x86/*.bc' -v
  linkplan run runtime.plan.yaml --set cpu=haswell --out-dir build -j 8
  linkplan run app.plan.yaml --report report.html --report junit.xml
  linkplan run app.plan.yaml --dry-run"""


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("plan", type=Path, metavar="PLAN", help="a YAML file; `linkplan init` writes one")
    meaning = "build only what these outputs need; `*` and `!PATTERN` work (default: all)"
    add("outputs", nargs="*", metavar="OUTPUT", help=meaning)
    add("--out-dir", type=Path, metavar="DIR", help="where outputs go (default: linkplan-out/NAME)")
    add_report_option(parser)
    add_run_options(parser)
    add_fatal_warnings_option(parser)
    loudness = parser.add_mutually_exclusive_group().add_argument
    loudness("-v", "--verbose", action="store_true", help="show each tool's command as it starts")
    loudness("-q", "--quiet", action="store_true", help="show only warnings and errors")
    add("--dry-run", action="store_true", help="show what would run and why; write nothing")
    add("--depfile", type=Path, metavar="FILE", help="list what was read, for Make or Ninja")
    add("--scheduler", default="", metavar="ADDRESS", help="decode and link on this Dask cluster")


def execute(arguments: argparse.Namespace) -> int:
    options = run_options(arguments)._replace(
        out_dir=arguments.out_dir,
        reports=tuple(arguments.report),
        depfile=arguments.depfile,
        dry_run=arguments.dry_run,
        fatal_warnings=arguments.fatal_warnings,
        scheduler=arguments.scheduler,
        only_summarized=True,
    )
    settings = dict(arguments.settings)
    with stop_reported(arguments.plan, settings, options), ExitStack() as stack:
        has_bar = not (arguments.verbose or arguments.quiet)
        progress = stack.enter_context(terminal_progress(wanted=has_bar))
        if arguments.verbose:
            stack.enter_context(echoing_commands(_show_command))
        cache = Cache(options.cache_dir, read_only=options.dry_run)
        plan_file = load(arguments.plan, arguments, cache)
        if arguments.outputs:
            from linkplan.plan.selection import only_outputs

            folder = output_folder(plan_file, options)
            plan_file = only_outputs(plan_file, arguments.outputs, folder)
        journal = execute_plan(plan_file, options._replace(progress=progress))
    show_diagnostics(journal.problems())
    if options.dry_run:
        print("\n".join(map(printable, _dry_run_lines(plan_file, journal))))
    elif not arguments.quiet:
        from linkplan.report.render import render_summary

        color = sys.stdout.isatty() and not os.environ.get("NO_COLOR")
        print(render_summary(journal, color), end="")
        for line in _where_files_are(plan_file, options, journal):
            print(printable(line))
    return 0 if journal.succeeded else 1


def _show_command(command: str) -> None:
    """In one write, so that the lines of several workers do not mix."""
    sys.stderr.write(f"{printable(command)}\n")
    sys.stderr.flush()


def _where_files_are(plan_file: PlanFile, options: RunOptions, journal: Journal) -> Iterator[str]:
    folder = output_folder(plan_file, options)
    if any(run.outputs for run in journal.runs):
        yield f"outputs are in {folder}"
    elif not journal.succeeded and any(plan.outputs for plan in plan_file.plans):
        yield "no output was written"
    if reports := [str(each.path) for each in Reports(plan_file, folder, options.reports).files]:
        yield f"{'reports are' if reports[1:] else 'the report is'} in {listed(reports, 6)}"


def _dry_run_lines(plan_file: PlanFile, journal: Journal) -> Iterator[str]:
    due = [step for step in journal.steps if step.ran]
    yield f"{journal.name}: {len(due)} of {len(journal.steps)} steps would run"
    yield from (f"  {step.name}: {step.reason}" for step in due)
    shown = set()
    for plan in plan_file.plans:
        for name, module in plan.modules.items():
            lines = tuple(_schedule(module.schedule.steps if module.schedule else (), "  "))
            if lines and (name, lines) not in shown:
                shown.add((name, lines))
                yield f"passes of {name}{combination_suffix(plan.combination)}:"
                yield from lines


def _schedule(steps: "Iterable[ScheduledPass]", indent: str) -> Iterator[str]:
    for step in steps:
        yield f"{indent}{step.name}: {step.reason}"
        yield from _schedule(step.inner, indent + "  ")
