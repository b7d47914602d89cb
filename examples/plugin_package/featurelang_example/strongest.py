"""A selector: recursive feature elimination."""

import numpy as np

from featurelang.extract import Candidates
from featurelang.plugin import Refit


class Strongest:
    """Fits, drops the weaker half of the features, and repeats until `count` are left."""

    def __init__(self, count: int) -> None:
        if count < 1:
            raise ValueError("count must be at least 1")
        self._count = count

    def select(self, candidates: Candidates, refit: Refit) -> Candidates:
        while (size := len(candidates.features)) > self._count:
            strengths = np.abs(refit(candidates)) * np.sqrt(candidates.scales)
            kept = np.zeros(size, bool)
            kept[np.argsort(-strengths, kind="stable")[: max(size // 2, self._count)]] = True
            candidates = candidates.keep(kept)
        return candidates
