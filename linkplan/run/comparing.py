"""Compares the versions of each module that the runs of a matrix built, for the HTML report.

Each version is compared with the first, so the work grows only with the number of runs.
"""

import marshal
from collections.abc import Sequence
from typing import NamedTuple

from linkplan.diagnostics import LinkplanError
from linkplan.journal.record import Difference, Edit, Run
from linkplan.run.graph import PlanSteps, report_files, surveyed_modules
from linkplan.run.options import RunOptions
from linkplan.run.scheduler import Scheduler
from linkplan.run.step import Codec, Context, Graph, Outcome, Step


class Comparisons:
    def __init__(
        self, combinations: Sequence[PlanSteps], graph: Graph, options: RunOptions
    ) -> None:
        self._graph = graph
        # For each module, the step that makes it in each run, by the run's number.
        self._versions: dict[str, dict[int, Step]] = {}
        for number, each in enumerate(combinations):
            if any(file.suffix.lower() == ".html" for file in report_files(each.plan, options)):
                for name in surveyed_modules(each.plan, options):
                    if value := each.modules[name].value:
                        self._versions.setdefault(name, {})[number] = value
        for versions in self._versions.values():
            self._add_steps(versions)

    def record(self, runs: Sequence[Run], scheduler: Scheduler) -> None:
        """If the first version of a module has failed, the others are compared with the next."""
        for name, versions in self._versions.items():
            built = {n: s for n, s in versions.items() if runs[n].modules[name].status == "built"}
            for number, step in self._add_steps(built).items():
                scheduler.run([step])
                if result := scheduler.result(step):
                    runs[number].modules[name].differences = result.facts.value()

    def _add_steps(self, versions: dict[int, Step]) -> dict[int, Step]:
        """A step for each run whose module is not made just as the first run's is."""
        first, codec = next(iter(versions.values()), None), Codec(_serialize, _deserialize)
        steps = {}
        for number, other in versions.items():
            if first and other is not first:
                step = Step(
                    "",
                    "comparing",
                    Compare(),
                    (first, other),
                    facts_codec=codec,
                    caches="facts",
                    runs_in="this process",
                )
                steps[number] = self._graph.add(step)
        return steps


class Compare(NamedTuple):
    def run(self, context: Context) -> Outcome:
        from linkplan.comparison.modules import differences

        try:
            return Outcome(True, differences(*context.values))
        except LinkplanError as refusal:  # a report that said nothing would call the two the same
            lines = tuple(Edit(" ", found.message) for found in refusal.diagnostics)
            return Outcome(True, [Difference("changed", "module", "cannot be compared", lines)])


def _serialize(found: list[Difference]) -> bytes:
    return marshal.dumps([(*each[:-1], [*map(tuple, each.edits)]) for each in found])


def _deserialize(entry: bytes) -> list[Difference]:
    return [
        Difference(change, kind, name, tuple(map(Edit._make, edits)))
        for change, kind, name, edits in marshal.loads(entry)
    ]
