"""A Dask cluster as an Executor. Steps carry their inputs, so it needs no shared file system."""

import warnings
from collections.abc import Iterator
from concurrent.futures import CancelledError, Executor
from contextlib import contextmanager
from typing import Any

from linkplan.diagnostics import failure
from linkplan.run.cache import own_digest

_CONNECT_SECONDS = 10


@contextmanager
def cluster_executor(address: str) -> Iterator[Executor]:
    """Dask runs a lost worker's steps again on another, so only a lost cluster is an error."""
    distributed = _import_dask()
    try:
        client = distributed.Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as refusal:
        raise failure("cluster-failed", f"cannot reach the scheduler: {refusal}") from None
    with client, warnings.catch_warnings():
        # Dask advises loading data on the workers, which is just what cannot be assumed.
        warnings.filterwarnings("ignore", "Sending large graph")
        try:
            _check_workers(client)
            yield client.get_executor(pure=False)
        except (distributed.KilledWorker, distributed.comm.CommClosedError, CancelledError) as loss:
            raise failure("cluster-failed", f"the cluster did not finish a step: {loss}") from None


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


def _check_workers(client: Any) -> None:
    """What a worker makes is cached as this linkplan's work, so it must run the same code."""
    advice = "install the same version of linkplan on the scheduler and on every worker"
    try:
        client.wait_for_workers(1, timeout=6 * _CONNECT_SECONDS)
        digests = client.run(own_digest)
    except TimeoutError:
        raise failure("cluster-failed", "no worker has joined the cluster") from None
    except (ImportError, AttributeError) as refusal:
        raise failure("cluster-failed", f"a worker cannot start: {refusal}", help=advice) from None
    if strangers := sorted(worker for worker, found in digests.items() if found != own_digest()):
        raise failure("cluster-failed", f"{strangers[0]} runs another linkplan", help=advice)
