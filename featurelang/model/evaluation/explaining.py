"""Working out why a model predicted what it did."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import pairwise
from typing import Any, Protocol, cast, runtime_checkable

import numpy as np

from featurelang.extract import Examples, codes_by_value, recoded
from featurelang.language import fields_of
from featurelang.model.corpus import labels_of
from featurelang.model.evaluation.decisions import Decisions
from featurelang.model.evaluation.explanation import Explanation, Reason
from featurelang.plugin import (
    UNKNOWN_WORD,
    Decoding,
    Evidence,
    Explainer,
    LanguageModel,
    MultilabelPredictor,
    Predictions,
    Predictor,
    SparingExplainer,
)
from featurelang.plugin.contracts.teaching import ExplainingBySteps, Normalising
from featurelang.runtime import Array, Codes, FeaturelangError
from featurelang.table import Column, missing_column

_ROWS_AT_ONCE = 1024
_PROBABILITIES_AT_ONCE = 2**24


@runtime_checkable
class RowPredictor(Predictor, Protocol):
    """A language model with too many words to hold their probabilities at every row."""

    def predict_rows(self, examples: Examples, rows: Array) -> Predictions:
        """For these rows alone, with probabilities."""


def explain(
    predictor: Predictor, examples: Examples, decoding: Decoding, only_errors: bool
) -> Iterator[Explanation]:
    _explainer(predictor)
    if isinstance(predictor, MultilabelPredictor):
        return explain_lists(predictor, examples, only_errors)
    if isinstance(predictor, RowPredictor):
        found = explain_in_parts(predictor, examples, np.arange(examples.table.size))
        return (x for x in found if not only_errors or x.true != x.label)
    predictions = predictor.predict(examples, decoding)
    rows = np.arange(examples.table.size)
    if only_errors:
        true = labels_of(examples)
        rows = np.flatnonzero(
            (true.codes >= 0) & (recoded(true, codes_by_value(predictor.labels)) != predictions.best)
        )
    found = explain_rows(predictor, examples, predictions, rows)
    is_scored = isinstance(predictor, Normalising) and len(rows) and not isinstance(predictor, LanguageModel)
    if not (parts := is_scored and cast(Normalising, predictor).normalisation(examples, decoding)):
        return found
    (scores, totals), labels = parts, predictor.labels
    return (
        replace(
            x, scores=dict(zip(labels, scores[row].tolist(), strict=True)), log_normaliser=float(totals[row])
        )
        for row, x in zip(rows.tolist(), found, strict=True)
    )


def explain_in_parts(predictor: RowPredictor, examples: Examples, rows: Array) -> Iterator[Explanation]:
    size = min(_ROWS_AT_ONCE, _PROBABILITIES_AT_ONCE // len(predictor.labels) + 1)
    for first in range(0, len(rows), size):
        own = rows[first : first + size]
        predictions = predictor.predict_rows(examples, own)
        yield from explain_rows(predictor, examples, predictions, own, np.arange(len(own)))


def explain_rows(
    predictor: Predictor,
    examples: Examples,
    predictions: Predictions,
    rows: Array,
    places: Array | None = None,
) -> Iterator[Explanation]:
    """`places` says where the rows are in `predictions`, if those are not of every row."""
    places = rows if places is None else places
    explainer = _explainer(predictor)
    assert predictions.probabilities is not None
    table, labels, true, shown = examples.table, predictor.labels, _given_labels(examples), _shown(examples)
    codes = codes_by_value(labels)
    # A language model reads the text that is there, where a tagger reads its own predictions.
    is_text = isinstance(predictor, LanguageModel)
    backs_off = isinstance(predictor, ExplainingBySteps) and predictor.backs_off
    path = recoded(true, codes) if is_text else predictions.best
    truths = Column(true.codes[rows], true.values)
    rivals = _rivals(predictions, places, truths, codes, codes.get(UNKNOWN_WORD, -1) if is_text else -1)
    compared = np.stack([predictions.best[places], rivals], axis=1)
    evidence = _evidence(explainer, examples, path, rows, compared)
    for part in (slice(first, first + _ROWS_AT_ONCE) for first in range(0, len(rows), _ROWS_AT_ONCE)):
        own, pairs = rows[part], compared[part]
        shares = np.where(pairs < 0, 0.0, predictions.probabilities[places[part, None], pairs]).tolist()
        texts = {name: _texts(column, own) for name, column in shown.items()}
        given = Column(truths.codes[part], truths.values).decode()
        for at, (row, (best, other), truth) in enumerate(
            zip(own.tolist(), pairs.tolist(), given, strict=True)
        ):
            rival = labels[other] if other >= 0 else UNKNOWN_WORD if is_text else str(truth)
            found = next(evidence)
            yield Explanation(
                where=table.locate(row),
                fields={name: listed[at] for name, listed in texts.items()},
                label=labels[best],
                probability=shares[at][0],
                rival=rival,
                rival_probability=shares[at][1],
                true=None if truth is None else str(truth),
                reasons=_reasons(found, labels[best], rival),
                steps={word: _steps(found, word) for word in (labels[best], rival)} if backs_off else None,
            )


def explain_lists(
    predictor: Any, examples: Examples, only_errors: bool, label: str | None = None
) -> Iterator[Explanation]:
    """For `label`, or else for each that is predicted or true, or for an example with none its likeliest."""
    decisions = Decisions.of(predictor, examples, _given_labels(examples))
    wanted = decisions.chosen | decisions.true
    idle = np.flatnonzero(~wanted.any(axis=1))
    wanted[idle, decisions.log_odds[idle].argmax(axis=1)] = True
    if label is not None:
        wanted[:] = [name == label for name in decisions.labels]
    rows, codes = np.nonzero(wanted & decisions.wrong if only_errors else wanted)
    return explain_decisions(predictor, examples, decisions, rows, codes)


def explain_decisions(
    predictor: Predictor, examples: Examples, decisions: Decisions, rows: Array, codes: Array
) -> Iterator[Explanation]:
    """Why `rows[i]` got the label `codes[i]`, or did not. The rival of a label X is `not X`."""
    explainer, path = _explainer(predictor), np.zeros(examples.table.size, np.int32)
    wanted = np.where(codes < decisions.known, codes, -1).astype(np.int32)[:, None]
    evidence = _evidence(explainer, examples, path, rows, wanted)
    shown = _shown(examples)
    for row, code, own in zip(rows.tolist(), codes.tolist(), evidence, strict=True):
        name, share = decisions.labels[code], float(decisions.probabilities[row, code])
        sides, chosen = [(f"not {name}", 1 - share), (name, share)], int(decisions.chosen[row, code])
        yield Explanation(
            examples.table.locate(row),
            {field: _texts(column, np.array([row]))[0] for field, column in shown.items()},
            *sides[chosen],
            *sides[1 - chosen],
            sides[int(decisions.true[row, code])][0] if decisions.labelled[row] else None,
            _reasons(own, sides[chosen][0], sides[1 - chosen][0]),
        )


def _given_labels(examples: Examples) -> Column:
    table, label = examples.table, examples.learnt.spec.label
    return (
        labels_of(examples) if set(fields_of(label)) <= table.columns.keys() else missing_column(table.size)
    )


def _shown(examples: Examples) -> dict[str, Column]:
    """The fields that the spec predicts from."""
    columns, spec = examples.table.columns, examples.learnt.spec
    return {
        name: columns[name] for name in spec.fields if name in columns and name not in fields_of(spec.label)
    }


def _rivals(
    predictions: Predictions, rows: Array, truths: Column, codes: Mapping[Any, int], unknown: int
) -> Codes:
    """The true label, `unknown` if the model lacks it, or the runner-up if there is no other truth."""
    assert predictions.probabilities is not None
    best, true, others = predictions.best[rows], recoded(truths, codes), predictions.probabilities[rows]
    others[np.arange(len(rows)), best] = -1
    true = np.where(true < 0, unknown, true)
    is_wrong = (true != best) & ((truths.codes >= 0) | (unknown >= 0))
    return np.where(is_wrong, true, others.argmax(axis=1)).astype(np.int32)


def _explainer(predictor: Predictor) -> Explainer:
    if not isinstance(predictor, Explainer):
        raise FeaturelangError("this model has no features to explain its predictions by")
    return predictor


def _evidence(
    explainer: Explainer, examples: Examples, path: Codes, rows: Array, wanted: Codes
) -> Iterator[Sequence[Evidence]]:
    if isinstance(explainer, SparingExplainer):
        return iter(explainer.explain_labels(examples, path, rows, wanted))
    return iter(explainer.explain(examples, path, rows))


def _texts(column: Column, rows: Array) -> list[str]:
    taken = column.take(rows)
    values = Column(taken.codes, taken.values).decode()
    bounds = range(len(rows) + 1) if taken.offsets is None else taken.offsets.tolist()
    return [" ".join([str(x) for x in values[start:end] if x is not None]) for start, end in pairwise(bounds)]


def _steps(evidence: Sequence[Evidence], word: str) -> dict[str, float]:
    return {name: scores[word] for name, scores in evidence if word in scores}


def _reasons(evidence: Sequence[Evidence], label: str, rival: str) -> list[Reason]:

    reasons = [
        Reason(name, score := scores.get(label, 0.0), score - scores.get(rival, 0.0))
        for name, scores in evidence
        if label in scores or rival in scores
    ]
    return sorted(reasons, key=lambda reason: -abs(reason.margin))
