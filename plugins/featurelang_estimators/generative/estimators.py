"""Naive Bayes and the hidden Markov model: smoothed counts, decoded as a log-linear model is."""

from collections import Counter
from collections.abc import Mapping
from typing import Any

import numpy as np

from featurelang.extract import (
    Candidates,
    Examples,
    FeatureSet,
    discover_features,
    group_templates,
    has_values,
    most_weights,
    restore_features,
)
from featurelang.language import Expr, Label
from featurelang.plugin import (
    Fit,
    LinearModel,
    Plan,
    Predictor,
    TableKind,
    Task,
    check_smoother,
    find_candidates,
    require_classes,
    require_templates,
    smooth_counts,
)
from featurelang.runtime import (
    Array,
    Codes,
    DataError,
    FeaturelangError,
    Floats,
    LimitError,
    Singles,
    SpecError,
    State,
    checked_array,
    owners_of,
    progress,
    require,
)
from featurelang.sparse import Constraints, Hits, count_pairs, history_symbols
from featurelang_estimators.generative.emissions import (
    Emissions,
    Extras,
    every_hit,
    extra_hits,
    is_test,
    template_text,
)

# Under mle an event can be impossible for every label. A finite log still ranks the labels.
_LOG_ZERO = -80.0


class GenerativeModel(LinearModel):
    features: Emissions

    def strengths(self) -> Array:
        """p·log(p / the mean of p over the labels): high where an event is common and marks its label."""
        logs = self.weights.reshape(-1, len(self.labels))
        shares = np.exp(logs)
        return np.ravel(shares * (logs - np.log(shares.mean(axis=1, keepdims=True))))

    def log_joint(self, examples: Examples, labels: Codes | None) -> Floats:
        if not self._chain:
            hint = "Under naive Bayes, the scores that explain gives are log p(label, example)."
            raise FeaturelangError("this model has no sequences", hint=hint)
        return self._decoder.marginals(self._matrix(examples), examples.starts, Constraints(fixed=labels))[1]

    def weights_for(self, features: FeatureSet) -> Singles:
        return self.features.as_log_linear(self.weights.reshape(-1, len(self.labels)), features)

    def state(self) -> State:
        return {**super().state(), "extras": list(map(list, self.features.extras))}


class _Generative:
    reads_sequences = False
    _smoother = "laplace"

    @property
    def settings(self) -> Mapping[str, str | None]:
        return {"weight": None, "smoother": self._smoother}

    def check(self, plan: Plan) -> None:
        require_templates(plan, int(self.reads_sequences))
        if plan.schema.is_text:
            hint = "For a language model write model: ngram or model: maxent."
            raise SpecError(
                "this model labels examples, and running text has no labels", plan.spans.get("model"), hint
            )
        if plan.spec.label is not None:
            _emitted(plan)
        assert plan.smoother is not None
        check_smoother(plan.smoother, TableKind(2), plan.spans.get("smoother"))

    def fit(self, task: Task) -> Fit:
        model, details = self._model(task, _values(task).features)
        return Fit(model, features=len(model.weights), details=details)

    def count_features(self, task: Task) -> tuple[list[int], int]:
        """The prior belongs to no template, and neither do transitions that the spec does not list."""
        find_candidates(task, "seen")  # For its warnings about the templates.
        found = _values(task)
        features = self._model(task, found.features)[0].features
        firsts = dict(zip(map(id, found.features.blocks), found.features.first_weights, strict=False))
        events: Counter[Expr] = Counter()
        for block, extras in zip(features.blocks, features.extras, strict=True):
            askers = found.template_of[firsts[id(block)] + block.row_starts[:-1]]
            for number, values in zip(*np.unique(askers, return_counts=True), strict=True):
                events[found.templates[number]] += int(values)
            events[found.templates[askers.min()]] += sum(extras)
        labels, templates = len(features.labels), (x.expression for x in task.plan.spec.templates)
        rows = [labels + 1 if -1 in template.label_offsets else events[template] for template in templates]
        return [count * labels for count in rows], len(features)

    def _model(self, task: Task, found: FeatureSet) -> tuple[GenerativeModel, dict[str, Any]]:
        """Also returns what the smoother estimated."""
        if found.first_attributes[-1] * len(found.labels) > most_weights():
            raise LimitError("the spec has more values for each label than this machine's memory holds")
        counter = _Counter(task, self.reads_sequences)
        blocks, extras, tables = [], [], []
        for number, block in enumerate(found.blocks):
            progress("Counting", number, len(found.blocks))
            if len(block) and (emission := counter.emission(found, number)):
                blocks.append(block)
                extras.append(emission[0])
                tables.append(emission[1])
        tables.append(counter.transitions() if self.reads_sequences else counter.prior())
        weights = np.maximum(np.concatenate(tables, dtype=np.float32).ravel(), _LOG_ZERO)
        features = self._features(task.plan, FeatureSet(found.labels, blocks), extras)
        return GenerativeModel(features, weights, self.reads_sequences), counter.details

    def restore(self, plan: Plan, state: State) -> Predictor:
        values = restore_features(plan.learnt, state["features"])
        for block in values.blocks:
            require(block.side.is_direct and not block.side.depth and block.family.inputs, "emissions")
            require(len(block.row_keys) == len(block.inputs), "emissions")
        features = self._features(plan, values, [Extras(*map(bool, own)) for own in state["extras"]])
        weights = checked_array(state, "weights", np.float32, (len(features),), (_LOG_ZERO, 1))
        return GenerativeModel(features, weights, self.reads_sequences)

    def _features(self, plan: Plan, values: FeatureSet, extras: list[Extras]) -> Emissions:
        assert plan.spec.label is not None
        return Emissions(values, extras, plan.spec.label, self.reads_sequences)


