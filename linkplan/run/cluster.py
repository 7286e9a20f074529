"""Runs steps on a Dask cluster. Each carries its inputs, so no file system is shared."""

import asyncio
import logging
import time
import warnings
from collections.abc import Callable, Iterator
from concurrent.futures import FIRST_COMPLETED, CancelledError, Future, wait
from contextlib import contextmanager
from functools import partial
from typing import Any

from linkplan.diagnostics import LinkplanError, failure
from linkplan.run.cache import own_digest

CONNECT_SECONDS = 10
WAIT_FOR_WORKER_SECONDS = 60
_POLL_SECONDS = 0.5


@contextmanager
def connected(address: str) -> Iterator["Cluster"]:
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
            cluster = Cluster(client)
            try:
                yield cluster
            finally:
                for fetching in cluster.pending:
                    fetching.cancel()


class Cluster:
    """It takes work and gives replies in the same way as `workers.Workers`."""

    def __init__(self, client: Any) -> None:
        self._client = client
        self.pending: dict[Future[Any], int] = {}

    def submit(self, number: int, work: Callable[..., Any], *arguments: object) -> None:
        with _losses_reported(self._client):
            # Inside a partial, Dask does not search the arguments for tasks of its own.
            future = self._client.submit(partial(work, *arguments), pure=False)

            # A timeout on Dask's own future would cancel a long transfer, so it is awaited apart.
            async def fetch() -> Any:
                return await future

            loop = self._client.loop.asyncio_loop
            self.pending[asyncio.run_coroutine_threadsafe(fetch(), loop)] = number

    def replies(self, timeout: float | None) -> list[tuple[int, Any]]:
        """The results that arrive in time. Without a timeout, it waits for at least one."""
        seconds = _POLL_SECONDS if timeout is None else timeout
        with _losses_reported(self._client):
            while not (done := wait(self.pending, seconds, FIRST_COMPLETED).done):
                if timeout is not None:
                    break
                _await_worker(
                    self._client, "the cluster has lost its last worker, and none has joined"
                )
            return [(self.pending.pop(each), each.result()) for each in done]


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
