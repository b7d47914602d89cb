"""Feature induction (Della Pietra, Della Pietra and Lafferty 1997; McCallum 2003)."""

import math
from dataclasses import dataclass, replace
from typing import Any, ClassVar

import numpy as np

from featurelang.extract import Candidates, Examples
from featurelang.plugin import Refit
from featurelang.runtime import Bools, SpecError, progress
from featurelang_selectors.rounds import Active, Inducer, Rules

_LONGEST = 16
_ONE_AT_A_TIME = 50
_FIRST_BATCH = 100
_GROWTH = 1.0
_CLOSE_ENOUGH = 0.01
_PATIENCE = 3


@dataclass(frozen=True)
class Gain:
    """Induces up to `budget` weights from the spec's features and their conjunctions, best first."""

    budget: int = 5000
    batch: int | None = None
    order: int = 3
    threshold: float = 0.0
    held_out: float = 0.0
    below: float = 1.0
    history: float = 0.1

    induces: ClassVar = True
    reads_probabilities: ClassVar = True

    def __post_init__(self) -> None:
        if self.budget < 1 or (self.batch is not None and self.batch < 1):
            raise ValueError("the budget and the batch must be at least 1")
        if not 1 <= self.order <= _LONGEST:
            raise ValueError(f"order must be from 1 to {_LONGEST}, not {self.order}")
        if not 0 <= self.threshold < math.inf:
            raise ValueError(f"threshold must be a number, 0 or more, not {self.threshold}")
        if not 0 <= self.held_out < 1:
            raise ValueError(f"held_out must be a share, 0 or more and below 1, not {self.held_out}")
        if not 0 < self.below <= 1:
            raise ValueError(f"below must be a probability above 0, not {self.below}")
        if not 0 <= self.history <= 1:
            raise ValueError(f"history must be from 0 to 1, not {self.history}")

    def select(self, candidates: Candidates, refit: Refit) -> Candidates:
        if self.held_out:
            refit.hold_out(_share_of(candidates.examples, self.held_out))
        inducer = Inducer(candidates, refit, Rules(self.order, self.threshold, self.below, self.history))
        active = best = Active.empty(self.order)
        sizes, least, best_round, reason = [0], math.inf, 0, "the budget"
        while (wanted := self._wanted(len(active))) > 0:
            progress("Inducing", len(active), self.budget, "features")
            grown = inducer.grow(active, wanted)
            # Under L1, new features may do no more than push old ones out.
            if grown is None or len(sizes) - int(np.argmax(sizes)) > 2 * _PATIENCE:
                reason = "the threshold" if self.threshold else "no further gain"
                break
            active = grown
            sizes.append(len(active))
            loss = refit.held_out_loss() if self.held_out else math.inf
            if loss < least or least == math.inf:
                best, least, best_round = active, loss, len(sizes)
            elif len(sizes) - best_round >= _PATIENCE and len(active) >= 2 * len(best):
                reason = "held-out loss"
                break
        if best.found is None:
            hint = "Lower the threshold or the penalty, or give templates that tell the labels apart alone."
            raise SpecError("no feature gains enough, so there is nothing to induce", hint=hint)
        details: dict[str, Any] = {"rounds": len(sizes) - 1}
        details["stopped_by"] = reason if best is active else "held-out loss"
        if math.isfinite(least):
            details["held_out_loss"] = least
        return replace(inducer.on_the_data(best.found), details=details)

    def _wanted(self, size: int) -> int:
        """The size of the next batch. Left to itself it grows with the model, and ends without a trickle."""
        left = self.budget - size
        if self.batch is not None or self.budget <= _ONE_AT_A_TIME:
            return min(self.batch or 1, left)
        growth = _GROWTH / 4 if self.held_out else _GROWTH
        wanted = max(min(self.budget // _ONE_AT_A_TIME, _FIRST_BATCH), int(size * growth))
        return 0 if left < self.budget * _CLOSE_ENOUGH else min(wanted, left)


def _share_of(examples: Examples, share: float) -> Bools:
    """Whole sequences or single rows, the same ones every time."""
    sizes = np.diff(examples.units)
    chosen = np.random.default_rng(0).permutation(len(sizes)) < math.ceil(share * len(sizes))
    return np.repeat(chosen, sizes)
