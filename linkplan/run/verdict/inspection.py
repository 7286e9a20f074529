"""What is asked of one combination once its modules are built. The answers go into its Run."""

from collections.abc import Iterable, Iterator
from functools import cache
from typing import TYPE_CHECKING

from linkplan.diagnostics import Diagnostic, LinkplanError
from linkplan.ir.text.writer import module_text
from linkplan.journal.record import Run
from linkplan.link.options import Library
from linkplan.plan.model import Output
from linkplan.run.graph.libraries import Libraries
from linkplan.run.graph.modules import Combination
from linkplan.run.graph.surveys import surveyed_modules
from linkplan.run.options import RunOptions
from linkplan.run.scheduling.scheduler import Scheduler
from linkplan.run.scheduling.step import Step
from linkplan.run.steps.writing import Written, as_written
from linkplan.run.verdict.records import placed, report

if TYPE_CHECKING:
    from linkplan.journal.survey import Survey


class Inspection:
    def __init__(
        self,
        combination: Combination,
        scheduler: Scheduler,
        libraries: Libraries,
        options: RunOptions,
    ) -> None:
        self._plan, self._members, self._outputs = combination
        self._scheduler, self._libraries, self._options = scheduler, libraries, options
        self._surveyed = surveyed_modules(self._plan, options)

    def announce_needs(self) -> None:
        """Tells the scheduler, before anything runs, which results to keep for the questions."""
        sound = {name for name, member in self._members.items() if not member.is_doomed}
        checked = (claim.module for claim in self._plan.expectations if claim.kind == "check")
        self._scheduler.want((self._members[n].value for n in checked if n in sound), values=True)
        self._scheduler.want(self._survey_step(name) for name in self._surveyed if name in sound)
        for output, step in self._outputs:
            self._scheduler.want([step], values=output.format != "ll")

    def ready_outputs(self, run: Run) -> Iterator[tuple[Output, Step]]:
        """The outputs whose modules were built."""
        return (each for each in self._outputs if run.modules[each[0].module].status == "built")

    def report_generated(self, run: Run) -> None:
        """Adds the diagnostics of the steps that made outputs. A plan can expect these too."""
        for output, step in self.ready_outputs(run):
            if output.format != "ll" and (result := self._scheduler.result(step)):
                late = self._late_symbols(result.facts.open(), output, run)
                for found in (*result.diagnostics, *late):
                    report(run, self._plan, placed(found, output.origin, output.module))

    def survey(self, run: Run) -> None:
        for name in self._surveyed:
            if run.modules[name].status == "built":
                run.modules[name].survey = self._survey_of(name)

    def judge(self, run: Run) -> None:
        if claims := self._plan.expectations:
            from linkplan.run.verdict.expectations import judge

            text_of = cache(self._text_of)
            run.expectations = [judge(claim, run, text_of, self._survey_of) for claim in claims]

    def _late_symbols(
        self, written: Written | None, output: Output, run: Run
    ) -> Iterable[Diagnostic]:
        _, names = written or (0, ())
        if not names:
            return ()
        from linkplan.run.verdict.late_symbols import late_symbol_warnings

        return late_symbol_warnings(names, output, self._plan, run, self._library)

    def _library(self, name: str) -> Library:
        return self._libraries.hashed(self._plan.libraries[name], self._plan).handle.opened

    def _text_of(self, name: str) -> str:
        return module_text(as_written(self._scheduler.value(self._members[name].value), name))

    def _survey_step(self, name: str) -> Step:
        from linkplan.run.steps.surveying import survey_step

        return survey_step(self._members[name].value)

    def _survey_of(self, name: str) -> "Survey | None":
        """None if a body that the link did not need is damaged."""
        step = self._survey_step(name)
        self._scheduler.want([step])
        self._scheduler.run([step])
        result = self._scheduler.result(step)
        if result and result.has_failed and name == self._options.surveyed:
            raise LinkplanError(*result.diagnostics)
        return result.facts.open() if result else None
