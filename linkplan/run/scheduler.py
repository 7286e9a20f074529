"""Brings the steps of a graph up to date, from the cache or by running them.

Each step goes its own way as soon as it can, so compiles, reads and independent modules overlap:

1. It waits for the outcomes of its inputs, whose digests complete its key.
2. If the cache has that key, the step is done, and no value has been loaded.
3. Otherwise it needs the values of its inputs. Those are at hand or in the cache, and an input
   whose value is in neither runs again.
4. It runs in this process, on a worker or on a cluster.

A value is held until the last step that takes it is done. No outcome depends on where or when a
step ran.
"""

import gc
from collections import defaultdict, deque
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from heapq import heappop, heappush
from typing import TYPE_CHECKING, Any

from linkplan.diagnostics import Diagnostic, LinkplanError, out_of_memory
from linkplan.host import usable_processes
from linkplan.journal.record import StepRecord, ToolRecord
from linkplan.run.options import RunOptions
from linkplan.run.step import PLAIN, Codec, Graph, Outcome, Payload, Step
from linkplan.toolchain.process import recording_tools

if TYPE_CHECKING:
    from linkplan.run.cache import StepCache
    from linkplan.run.cluster import Cluster
    from linkplan.workers import Workers

# Below this estimate of the work that is ready, starting processes costs more than it saves.
WORTH_WORKERS_SECONDS = 0.3
# A step with this share of the ready work runs in this process, where it can use every core itself.
_DOMINANT_SHARE = 0.75
_STEPS_A_WORKER = 3  # are sent ahead, so that no worker waits while this process is busy
_POLL_SECONDS = 0.02  # while both workers and a cluster have steps
_MAX_SIZE = 1 << 32  # sizes add up along every path, and there can be exponentially many


class Scheduler:
    def __init__(
        self,
        graph: Graph,
        cache: "StepCache | None",
        options: RunOptions,
        cluster: "Cluster | None" = None,
    ) -> None:
        self._graph, self._cache, self._options = graph, cache, options
        self._outcomes: dict[Step, Outcome | None] = {}  # None for a step whose input failed
        self._values: dict[Step, Payload] = {}
        self._pool = _Pool(graph, self._values, options, cluster)
        self._reasons: dict[Step, str] = {}  # for each step that has to run
        # The steps that may still ask for each value.
        self._takers = defaultdict(set, {step: set(each) for step, each in graph.takers.items()})
        self._unfinished: set[Step] = set()
        self._unblocked: deque[Step] = deque()
        self._waits_for: dict[Step, set[Step]] = {}
        self._awaited_by: dict[Step, list[Step]] = defaultdict(list)

    def run(self, steps: Iterable[Step]) -> None:
        """Gives an outcome to these steps and to all that they need, unless an input fails."""
        for step in steps:
            if step not in self._outcomes:
                self._start(step)
        try:
            while self._unfinished:
                while self._unblocked:
                    self._advance(self._unblocked.popleft())
                for step, outcome in self._pool.outcomes(self._show_progress):
                    self._finish_running(step, outcome)
        finally:
            self._pool.stop()

    def outcome(self, step: Step) -> Outcome | None:
        """None if the step was not asked for, or if one of its inputs failed."""
        return self._outcomes.get(step)

    def outcomes(self, steps: Iterable[Step]) -> list[Outcome]:
        """Of those of the steps that have one."""
        return list(filter(None, map(self._outcomes.get, steps)))

    def diagnostics(self, steps: Iterable[Step]) -> list[Diagnostic]:
        return [found for outcome in self.outcomes(steps) for found in outcome.diagnostics]

    def has_succeeded(self, step: Step) -> bool:
        outcome = self._outcomes.get(step)
        return outcome is not None and not outcome.has_failed

    def facts(self, step: Step, *, may_fail: bool = False) -> Any:
        """Runs the step if need be. Raises its errors, unless it `may_fail`; then gives None."""
        self.run([step])
        outcome = self._outcomes[step]
        if outcome and outcome.has_failed and not may_fail:
            raise LinkplanError(*outcome.diagnostics)
        return outcome and outcome.facts

    def value(self, step: Step) -> Any:
        """The value of a step that has succeeded."""
        if not self._load_value(step):
            self._takers[step].add(step)  # so that its value is kept
            self._start_again(step)
            self.run(())
        return self._values[step].value()

    def records(self) -> list[StepRecord]:
        """Why each step ran, would run, or did not have to."""
        records: dict[str, StepRecord] = {}
        for step in self._graph.steps:
            if step.name and self._outcomes.get(step):
                reason = self._reasons.get(step, "its result is in the cache")
                if step.name not in records or not records[step.name].ran:
                    records[step.name] = StepRecord(step.name, step in self._reasons, reason)
        return list(records.values())

    def _start(self, step: Step) -> None:
        if step not in self._unfinished:
            self._unfinished.add(step)
            self._unblocked.append(step)
            for each in step.inputs:
                self._takers[each].add(step)

    def _start_again(self, step: Step) -> None:
        """For a step whose outcome is known, but whose value was not kept."""
        self._reasons.setdefault(step, "its file or cache entry is missing")
        self._start(step)

    def _advance(self, step: Step) -> None:
        """Takes the step as far as it can go. It comes back here after each wait."""
        if unknown := [each for each in step.inputs if each not in self._outcomes]:
            for each in unknown:
                self._start(each)
            return self._wait(step, unknown)
        if not all(map(self.has_succeeded, step.inputs)):
            return self._finish(step, None)
        inputs = self.outcomes(step.inputs)
        if step not in self._reasons:
            found = self._cache.look_up(step, inputs) if self._cache else "the cache is off"
            if isinstance(found, Outcome):
                return self._finish(step, found)
            self._reasons[step] = found
        if missing := [each for each in step.inputs if not self._load_value(each)]:
            for each in missing:
                self._start_again(each)
            return self._wait(step, missing)
        if self._options.dry_run:
            return self._finish_running(step, Outcome(Payload(PLAIN)))
        return self._pool.add(step, step.seconds + step.seconds_a_byte * _size(step, inputs))

    def _wait(self, step: Step, inputs: Sequence[Step]) -> None:
        self._waits_for[step] = set(inputs)
        for each in self._waits_for[step]:
            self._awaited_by[each].append(step)

    def _load_value(self, step: Step) -> bool:
        """Returns whether the value is now at hand."""
        if step not in self._values and self._cache and (stored := self._cache.value(step)):
            self._values[step] = Payload(step.codec, stored)
        return step in self._values

    def _finish_running(self, step: Step, outcome: Outcome) -> None:
        """Takes the value out of the outcome, and stores both."""
        inputs, value = self.outcomes(step.inputs), outcome.value
        if not outcome.has_failed:
            outcome = outcome._replace(value=True, size=outcome.size + _size(step, inputs))
            if self._cache:
                outcome = self._cache.store(step, inputs, outcome, value)
            if takers := self._takers.get(step):
                self._values[step] = value
                if takers <= self._graph.in_this_process:
                    value.value()  # deserializes it now, while the workers are still busy
        self._finish(step, outcome)

    def _finish(self, step: Step, outcome: Outcome | None) -> None:
        self._outcomes[step] = outcome
        self._unfinished.remove(step)
        for each in step.inputs:
            self._takers[each].discard(step)
            if not self._takers[each]:
                self._values.pop(each, None)
        for waiting in self._awaited_by.pop(step, ()):
            self._waits_for[waiting].remove(step)
            if not self._waits_for[waiting]:
                self._unblocked.append(waiting)

    def _show_progress(self, step: Step, seconds: float) -> None:
        done = len(self._outcomes)
        self._options.progress(step.activity, done, done + len(self._unfinished), seconds)


