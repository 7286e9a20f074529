"""Where steps run: in this process, on worker processes, or on a Dask cluster.

A step is a function of one picklable value, so any `concurrent.futures.Executor` can take it.
Results are handed back by position, so nothing depends on which finished first.
"""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from typing import TYPE_CHECKING, Protocol, TypeVar

if TYPE_CHECKING:
    from concurrent.futures import Executor

Item = TypeVar("Item")
Result = TypeVar("Result")

# Below this estimate of a batch's work, starting processes costs more than it saves.
WORTH_WORKERS_SECONDS = 0.3
# Tiny steps travel together, since each message costs about a millisecond.
_MAX_CHUNKS_A_WORKER = 64


class Progress(Protocol):
    def __call__(self, activity: str, done: int, total: int, seconds: float = 0) -> None:
        """`seconds` is an estimate of the wait until the next call."""


def no_progress(activity: str, done: int, total: int, seconds: float = 0) -> None:
    """Progress that nobody watches."""


@dataclass(frozen=True)
class Pool:
    jobs: int = 1
    progress: Progress = no_progress
    cluster: "Executor | None" = None

    def leaves_process(self, count: int, seconds: float, *, portable: bool) -> bool:
        """Whether a batch of `count` steps, estimated at `seconds`, runs anywhere but here.

        A `portable` step reads no file and starts no tool, so another machine can run it.
        """
        if portable and self.cluster:
            return count > 0
        return self.jobs > 1 and count > 1 and seconds >= WORTH_WORKERS_SECONDS

    def map(
        self,
        activity: str,
        step: Callable[[Item], Result],
        items: Sequence[Item],
        seconds: float,
        *,
        portable: bool,
    ) -> list[Result]:
        results: list[Result] = []
        if not self.leaves_process(len(items), seconds, portable=portable):
            for item in items:
                self.progress(activity, len(results), len(items), seconds / len(items))
                results.append(step(item))
            return results
        size = 1 + len(items) // (self.jobs * _MAX_CHUNKS_A_WORKER)
        chunks = [items[start : start + size] for start in range(0, len(items), size)]
        with self._executor(len(chunks), portable) as executor:
            for future in [executor.submit(_each, step, chunk) for chunk in chunks]:
                self.progress(activity, len(results), len(items), seconds / len(chunks))
                results += future.result()
        return results

    def _executor(self, count: int, portable: bool) -> "AbstractContextManager[Executor]":
        if portable and self.cluster:
            return nullcontext(self.cluster)
        from linkplan.workers import worker_pool

        return worker_pool(min(self.jobs, count))


def _each(step: Callable[[Item], Result], items: Sequence[Item]) -> list[Result]:
    return [step(item) for item in items]
