"""What a comparison finds, and the paired bootstrap behind its intervals."""

import math
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass, field, replace
from functools import lru_cache
from typing import Any, Literal

import numpy as np

from featurelang.comparison.metrics import METRICS, Sums, by_unit, measured
from featurelang.model.evaluation.judgement import Judgement
from featurelang.runtime import Array, Bools, Floats

Verdict = Literal["better", "worse", "unclear"]

_RESAMPLES = 1000
_FEWEST_UNITS = 10
_MOST_UNITS = 2000
# On chunking, a quick fit's scores stray from a full fit's a little less than they vary between resamples.
_QUICK_WIDENING = 1.5


@dataclass(frozen=True)
class Change:
    """A variant's figure less the spec's, with a 95% interval if there is enough held-out data for one."""

    difference: float
    low: float | None
    high: float | None
    verdict: Verdict


@dataclass(frozen=True)
class Contender:
    """The spec itself, or one variant of it."""

    kind: Literal["spec", "try", "without", "penalty", "threshold"]
    statement: str
    """What was added or left out, as it is written in a spec."""
    score: float
    log_loss: float
    features: int
    """The mean over the folds."""
    seconds: float
    """Spent on training, over all the folds."""
    change: Change | None = None
    """None for the spec, and for a variant whose perplexity is over other events."""
    log_loss_change: Change | None = None
    quick: bool = False
    """It was fitted only to within about 2% of its least loss, and its intervals are wider for that."""
    call_seconds: float | None = field(default=None, compare=False)
    """To label one sequence, or one independent example, on its own. None for a model that labels none."""

    @property
    def name(self) -> str:
        return {"spec": "the spec", "without": f"without {self.statement}"}.get(self.kind, self.statement)


@dataclass(frozen=True)
class Comparison:
    metric: str
    """The name of the score."""
    examples: int
    """How many were held out and scored."""
    folds: int | None
    base: Contender
    variants: Sequence[Contender]
    repeated: int = 0
    """How many of the examples also occur in training, going by the fields that the spec reads."""

    @property
    def best(self) -> Contender:
        """The one with the best score, of those that compare. Of equals, the one with the least log loss."""
        sign = -1 if METRICS[self.metric].is_share else 1
        comparable = [self.base, *(one for one in self.variants if one.change)]
        return min(comparable, key=lambda one: (sign * one.score, one.log_loss))

    @property
    def clear_best(self) -> Contender:
        """The best of the variants that beat the spec by more than noise, or else the spec.

        Where no score does, as on little data, a lower log loss counts if the score is no worse.
        """
        better = [one for one in self.variants if one.change and one.change.verdict == "better"]
        if better:
            return replace(self, variants=better).best
        sign = 1 if METRICS[self.metric].is_share else -1
        level = (one for one in self.variants if one.change and sign * one.change.difference >= 0)
        surer = (one for one in level if one.log_loss_change and one.log_loss_change.verdict == "better")
        return min(surer, key=lambda one: one.log_loss, default=self.base)

    def as_json(self) -> dict[str, Any]:
        return asdict(self)


