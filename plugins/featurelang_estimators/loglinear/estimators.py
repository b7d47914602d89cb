"""The conditional log-linear estimators."""

from collections.abc import Mapping
from pathlib import Path
from typing import BinaryIO, Literal

import numpy as np

from featurelang.extract import Candidates, FeatureSet, Pairs, TooManyWeightsError
from featurelang.language import Spec
from featurelang.plugin import (
    AttributeWeights,
    Decoding,
    Fit,
    LinearFitter,
    LinearModel,
    Plan,
    Predictor,
    TagDictionary,
    Task,
    Templates,
    find_candidates,
    history_depth,
    is_online,
    map_task,
    reduce_task,
    require_classes,
    require_templates,
)
from featurelang.runtime import DataError, Singles, SpecError, State, notice
from featurelang.sparse import WIDEST_BEAM
from featurelang_estimators.crfsuite import conversion
from featurelang_estimators.loglinear.language_model import LinearLanguageModel, with_end_events

_MANY_WORDS = 2000
_LEAST_THRESHOLD = 0.001
"""It bounds how many spans may cover a token."""


def candidates_with(task: Task, pairs: Pairs) -> Candidates:
    try:
        return find_candidates(task, pairs)
    except TooManyWeightsError as error:
        if pairs == "all":
            error.hint = "Use pairs=seen on the model, or templates with fewer values."
        raise


class _LogLinear:
    chain = False
    shardable = True

    def __init__(
        self,
        pairs: Pairs | None = None,
        beam: int = 10,
        dictionary: Templates = (),
        dictionary_cutoff: int = 5,
        threshold: float | None = None,
    ) -> None:
        if not 1 <= beam <= WIDEST_BEAM:
            raise ValueError(f"beam must be from 1 to {WIDEST_BEAM}")
        if len(dictionary) > 1 or any(key.label_offsets or key.valued for key in dictionary):
            raise ValueError("dictionary must be one expression of the input, such as dictionary=word")
        if dictionary_cutoff < 1:
            raise ValueError("dictionary_cutoff must be at least 1")
        if threshold is not None and not _LEAST_THRESHOLD <= threshold <= 1:
            raise ValueError(f"threshold must be from {_LEAST_THRESHOLD} to 1")
        self.span_threshold = threshold
        self._pairs, self._beam = pairs, beam
        self._dictionary, self._dictionary_cutoff = dictionary, dictionary_cutoff

    @property
    def settings(self) -> Mapping[str, str | None]:
        return {"weight": None, "penalty": "l2", "optimizer": "lbfgs", "select": None}

    def check(self, plan: Plan) -> None:
        require_templates(plan, 1 if self.chain else None)
        if plan.schema.is_text and (self.chain or self._dictionary):
            message = "a language model is normalised token by token, with no dictionary"
            raise SpecError(message, plan.spans.get("model"), "Write model: maxent.")
        if plan.schema.is_text and is_online(plan.optimizer):
            message = (
                "a language model needs fitted probabilities, and an online trainer fits only the labels"
            )
            raise SpecError(message, plan.spans.get("optimizer"), "Write optimizer: lbfgs or optimizer: sgd.")

    def candidates(self, task: Task) -> Candidates:
        return self._candidates(self._prepared(task))

    def fit(self, task: Task) -> Fit:
        task = self._prepared(task)
        dictionary = None
        for key in self._dictionary:
            dictionary = TagDictionary.learn(key, task, self._dictionary_cutoff)
        try:
            return LinearFitter(task, self.chain).fit(
                self._candidates(task),
                lambda features, weights: self._predictor(task.plan, features, weights, dictionary),
            )
        except MemoryError as error:
            seen = ", and so does pairs=seen on the model" * (self._pairs_of(task.plan) == "all")
            error.add_note(f"select: cutoff(2) keeps fewer features{seen}.")
            raise

    def restore(self, plan: Plan, state: State) -> Predictor:
        key = next(iter(self._dictionary), None)
        model = LinearModel.restore(plan, state, self.chain, self._beam, key, self.span_threshold)
        return (
            LinearLanguageModel(model.features, model.weights, plan.learnt) if plan.schema.is_text else model
        )

    def _prepared(self, task: Task) -> Task:
        if task.plan.schema.is_text:
            if len(task.labels.values) > _MANY_WORDS:
                notice(
                    f"maxent is slow on {len(task.labels.values):,} words. model: loglinear is made for them."
                )
            return map_task(task, with_end_events)
        require_classes(task)
        if self.chain and task.examples.table.starts is None:
            raise _no_sequences(task.plan)
        if not self.chain and history_depth(task.plan.spec):
            reduce_task(task, _require_history, lambda _: None)
        return task

    def _pairs_of(self, plan: Plan) -> Pairs:
        return self._pairs or ("seen" if history_depth(plan.spec) else "all")

    def _candidates(self, task: Task) -> Candidates:
        return candidates_with(task, self._pairs_of(task.plan))

    def _predictor(
        self, plan: Plan, features: FeatureSet, weights: Singles, dictionary: TagDictionary | None
    ) -> Predictor:
        if plan.schema.is_text:
            return LinearLanguageModel(features, weights, plan.learnt)
        return LinearModel(features, weights, self.chain, self._beam, dictionary, self.span_threshold)


def _require_history(task: Task) -> None:
    for row in np.flatnonzero(task.labels.codes < 0)[:1].tolist():
        message = "this label is missing, and maxent needs the true history"
        raise DataError(
            message, task.examples.table.locate(row), "model: crf learns from partly labelled data."
        )


def _no_sequences(plan: Plan) -> SpecError:
    hint = "Name the field that marks them, as in data: csv(by=sentence), or write model: maxent."
    return SpecError("a CRF labels sequences, and this data has none", plan.spans.get("model"), hint)


class Maxent(_LogLinear):
    """A maximum-entropy classifier. With label history it is a MEMM, and on running text a language model."""

    offers = frozenset({"batches", "feature sums", "labellings"})


class Crf(_LogLinear):
    """A linear-chain conditional random field."""

    chain = True
    reads_sequences = True
    extension = conversion.EXTENSION
    offers = frozenset({"batches", "labellings"})

    def __init__(
        self,
        pairs: Literal["all", "seen"] | None = None,
        dictionary: Templates = (),
        dictionary_cutoff: int = 5,
        threshold: float | None = None,
    ) -> None:
        super().__init__(pairs, 1, dictionary, dictionary_cutoff, threshold)

    def check(self, plan: Plan) -> None:
        super().check(plan)
        if plan.schema.fields is not None and not plan.schema.sequences:
            raise _no_sequences(plan)

    @staticmethod
    def recognises(path: Path) -> bool:
        return conversion.is_crfsuite(path)

    @staticmethod
    def import_model(path: Path) -> tuple[str, Predictor]:
        return conversion.SPEC, conversion.read_crfsuite(path)

    def check_export(self, spec: Spec) -> None:
        if self._dictionary:
            raise SpecError("a CRFsuite model cannot have a tag dictionary", hint="Remove dictionary=.")
        if self.span_threshold is not None:
            raise SpecError("a CRFsuite model cannot have a span threshold", hint="Remove threshold=.")
        AttributeWeights.check(spec)

    def export_model(self, predictor: Predictor, decoding: Decoding, file: BinaryIO) -> None:
        assert isinstance(predictor, LinearModel)
        file.write(conversion.crfsuite_bytes(AttributeWeights.of(predictor), decoding.forbidden))
