"""The steps that look into finished modules, for reports and expectations.

A survey says how large each part of a module is, and what keeps it there. A module's text is what
`check` lines are matched against. A comparison shows how a module differs between runs of a matrix.

The graph keeps one step for each piece of work, so `_add` both makes a step and finds it again.
"""

from collections import defaultdict
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple

from linkplan.diagnostics import LinkplanError
from linkplan.ir.text.writer import module_text
from linkplan.journal.record import Difference, Edit, Run, Survey
from linkplan.plan.model import File, Plan, edge_sources, used_whole
from linkplan.run.building import as_written
from linkplan.run.graph import PlanSteps
from linkplan.run.options import RunOptions
from linkplan.run.scheduler import Scheduler
from linkplan.run.step import Action, Graph, Outcome, Step, Values

_REPORTS_WITHOUT_SIZES = (".xml", ".dot")


class Examinations:
    """Adds every step that may be needed to the graph, so that the modules are kept for them."""

    def __init__(self, plans: Sequence[PlanSteps], graph: Graph, options: RunOptions) -> None:
        self._plans, self._graph, self._options = plans, graph, options
        self.work: list[Step] = []  # the steps that are sure to be needed
        # For each module that is compared, the step that makes it in each run, by the run's number.
        self._versions: dict[str, dict[int, Step]] = defaultdict(dict)
        for number, steps in enumerate(plans):
            claims = (one for one in steps.plan.expectations if one.module in steps.modules)
            for claim in (one for one in claims if not steps.is_known_to_fail(one.module)):
                if claim.kind == "check":
                    self.work.append(self._text_step(steps, claim.module))
                elif claim.kind == "allow-undefined":  # if it fails, a survey explains why
                    self._survey_step(steps, claim.module)
            files = _report_files(steps.plan, options)
            for name in _surveyed(steps.plan, options):
                if value := steps.modules[name].value:
                    self.work.append(self._survey_step(steps, name))
                    if any(file.suffix.lower() == ".html" for file in files):
                        self._versions[name][number] = value
        for versions in self._versions.values():
            self._comparison_steps(versions)

    def record(self, runs: Sequence[Run], scheduler: Scheduler) -> None:
        """Adds the comparisons, the surveys and the verdicts on expectations to the records."""
        for name, versions in self._versions.items():
            built = {n: s for n, s in versions.items() if runs[n].modules[name].status == "built"}
            for number, step in self._comparison_steps(built).items():
                runs[number].modules[name].differences = scheduler.facts(step, may_fail=True)
        for steps, run in zip(self._plans, runs, strict=True):
            survey_of = partial(self._survey, scheduler, steps)
            for name in _surveyed(steps.plan, self._options):
                if run.modules[name].status == "built":
                    run.modules[name].survey = survey_of(name)
            if claims := steps.plan.expectations:
                from linkplan.run.expectations import judge

                text_of = partial(self._text, scheduler, steps)
                run.expectations = [judge(claim, run, text_of, survey_of) for claim in claims]

    def _text(self, scheduler: Scheduler, steps: PlanSteps, module: str) -> str:
        return str(scheduler.facts(self._text_step(steps, module)))

    def _survey(self, scheduler: Scheduler, steps: PlanSteps, module: str) -> Survey | None:
        """None if a body that the link did not need is damaged."""
        step, may_fail = self._survey_step(steps, module), module != self._options.surveyed
        survey: Survey | None = scheduler.facts(step, may_fail=may_fail)
        return survey

    def _text_step(self, steps: PlanSteps, module: str) -> Step:
        return self._add("writing", PrintModule(module), steps.value_of(module))

    def _survey_step(self, steps: PlanSteps, module: str) -> Step:
        return self._add("measuring", SurveyModule(), steps.value_of(module))

    def _comparison_steps(self, versions: dict[int, Step]) -> dict[int, Step]:
        """Each version is compared with the first, so the work grows only with the runs."""
        first = next(iter(versions.values()), None)
        return {
            number: self._add("comparing", Compare(), first, other)
            for number, other in versions.items()
            if first and other is not first
        }

    def _add(self, activity: str, action: Action, *modules: Step) -> Step:
        step = Step("", activity, action, modules, caches="facts", runs_in="this process")
        return self._graph.add(step)


def _report_files(plan: Plan, options: RunOptions) -> list[Path]:
    return [*options.reports, *(report.file for report in plan.reports)]


def _surveyed(plan: Plan, options: RunOptions) -> list[str]:
    """The modules whose sizes the reports show. No other is surveyed, as that reads every body."""
    if options.surveyed:
        return [options.surveyed] if options.surveyed in plan.modules else []
    files = _report_files(plan, options)
    has_template = any(report.template for report in plan.reports)
    if not has_template and all(file.suffix.lower() in _REPORTS_WITHOUT_SIZES for file in files):
        return []
    # A file that edges only pick from may be a vast library, of which a link decodes a few bodies.
    picked_from = edge_sources(plan) - used_whole(plan) - {edge.destination for edge in plan.edges}
    return [
        name
        for name, module in plan.modules.items()
        if name not in picked_from or module.schedule or not isinstance(module.content, File)
    ]


class PrintModule(NamedTuple):
    """The facts are the module's text."""

    module: str

    def run(self, values: Values, jobs: int) -> Outcome:
        return Outcome(True, module_text(as_written(values[0], self.module)))


class SurveyModule(NamedTuple):
    """The facts are the `Survey`."""

    def run(self, values: Values, jobs: int) -> Outcome:
        from linkplan.analysis.survey import survey

        return Outcome(True, survey(values[0].module()))


class Compare(NamedTuple):
    """The facts are the `Difference`s between two modules."""

    def run(self, values: Values, jobs: int) -> Outcome:
        from linkplan.comparison.modules import differences

        try:
            return Outcome(True, differences(*values))
        except LinkplanError as refusal:  # a report that said nothing would call the two the same
            lines = tuple(Edit(" ", found.message) for found in refusal.diagnostics)
            return Outcome(True, [Difference("changed", "module", "cannot be compared", lines)])
