"""The report files of a run: the plan's own, and those that the command line asks for."""

from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

from linkplan.journal.record import Journal
from linkplan.plan.model import PlanFile, Report
from linkplan.run.delivery.staging import Staging
from linkplan.run.delivery.targets import Target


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
            staging.add(path, [render(report, shown).encode(errors="backslashreplace")])


def render(report: Report, journal: Journal) -> str:
    if report.template:
        from linkplan.report.custom import render_template

        return render_template(journal, report.template, report.file.suffix)
    from linkplan.report.render import render_report

    return render_report(journal, report.file.suffix)
