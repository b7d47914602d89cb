"""Why a model predicted what it did."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from featurelang.extract import Examples, codes_by_value, recoded
from featurelang.language import fields_of
from featurelang.model import markup
from featurelang.model.corpus import labels_of
from featurelang.plugin import (
    UNKNOWN_WORD,
    Decoding,
    Evidence,
    Explainer,
    LanguageModel,
    Predictions,
    Predictor,
)
from featurelang.runtime import Array, FeaturelangError
from featurelang.table import Column, missing_column

_MOST_SHOWN = 20


@dataclass(frozen=True)
class Reason:
    feature: str
    score: float
    """What it adds to the predicted label."""
    margin: float
    """That, less what it adds to the rival."""


@dataclass(frozen=True)
class Explanation:
    where: str
    fields: dict[str, str]
    """The example's own values of the fields that the spec reads."""
    label: str
    probability: float
    rival: str
    """The true label if the prediction is wrong, and otherwise the runner-up."""
    rival_probability: float
    true: str | None
    reasons: Sequence[Reason]
    """The largest margins first, whichever their sign."""

    def _repr_html_(self) -> str:
        return markup.for_notebook(markup.explanation(self))


class Explanations(list[Explanation]):
    """A list that a notebook shows as its explanations."""

    def _repr_html_(self) -> str:
        more = f"<p>… and {len(self) - _MOST_SHOWN:,} more.</p>" if len(self) > _MOST_SHOWN else ""
        return markup.for_notebook("".join(map(markup.explanation, self[:_MOST_SHOWN])) + more)


def explain(
    predictor: Predictor, examples: Examples, decoding: Decoding, only_errors: bool
) -> Iterator[Explanation]:
    _explainer(predictor)
    predictions = predictor.predict(examples, decoding)
    rows = np.arange(examples.table.size)
    if only_errors:
        true = labels_of(examples)
        rows = np.flatnonzero(
            (true.codes >= 0) & (recoded(true, codes_by_value(predictor.labels)) != predictions.best)
        )
    return explain_rows(predictor, examples, predictions, rows)


def explain_rows(
    predictor: Predictor, examples: Examples, predictions: Predictions, rows: Array
) -> Iterator[Explanation]:
    explainer = _explainer(predictor)
    assert predictions.probabilities is not None
    table, spec, labels = examples.table, examples.learnt.spec, predictor.labels
    label_fields = fields_of(spec.label)
    true = labels_of(examples) if set(label_fields) <= table.columns.keys() else missing_column(table.size)
    codes = codes_by_value(labels)
    # A language model reads the text that is there, where a tagger reads its own predictions.
    is_text = isinstance(predictor, LanguageModel)
    path = recoded(true, codes) if is_text else predictions.best
    shown = {
        name: table.columns[name]
        for name in spec.fields
        if name in table.columns and name not in label_fields
    }
    for row, evidence in zip(rows.tolist(), explainer.explain(examples, path, rows), strict=True):
        best, probabilities = int(predictions.best[row]), predictions.probabilities[row]
        truth = true.values[true.codes[row]] if true.codes[row] >= 0 else None
        rival = UNKNOWN_WORD if is_text and truth not in codes else truth
        if rival is None or rival == labels[best]:
            others = probabilities.copy()
            others[best] = -1
            rival = labels[int(others.argmax())]
        yield Explanation(
            where=table.locate(row),
            fields={name: _text(column, row) for name, column in shown.items()},
            label=labels[best],
            probability=float(probabilities[best]),
            rival=rival,
            rival_probability=float(probabilities[codes[rival]]) if rival in codes else 0.0,
            true=truth,
            reasons=_reasons(evidence, labels[best], rival),
        )


def _explainer(predictor: Predictor) -> Explainer:
    if not isinstance(predictor, Explainer):
        raise FeaturelangError("this model has no features to explain its predictions by")
    return predictor


def _text(column: Column, row: int) -> str:
    first, end = (row, row + 1) if column.offsets is None else column.offsets[row : row + 2]
    values = Column(column.codes[first:end], column.values).decode()
    return " ".join([str(value) for value in values if value is not None])


def _reasons(evidence: Sequence[Evidence], label: str, rival: str) -> list[Reason]:
    reasons = [
        Reason(one.name, score := one.scores.get(label, 0.0), score - one.scores.get(rival, 0.0))
        for one in evidence
        if label in one.scores or rival in one.scores
    ]
    return sorted(reasons, key=lambda reason: -abs(reason.margin))
