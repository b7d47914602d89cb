"""Map and reduce over parts of the data that other processes hold."""

import operator
from collections.abc import Callable, Sequence
from functools import reduce
from itertools import chain
from typing import Any, Protocol, TypeVar

Result = TypeVar("Result")


class Shards(Protocol):
    """One value for each shard, in the order of the data. The functions given to it must pickle."""

    def map(self, change: Callable[[Any], Any]) -> "Shards":
        """The changed values, which stay where they are."""

    def map_each(self, changes: Sequence[Callable[[Any], Any]]) -> "Shards":
        """As `map`, with a function for each shard."""

    def reduce(self, look: Callable[[Any], Result], merge: Callable[[list[Result]], Result]) -> Result:
        """What `look` finds in each, merged. `merge` gets runs of neighbours, or its own results."""


def summed(parts: list[tuple[Any, ...]]) -> tuple[Any, ...]:
    """Merges tuples of numbers and arrays, place by place."""
    return tuple(reduce(operator.add, same) for same in zip(*parts, strict=True))


def joined(parts: list[list[Result]]) -> list[Result]:
    """Merges lists, end to end."""
    return list(chain.from_iterable(parts))
