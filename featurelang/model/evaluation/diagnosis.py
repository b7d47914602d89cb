"""Where a model goes wrong on labelled data."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from featurelang.extract import codes_by_value, recoded
from featurelang.model.abstaining import confidence_of
from featurelang.model.evaluation.decisions import Decisions
from featurelang.model.evaluation.explaining import (
    RowPredictor,
    explain_decisions,
    explain_in_parts,
    explain_rows,
)
from featurelang.model.evaluation.explanation import Explanation
from featurelang.model.evaluation.judgement import Judgement, judge
from featurelang.model.evaluation.span_errors import SpanError, span_errors
from featurelang.model.fitted import Fitted
from featurelang.plugin import END_OF_TEXT, Predictions
from featurelang.runtime import Array, cached_property
from featurelang.table import Column, Table

_NEIGHBOURS = 5
_CALIBRATION_BINS = 10
_NONE = "(none)"


@dataclass(frozen=True)
class Mistake:
    """A wrong prediction or, from a language model, a token that it found unlikely."""

    row: int
    where: str
    before: str
    text: str
    after: str
    true: str
    predicted: str | None
    probability: float
    """Of what was predicted. For a language model, of the token."""
    kind: str | None = None
    """For a span, how it is wrong. Its `row` and `probability` are those of its surest wrong token."""
    span_types: tuple[str, ...] = ()
    """The true and predicted ones."""


@dataclass(frozen=True)
class Bin:
    """The predictions made with about the same probability."""

    examples: int
    probability: float
    accuracy: float


def inputs_in_data_order(model: Fitted) -> list[str]:
    return [name for name in model.recipe.fields or model.inputs if name in model.inputs]


@dataclass(frozen=True, eq=False)
class Diagnosis:
    model: Fitted
    table: Table

    @cached_property
    def judgement(self) -> Judgement:
        return judge(self.model, self.table)

    @cached_property
    def confusions(self) -> Counter[tuple[str, str]]:
        """How often each true label got each prediction."""
        true, predicted = self.judgement.true, self.judgement.predicted
        if predicted is None:
            return Counter()
        pairs = true.codes.astype(np.int64) * len(predicted.values) + predicted.codes
        found, counts = np.unique(pairs[true.codes >= 0], return_counts=True)
        listed = zip(*np.divmod(found, len(predicted.values)), counts.tolist(), strict=True)
        return Counter({(true.values[a], predicted.values[b]): count for a, b, count in listed})

    def calibration(self) -> list[Bin]:
        if self.judgement.predicted is None:
            return []
        labelled = self.judgement.true.codes >= 0
        return _bins(self._confidence[labelled], self.judgement.correct[labelled])

    def mistakes(self, count: int | None) -> list[Mistake]:
        """The worst first: those that the model was surest of, or the least likely known tokens."""
        judgement = self.judgement
        if judgement.predicted is None:
            events = np.flatnonzero(judgement.known)
            worst = events[np.argsort(judgement.log_probs[events], kind="stable")[:count]]
            return list(map(self._surprise, worst.tolist()))
        wrong = np.flatnonzero(~judgement.correct & (judgement.true.codes >= 0))
        # The true label's probability still ranks errors whose own has rounded to 1.
        codes = recoded(judgement.true, codes_by_value(self.model.labels))[wrong]
        truth = np.where(codes < 0, 0, self._probabilities[wrong, codes])
        worst = wrong[np.lexsort((truth, -self._confidence[wrong]))[:count]]
        return list(map(self._mistake, worst.tolist()))

    def span_mistakes(self) -> list[Mistake] | None:
        """All the errors by span, the surest first. None unless the labels mark spans."""
        if (spans := self.judgement.spans) is None:
            return None
        return sorted(map(self._span_mistake, span_errors(*spans)), key=lambda one: -one.probability)

    def explanations(self, mistakes: Sequence[Mistake]) -> list[Explanation]:
        rows = np.array([mistake.row for mistake in mistakes], np.int64)
        if isinstance(self.model.predictor, RowPredictor):
            return list(explain_in_parts(self.model.predictor, self.judgement.examples, rows))
        return list(explain_rows(self.model.predictor, self.judgement.examples, self._predictions, rows))

    @cached_property
    def _predictions(self) -> Predictions:
        decoding = replace(self.model.constrainer.default, probabilities=True)
        return self.model.predictor.predict(self.judgement.examples, decoding)

    @property
    def _probabilities(self) -> Array:
        assert self._predictions.probabilities is not None
        return self._predictions.probabilities

    @cached_property
    def _confidence(self) -> Array:
        return confidence_of(self._predictions)

    def _mistake(self, row: int) -> Mistake:
        true, probability = self.judgement.true, float(self._confidence[row])
        labels = true.values[true.codes[row]], self.model.labels[self._predictions.best[row]]
        return Mistake(row, self.table.locate(row), *self._in_context(row, row + 1), *labels, probability)

    def _span_mistake(self, error: SpanError) -> Mistake:
        spans = [error.true, *error.predicted] if error.true else error.predicted
        rows = np.arange(min(x.begin for x in spans), max(x.end for x in spans))
        row = int(rows[np.argmax(self._confidence[rows] - self.judgement.correct[rows])])
        predicted = ", ".join(
            f"{x.type} [{self._in_context(x.begin, x.end)[1]}]" if error.kind == "wrong edges" else x.type
            for x in error.predicted
        )
        return Mistake(
            row,
            self.table.locate(row),
            *self._in_context(spans[0].begin, spans[0].end),
            error.true.type if error.true else "",
            predicted,
            float(self._confidence[row]),
            error.kind,
            tuple(x.type for x in spans),
        )

    def _in_context(self, begin: int, end: int) -> tuple[str, str, str]:
        """What is before these rows in their sequence, the rows themselves, and what is after."""
        table, fields = self.table, self._fields
        if not fields or table.starts is None or not self.model.request.whole_sequences:
            return "", " ".join(self._spelled(fields, row) for row in range(begin, end)), ""
        sequence = int(np.searchsorted(table.starts, begin, side="right")) - 1
        first, last = table.starts[sequence : sequence + 2].tolist()
        column = table.columns[fields[0]]
        before = _text(column, max(first, begin - _NEIGHBOURS), begin)
        return before, _text(column, begin, end), _text(column, end, min(last, end + _NEIGHBOURS))

    @cached_property
    def _fields(self) -> list[str]:
        return [name for name in inputs_in_data_order(self.model) if name in self.table.columns]

    def _spelled(self, fields: Sequence[str], row: int) -> str:
        values = {name: _text(self.table.columns[name], row, row + 1) for name in fields}
        return " ".join(value if len(fields) == 1 else f"{name}={value}" for name, value in values.items())

    def _surprise(self, event: int) -> Mistake:
        tokens, starts = self.judgement.true, self.judgement.examples.starts
        probability = float(np.exp(np.float64(self.judgement.log_probs[event])))
        if len(self.judgement.log_probs) == self.table.size:  # A joint model's events are whole examples.
            cell = self._spelled(inputs_in_data_order(self.model), event)
            return Mistake(event, self.table.locate(event), "", cell, "", cell, None, probability)
        sequence = int(np.searchsorted(starts + np.arange(len(starts)), event, side="right")) - 1
        row, (first, end) = event - sequence, starts[sequence : sequence + 2].tolist()
        separator = self.model.recipe.reader.schema.text_separator
        between = " " if separator is None else separator
        token = END_OF_TEXT if row == end else _text(tokens, row, row + 1)
        before = _text(tokens, max(first, row - _NEIGHBOURS), row, between)
        after = _text(tokens, row + 1, min(end, row + 1 + _NEIGHBOURS), between)
        row = min(row, end - 1)
        return Mistake(row, self.table.locate(row), before, token, after, token, None, probability)


class _ListDiagnosis(Diagnosis):
    """Under a multilabel model a mistake is one label that is missed, or is given wrongly."""

    @cached_property
    def _decisions(self) -> Decisions:
        assert self.judgement.decisions is not None
        return self.judgement.decisions

    @cached_property
    def confusions(self) -> Counter[tuple[str, str]]:
        made = self._decisions
        rows, codes = np.nonzero(made.true | made.wrong)
        return Counter(map(self._verdict, rows.tolist(), codes.tolist()))

    def calibration(self) -> list[Bin]:
        made = self._decisions
        return _bins(*(grid[made.labelled, : made.known].ravel() for grid in (made.probabilities, made.true)))

    def mistakes(self, count: int | None) -> list[Mistake]:
        made, found = self._decisions, []
        rows, codes = np.nonzero(made.wrong)
        order = np.argsort(-np.abs(made.log_odds[rows, codes]), kind="stable")[:count]
        for row, code in zip(rows[order].tolist(), codes[order].tolist(), strict=True):
            (true, predicted), share = self._verdict(row, code), float(made.probabilities[row, code])
            share = share if made.chosen[row, code] else 1 - share
            found.append(replace(self._mistake(row), true=true, predicted=predicted, probability=share))
        return found

    def explanations(self, mistakes: Sequence[Mistake]) -> list[Explanation]:
        made = self._decisions
        places = [
            (x.row, made.labels.index(str(x.predicted if x.true == _NONE else x.true))) for x in mistakes
        ]
        rows, codes = np.array(places, np.int64).reshape(-1, 2).T
        return list(explain_decisions(self.model.predictor, self.judgement.examples, made, rows, codes))

    def _verdict(self, row: int, code: int) -> tuple[str, str]:
        """The truth and the prediction."""
        made, name = self._decisions, self._decisions.labels[code]
        return name if made.true[row, code] else _NONE, name if made.chosen[row, code] else _NONE


def diagnose(model: Fitted, table: Table) -> Diagnosis:
    return (_ListDiagnosis if model.recipe.spec.label_lists else Diagnosis)(model, table)


def _bins(sure: Array, correct: Array) -> list[Bin]:
    bins = np.minimum(sure * _CALIBRATION_BINS, _CALIBRATION_BINS - 1).astype(np.int64)
    totals = zip(*(np.bincount(bins, terms).tolist() for terms in (None, sure, correct)), strict=True)
    return [Bin(size, stated / size, right / size) for size, stated, right in totals if size]


def _text(column: Column, first: int, end: int, between: str = " ") -> str:
    return between.join(str(x) for x in column.take(np.arange(first, end)).decode() if x is not None)
