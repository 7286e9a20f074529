"""Worker processes that never outlive their work.

Each worker leads a process group of its own and watches a pipe from its parent. When the parent
gives up (Ctrl-C, an error) or dies, the worker kills its group: itself and any tool it started.
"""

import multiprocessing
import os
import signal
import sys
import threading
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import BrokenExecutor, Executor, ProcessPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar
from multiprocessing.connection import Connection
from typing import Any, TypeVar

from linkplan.diagnostics import failure

Item = TypeVar("Item")
Result = TypeVar("Result")

# Set only inside a worker, once, as it starts.
_inherited_work: ContextVar[Callable[[int], Any]] = ContextVar("inherited_work")


@contextmanager
def _worker_pool(jobs: int, work: Callable[[int], Any]) -> Iterator[Executor]:
    """A pool that any exception stops at once. A worker's death becomes the error `worker-died`."""
    watched, alarm = multiprocessing.Pipe(duplex=False)
    context = multiprocessing.get_context("fork")
    pool = ProcessPoolExecutor(jobs, context, _start_worker, (watched, alarm, work))
    with watched, alarm, pool:
        try:
            yield pool
        except BrokenExecutor:
            raise failure(
                "worker-died",
                "a worker process died before it finished its work",
                help="if the system ran out of memory, try a smaller `-j`",
            ) from None
        finally:
            if sys.exception():
                alarm.send_bytes(b"stop")


def map_on_workers(
    work: Callable[[Item], Result], items: Iterable[Item], jobs: int
) -> list[Result]:
    """`map` on `jobs` processes. They inherit `work` and `items`, so only results are pickled."""
    return list(on_workers(work, items, jobs))


def on_workers(
    work: Callable[[Item], Result], items: Iterable[Item], jobs: int
) -> Generator[Result, None, None]:
    """Likewise, but each result as soon as it is its turn. Closing it stops the workers."""
    listed = list(items)
    with _worker_pool(min(jobs, len(listed)) or 1, lambda index: work(listed[index])) as pool:
        futures = deque(pool.submit(_do_inherited_work, index) for index in range(len(listed)))
        while futures:
            yield futures.popleft().result()


def _start_worker(watched: Connection, alarm: Connection, work: Callable[[int], Any]) -> None:
    os.setpgid(0, 0)
    # Once one worker is gone the pool terminates the rest, perhaps before they hear the alarm.
    signal.signal(signal.SIGTERM, lambda *_: _die_with_tools())
    alarm.close()
    _inherited_work.set(work)
    threading.Thread(target=_die_on_alarm, args=(watched,), daemon=True).start()


def _die_on_alarm(watched: Connection) -> None:
    watched.poll(None)
    _die_with_tools()


def _die_with_tools() -> None:
    os.killpg(os.getpid(), signal.SIGKILL)


def _do_inherited_work(index: int) -> Any:
    return _inherited_work.get()(index)
