"""How much memory a job may plan on, and sparing it the garbage collector."""

import gc
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path

_ASSUMED = 32 << 30


@cache
def memory_limit() -> int:
    """Bytes: the least of the machine's memory, its container's limit and this process's."""
    if sys.platform == "win32":
        return _ASSUMED
    import resource

    limits = [os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")]
    limits += [resource.getrlimit(kind)[0] for kind in (resource.RLIMIT_AS, resource.RLIMIT_DATA)]
    with suppress(OSError, ValueError):
        limits.append(int(Path("/sys/fs/cgroup/memory.max").read_text()))
    return min(limit for limit in limits if limit > 0)


@contextmanager
def collector_paused() -> Iterator[None]:
    """For making many small objects, where Python's search for cycles can take more time than the work."""
    if was_running := gc.isenabled():  # If another thread paused it, that one may restart it at any time.
        gc.disable()
    try:
        yield
    finally:
        if was_running:
            gc.enable()