class NaiveBayes(_Generative):
    """A classifier in which the label emits each template's values independently."""


class Hmm(_Generative):
    """A hidden Markov model: each label follows the one before, and emits each template's values."""

    reads_sequences = True
    _smoother = "witten_bell"

    def check(self, plan: Plan) -> None:
        super().check(plan)
        if plan.schema.fields is not None and not plan.schema.sequences:
            raise SpecError("an HMM labels sequences, and this data has none", plan.spans.get("model"))


def _values(task: Task) -> Candidates:
    require_classes(task)
    return discover_features(task.examples, _emitted(task.plan), task.labels, "seen")


def _emitted(plan: Plan) -> list[Expr]:
    """The templates that read the input. The prior and the transitions are always there."""
    templates, emitted = plan.spec.templates, []
    for group in group_templates([template.expression for template in templates], plan.spec.label):
        own = [templates[number] for numbers in group.templates.values() for number in numbers]
        family = group.family
        if not own or (not family.inputs and all(isinstance(part, Label) for part in family.outputs)):
            continue
        if family.mixed_offsets or family.depth or not all(isinstance(x, Label) for x in family.outputs):
            hint = "Remove the label from it, or use model: maxent or model: crf."
            raise SpecError("a template here is emitted by the whole current label alone", own[0].span, hint)
        if any(part.valued for part in family.inputs) and not any(map(has_values, family.inputs)):
            hint = "Cut it into ranges with bins(…), or use model: maxent or model: crf."
            raise SpecError("this model counts values, and the template is only a number", own[0].span, hint)
        emitted += [template.expression for template in own]
    return emitted


class _Counter:
    """Turns the training examples into tables of log-probabilities, events by labels."""

    def __init__(self, task: Task, chain: bool) -> None:
        self._task = task
        self._labels, self._label_count = task.labels.codes, len(task.labels.values)
        self.details: dict[str, Any] = {}
        size = len(self._labels)
        units = np.unique(task.examples.starts) if chain else task.examples.units
        self._groups = owners_of(units)
        weights = np.ones(size) if task.example_weights is None else task.example_weights
        self._weights = (weights[units[self._groups]] if chain else weights) * (self._labels >= 0)

    def prior(self) -> Array:
        counts = np.bincount(np.maximum(self._labels, 0), self._weights, self._label_count)
        with np.errstate(divide="ignore"):
            return np.log([counts / counts.sum()])

    def transitions(self) -> Singles:
        before = history_symbols(self._labels, self._task.examples.starts, self._label_count, -1)
        rows = np.flatnonzero((before >= 0) & (self._weights > 0))
        shape = (self._label_count + 1, self._label_count)
        return self._smoothed(
            "transitions", rows, before[rows], self._labels[rows], self._weights[rows], shape
        )

    def emission(self, found: FeatureSet, number: int) -> tuple[Extras, Singles] | None:
        """None for a test that is always true, such as `bias`, which tells nothing."""
        block, examples = found.blocks[number], self._task.examples
        keys, known = every_hit(block, examples)
        if not (all_known := np.array_equal(keys, block.inputs.keys)):
            (known,) = found.hits(number, examples)
        if known.amounts is not None:
            for row in known.rows[(known.ids >= 0) & (known.amounts < 0)][:1]:
                message = f"{template_text(block)} is negative, so it cannot be a count"
                raise DataError(message, examples.table.locate(int(row)))
        named, other, nothing = map(self._events, (known, *extra_hits(block, known, examples, all_known)))
        if is_test(block) and not len(nothing[0]):
            return None
        # A bag's unknown elements are ignored, but a single value has to be something.
        single = known.offsets is None and not is_test(block)
        extras = Extras(single or bool(len(other[0])), (single or is_test(block)) and bool(len(nothing[0])))
        parts, bins = [named], len(block.inputs)
        for rows, ids, amounts in [other] * extras.other + [nothing] * extras.nothing:
            parts.append((rows, ids + bins, amounts))
            bins += 1
        rows, ids, amounts = map(np.concatenate, zip(*parts, strict=True))
        shape = (self._label_count, bins)
        return extras, self._smoothed(template_text(block), rows, self._labels[rows], ids, amounts, shape).T

    def _events(self, hits: Hits) -> tuple[Array, Array, Array]:
        """The row, the id and the weighted amount of each hit that counts."""
        rows = hits.rows
        amounts = self._weights[rows] * (1 if hits.amounts is None else hits.amounts)
        counted = (hits.ids >= 0) & (amounts > 0)
        return rows[counted], hits.ids[counted], amounts[counted]

    def _smoothed(
        self, name: str, rows: Array, conditions: Array, events: Array, amounts: Array, shape: tuple[int, int]
    ) -> Singles:
        """Conditions by events."""
        plan = self._task.plan
        assert plan.smoother is not None
        counts, words = count_pairs(conditions, events, amounts, shape, self._groups[rows])
        pairs = counts.tables[1]
        kind = TableKind(2, whole_counts=not (pairs.counts % 1).any())
        check_smoother(plan.smoother, kind, plan.spans.get("smoother"))
        log_probs, log_weights, details = smooth_counts(counts, plan.smoother)
        table = log_weights[1:, None] + log_probs[: shape[1]]
        table[pairs.rows, words] = log_probs[shape[1] :]
        if details:
            self.details[name] = details
        return table
