"""How to run a plan. None of it changes what the outputs hold."""

from pathlib import Path
from typing import NamedTuple, TextIO

from linkplan.plan.model import DEFAULT_OUTPUT_FOLDER, PlanFile
from linkplan.run.scheduling.pool import Progress, no_progress

STANDARD_STREAM = Path("-")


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

    def verifies(self, *, is_bitcode: bool) -> bool:
        """Whether an input is verified. Bitcode was, by the LLVM that wrote it."""
        return self.verify_each or not (is_bitcode or self.disable_verify)


class Direct(NamedTuple):
    """For a plan that the user typed as a command line: its outputs may go anywhere."""

    standard_input: TextIO  # the input `-`
    standard_output: TextIO  # the output `-`
    ignore_non_bitcode: bool = False  # among an archive's members


def output_folder(plan_file: PlanFile, options: RunOptions) -> Path:
    return options.out_dir or Path(DEFAULT_OUTPUT_FOLDER, plan_file.name)
