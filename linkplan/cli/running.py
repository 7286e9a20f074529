"""The options of every command that runs a plan, and progress on a terminal."""

import argparse
import os
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from linkplan.cli.console import add_set_option
from linkplan.run.options import Progress, RunOptions, default_cache_folder, no_progress

if TYPE_CHECKING:
    import rich.progress

DISABLE_VERIFY_HELP = "do not verify the inputs that are text"

_QUIET_SECONDS = 0.5  # shorter work shows no bar
_REDRAW_SECONDS = 0.1


def add_run_options(parser: argparse.ArgumentParser) -> None:
    add_set_option(parser)
    add_jobs_option(parser)
    add = parser.add_argument
    meaning = "where finished work is kept (default: $LINKPLAN_CACHE_DIR or ~/.cache/linkplan)"
    add("--cache-dir", type=Path, metavar="DIR", help=meaning)
    add("--no-cache", action="store_true", help="neither read nor write the cache")
    meaning = "verify bitcode inputs too, and the IR and contracts after every pass"
    add("--verify-each", action="store_true", help=meaning)
    add("--disable-verify", action="store_true", help=DISABLE_VERIFY_HELP)
    add("--no-tools", action="store_true", help="refuse a plan that would start any program")


def add_fatal_warnings_option(parser: argparse.ArgumentParser) -> None:
    meaning = "fail, and write no output, if there is a warning that nothing expects"
    parser.add_argument("--fatal-warnings", action="store_true", help=meaning)


def add_report_option(parser: argparse.ArgumentParser) -> None:
    from linkplan.report.formats import EXTENSIONS

    def report_file(text: str) -> Path:
        if Path(text).suffix.lower() not in EXTENSIONS:
            raise argparse.ArgumentTypeError(f"`{text}` must end in {', '.join(EXTENSIONS)}")
        return Path(text)

    meaning = f"also write this report (repeatable): {' '.join(EXTENSIONS)}"
    add = parser.add_argument
    add("--report", action="append", default=[], type=report_file, metavar="FILE", help=meaning)


def add_jobs_option(parser: argparse.ArgumentParser) -> None:
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    meaning = "use at most N worker processes (default: one a core); the result is the same"
    add = parser.add_argument
    add("-j", "--jobs", type=_job_count, default=cores or 1, metavar="N", help=meaning)


def run_options(arguments: argparse.Namespace) -> RunOptions:
    cache_dir = None if arguments.no_cache else arguments.cache_dir or default_cache_folder()
    return RunOptions(
        jobs=arguments.jobs,
        cache_dir=cache_dir,
        tools=not arguments.no_tools,
        verify_each=arguments.verify_each,
        disable_verify=arguments.disable_verify,
    )


def _job_count(text: str) -> int:
    if not (text.isascii() and text.isdigit() and 1 <= int(text[:9]) <= 1024):
        raise argparse.ArgumentTypeError(f"`{text}` is not a number from 1 to 1024")
    return int(text)


@contextmanager
def terminal_progress(*, wanted: bool = True) -> Iterator[Progress]:
    """A bar on standard error that leaves no trace; nothing at all if that is not a terminal.

    It is redrawn only when it is told of progress, since a thread would not survive a fork.
    """
    display: rich.progress.Progress | None = None
    due = time.monotonic() + _QUIET_SECONDS

    def show(activity: str, done: int, total: int, seconds: float = 0) -> None:
        nonlocal display, due
        if time.monotonic() >= due or seconds >= _QUIET_SECONDS:
            display = display or _start_display()
            [task] = display.task_ids
            display.update(task, description=activity, completed=done, total=total, refresh=True)
            due = time.monotonic() + _REDRAW_SECONDS

    try:
        yield show if wanted and sys.stderr.isatty() else no_progress
    finally:
        if display:
            display.stop()


def _start_display() -> "rich.progress.Progress":
    from rich import console, progress

    display = progress.Progress(
        "{task.description}",
        progress.BarColumn(),
        progress.MofNCompleteColumn(),
        console=console.Console(stderr=True),
        auto_refresh=False,
        transient=True,
        redirect_stdout=False,
        redirect_stderr=False,
    )
    display.add_task("")
    display.start()
    return display
