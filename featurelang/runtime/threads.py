"""The one thread pool that every kernel runs on."""

import os
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent import futures
from contextlib import contextmanager, suppress
from contextvars import ContextVar, copy_context
from functools import cache
from math import ceil
from pathlib import Path
from typing import TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")

_MOST_THREADS = 256
_SMALLEST_SHARE = 1 << 16
_LIMIT_VARIABLES = ("NUMBA_NUM_THREADS", "OMP_NUM_THREADS")
_chosen: ContextVar[int | None] = ContextVar("threads", default=None)


@cache
def _available_cpus() -> int:
    """The cores this process may use, under its affinity mask and its container's quota."""
    cpus = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    try:
        quota, period = Path("/sys/fs/cgroup/cpu.max").read_text().split()
        return min(cpus, ceil(int(quota) / int(period)))
    except (OSError, ValueError):
        return cpus


@cache
def _default_count() -> int:
    """A thread for each core, within the limit that joblib or a job scheduler puts in the environment."""
    limits = (os.environ.get(name, "").partition(",")[0].strip() for name in _LIMIT_VARIABLES)
    limit = next((int(text) for text in limits if text.isdecimal() and int(text)), _MOST_THREADS)
    return min(limit, _available_cpus())


@cache
def _pool() -> futures.Executor:
    return futures.ThreadPoolExecutor(_MOST_THREADS, "featurelang")


if hasattr(os, "register_at_fork"):
    # A child has none of its parent's threads, so the inherited pool would hang.
    os.register_at_fork(after_in_child=_pool.cache_clear)


def fork_safe_lock() -> threading.RLock:
    """A lock that a fork waits for, as the child could not finish what another thread does under it.

    It lives as long as the process, so make it at a module's top level.
    """
    lock = threading.RLock()
    if hasattr(os, "register_at_fork"):
        os.register_at_fork(before=lock.acquire, after_in_parent=lock.release, after_in_child=lock.release)
    return lock


def thread_count() -> int:
    return _chosen.get() or _default_count()


@contextmanager
def using_threads(count: int | None) -> Iterator[None]:
    """Runs the enclosed work on `count` threads: -1 is all, -2 all but one, and None changes nothing."""
    if count is not None and count < 0:
        count = max(_default_count() + 1 + count, 1)
    token = _chosen.set(min(count, _MOST_THREADS) if count else _chosen.get())
    try:
        yield
    finally:
        _chosen.reset(token)


def consume(pending: deque[Item]) -> Iterator[Item]:
    """Takes items until none is left. Threads may share a deque, but not an iterator."""
    with suppress(IndexError):
        while True:
            yield pending.popleft()


def parallel_map(function: Callable[[Item], Result], items: Iterable[Item]) -> list[Result]:
    """`function` of each item, in order. The caller is one of the threads; nested calls stay on theirs."""
    work = list(items)
    threads = min(thread_count(), len(work))
    if threads <= 1:
        return [function(item) for item in work]
    results: dict[int, Result] = {}
    pending = deque(range(len(work)))

    def drain() -> None:
        try:
            with using_threads(1):
                for index in consume(pending):
                    results[index] = function(work[index])
        finally:
            pending.clear()  # After a failure, leave the other threads nothing to start.

    helpers = []
    with suppress(
        RuntimeError
    ):  # Once the main thread has ended the pool is shut, and the caller works alone.
        for _ in range(threads - 1):
            helpers.append(_pool().submit(copy_context().run, drain))
    try:
        drain()
    finally:
        futures.wait(helpers)
    for helper in helpers:
        helper.result()
    return [results[index] for index in range(len(work))]


def shares(size: int) -> list[tuple[int, int]]:
    """Cuts a light loop over `size` elements into ranges, one for each thread that is worth waking."""
    count = max(1, min(thread_count(), size // _SMALLEST_SHARE))
    return [(size * part // count, size * (part + 1) // count) for part in range(count)]
