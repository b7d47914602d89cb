"""Reaching a cluster, and waiting for it."""

import logging
import time
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from typing import Any

from featurelang.runtime import ClusterError, each_message_once

ClusterLike = Any
"""A `distributed.Client`, or the address of a scheduler."""

SECONDS_TO_CONNECT = 10
SECONDS_WITHOUT_WORKERS = 60
_SECONDS_BETWEEN_CHECKS = 2


@dataclass(frozen=True, eq=False)
class Cluster:
    client: Any

    def workers(self) -> dict[str, int]:
        """Each worker's address and number of threads. If there is none, it waits a while for one."""
        deadline = time.monotonic() + SECONDS_WITHOUT_WORKERS
        with _failures():
            while not (found := self.client.nthreads()) and time.monotonic() < deadline:
                time.sleep(0.1)
        if not found:
            raise ClusterError("the cluster has no workers", hint="Start some with: dask worker ADDRESS")
        return dict(sorted(found.items()))

    def submit(self, function: Callable[..., Any], *arguments: Any, on: str) -> Any:
        """A future that prefers one worker, and goes to another if that one is gone."""
        with _failures():
            return self.client.submit(
                function, *arguments, pure=False, workers=[on], allow_other_workers=True
            )

    def result(self, future: Any) -> Any:
        from distributed import wait

        while not future.done():
            with _failures(), self.client.as_current():
                try:
                    wait(future, timeout=_SECONDS_BETWEEN_CHECKS)
                except TimeoutError:
                    self.workers()
        with _failures():
            return future.result()


@contextmanager
def connected(cluster: ClusterLike) -> Iterator[Cluster]:
    """A connection made from an address ends with the block. A client is left open."""
    try:
        import dask
        import distributed
    except ImportError:
        hint = "Install it with: pip install 'featurelang[cluster]'"
        raise ClusterError("a cluster needs the package distributed", hint=hint) from None
    with ExitStack() as stack:
        if isinstance(cluster, str) and cluster.strip():
            cluster = stack.enter_context(_client(cluster))
        elif not isinstance(cluster, distributed.Client) or cluster.asynchronous:
            raise ClusterError(
                "a cluster is given as a scheduler's address, or as a synchronous distributed.Client"
            )
        # Weights are arguments of tasks on purpose.
        stack.enter_context(dask.config.set({"distributed.admin.large-graph-warning-threshold": "1 PB"}))
        stack.enter_context(each_message_once())
        reached = Cluster(cluster)
        _require_same_version(reached)
        yield reached


@contextmanager
def _client(address: str) -> Iterator[Any]:
    from distributed import Client

    try:
        client = Client(address, timeout=SECONDS_TO_CONNECT, set_as_default=False)
    except Exception as error:
        hint = "Give the address that `dask scheduler` prints, such as tcp://HOST:8786."
        raise ClusterError(f"cannot reach the cluster: {error}", address, hint) from None
    try:
        yield client
    finally:
        # Closing a client that has lost its scheduler logs a traceback, on top of our own error.
        log = logging.getLogger("distributed.client")
        disabled, log.disabled = log.disabled, True
        try:
            client.close()
        finally:
            log.disabled = disabled


def _require_same_version(cluster: Cluster) -> None:
    from importlib.metadata import version

    cluster.workers()
    ours = version("featurelang")
    with _failures():
        theirs = cluster.client.run(version, "featurelang", on_error="return")
    for address, found in theirs.items():
        if found != ours and not isinstance(found, OSError):  # A worker that is dying needs no check.
            has = f"featurelang {found}" if isinstance(found, str) else "no featurelang"
            hint = f"Install featurelang {ours} for the scheduler and every worker."
            raise ClusterError(f"the worker {address} has {has}", hint=hint)


@contextmanager
def _failures() -> Iterator[None]:
    from distributed import KilledWorker

    try:
        yield
    except ClusterError:
        raise
    except (KilledWorker, MemoryError) as error:
        hint = "They probably ran out of memory. Give them more, or use more files and workers."
        raise ClusterError("workers keep failing on one part of the data", hint=hint) from error
    except (CancelledError, OSError) as error:
        raise ClusterError(
            "the connection to the cluster was lost", hint="See the scheduler's log."
        ) from error
    except Exception as error:
        raise ClusterError(f"the cluster failed: {type(error).__name__}: {error}") from error
