"""The contract of an estimator and of the predictor that it fits."""

import io
from collections.abc import Iterator, Mapping
from contextlib import suppress
from copy import deepcopy
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from featurelang.extract import codes_by_value, recoded
from featurelang.model import Corpus, Model, fit, load_bytes, read_labelled
from featurelang.model.corpus import labels_of
from featurelang.model.file.container import write_state
from featurelang.plugin import END_OF_TEXT, Decoding, Estimator, LanguageModel, ListPredictions, Predictions
from featurelang.runtime import Array, FeaturelangError, SpecError
from featurelang.table import Table
from featurelang.testing import samples
from featurelang.testing.subject import Subject, close

_SETTINGS = {"weight", "penalty", "optimizer", "select", "smoother", "domain"}
_PROBES = {
    "penalty": "l2(1000)",
    "optimizer": "lbfgs(iterations=1)",
    "select": "cutoff(25)",
    "smoother": "lidstone(50)",
}
"""Settings that change any model that really uses them."""
_REFUSE = "Honour it, or raise a FeaturelangError."


def check_estimator(estimator: Estimator | str, spec: str | None = None, data: Any = None) -> list[str]:
    """Trains it on each kind of job that its `check` accepts, and returns the names of those.

    The kinds are "classifying", "tagging" and "language modelling". `spec` and `data` replace them with
    a job of your own.
    """
    subject = Subject.of("model", estimator, ("settings", "check", "fit", "restore"))
    jobs: dict[str, tuple[str, Any]] = {
        "classifying": (samples.CLASSIFYING, samples.records()),
        "tagging": (samples.TAGGING, samples.sequences()),
        "language modelling": ("data: tokens", samples.sentences(60, vocabulary=20)),
    }
    accepted, refusals = [], []
    for name, (text, examples) in (jobs if spec is None else {"this spec": (spec, data)}).items():
        with subject.doing(f"in {name}"):
            recipe = subject.recipe(text)
            unknown = recipe.estimator.settings.keys() - _SETTINGS
            subject.require(not unknown, f"settings may have only the keys {', '.join(sorted(_SETTINGS))}")
            try:
                recipe.plan()
            except SpecError as refusal:
                refusals.append(f"{name}: {refusal.message}")
                continue
            if name == "classifying" and recipe.spec.sequential:
                refusals.append(f"{name}: it reads sequences")
                continue
            _Job(subject, text, examples).check(is_sample=spec is None)
        accepted.append(name)
    subject.require(accepted, f"it refuses every job ({'; '.join(refusals)})", "Give spec= and data=.")
    return accepted


