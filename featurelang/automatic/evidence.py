"""Whether one draft is better than another, given that both scores are noisy."""

import math
from dataclasses import dataclass

from featurelang.comparison.results import Change, Outcome

SURE = 3
"""In standard errors."""
_INTERVAL_WIDTH = 3.92
"""That of a 95% interval, in standard errors."""
_LEAST_GAIN = 0.002
"""A smaller share of the log loss is not worth more templates."""
_GAIN_OF_CAUTION = 0.08
_NEGLIGIBLE_SCORE = 0.0002


@dataclass(frozen=True)
class Evidence:
    """What a change gained. The score is coarse, so the log loss decides unless the score is clear."""

    score: float
    loss: float
    """The share of the log loss that went."""
    score_errors: float
    """The score's gain in standard errors."""
    loss_errors: float
    spread: float = 0
    """The standard error of the score's gain."""

    @staticmethod
    def of(new: Outcome, old: Outcome, seed: int) -> "Evidence":
        score, loss = new.changes_from(old, seed)
        share = -loss.difference / max(old.figures[1], 1e-9)
        return Evidence(score.difference, float(share), _errors(score), -_errors(loss), _spread(score))

    @property
    def strength(self) -> float:
        return self.score_errors + self.loss_errors

    @property
    def is_gain(self) -> bool:
        by_loss = self.loss_errors > 2 and self.loss > _LEAST_GAIN and self.score_errors > -0.5
        return by_loss or (self.score_errors > 1 and self.strength > 2.5) or self.score_errors > 2.5

    @property
    def is_more_than_caution(self) -> bool:
        """A stronger penalty cuts the log loss a little merely by making the model less sure."""
        return self.is_gain and (self.score_errors > 0.5 or self.loss > _GAIN_OF_CAUTION)

    @property
    def is_promising(self) -> bool:
        return self.is_gain or (self.strength > 1 and self.loss > 0)

    @property
    def is_harmless(self) -> bool:
        return self.score >= 0 and (self.loss > -_LEAST_GAIN / 2 or self.is_gain)

    @property
    def is_surely_harmless(self) -> bool:
        return self.is_harmless and self.score - self.spread > -_NEGLIGIBLE_SCORE

    @property
    def is_sure(self) -> bool:
        """Even for the best of many tries."""
        return max(self.score_errors, self.loss_errors) > SURE

    def reversed(self) -> "Evidence":
        loss = 1 - 1 / max(1 - self.loss, 1e-9)
        return Evidence(-self.score, loss, -self.score_errors, -self.loss_errors, self.spread)


def _spread(change: Change) -> float:
    return 0.0 if change.low is None or change.high is None else (change.high - change.low) / _INTERVAL_WIDTH


def _errors(change: Change) -> float:
    spread = _spread(change)
    return change.difference / spread if spread and not math.isnan(change.difference) else 0.0