def _size(step: Step, inputs: Iterable[Outcome]) -> int:
    return min(step.size + sum(each.size for each in inputs), _MAX_SIZE)


class _Pool:
    """The steps that are ready to run, and the processes that run them."""

    def __init__(
        self,
        graph: Graph,
        values: Mapping[Step, Payload],
        options: RunOptions,
        cluster: "Cluster | None",
    ) -> None:
        """`values` is the scheduler's, and has those of a step's inputs when that is added."""
        self._graph, self._values, self._cluster = graph, values, cluster
        self._jobs, self._is_cached = usable_processes(options.jobs), bool(options.cache_dir)
        self._runner = _StepRunner()
        self._workers: Workers | None = None
        self._inherited: dict[Step, Payload] = {}  # the values that the workers were forked with
        # Each step is in one of these or on the cluster, with its estimated seconds.
        self._ready: dict[Step, float] = {}  # it has no place yet
        self._here: deque[tuple[Step, float]] = deque()
        self._on_workers: dict[Step, float] = {}
        self._ready_seconds = 0.0
        self._longest_first: list[tuple[float, int]] = []  # a heap; some may have left `_ready`

    def add(self, step: Step, seconds: float) -> None:
        if self._cluster and step.runs_in == "any machine":
            task = replace(step, inputs=()), 0, self._inputs_of(step), self._is_wanted(step)
            self._cluster.submit(self._graph.numbers[step], _StepRunner().run_remotely, *task)
        elif self._jobs == 1 or step in self._graph.in_this_process:
            self._here.append((step, seconds))
        else:
            self._ready[step] = seconds
            self._ready_seconds += seconds
            heappush(self._longest_first, (-seconds, self._graph.numbers[step]))

    def outcomes(
        self, show_progress: Callable[[Step, float], None]
    ) -> Iterator[tuple[Step, Outcome]]:
        """Starts what it can. Then it runs one step here, or else waits for another process."""
        self._assign()
        away = [each for each in (self._workers, self._cluster) if each and each.pending]
        for each in away:
            wait = 0 if self._here else _POLL_SECONDS if away[1:] else None
            for number, outcome in each.replies(wait):
                step = self._graph.steps[number]
                show_progress(step, self._on_workers.pop(step, 0))
                yield step, outcome
        if self._here:
            self._assign()
            step, seconds = self._here.popleft()
            if seconds >= WORTH_WORKERS_SECONDS and not self._on_workers:
                self.stop()  # this frees memory, and later workers will inherit the step's value
            show_progress(step, seconds)
            number, inputs = self._graph.numbers[step], self._inputs_of(step)
            yield step, self._runner.run(step, number, inputs, self._jobs, self._stores(step))

    def stop(self) -> None:
        if self._workers:
            self._workers.close()
        self._workers, self._inherited = None, {}

    def _assign(self) -> None:
        """Sends ready steps to the workers, or picks one to run here."""
        while self._ready and len(self._on_workers) < _STEPS_A_WORKER * self._jobs:
            while (longest := self._graph.steps[self._longest_first[0][1]]) not in self._ready:
                heappop(self._longest_first)
            seconds = self._ready[longest]
            total = self._ready_seconds + sum(self._on_workers.values())
            if total < WORTH_WORKERS_SECONDS:
                stays_here = not self._on_workers
            else:
                stays_here = seconds >= _DOMINANT_SHARE * total
            if stays_here:
                if not self._here:
                    # The short ones go first, since they may make more work ready.
                    step = next((each for each in self._ready if each is not longest), longest)
                    self._here.append((step, self._take(step)))
                return
            # A long step that started last would keep the other workers waiting.
            is_urgent = seconds * self._jobs >= self._ready_seconds
            step = longest if is_urgent else next(iter(self._ready))
            self._on_workers[step] = self._take(step)
            self._send(step)

    def _take(self, step: Step) -> float:
        seconds = self._ready.pop(step)
        self._ready_seconds = self._ready_seconds - seconds if self._ready else 0.0
        return seconds

    def _send(self, step: Step) -> None:
        """Workers are forked after the graph is complete, so a step's number is all they need."""
        if not self._workers:
            from linkplan.workers import Workers

            self._inherited = dict(self._values)
            self._workers = Workers(self._run_on_worker, self._jobs)
        inputs = [None if each in self._inherited else self._values[each] for each in step.inputs]
        number = self._graph.numbers[step]
        self._workers.submit(number, number, inputs)

    def _run_on_worker(self, number: int, sent: Sequence[Payload | None]) -> Outcome:
        step = self._graph.steps[number]
        inputs = [
            given or self._inherited[each] for each, given in zip(step.inputs, sent, strict=True)
        ]
        return self._runner.run_remotely(step, number, inputs, self._is_wanted(step))

    def _inputs_of(self, step: Step) -> list[Payload]:
        return [self._values[each] for each in step.inputs]

    def _stores(self, step: Step) -> bool:
        return self._is_cached and step.caches == "facts and value"

    def _is_wanted(self, step: Step) -> bool:
        """Whether another process should send the step's value back."""
        return self._stores(step) or bool(self._graph.takers.get(step))


