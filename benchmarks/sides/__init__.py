"""What runs in the measured processes: the peers, and our own Python API.

A function returns a dict of results. If that has `lap`, it replaces the time of the whole process.
A function for short work returns a `Race` instead.
"""

import operator
import time
from collections.abc import Callable
from typing import Any, NamedTuple, TypeVar

Result = TypeVar("Result")
Results = dict[str, Any]


class Race(NamedTuple):
    """The same work done both ways, and a test of their two results."""

    ours: Callable[[], Any]
    theirs: Callable[[], Any]
    agree: Callable[[Any, Any], Any] = operator.eq


def mostly_equal(ours: list[Any], theirs: list[Any], share: float = 0.97) -> bool:
    """Two fits of one model may part on close calls."""
    return len(ours) == len(theirs) and sum(map(operator.eq, ours, theirs)) >= share * len(ours)


def timed(work: Callable[[], Result]) -> tuple[float, Result]:
    began = time.perf_counter()
    result = work()
    return time.perf_counter() - began, result
