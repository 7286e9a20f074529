"""Gives steps their results, from the cache or by running them.

`want` works backwards, as Ninja does: only a step that the cache lacks asks for the values of its
inputs. `run` works forwards, in waves of steps that do not depend on each other. A value is held
only until the last step that takes it has run.
"""

from collections import Counter, defaultdict, deque
from collections.abc import Iterable, Iterator
from contextlib import closing
from graphlib import TopologicalSorter
from typing import Any

from linkplan.journal.record import StepRecord
from linkplan.run.scheduling.cache import Cache
from linkplan.run.scheduling.history import History
from linkplan.run.scheduling.pool import Pool, in_this_process
from linkplan.run.scheduling.results import Parcel, Result, Task, perform
from linkplan.run.scheduling.step import Outcome, Step
from linkplan.run.scheduling.watcher import Watcher

_FACTS, _VALUE = 0, 1  # the parts of a cache entry


class Scheduler:
    def __init__(self, cache: Cache, watcher: Watcher, pool: Pool) -> None:
        self._cache, self._watcher, self._pool = cache, watcher, pool
        # All by key.
        self._results: dict[str, Result] = {}
        self._values: dict[str, Parcel] = {}
        self._takers: Counter[str] = Counter()  # due steps and callers that wait for each value
        self._due: dict[str, Step] = {}
        self._reasons: dict[str, str] = {}  # for each miss: "" if its ingredients tell why
        self._unsettled: set[str] = set()  # made from a file that changed during this run
        self._labelled: dict[str, Step] = {}  # by label

    def want(self, steps: Iterable[Step], *, values: bool = False) -> None:
        """Takes from the cache what it has of these. The rest, and what that lacks, becomes due."""
        waiting = deque((step, values) for step in steps)
        while waiting:
            step, needs_value = waiting.popleft()
            self._labelled.setdefault(step.label, step)
            self._takers[step.key] += needs_value
            if step.key not in self._due and not self._recall(step, needs_value):
                self._due[step.key] = step
                waiting += ((each, True) for each in step.inputs)

    def run(self, steps: Iterable[Step], *, keeps_values: bool = False) -> None:
        """Runs those that are due, after their inputs. One whose input failed gets no result.

        `keeps_values` is for the sake of steps that are not wanted yet.
        """
        steps = list(steps)
        self._takers.update(step.key for step in steps if keeps_values)
        for wave in self._waves(steps):
            batches = defaultdict(list)
            for step in wave:
                if all(each.key in self._values for each in step.inputs):
                    batches[step.kind.activity, step.runs_in].append(step)
                else:
                    self._retire(step)
            for batch in batches.values():
                self._run_batch(batch)
        self._takers.subtract(step.key for step in steps if keeps_values)

    def result(self, step: Step) -> Result | None:
        """A step that warns is looked up even if all that takes its value came from the cache."""
        found = self._results.get(step.key)
        return found or (
            self._cached_result(step) if step.may_warn and step.key not in self._due else None
        )

    def value(self, step: Step) -> Any:
        """None if it failed. Unless it was wanted with `values`, the step may have to run again."""
        self.want([step], values=True)
        self.run([step])
        return self._values[step.key].open() if step.key in self._values else None

    def files_read(self) -> list[str]:
        """The files that steps read though no key covers them, such as headers."""
        watched = (result.watched for result in self._results.values())
        return self._watcher.files_read({k: v for each in watched for k, v in each.items()})

    def records(self, history: History, *, with_due: bool) -> list[StepRecord]:
        """Why each step that was wanted ran, would run, or did not have to."""
        return [
            history.ran(step, self._reasons[step.key])
            if step.key in self._reasons
            else history.reused(step)
            for step in sorted(self._labelled.values(), key=lambda step: step.kind.rank)
            if step.label and (step.key in self._results or (with_due and step.key in self._due))
        ]

    def _recall(self, step: Step, needs_value: bool) -> bool:
        """Whether all that is needed of the step is now at hand."""
        key = step.key
        result = self._results.get(key) or self._cached_result(step)
        if result and needs_value and not result.has_failed and key not in self._values:
            if packed := self._cache.get(key, _VALUE):
                self._values[key] = Parcel(step.kind.value, packed)
            else:
                result = None
        if result:
            self._results[key] = result
        else:
            self._results.pop(key, None)
            self._reasons.setdefault(key, "")
        return result is not None

    def _cached_result(self, step: Step) -> Result | None:
        packed = step.caches != "nothing" and self._cache.get(step.key, _FACTS)
        result = Result.unpack(packed, step.kind) if packed else None
        if result and (change := self._watcher.first_change(result.watched)):
            self._reasons[step.key] = change
            return None
        return result

    def _waves(self, steps: Iterable[Step]) -> Iterator[list[Step]]:
        """The due steps among these and their inputs. A wave takes only from earlier ones."""
        awaited: dict[str, list[str]] = {}
        found = deque(steps)
        while found:
            step = found.popleft()
            if step.key in self._due and step.key not in awaited:
                awaited[step.key] = [each.key for each in step.inputs if each.key in self._due]
                found += step.inputs
        order = TopologicalSorter(awaited)
        order.prepare()
        while keys := order.get_ready():
            yield [self._due[key] for key in keys]
            order.done(*keys)

    def _run_batch(self, batch: list[Step]) -> None:
        executor = self._pool.executor_for(batch)
        is_here, hints = executor is in_this_process, set[str]()
        # Better now, while workers are busy, than later on one core. A cluster wants them packed.
        opens_values = not is_here and not self._pool.cluster
        early = set() if is_here else self._pool.stragglers(batch)
        batch.sort(key=lambda step: step.key not in early)
        # Hints are about earlier steps, so one that starts out of turn has its own.
        tasks = (self._task(s, is_here, set() if s.key in early else hints) for s in batch)
        with closing(executor(perform, tasks)) as outcomes:
            for done, step in enumerate(batch):
                self._pool.progress(step.kind.activity, done, len(batch), step.seconds)
                self._finish(step, next(outcomes))
                if opens_values and step.key in self._values:
                    self._values[step.key].open()
            next(outcomes, None)  # closing it before its end would kill its workers

    def _task(self, step: Step, is_here: bool, hints: set[str]) -> Task:
        is_stored = self._cache.enabled and step.caches == "facts and value"
        return Task(
            step.kind,
            step.function,
            {each.key: self._values[each.key] for each in step.inputs},
            jobs=self._pool.jobs if is_here else 1,
            returns_value=is_stored or self._takers[step.key] > 0,
            will_be_packed=is_stored or not is_here,
            hints=hints,
        )

    def _finish(self, step: Step, outcome: Outcome) -> None:
        watched = self._watcher.digests(outcome)
        for each in () if step.kind.is_keyed_by_content else step.inputs:
            watched |= self._results[each.key].watched
        result = Result(outcome.value is None, outcome.facts, outcome.diagnostics, watched)
        self._results[step.key] = result
        self._retire(step)
        if result.has_failed:
            return
        if self._takers[step.key]:
            self._values[step.key] = outcome.value
        if not self._cache.enabled:
            return
        is_tainted = any(each.key in self._unsettled for each in step.inputs)
        found = (file for search in outcome.searched for file in self._watcher.found(*search))
        files = dict.fromkeys([*step.rereads, *outcome.read, *found])
        if is_tainted or self._watcher.any_changed_during_run(files):
            self._unsettled.add(step.key)
        elif step.caches != "nothing":
            value = outcome.value.pack() if step.caches == "facts and value" else b""
            self._cache.put(step.key, result.pack(), value)

    def _retire(self, step: Step) -> None:
        del self._due[step.key]
        for each in step.inputs:
            self._takers[each.key] -= 1
            if not self._takers[each.key]:
                self._values.pop(each.key, None)
