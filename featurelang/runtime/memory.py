"""How much memory a job may plan on."""

import os
import sys
from contextlib import suppress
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
