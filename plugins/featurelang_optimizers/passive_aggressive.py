"""Passive-aggressive learning, in the form PA-I (Crammer and others, 2006)."""

import math

from featurelang.plugin import Mistake, OnlineModel
from featurelang.runtime import Floats
from featurelang_optimizers.online import OnlineTrainer, Update


class PassiveAggressive(OnlineTrainer):
    """Corrects each mistake by the least step, up to c, that puts the true labels ahead by a margin."""

    def __init__(self, c: float = 1.0, iterations: int = 100, averaged: bool = True, seed: int = 0) -> None:
        if not c > 0:
            raise ValueError("c must be above 0")
        super().__init__(iterations, seed, averaged)
        self._c = c

    def _update_rule(self, model: OnlineModel) -> Update:
        def update(mistake: Mistake, weight: float) -> Floats:
            shortfall = math.sqrt(mistake.wrong_labels) - mistake.margin
            norm = float(mistake.values @ mistake.values)
            return mistake.values * (weight * (self._c if shortfall >= self._c * norm else shortfall / norm))

        return update