@dataclass(frozen=True, eq=False)
class Outcome:
    """How one spec did. The sums have a row for each held-out unit, so that they can be resampled."""

    metric: str
    sums: Sums
    losses: Sums
    examples: int
    unknown: int
    features: float
    seconds: float
    quick: bool = False
    fields: frozenset[str] = frozenset()
    """Those of a joint model's domain."""
    repeated: int = 0
    """The examples that also occur in training."""
    is_generative: bool = False
    """Whether its probabilities are of the data itself, so that they depend on the vocabulary."""
    call_seconds: float | None = None

    @staticmethod
    def of(
        judgement: Judgement,
        metric: str | None,
        starts: Array,
        repeated: Bools,
        features: int,
        seconds: float,
    ) -> "Outcome":
        scored = judgement.scored
        return Outcome(
            *measured(judgement, starts, metric),
            measured(judgement, starts, "log_loss")[1],
            int(scored.sum()),
            int((scored & ~judgement.known).sum()),
            features,
            seconds,
            repeated=int(by_unit(scored, starts)[repeated].sum()),
            is_generative=judgement.predicted is None,
        )

    @staticmethod
    def pooled(folds: Sequence["Outcome"], groups: Array | None) -> "Outcome":
        """`groups` join those units of all the folds that are not independent, to be resampled as one."""
        sums, losses = Sums.stacked([x.sums for x in folds]), Sums.stacked([x.losses for x in folds])
        if groups is not None:
            _, firsts, rows = np.unique(groups, return_index=True, return_inverse=True)
            rows = np.argsort(np.argsort(firsts))[rows]
            sums, losses = sums.grouped(rows), losses.grouped(rows)
        return Outcome(
            folds[0].metric,
            sums,
            losses,
            sum(fold.examples for fold in folds),
            sum(fold.unknown for fold in folds),
            sum(fold.features for fold in folds) / len(folds),
            sum(fold.seconds for fold in folds),
            quick=any(fold.quick for fold in folds),
            fields=folds[0].fields,
            is_generative=folds[0].is_generative,
            call_seconds=min((x.call_seconds for x in folds if x.call_seconds is not None), default=None),
            repeated=sum(fold.repeated for fold in folds),
        )

    @property
    def figures(self) -> Floats:
        """The score and the log loss."""
        return self._figures(Sums.totals)

    def changes_from(self, base: "Outcome", seed: int) -> tuple[Change, Change]:
        """Of the score and of the log loss. Both outcomes are resampled with the same units."""
        with np.errstate(invalid="ignore"):  # Infinite log losses have no difference.
            differences = (self.figures - base.figures).tolist()
            lows = highs = [None, None]
            if self.sums.units >= _FEWEST_UNITS:
                resampled = self._resampled(seed) - base._resampled(seed)
                if self.quick:
                    centres = np.array(differences)[:, None]
                    resampled = centres + _QUICK_WIDENING * (resampled - centres)
                if np.isfinite(resampled[0]).all():
                    bounds = np.quantile(resampled, [0.025, 0.975], axis=1)
                    lows, highs = np.where(np.isfinite(bounds), bounds, None).tolist()  # type: ignore[call-overload]
        score, loss = map(_change, differences, lows, highs, (METRICS[self.metric].is_share, False))
        return score, loss

    def _resampled(self, seed: int) -> Floats:
        groups, draws = _draws(self.sums.units, seed)
        return self._figures(lambda sums: sums.grouped(groups).totals(draws))

    def _figures(self, totals: Callable[[Sums], Floats]) -> Floats:
        score, loss = METRICS[self.metric], METRICS["log_loss"]
        return np.array([score.figure(totals(self.sums)), loss.figure(totals(self.losses))])


@lru_cache(maxsize=1)
def _draws(units: int, seed: int) -> tuple[Array, Floats]:
    """Each unit's group, and how often each resample draws each group.

    Many units are pooled at random, which leaves the variance of a sum as it is and bounds the work.
    """
    random, size = np.random.default_rng(seed), min(units, _MOST_UNITS)
    drawn = random.integers(size, size=(_RESAMPLES, size)) + size * np.arange(_RESAMPLES)[:, None]
    counts = np.bincount(drawn.ravel(), minlength=drawn.size).reshape(drawn.shape)
    return random.permutation(units) % size, counts.astype(np.float64)


def _change(difference: float, low: float | None, high: float | None, more_is_better: bool) -> Change:
    if math.isinf(difference):  # One model gave a held-out event no probability, which is not noise.
        rises = difference > 0
    elif low is None or high is None or low <= 0 <= high:
        return Change(difference, low, high, "unclear")
    else:
        rises = low > 0
    return Change(difference, low, high, "better" if rises == more_is_better else "worse")
