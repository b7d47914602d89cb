"""What runs in the measured processes: the peers, and our own Python API.

A function returns a dict of results. If that has `lap`, it replaces the time of the whole process.
"""

import time
from collections.abc import Callable
from typing import Any, TypeVar

Result = TypeVar("Result")
Results = dict[str, Any]


def timed(work: Callable[[], Result]) -> tuple[float, Result]:
    began = time.perf_counter()
    result = work()
    return time.perf_counter() - began, result


def timed_warm(work: Callable[[], Result]) -> tuple[float, Result]:
    """The second of two calls, so that neither side is timed loading its code."""
    work()
    return timed(work)
