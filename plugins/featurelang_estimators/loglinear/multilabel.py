"""Any number of labels for each example, by a logistic regression for each label."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Literal

import numpy as np

from featurelang.extract import Candidates, Examples
from featurelang.plugin import (
    Decoding,
    Fit,
    LinearFitter,
    LinearModel,
    ListPredictions,
    Plan,
    Predictions,
    Predictor,
    Task,
    require_classes,
    require_templates,
)
from featurelang.runtime import Codes, FeaturelangError, Floats, Singles, SpecError, State
from featurelang_estimators.loglinear.estimators import candidates_with


class Multilabel:
    """A classifier whose label is a list. It predicts each label whose probability is above `threshold`."""

    label_lists = True
    shardable = True
    offers = frozenset({"batches"})

    def __init__(self, threshold: float = 0.5, pairs: Literal["all", "seen"] = "all") -> None:
        if not 0 < threshold < 1:
            raise ValueError(f"threshold must be above 0 and below 1, not {threshold}")
        self._threshold, self._pairs = threshold, pairs

    @property
    def settings(self) -> Mapping[str, str | None]:
        return {"weight": None, "penalty": "l2", "optimizer": "lbfgs", "select": None}

    def check(self, plan: Plan) -> None:
        require_templates(plan, 0)
        if plan.schema.is_text:
            message = "running text has one next token, not a list of labels"
            raise SpecError(message, plan.spans.get("model"), "Write model: maxent.")

    def candidates(self, task: Task) -> Candidates:
        require_classes(task)
        return candidates_with(task, self._pairs)

    def fit(self, task: Task) -> Fit:
        if isinstance(task.start, OneAgainstRest):
            task = replace(task, start=task.start.linear)
        return LinearFitter(task).fit(
            self.candidates(task), lambda *fitted: OneAgainstRest(LinearModel(*fitted), self._threshold)
        )

    def restore(self, plan: Plan, state: State) -> Predictor:
        return OneAgainstRest(LinearModel.restore(plan, state), self._threshold)


class OneAgainstRest:
    """A linear model whose score for each label is the log-odds that the example has it."""

    def __init__(self, linear: LinearModel, threshold: float) -> None:
        self.linear, self.labels, self.weights = linear, linear.labels, linear.weights
        self.feature_names, self.state = linear.feature_names, linear.state
        self.explain, self.explain_labels = linear.explain, linear.explain_labels
        self._least_odds = np.log(threshold / (1 - threshold))

    def log_odds(self, examples: Examples) -> Singles:
        return self.linear.scores(examples)

    def predict(self, examples: Examples, decoding: Decoding) -> Predictions:
        if decoding.fixed is not None or decoding.forbidden is not None:
            raise FeaturelangError("a multilabel model takes no fixed or forbidden labels")
        odds = self.log_odds(examples)
        probabilities = np.exp(-np.logaddexp(0, -odds)) if decoding.probabilities else None
        best = odds.argmax(axis=1).astype(np.int32)
        return ListPredictions(self.labels, best, probabilities, chosen=odds > self._least_odds)

    def log_prob(self, examples: Examples, labels: Codes) -> Floats:
        odds = self.log_odds(examples)[np.arange(len(labels)), labels]
        return np.where(labels < 0, 0.0, -np.logaddexp(0, -odds, dtype=np.float64))
