"""The contract of an estimator that can fit without holding its data."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from operator import call
from typing import Any, Protocol, runtime_checkable

from featurelang.plugin.contracts.estimators import Fit, Plan, Task

_HERE = partial(map, call)


@dataclass(frozen=True)
class Resources:
    """What the parts of a job may use."""

    memory: int | None
    """Bytes, for this process and for each worker."""
    workers: int = 1
    run: Callable[[Iterable[Callable[[], Any]]], Iterator[Any]] = _HERE
    """Gives each job's result in turn, and takes the jobs only as it can start them. They must pickle."""


@runtime_checkable
class FitsInParts(Protocol):
    def fit_in_parts(self, plan: Plan, chunks: Iterable[Task], resources: Resources) -> Fit:
        """The model that `fit` would make of all the chunks together."""