class _StepRunner:
    """Runs steps, and serializes their values. Each process has its own."""

    def __init__(self) -> None:
        self._seen: dict[str, tuple[int, set[str]]] = {}  # by series, with its last step's number

    def run(
        self, step: Step, number: int, inputs: Sequence[Payload], jobs: int, serializes: bool
    ) -> Outcome:
        """Returns the step's outcome, with its value as a `Payload`."""
        has_read_before = bool(self._seen)
        try:
            with recording_tools() as started:
                outcome = step.action.run([each.value() for each in inputs], jobs)
            if not outcome.has_failed:
                value = self._payload(step.codec, number, outcome.value, serializes)
                outcome = outcome._replace(value=value)
        except LinkplanError as failed:
            outcome = Outcome(diagnostics=failed.diagnostics)
        except MemoryError:
            outcome = Outcome(diagnostics=(out_of_memory(),))
        # A bitcode decoder is a cycle, so only a collection frees its memory for the next input.
        # A run with one input skips it: the first collection also walks all that was imported.
        if serializes and step.codec.series and has_read_before:
            gc.collect(0)
        # A tool that refused the IR, which a later LLVM's then took, had no part in the result.
        used = (tool for tool, succeeded in started.items() if succeeded or outcome.has_failed)
        return outcome._replace(
            tools=tuple(ToolRecord(tool.program, tool.version, tool.path) for tool in used)
        )

    def run_remotely(
        self, step: Step, number: int, inputs: Sequence[Payload], sends_value: bool
    ) -> Outcome:
        """As `run`, for an outcome that goes to another process."""
        outcome = self.run(step, number, inputs, 1, sends_value)
        if outcome.value and not sends_value:
            return outcome._replace(value=Payload(PLAIN))
        return outcome

    def _payload(self, codec: Codec, number: int, value: object, serializes: bool) -> Payload:
        """Serializing decodes what was left for later, so it can fail as the step itself can."""
        if not serializes:
            return Payload(codec, value=value)
        if not codec.series:
            return Payload(codec, codec.serialize(value), value)
        last, seen = self._seen.get(codec.series, (0, set()))
        # A value may leave out only what the values before it in the graph have.
        seen = seen if last <= number else set()
        self._seen[codec.series] = number, seen
        return Payload(codec, codec.serialize(value, seen))
