"""How to run a plan. None of it changes what the outputs hold."""

import os
from pathlib import Path
from typing import NamedTuple, Protocol, TextIO

from linkplan.plan.model import Plan, PlanFile

STANDARD_STREAM = Path("-")


class Progress(Protocol):
    def __call__(self, activity: str, done: int, total: int, seconds: float = 0) -> None:
        """`seconds` is an estimate of the wait until the next call."""


def no_progress(activity: str, done: int, total: int, seconds: float = 0) -> None:
    """Progress that nobody watches."""


class RunOptions(NamedTuple):
    out_dir: Path | None = None  # by default, linkplan-out/NAME
    jobs: int = 1
    cache_dir: Path | None = None  # None for no cache
    reports: tuple[Path, ...] = ()  # besides the plan's own
    depfile: Path | None = None
    dry_run: bool = False
    verify_each: bool = False
    disable_verify: bool = False
    tools: bool = True
    fatal_warnings: bool = False
    scheduler: str = ""
    progress: Progress = no_progress
    surveyed: str = ""  # a module to survey, instead of those that the reports need
    is_brief: bool = False  # the journal says which sources were linked, and nothing of symbols
    only_summarized: bool = False  # the caller shows only the journal's summary and problems

    def verifies(self, *, is_bitcode: bool) -> bool:
        """Whether an input is verified. Bitcode was, by the LLVM that wrote it."""
        return self.verify_each or not (is_bitcode or self.disable_verify)

    def examines(self, plan: Plan) -> bool:
        """Whether a report, an expectation or the caller looks into the finished modules."""
        return bool(plan.reports or plan.expectations or self.reports or self.surveyed)


class Direct(NamedTuple):
    """For a plan that the user typed as a command line: its outputs may go anywhere."""

    standard_input: TextIO  # the input `-`
    standard_output: TextIO  # the output `-`
    ignore_non_bitcode: bool = False  # among an archive's members


def default_cache_folder() -> Path:
    if chosen := os.environ.get("LINKPLAN_CACHE_DIR"):
        return Path(chosen)
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "linkplan"


def output_folder(plan_file: PlanFile, options: RunOptions) -> Path:
    if options.out_dir:
        return options.out_dir
    from linkplan.globs import DEFAULT_OUTPUT_FOLDER

    return Path(DEFAULT_OUTPUT_FOLDER, plan_file.name)
