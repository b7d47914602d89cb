"""The contract of a selector."""

from copy import deepcopy
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from featurelang.extract import Candidates
from featurelang.model import Corpus, fit
from featurelang.plugin import Refit, Selector
from featurelang.runtime import FeaturelangError, owners_of
from featurelang.sparse import FeatureMatrix
from featurelang.testing import samples
from featurelang.testing.subject import Subject, close

_KEEP = "Return candidates.keep(mask), with a bool for each feature."


def check_selector(selector: Selector | str, spec: str | None = None, data: Any = None) -> None:
    """Checks what it selects for a classifier, and for a CRF unless it refuses that with an error.

    `spec` and `data` replace those two jobs with one of your own.
    """
    subject = Subject.of("select", selector, ("select",))
    if spec is not None:
        with subject.doing("on this spec"):
            _check_job(subject, spec, data)
        return
    with subject.doing("for a classifier"):
        first = _check_job(subject, samples.CLASSIFYING, samples.records())
    with subject.doing("for a CRF"):
        try:
            subject.train(samples.TAGGING + "model: crf", samples.sequences())
        except FeaturelangError:
            pass
        else:
            _check_job(subject, samples.TAGGING + "model: crf", samples.sequences())
    with subject.doing("when used again"):
        again = _check_job(subject, samples.CLASSIFYING, samples.records())
        hint = "Keep no state between calls, and fix any seed."
        subject.require(again == first, "the same candidates gave different features", hint)


def _check_job(subject: Subject, spec: str, data: Any) -> set[str]:
    corpus = Corpus.read(subject.recipe(spec), data)
    plan = corpus.task.plan
    assert plan.selector is not None
    watched = replace(plan, selector=_Watched(subject, plan.selector))
    model = fit(replace(corpus, task=replace(corpus.task, plan=watched)))
    subject.require(
        deepcopy(model).predict_proba(data) == model.predict_proba(data),
        "the model predicts differently once it has been saved and loaded",
    )
    return set(model.weights())


def _entries(matrix: FeatureMatrix) -> list[tuple[int, int, float]]:
    rows = owners_of(matrix.offsets)
    values = np.ones(len(rows)) if matrix.values is None else matrix.values
    return sorted(zip(rows.tolist(), matrix.attributes.tolist(), values.tolist(), strict=True))


def _content(candidates: Candidates) -> list[Any]:
    arrays = candidates.scales, candidates.template_of, candidates.labels.codes
    return [_entries(candidates.matrix), *(array.tolist() for array in arrays)]


@dataclass(frozen=True)
class _Watched:
    subject: Subject
    selector: Selector

    def select(self, candidates: Candidates, refit: Refit) -> Candidates:
        require, before = self.subject.require, _content(candidates)
        chosen = self.selector.select(candidates, refit)
        require(isinstance(chosen, Candidates), f"it returned a {type(chosen).__name__}", _KEEP)
        require(_content(candidates) == before, "it changed the candidates that it was given")
        size = len(chosen.features)
        require(size, "it kept no feature", "If nothing is left, raise a SpecError that says why.")
        require(
            len(chosen.scales) == len(chosen.template_of) == size, "its scales do not fit its features", _KEEP
        )
        same = _entries(chosen.matrix) == _entries(chosen.features.matrix(chosen.examples))
        require(same, "its matrix is not that of its features", _KEEP)
        require(close(chosen.labels.codes, candidates.labels.codes), "it changed the examples", _KEEP)
        return chosen
