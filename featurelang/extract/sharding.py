"""Examples that are held in shards, by other processes.

Whoever coordinates them has examples without rows, and runs the usual code on those. Wherever that code
needs a fact about all the data, each shard finds it for its own rows and the answers are merged.
"""

import operator
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial, reduce
from itertools import chain
from typing import TYPE_CHECKING, Any, Protocol, TypeVar

from featurelang.extract.learning import Learnt
from featurelang.runtime import State
from featurelang.table import Column

if TYPE_CHECKING:
    from featurelang.extract.examples import Examples

Result = TypeVar("Result")


class Shards(Protocol):
    """One value for each shard, in the order of the data. The functions given to it must pickle."""

    def map(self, change: Callable[[Any], Any]) -> "Shards":
        """The changed values, which stay where they are."""

    def map_each(self, changes: Sequence[Callable[[Any], Any]]) -> "Shards":
        """As `map`, with a function for each shard."""

    def reduce(self, look: Callable[[Any], Result], merge: Callable[[list[Result]], Result]) -> Result:
        """What `look` finds in each, merged. `merge` gets runs of neighbours, or its own results."""


class Shard(Protocol):
    @property
    def examples(self) -> "Examples": ...

    @property
    def labels(self) -> Column: ...


@dataclass(eq=False)
class Elsewhere:
    """The shards that examples without rows stand for. Each value is a `Shard`."""

    shards: Shards
    size: int
    """Their number of rows."""
    taught: frozenset[str] = frozenset()
    """The learnt states that they have been sent."""

    def knowing(self, learnt: Learnt) -> Shards:
        """The shards, with all that has been learnt so far. They must never learn from their own rows."""
        if news := {name: state for name, state in learnt.states.items() if name not in self.taught}:
            self.shards, self.taught = self.shards.map(partial(_taught, news)), frozenset(learnt.states)
        return self.shards


def _taught(states: State, shard: Shard) -> Shard:
    shard.examples.learnt.states.update(states)
    return shard


def summed(parts: list[tuple[Any, ...]]) -> tuple[Any, ...]:
    """Merges tuples of numbers and arrays, place by place."""
    return tuple(reduce(operator.add, same) for same in zip(*parts, strict=True))


def joined(parts: list[list[Result]]) -> list[Result]:
    """Merges lists, end to end."""
    return list(chain.from_iterable(parts))
