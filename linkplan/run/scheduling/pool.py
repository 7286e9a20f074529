"""Where steps run: in this process, on worker processes, or on a Dask cluster.

An executor is a `map`. Its results come in the order of its items, so nothing depends on which
finished first.
"""

from collections.abc import Callable, Generator, Iterable, Sequence
from functools import partial
from typing import Any, NamedTuple, Protocol

from linkplan.run.scheduling.step import Step

Executor = Callable[[Callable[[Any], Any], Iterable[Any]], Generator[Any, None, None]]

# Below this estimate of a batch's work, starting processes costs more than it saves.
WORTH_WORKERS_SECONDS = 0.3
# A step with this share of its batch is better off here, with the workers for its own use.
_DOMINANT_SHARE = 0.75
_LONG = 2  # times the mean of its batch
# Tiny steps travel together, since each message costs about a millisecond.
_MAX_CHUNKS_A_WORKER = 64


class Progress(Protocol):
    def __call__(self, activity: str, done: int, total: int, seconds: float = 0) -> None:
        """`seconds` is an estimate of the wait until the next call."""


def no_progress(activity: str, done: int, total: int, seconds: float = 0) -> None:
    """Progress that nobody watches."""


class Pool(NamedTuple):
    jobs: int = 1
    progress: Progress = no_progress
    cluster: Executor | None = None

    def executor_for(self, batch: Sequence[Step]) -> Executor:
        """All the steps of a batch have the same `runs_in`."""
        runs_in, costs = batch[0].runs_in, [step.seconds for step in batch]
        is_worth_it = sum(costs) >= WORTH_WORKERS_SECONDS
        is_even = max(costs) < _DOMINANT_SHARE * sum(costs)
        if runs_in == "any machine" and self.cluster:
            elsewhere = self.cluster
        elif runs_in != "this process" and self.jobs > 1 and is_worth_it and is_even:
            from linkplan.workers import on_workers

            elsewhere = partial(on_workers, jobs=self.jobs)
        else:
            return in_this_process
        return partial(_in_chunks, elsewhere, 1 + len(batch) // (self.jobs * _MAX_CHUNKS_A_WORKER))

    def stragglers(self, batch: Sequence[Step]) -> set[str]:
        """The keys of long steps near the end, which would keep the other workers waiting."""
        long = _LONG * sum(step.seconds for step in batch) / len(batch)
        keys, seconds_after = set(), 0.0
        for step in reversed(batch):
            if step.seconds > long and step.seconds * (self.jobs - 1) > seconds_after:
                keys.add(step.key)
            else:
                seconds_after += step.seconds
        return keys


def in_this_process(work: Callable[[Any], Any], items: Iterable[Any]) -> Generator[Any, None, None]:
    yield from map(work, items)


def _in_chunks(
    executor: Executor, size: int, work: Callable[[Any], Any], items: Iterable[Any]
) -> Generator[Any, None, None]:
    listed = list(items)
    chunks = [listed[start : start + size] for start in range(0, len(listed), size)]
    for results in executor(partial(_each, work), chunks):
        yield from results


def _each(work: Callable[[Any], Any], items: Sequence[Any]) -> list[Any]:
    return [work(item) for item in items]
