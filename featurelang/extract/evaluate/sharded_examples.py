"""Training data whose rows are held in shards, by other processes.

The driver runs the usual code on examples without rows. Wherever that code needs a fact about all the
data, each shard finds it for its own rows and the answers are merged.
"""

from copy import copy
from dataclasses import dataclass, replace
from functools import partial
from typing import Protocol, Self

import numpy as np

from featurelang.extract.evaluate.examples import Examples
from featurelang.extract.evaluate.functions import Tally
from featurelang.extract.evaluate.learning import MemberFolds, merge_member_folds
from featurelang.extract.evaluate.shards import Shards, joined
from featurelang.extract.evaluate.training_examples import TrainingExamples
from featurelang.language.expressions import Expr, LearntSet
from featurelang.runtime import State, offsets_of


class _Shard(Protocol):
    @property
    def examples(self) -> TrainingExamples: ...


@dataclass
class _Held:
    shards: Shards
    taught: frozenset[str] = frozenset()
    """The learnt states that they have been sent."""


class ShardedExamples(TrainingExamples):
    """Stands on the driver for the rows of all the shards, each of which has its own `examples`."""

    def __init__(self, empty: Examples, shards: Shards) -> None:
        """`empty` has the fields and no rows."""
        vars(self).update(vars(empty))
        sizes, units, places = zip(*shards.reduce(_extent, joined), strict=True)
        firsts = offsets_of(np.array(units))[:-1].tolist()
        self._held = _Held(shards.map_each([partial(_placed, first) for first in firsts]))
        self._size: int = sum(sizes)
        self.table = replace(empty.table, locate=lambda _: next(filter(None, places)))

    @property
    def size(self) -> int:
        return self._size

    @property
    def shards(self) -> Shards:
        """With all that has been learnt so far, as they must never learn from their own rows."""
        held, states = self._held, self.learnt.states
        if news := {name: state for name, state in states.items() if name not in held.taught}:
            held.shards, held.taught = held.shards.map(partial(_taught, news)), frozenset(states)
        return held.shards

    def with_shards(self, shards: Shards) -> Self:
        """For shards that still have the same examples."""
        changed = copy(self)
        changed._held = replace(self._held, shards=shards)
        return changed

    # Each of these first evaluates here, so that what the expression itself needs is learnt and sent.

    def tally(self, expression: Expr, distinct: bool = True, adjacent: bool = False) -> Tally:
        self.column(expression)
        return self.shards.reduce(partial(_tally, expression, adjacent), Tally.merged)

    def is_bag(self, expression: Expr) -> bool:
        self.column(expression)
        return self.shards.reduce(partial(_is_bag, expression), any)

    def member_folds(self, members: LearntSet) -> MemberFolds:
        super().member_folds(members)
        return self.shards.reduce(partial(_member_folds, members), merge_member_folds)


def _extent(shard: _Shard) -> list[tuple[int, int, str | None]]:
    table = shard.examples.table
    return [(table.size, len(shard.examples.units) - 1, table.locate(0) if table.size else None)]


def _placed(first_unit: int, shard: _Shard) -> _Shard:
    shard.examples.first_unit = first_unit
    return shard


def _taught(states: State, shard: _Shard) -> _Shard:
    shard.examples.learnt.states.update(states)
    return shard


def _tally(expression: Expr, adjacent: bool, shard: _Shard) -> Tally:
    return shard.examples.tally(expression, adjacent=adjacent)


def _is_bag(expression: Expr, shard: _Shard) -> bool:
    return shard.examples.is_bag(expression)


def _member_folds(members: LearntSet, shard: _Shard) -> MemberFolds:
    return shard.examples.member_folds(members)
