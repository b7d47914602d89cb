"""The learning curve."""

import numpy as np

from featurelang.comparison.bench import Bench
from featurelang.comparison.results import Outcome
from featurelang.comparison.trial import Trial
from featurelang.model.recipe import Recipe
from featurelang.runtime import DataError, SpecError, as_step, notice
from featurelang.workbench.results import Curve, Point

_PARTS = (1, 2, 4, 8, 16)


def learning_curve(bench: Bench, recipe: Recipe, metric: str | None) -> Curve:
    """Held-out scores after training on nested samples, each twice the one before."""
    trial = bench.trial
    full = trial.outcome(bench.run(recipe), metric)
    sizes = [size for size in _PARTS if size <= np.count_nonzero(np.diff(trial.training.starts))]
    folds, points = trial.training.folds(sizes[-1], bench.whole), []
    for done, size in enumerate(sizes[:-1]):
        part = Trial(trial.training.take(folds < size), trial.held_out, trial.labels, trial.scheme)
        try:
            with as_step("Learning curve", done, len(sizes) - 1):
                points.append(_point(part, part.outcome(part.run(recipe), metric)))
        except (DataError, SpecError) as error:
            notice(f"{part.training.table.size:,} examples are too few: {error.message}")
    return Curve(full.metric, [*points, _point(trial, full)])


def _point(trial: Trial, outcome: Outcome) -> Point:
    score, log_loss = outcome.figures.tolist()
    return Point(trial.training.table.size, score, log_loss, outcome.unknown)
