"""Adaptive regularisation of weights, with a diagonal covariance (Crammer, Kulesza and Dredze, 2009)."""

import numpy as np

from featurelang.plugin import Mistake, OnlineModel
from featurelang.runtime import Floats
from featurelang_optimizers.online import OnlineTrainer, Update


class Arow(OnlineTrainer):
    """Keeps a variance for each weight, so that a mistake moves most the weights that have seldom moved."""

    def __init__(
        self,
        variance: float = 1.0,
        gamma: float = 1.0,
        iterations: int = 100,
        averaged: bool = True,
        seed: int = 0,
    ) -> None:
        if not (variance > 0 and gamma > 0):
            raise ValueError("variance and gamma must be above 0")
        super().__init__(iterations, seed, averaged)
        self._variance, self._gamma = variance, gamma

    def _update_rule(self, model: OnlineModel) -> Update:
        precisions = np.full(len(model.weights), 1 / self._variance)

        def update(mistake: Mistake, weight: float) -> Floats:
            values, gamma, own = mistake.values, self._gamma / weight, precisions[mistake.indices]
            precisions[mistake.indices] = own + values * values / gamma
            direction: Floats = values / own
            return direction * ((mistake.wrong_labels - mistake.margin) / (gamma + float(values @ direction)))

        return update
