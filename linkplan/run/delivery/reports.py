"""The report files of a run: the plan's own, and those that the command line asks for."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path

from linkplan.diagnostics import LinkplanError
from linkplan.journal.record import Journal
from linkplan.plan.model import PlanFile, Report
from linkplan.run.delivery.staging import Staging
from linkplan.run.delivery.targets import Target, check_targets


class Reports:
    def __init__(self, plan_file: PlanFile, folder: Path, asked: Iterable[Path]) -> None:
        # Each report shows the combinations that name its file.
        self._shown: dict[Path, tuple[Report, list[int]]] = {}
        for position, plan in enumerate(plan_file.plans):
            for report in plan.reports:
                self._shown.setdefault(folder / report.file, (report, []))[1].append(position)
        self.targets = [Target(path, own.origin, folder) for path, (own, _) in self._shown.items()]
        self.templates = [own.template for own, _ in self._shown.values() if own.template]
        for path in asked:
            if path not in self._shown:
                self._shown[path] = Report(path), list(range(len(plan_file.plans)))
                self.targets.append(Target(path))

    def stage(self, journal: Journal, staging: Staging) -> None:
        for path, (report, positions) in self._shown.items():
            # Steps depend on the cache, and a report must not.
            shown = replace(journal, runs=[journal.runs[each] for each in positions], steps=[])
            staging.add(path, [_render(report, shown).encode(errors="backslashreplace")])


@contextmanager
def refusal_reported(plan: Path, asked: Iterable[Path]) -> Iterator[None]:
    """Puts what stops a whole run into the JUnit reports, or CI would show an earlier run's."""
    try:
        yield
    except LinkplanError as refusal:
        paths = [path for path in asked if path.suffix.lower() == ".xml"]
        codes = {found.code for found in refusal.diagnostics}
        if paths and "output-overwrites-input" not in codes:
            from linkplan.report.junit import PlanResult, render_junit

            text = render_junit([PlanResult(str(plan), diagnostics=refusal.diagnostics)])
            with suppress(LinkplanError), Staging() as staging:
                check_targets(map(Target, paths), [plan])
                for path in paths:
                    staging.add(path, [text.encode(errors="backslashreplace")])
                staging.commit()
        raise


def _render(report: Report, journal: Journal) -> str:
    if report.template:
        from linkplan.report.custom import render_template

        return render_template(journal, report.template, report.file.suffix)
    from linkplan.report.render import render_report

    return render_report(journal, report.file.suffix)
