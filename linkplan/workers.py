"""Worker processes that never outlive their work.

Each worker leads a process group of its own and watches a pipe from its parent. When the parent
gives up (Ctrl-C, an error) or dies, the worker kills its group: itself and any tool it started.
"""

import multiprocessing
import os
import signal
import sys
import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import BrokenExecutor, Executor, ProcessPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar
from multiprocessing.connection import Connection
from typing import Any, TypeVar

from linkplan.diagnostics import failure

Item = TypeVar("Item")
Result = TypeVar("Result")

# Set only inside a worker, once, as it starts.
_inherited_work: ContextVar[Callable[[Any], Any]] = ContextVar("inherited_work")


@contextmanager
def worker_pool(jobs: int, work: Callable[[Any], Any] | None = None) -> Iterator[Executor]:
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
    """`map` on `jobs` processes. They inherit `work` and all that it holds, without pickling."""
    with worker_pool(jobs, work) as pool:
        futures = [pool.submit(_do_inherited_work, item) for item in items]
        return [future.result() for future in futures]


def _start_worker(
    watched: Connection, alarm: Connection, work: Callable[[Any], Any] | None
) -> None:
    os.setpgid(0, 0)
    # Once one worker is gone the pool terminates the rest, perhaps before they hear the alarm.
    signal.signal(signal.SIGTERM, lambda *_: _die_with_tools())
    alarm.close()
    if work:
        _inherited_work.set(work)
    threading.Thread(target=_die_on_alarm, args=(watched,), daemon=True).start()


def _die_on_alarm(watched: Connection) -> None:
    watched.poll(None)
    _die_with_tools()


def _die_with_tools() -> None:
    os.killpg(os.getpid(), signal.SIGKILL)


def _do_inherited_work(item: object) -> Any:
    return _inherited_work.get()(item)
