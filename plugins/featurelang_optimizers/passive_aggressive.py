"""Passive-aggressive learning (Crammer and others, 2006)."""

import math

from featurelang.plugin import Mistake, OnlineModel
from featurelang.runtime import Floats
from featurelang_optimizers.online import OnlineTrainer, Update


class PassiveAggressive(OnlineTrainer):
    """Corrects each mistake by the least step, up to c, that puts the true labels ahead by a margin."""

    def __init__(
        self,
        c: float = 1.0,
        iterations: int = 100,
        averaged: bool = True,
        seed: int = 0,
        variant: int = 1,
        error_sensitive: bool = True,
    ) -> None:
        if not c > 0:
            raise ValueError("c must be above 0")
        if variant not in (0, 1, 2):
            raise ValueError("variant must be 0, 1 or 2, for PA, PA-I or PA-II")
        super().__init__(iterations, seed, averaged)
        self._longest = c if variant == 1 else math.inf
        self._damping = 0.5 / c if variant == 2 else 0.0
        self._error_sensitive = error_sensitive

    def _update_rule(self, model: OnlineModel) -> Update:
        def update(mistake: Mistake, weight: float) -> Floats:
            shortfall = (math.sqrt(mistake.wrong_labels) if self._error_sensitive else 1) - mistake.margin
            norm = float(mistake.values @ mistake.values) + self._damping
            return mistake.values * (weight * min(self._longest, shortfall / norm) if norm else 0.0)

        return update
