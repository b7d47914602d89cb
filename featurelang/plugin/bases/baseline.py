"""Warning of a classifier that fits its training data worse than always guessing the commonest label."""

import math
from functools import partial

from featurelang.extract import Candidates, FeatureSet
from featurelang.plugin.bases.centring import has_bias
from featurelang.plugin.bases.map_reduce import reduce_task
from featurelang.plugin.bases.minimizing import Trained
from featurelang.plugin.bases.tasks import label_totals
from featurelang.plugin.contracts.estimators import Task
from featurelang.runtime import Array, warn
from featurelang.sparse import FeatureMatrix, Scorer


def warn_if_below_baseline(task: Task, candidates: Candidates, trained: Trained) -> None:
    features, counts = candidates.features, label_totals(task)
    total, commonest = counts.sum(), counts.max(initial=0)
    # Every error costs at least log 2, so a low loss spares a pass over the data.
    if trained.loss / math.log(2) <= total - commonest:
        return
    matrix = None if task.examples.shards else candidates.matrix
    right = reduce_task(task, partial(_right_answers, features, matrix, trained.weights), math.fsum)
    if right < commonest * (1 - 1e-9):
        message = (
            f"the model gets {right / total:.1%} of its training examples right, and always guessing "
            f'"{features.labels[int(counts.argmax())]}" would get {commonest / total:.1%}'
        )
        hint = "Add a line `bias`, from which it learns how common each label is."
        warn(message, hint="Its features say little about the label." if has_bias(features) else hint)


def _right_answers(features: FeatureSet, matrix: FeatureMatrix | None, weights: Array, task: Task) -> float:
    matrix = features.matrix(task.examples) if matrix is None else matrix
    best = Scorer(features.layout, weights).state_scores(matrix).argmax(axis=1)
    right = best == task.labels.codes
    return float(right.sum() if task.example_weights is None else task.example_weights[right].sum())
