"""The log-linear language model: a MEMM whose labels are the text itself, with an event for its end."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from featurelang.extract import Examples, FeatureSet, Learnt, TrainingExamples, codes_by_value, recoded
from featurelang.plugin import (
    END_OF_TEXT,
    UNKNOWN_WORD,
    Decoding,
    Evidence,
    LinearModel,
    Predictions,
    Task,
    TextScores,
)
from featurelang.runtime import Array, Codes, FeaturelangError, Floats, Offsets, Singles, require
from featurelang.table import Column, Table


def _events(
    tokens: Codes, starts: Offsets, labels: Sequence[str], learnt: Learnt, training: bool = False
) -> tuple[Examples, Column]:
    """Examples with a row for each token and one for each end."""
    events = Column(np.insert(tokens, starts[1:], labels.index(END_OF_TEXT)), labels)
    table = Table({}, len(events), starts + np.arange(len(starts)))
    examples = (TrainingExamples if training else Examples)(table, learnt)
    assert learnt.spec.label is not None
    examples.assume(learnt.spec.label, events)
    return examples, events


def with_end_events(task: Task) -> Task:
    labels = list(dict.fromkeys([*task.labels.values, END_OF_TEXT, UNKNOWN_WORD]))
    starts = np.unique(task.examples.starts)
    examples, events = _events(task.labels.codes, starts, labels, task.plan.learnt, training=True)
    weights = _event_weights(task.example_weights, starts)
    return replace(task, examples=examples, labels=events, example_weights=weights)


def _event_weights(weights: Floats | None, starts: Offsets) -> Floats | None:
    """An end weighs as much as the token before it."""
    return None if weights is None else np.insert(weights, starts[1:], weights[starts[1:] - 1])


class LinearLanguageModel(LinearModel):
    def __init__(self, features: FeatureSet, weights: Singles, learnt: Learnt) -> None:
        super().__init__(features, weights)
        self._learnt = learnt
        self._codes = codes_by_value(features.labels)
        require(END_OF_TEXT in self._codes and UNKNOWN_WORD in self._codes, "labels")

    def score_text(self, examples: Examples, tokens: Column) -> TextScores:
        extended, events = self._events(tokens, examples.starts)
        return TextScores(super().log_prob(extended, events.codes), events.codes == self._codes[UNKNOWN_WORD])

    def next_tokens(self, history: Sequence[str]) -> tuple[Sequence[str], Floats]:
        logs = self._log_probabilities(Column.of(history), np.array([0, len(history)]))
        probabilities = np.exp(logs[-1], dtype=np.float64)
        return self.labels, probabilities / probabilities.sum()

    def predict(self, examples: Examples, decoding: Decoding) -> Predictions:
        """The likeliest event at each row, given the true text before it."""
        if decoding.fixed is not None or decoding.forbidden is not None:
            raise FeaturelangError("a language model takes no fixed labels or forbidden pairs")
        assert self._learnt.spec.label is not None
        starts = examples.starts
        logs = self._log_probabilities(examples.column(self._learnt.spec.label), starts)
        logs = np.delete(logs, starts[1:] + np.arange(len(starts) - 1), axis=0)
        best = logs.argmax(axis=1).astype(np.int32)
        return Predictions(self.labels, best, np.exp(logs) if decoding.probabilities else None)

    def expectations(self, examples: Examples, labels: Codes, weights: Floats | None) -> tuple[Array, Array]:
        extended, events = self._events(Column(labels, self.labels), examples.starts)
        return super().expectations(extended, events.codes, _event_weights(weights, examples.starts))

    def explain_labels(
        self, examples: Examples, path: Codes, rows: Array, wanted: Codes | None
    ) -> Iterator[Sequence[Evidence]]:
        """A token is predicted from those before it alone."""
        known = np.where(path < 0, np.int32(self._codes[UNKNOWN_WORD]), path)
        return self._explainer.own_evidence(self._matrix(examples), examples.starts, known, rows, wanted)

    def _log_probabilities(self, tokens: Column, starts: Offsets) -> Singles:
        extended, events = self._events(tokens, starts)
        return self.scorer.log_probabilities(self.features.matrix(extended), events.codes, extended.starts)

    def _events(self, tokens: Column, starts: Offsets) -> tuple[Examples, Column]:
        codes = recoded(tokens, self._codes)
        return _events(
            np.where(codes < 0, np.int32(self._codes[UNKNOWN_WORD]), codes), starts, self.labels, self._learnt
        )
