"""The reports of a run that stops early. Without them, an earlier run's would say "succeeded"."""

import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path

from linkplan.diagnostics import Diagnostic, LinkplanError, error
from linkplan.journal.record import Journal, Run
from linkplan.plan.loader import salvage_reports
from linkplan.plan.model import Report
from linkplan.run.delivery import FileToWrite, check_files, render, write_whole
from linkplan.run.options import RunOptions, output_folder


@contextmanager
def stop_reported(plan: Path, settings: Mapping[str, str], options: RunOptions) -> Iterator[None]:
    """Wraps the loading and running of `plan`, and writes its reports if either raises."""
    try:
        yield
    except BaseException as stop:
        if not options.dry_run:
            _report(_why(stop), plan, settings, options)
        raise


def _why(stop: BaseException) -> tuple[Diagnostic, ...]:
    if isinstance(stop, LinkplanError):
        return stop.diagnostics
    cause = "was interrupted" if isinstance(stop, KeyboardInterrupt) else f"stopped: {stop!r}"
    return (error("run-stopped", f"the run {cause}"),)


def _report(
    problems: tuple[Diagnostic, ...], path: Path, settings: Mapping[str, str], options: RunOptions
) -> None:
    plan_file, rest_of_plan = salvage_reports(path, settings)
    folder = output_folder(plan_file, options)
    reports = {FileToWrite(file): Report(file) for file in options.reports}
    for own in (report for plan in plan_file.plans for report in plan.reports):
        if (folder / own.file).exists():
            reports[FileToWrite(folder / own.file, within=folder)] = own
    journal = Journal(plan_file.name, runs=[Run(diagnostics=list(problems))])
    templates = [report.template for report in reports.values() if report.template]
    refused = " ".join(one.message for one in problems if one.code == "output-overwrites-input")
    for target, report in reports.items():
        # The inputs may never have been listed, so a file that the plan mentions may be one.
        is_mentioned = re.search(rf"(?<![\w.-]){re.escape(target.path.name)}", rest_of_plan)
        if not is_mentioned and f"`{target.path}`" not in refused:
            with suppress(LinkplanError):
                check_files([target], [path, *plan_file.files_read, *templates])
                _replace(target.path, report, journal, path)


def _replace(file: Path, report: Report, journal: Journal, plan: Path) -> None:
    """If the new report cannot be made, the old one goes."""
    try:
        if file.suffix.lower() == ".xml" and not report.template:
            from linkplan.report.render import PlanResult, render_junit

            text = render_junit([PlanResult(str(plan), diagnostics=journal.problems())])
        else:
            text = render(report, journal)
        write_whole(file, text.encode(errors="backslashreplace"))
    except LinkplanError:
        with suppress(OSError):
            if file.is_file():
                file.unlink()
