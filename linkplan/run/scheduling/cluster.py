"""A Dask cluster as an executor. Tasks carry their inputs, so it needs no shared file system."""

import asyncio
import logging
import time
import warnings
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import CancelledError, wait
from contextlib import contextmanager
from functools import partial
from typing import Any

from linkplan.diagnostics import LinkplanError, failure
from linkplan.run.scheduling.cache import own_digest
from linkplan.run.scheduling.pool import Executor

CONNECT_SECONDS = 10
WAIT_FOR_WORKER_SECONDS = 60
_POLL_SECONDS = 0.5


@contextmanager
def cluster_executor(address: str) -> Iterator[Executor]:
    """Dask runs a lost worker's steps again on another, so only a lost cluster is an error."""
    distributed = _import_dask()
    with _silenced():
        try:
            client = distributed.Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
        except (OSError, ValueError) as refusal:
            raise failure("cluster-failed", f"cannot reach the scheduler: {refusal}") from None
        with client:
            with _losses_reported(client):
                _check_workers(client)
            yield partial(_on_cluster, client)


def _on_cluster(
    client: Any, work: Callable[[Any], Any], items: Iterable[Any]
) -> Generator[Any, None, None]:
    with _losses_reported(client):
        # Inside a partial, Dask does not search an item for tasks of its own.
        futures = deque(client.submit(partial(work, item), pure=False) for item in items)
        while futures:
            yield _fetched(client, futures.popleft())


def _fetched(client: Any, future: Any) -> Any:
    """A timeout on Dask's own future would cancel a long transfer, so it is awaited on the side."""

    async def fetch() -> Any:
        return await future

    fetching = asyncio.run_coroutine_threadsafe(fetch(), client.loop.asyncio_loop)
    try:
        while not wait([fetching], _POLL_SECONDS).done:
            _await_worker(client, "the cluster has lost its last worker, and none has joined")
        return fetching.result()
    finally:
        fetching.cancel()


def _await_worker(client: Any, complaint: str) -> None:
    """Dask itself would wait for ever."""
    deadline = time.monotonic() + WAIT_FOR_WORKER_SECONDS
    while not client.nthreads():
        if time.monotonic() > deadline:
            raise failure("cluster-failed", f"{complaint} in {WAIT_FOR_WORKER_SECONDS} seconds")
        time.sleep(_POLL_SECONDS)


def _check_workers(client: Any) -> None:
    """What a worker makes is cached as this linkplan's work, so it must run the same code."""
    _await_worker(client, "no worker has joined the cluster")
    advice = "install the same version of linkplan on the scheduler and on every worker"
    try:
        digests = client.run(own_digest)
    except (ImportError, AttributeError) as refusal:
        raise failure("cluster-failed", f"a worker cannot start: {refusal}", help=advice) from None
    if strangers := sorted(worker for worker, found in digests.items() if found != own_digest()):
        raise failure("cluster-failed", f"{strangers[0]} runs another linkplan", help=advice)


@contextmanager
def _losses_reported(client: Any) -> Iterator[None]:
    try:
        yield
    except LinkplanError:
        raise
    except _import_dask().KilledWorker as loss:
        raise failure("cluster-failed", f"the cluster did not finish a step: {loss}") from None
    except Exception as loss:
        # A client without its scheduler raises whatever the call at hand happens to hit.
        if client.status == "running" and not isinstance(loss, OSError | CancelledError):
            raise
        raise failure("cluster-failed", "the connection to the scheduler was lost") from None


@contextmanager
def _silenced() -> Iterator[None]:
    """Dask logs tracebacks of the losses that are reported here in a line."""
    loggers = [logging.getLogger(name) for name in ("distributed", "distributed.client", "tornado")]
    levels = [logger.level for logger in loggers]
    for logger in loggers:
        logger.setLevel(logging.CRITICAL + 1)
    try:
        with warnings.catch_warnings():
            # It advises loading data on the workers, which is just what cannot be assumed.
            warnings.filterwarnings("ignore", "Sending large graph")
            yield
    finally:
        for logger, level in zip(loggers, levels, strict=True):
            logger.setLevel(level)


def _import_dask() -> Any:
    try:
        import distributed
    except ImportError:
        raise failure(
            "cluster-failed",
            "--scheduler needs Dask, which is not installed",
            help="install linkplan with its extra: `linkplan[dask]`",
        ) from None
    return distributed
