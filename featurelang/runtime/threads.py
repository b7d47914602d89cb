"""The one thread pool that every kernel runs on."""

import os
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import contextmanager
from contextvars import ContextVar, copy_context
from functools import cache
from math import ceil
from pathlib import Path
from typing import TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")

_MOST_THREADS = 256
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
def _pool() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(_MOST_THREADS, "featurelang")


if hasattr(os, "register_at_fork"):
    # A child has none of its parent's threads, so the inherited pool would hang.
    os.register_at_fork(after_in_child=_pool.cache_clear)


def thread_count() -> int:
    return _chosen.get() or _available_cpus()


@contextmanager
def using_threads(count: int | None) -> Iterator[None]:
    """Runs the enclosed work on `count` threads. None changes nothing."""
    token = _chosen.set(min(count, _MOST_THREADS) if count else _chosen.get())
    try:
        yield
    finally:
        _chosen.reset(token)


def parallel_map(function: Callable[[Item], Result], items: Iterable[Item]) -> list[Result]:
    """`function` of each item, in order. The caller is one of the threads; nested calls stay on theirs."""
    work = list(items)
    threads = min(thread_count(), len(work))
    if threads <= 1:
        return [function(item) for item in work]
    results: dict[int, Result] = {}
    pending = iter(range(len(work)))

    def drain() -> None:
        try:
            with using_threads(1):
                for index in pending:
                    results[index] = function(work[index])
        finally:
            list(pending)  # After a failure, leave the other threads nothing to start.

    helpers = [_pool().submit(copy_context().run, drain) for _ in range(threads - 1)]
    try:
        drain()
    finally:
        wait(helpers)
    for helper in helpers:
        helper.result()
    return [results[index] for index in range(len(work))]