@dataclass(frozen=True)
class _Job:
    subject: Subject
    spec: str
    data: Any

    def check(self, is_sample: bool) -> None:
        require, model = self.subject.require, self.subject.train(self.spec, self.data)
        table = read_labelled(model.recipe, self.data, training=False)
        scores = self._check_predictions(model, table)
        again = self.subject.train(self.spec, self.data)
        require(close(_scores(again, table), scores), "two fits gave different models", "Fix the seed.")
        with self.subject.doing("to be saved and loaded"):
            restored = deepcopy(model)
            same = list(restored.labels) == list(model.labels) and close(_scores(restored, table), scores)
            require(same, "it predicts differently once it has been saved and loaded")
        with self.subject.doing("on a damaged model file, which restore must refuse by checked_array"):
            self._check_damage(model, table)
        with self.subject.doing("on no examples"):
            nothing = table.take_rows(np.arange(0), None if table.starts is None else np.array([0]))
            require(not len(_predict(model, nothing, probabilities=True).best), "it labelled no examples")
        if isinstance(model.predictor, LanguageModel):
            self._check_text(model, model.predictor, table)
        else:
            self._check_log_prob(model, table)
            self._check_constraints(model, table)
        if is_sample:
            self._check_sample(model, table)

    def _check_predictions(self, model: Model, table: Table) -> Array:
        require, size = self.subject.require, len(model.labels)
        found = _predict(model, table, probabilities=True)
        best, shares = found.best, found.probabilities
        require(list(found.labels) == list(model.labels), "its predictions list other labels than it does")
        fits = best.shape == (table.size,) and best.dtype == np.int32 and 0 <= best.min() <= best.max() < size
        require(fits, "best must be an int32 index into the labels for each example")
        require(
            shares is not None and shares.shape == (table.size, size),
            "probabilities must be examples by labels",
        )
        assert shares is not None
        if isinstance(found, ListPredictions):
            require(0 <= shares.min() <= shares.max() <= 1, "a probability is not from 0 to 1")
        else:
            sums = shares.sum(axis=1)
            worst = sums[np.abs(sums - 1).argmax()]
            fault = f"an example's probabilities sum to {worst:.6g}, or one is negative"
            require(shares.min() >= 0 and close(sums, np.ones(table.size), 1e-4), fault)
        require(close(_predict(model, table).best, best), "best changes when probabilities are asked for")
        if table.starts is None:
            require(
                close(shares[np.arange(table.size), best], shares.max(axis=1)), "best is not the likeliest"
            )
        starts = model.examples(table).starts
        rows = np.arange(starts[-2], starts[-1])
        last = table.take_rows(rows, None if table.starts is None else np.array([0, len(rows)]))
        fault = "a prediction depends on the other examples that come with it"
        require(close(_scores(model, last), shares[rows]), fault)
        return shares

    def _check_log_prob(self, model: Model, table: Table) -> None:
        examples, require = model.examples(table), self.subject.require
        labels = recoded(labels_of(examples), codes_by_value(model.labels))
        terms = model.predictor.log_prob(examples, labels)
        require(np.shape(terms) == labels.shape, "log_prob must give a term for each example")
        alone = examples.starts[:-1][np.diff(examples.starts) == 1]
        fault = "log_prob is not the natural log of the label's probability"
        require(close(np.exp(terms[alone]), _scores(model, table)[alone, labels[alone]], 1e-4), fault)
        unknown = model.predictor.log_prob(examples, np.full(table.size, -1, np.int32))
        require(close(unknown, np.zeros(table.size), 1e-4), "in log_prob, the label -1 must add nothing")

    def _check_constraints(self, model: Model, table: Table) -> None:
        best, size = _predict(model, table).best, len(model.labels)
        fixed = np.where(np.arange(table.size) % 3, -1, (best + 1) % size).astype(np.int32)
        with suppress(FeaturelangError):
            kept = (_predict(model, table, fixed=fixed).best == fixed)[fixed >= 0].all()
            self.subject.require(kept, "it ignores decoding.fixed", _REFUSE)
        forbidden = np.zeros((size + 1, size + 1), bool)
        forbidden[:, best[0]] = True
        with suppress(FeaturelangError):
            avoided = best[0] not in _predict(model, table, forbidden=forbidden).best
            self.subject.require(avoided, "it ignores decoding.forbidden", _REFUSE)

    def _check_text(self, model: Model, predictor: LanguageModel, table: Table) -> None:
        examples = model.examples(table.take_sequences(np.arange(1)))
        tokens = labels_of(examples)
        words = [*map(str, tokens.decode()), END_OF_TEXT]
        scores = predictor.score_text(examples, tokens)
        self.subject.require(len(scores.log_probs) == len(words), "score_text must score each token and end")
        for place, word in enumerate(words):
            events, shares = predictor.next_tokens(words[:place])
            self.subject.require(close(shares.sum(), 1.0, 1e-4), f"next_tokens sums to {shares.sum():.6g}")
            if not scores.unknown[place]:
                same = close(shares[list(events).index(word)], np.exp(scores.log_probs[place]), 1e-4)
                self.subject.require(same, "next_tokens and score_text disagree")

    def _check_damage(self, model: Model, table: Table) -> None:
        for damaged in _damaged(model.predictor.state()):
            file = io.BytesIO()
            write_state({**model.state(), "predictor": damaged}, file)
            with suppress(FeaturelangError):
                _scores(load_bytes(file.getvalue(), self.subject.registry), table)

    def _check_sample(self, model: Model, table: Table) -> None:
        """What holds because the data is known."""
        require, scores = self.subject.require, _scores(model, table)
        uses = model.recipe.estimator.settings
        for key in sorted(uses.keys() & _PROBES.keys()):
            other = _scores(self.subject.train(self.spec, self.data, f"{key}: {_PROBES[key]}"), table)
            require(
                not close(other, scores),
                f"its settings list {key}, but {key}: {_PROBES[key]} changes nothing",
            )
        corpus = Corpus.read(model.recipe, self.data)
        if "weight" in uses:
            weights = np.random.default_rng(0).integers(1, 9, table.size).astype(np.float64)
            other = _scores(fit(replace(corpus, task=replace(corpus.task, example_weights=weights))), table)
            require(not close(other, scores), "its settings list weight, but it ignores task.example_weights")
        with self.subject.doing("on values that training never saw"):
            new = {
                name: x.with_values(f"new {value}" for value in x.values) for name, x in table.columns.items()
            }
            unseen = _scores(model, replace(table, columns=new))
            if model.recipe.spec.label_lists:
                require(np.isfinite(unseen).all(), "unseen values give no probabilities")
            else:
                sums = unseen.sum(axis=1)
                require(close(sums, np.ones(table.size), 1e-4), "unseen values give no distribution")
        if not isinstance(model.predictor, LanguageModel):
            accuracy = model.judge(table).correct.mean()
            require(
                accuracy > 0.55, f"it gets {accuracy:.0%} of easy training data right, where 75% is possible"
            )


def _predict(model: Model, table: Table, **decoding: Any) -> Predictions:
    return model.predictor.predict(model.examples(table), Decoding(**decoding))


def _scores(model: Model, table: Table) -> Array:
    return np.asarray(_predict(model, table, probabilities=True).probabilities)


def _damaged(node: Any) -> Iterator[Any]:
    """Copies of a state, each with one array cut short, or with its whole numbers out of range."""
    if isinstance(node, np.ndarray) and node.size and node.ndim:
        yield node[:-1]
        if node.dtype.kind in "iu":
            yield np.full_like(node, np.iinfo(node.dtype).max)
    elif isinstance(node, Mapping):
        yield from ({**node, key: part} for key, value in node.items() for part in _damaged(value))
    elif isinstance(node, list | tuple):
        yield from ([*node[:at], part, *node[at + 1 :]] for at, x in enumerate(node) for part in _damaged(x))
