"""Reports of a journal that a command has added to since its run."""

from collections.abc import Iterable, Sequence
from pathlib import Path

from linkplan.journal.record import Journal
from linkplan.plan.model import PlanFile
from linkplan.run.delivery import check_targets
from linkplan.run.reports import Reports
from linkplan.run.staging import Staging


def write_reports(
    plan_file: PlanFile, journal: Journal, paths: Sequence[Path], inputs: Iterable[Path]
) -> None:
    reports = Reports(plan_file, Path(), paths)
    check_targets(reports.targets, inputs)
    with Staging() as staging:
        reports.stage(journal, staging)
        staging.commit()
