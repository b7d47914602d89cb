"""Working on a task's data wherever it is. Data in this process is the case of one shard."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any, TypeVar

import numpy as np

from featurelang.extract import ShardedExamples, Shards, summed
from featurelang.plugin.contracts.estimators import Task
from featurelang.plugin.contracts.optimizers import Batched, Curved
from featurelang.runtime import Array

Result = TypeVar("Result")


def reduce_task(
    task: Task, look: Callable[[Task], Result], merge: Callable[[list[Result]], Result]
) -> Result:
    """What `look` finds in all the data. Evaluate what it reads on `task.examples` first, to learn that."""
    shards = task.examples.shards
    return look(task) if shards is None else shards.reduce(look, merge)


def map_task(task: Task, change: Callable[[Task], Task]) -> Task:
    """The task with `change` made to all its data."""
    changed = change(task)
    if not isinstance(examples := task.examples, ShardedExamples):
        return changed
    shards = examples.shards.map(change)
    if changed.examples is examples:
        return replace(changed, examples=examples.with_shards(shards))
    return replace(changed, examples=ShardedExamples(changed.examples, shards))


class ShardedObjective:
    """The sum of the objectives that shards hold, all over the same weights."""

    offers = frozenset(["batches", "curvature"])

    def __init__(self, objectives: Shards) -> None:
        self._objectives = objectives
        totals = objectives.reduce(_totals, summed)
        self.support, self.mass, self.copies, self.example_count, self.batch_count = totals
        self.size, self.dtype = len(self.support), self.support.dtype

    def value_and_gradient(self, weights: Array, gradient: Array) -> float:
        value, gradient[:] = self._objectives.reduce(partial(_value_and_gradient, weights), summed)
        return float(value)

    def curvature(self, weights: Array, diagonal: Array) -> float:
        value, diagonal[:] = self._objectives.reduce(partial(_curvature, weights), summed)
        return float(value)

    def sweep(self, weights: Array, steps: Array, first_rate: float, last_rate: float, seed: int) -> float:
        """Each shard sweeps its own batches, and their moves are averaged as those of threads are."""
        sweep = partial(_sweep, weights, (steps, first_rate, last_rate, seed))
        loss, moves = self._objectives.reduce(sweep, summed)
        weights += moves / self.copies
        return float(loss)


def _totals(own: Batched) -> tuple[Any, ...]:
    return own.support, own.mass, own.copies, own.example_count, own.batch_count


def _value_and_gradient(weights: Array, own: Batched) -> tuple[Any, ...]:
    gradient = np.empty_like(weights)
    return own.value_and_gradient(weights, gradient), gradient


def _curvature(weights: Array, own: Curved) -> tuple[Any, ...]:
    diagonal = np.empty_like(weights)
    return own.curvature(weights, diagonal), diagonal


def _sweep(weights: Array, options: tuple[Array, float, float, int], own: Batched) -> tuple[Any, ...]:
    moved = weights.copy()
    return own.sweep(moved, *options), (moved - weights) * own.copies
