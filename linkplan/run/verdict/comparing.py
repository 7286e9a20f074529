"""Compares the versions of each module that the runs of a matrix built, for the HTML report.

Each version is compared with the first, so the work grows only with the number of runs.
"""

import marshal
from collections.abc import Iterator, Sequence
from functools import partial

from linkplan.diagnostics import LinkplanError
from linkplan.journal.differences import Difference, Edit
from linkplan.journal.record import Run
from linkplan.run.graph.modules import Combination
from linkplan.run.graph.surveys import report_files, surveyed_modules
from linkplan.run.options import RunOptions
from linkplan.run.scheduling.cache import key_of
from linkplan.run.scheduling.scheduler import Scheduler
from linkplan.run.scheduling.step import Codec, Context, Kind, Outcome, Step


class Comparisons:
    def __init__(
        self, combinations: Sequence[Combination], scheduler: Scheduler, options: RunOptions
    ) -> None:
        self._scheduler = scheduler
        # For each module, the step that makes it in each run, by the run's number.
        self._versions: dict[str, dict[int, Step]] = {}
        for number, (plan, members, _) in enumerate(combinations):
            if any(file.suffix.lower() == ".html" for file in report_files(plan, options)):
                for name in surveyed_modules(plan, options):
                    if not members[name].is_doomed:
                        self._versions.setdefault(name, {})[number] = members[name].value
        # Said before anything runs, so that the scheduler keeps the modules for these steps.
        scheduler.want(step for each in self._versions.values() for _, step in _steps(each))

    def record(self, runs: Sequence[Run]) -> None:
        for name, versions in self._versions.items():
            built = {n: s for n, s in versions.items() if runs[n].modules[name].status == "built"}
            for number, step in _steps(built):
                self._scheduler.want([step])
                self._scheduler.run([step])
                if result := self._scheduler.result(step):
                    runs[number].modules[name].differences = result.facts.open()


def _steps(versions: dict[int, Step]) -> Iterator[tuple[int, Step]]:
    """A step for each run whose module is not made just as the first run's is."""
    kind = Kind(4, "comparing", facts=Codec(_pack, _unpack))
    first = next(iter(versions.values()), None)
    for number, other in versions.items():
        if first and other.key != first.key:
            step = Step(
                kind,
                "",
                key_of("comparison", first.key, other.key),
                {},
                partial(_compare, first.key, other.key),
                inputs=(first, other),
                runs_in="this process",
                caches="facts",
            )
            yield number, step


def _compare(first: str, other: str, context: Context) -> Outcome:
    from linkplan.comparison.modules import differences

    try:
        return Outcome(True, differences(context.values[first], context.values[other]))
    except LinkplanError as refusal:  # a report that said nothing would call the two the same
        lines = tuple(Edit(" ", found.message) for found in refusal.diagnostics)
        return Outcome(True, [Difference("changed", "module", "cannot be compared", lines)])


def _pack(found: list[Difference]) -> bytes:
    return marshal.dumps([(*each[:-1], [*map(tuple, each.edits)]) for each in found])


def _unpack(entry: bytes) -> list[Difference]:
    return [
        Difference(change, kind, name, tuple(map(Edit._make, edits)))
        for change, kind, name, edits in marshal.loads(entry)
    ]
