"""What the mistake-driven trainers share: passes in a random order, and averaging."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import cast

import numpy as np

from featurelang.plugin import Decodable, Mistake, Objective, OnlineModel, PenaltyTerms, Report, Solution
from featurelang.runtime import Array, Floats, Offsets, kernel

Update = Callable[[Mistake, float], Floats]
"""From a mistake and its example's weight, over their mean, what to add to the weights at its indices."""


class OnlineTrainer(ABC):
    """Its loss is the weighted number of wrong labels in a pass, and it converges when there are none."""

    handles: frozenset[str] = frozenset()
    requires = frozenset({"labellings"})

    def __init__(self, iterations: int, seed: int, averaged: bool) -> None:
        if iterations < 1 or seed < 0:
            raise ValueError("iterations must be at least 1, and seed at least 0")
        self._iterations, self._seed, self._averaged = iterations, seed, averaged

    @abstractmethod
    def _update_rule(self, model: OnlineModel) -> Update: ...

    def minimize(self, objective: Objective, penalty: PenaltyTerms, start: Array, report: Report) -> Solution:
        model = cast(Decodable, objective).online_model(start)
        update, random = self._update_rule(model), np.random.default_rng(self._seed)
        example_weights = model.example_weights.tolist()
        count, mean_weight = len(example_weights), float(model.example_weights.mean())
        # Each change times the visits before it: what the sum over all visits lacks of the latest weights.
        lag, spare = np.zeros((2, len(start)))
        weights = np.empty(len(start), objective.dtype)
        for done in range(self._iterations):
            loss = 0.0
            for mistake in model.mistakes(random.permutation(count)):
                change = update(mistake, example_weights[mistake.example] / mean_weight)
                model.add(mistake.indices, change)
                if self._averaged:
                    _add_times(lag, mistake.indices, change, done * count + mistake.turn)
                loss += example_weights[mistake.example] * mistake.wrong_labels
            # After a pass with no mistake the others would change nothing, but they count in the average.
            visits = count * (done + 1 if loss else self._iterations)
            np.subtract(model.weights, np.divide(lag, visits, out=spare), out=weights)
            report(loss, weights)
            if not loss:
                break
        return Solution(weights, loss, done + 1, converged=not loss)


@kernel
def _add_times(totals: Floats, indices: Offsets, amounts: Floats, times: int) -> None:
    for place in range(len(indices)):
        totals[indices[place]] += amounts[place] * times
