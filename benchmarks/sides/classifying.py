"""Classifiers in Python, beside the scikit-learn pipeline of the same model."""

import csv
import json
import os
import pickle
from collections import Counter
from collections.abc import Callable
from functools import cache, partial
from typing import Any

import numpy as np
from sklearn.feature_extraction.text import CountVectorizer, TfidfVectorizer
from sklearn.linear_model import LogisticRegression, SGDClassifier
from sklearn.naive_bayes import MultinomialNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder, StandardScaler

import featurelang
from benchmarks.harness import Place
from benchmarks.sides import Race, inputs, mostly_equal
from featurelang.sklearn import Classifier, Vectorizer

_counts, _tfidf = (
    partial(CountVectorizer, token_pattern=r"\w+"),
    partial(TfidfVectorizer, token_pattern=r"\w+"),
)
_logistic = partial(LogisticRegression, C=0.5, fit_intercept=False, max_iter=1000)
_one_hot = partial(OneHotEncoder, handle_unknown="ignore")
_WORDS, _ATOMS = "words(lower(text))", "x0\nx1\nx2\nx3\n"

# The data, our spec and the peer's steps. For two labels the peer has one weight where we have two.
MODELS: dict[str, tuple[str, str, Callable[[], list[Any]]]] = {
    "words": ("intents", f"penalty: l2(1)\n{_WORDS}", lambda: [_counts(binary=True), _logistic()]),
    "tfidf": (
        "intents",
        f"penalty: l2(0.05)\ntfidf({_WORDS})",
        lambda: [_tfidf(), _logistic(C=10, tol=1e-5)],
    ),
    "cutoff": (
        "intents",
        f"penalty: l2(1)\nselect: cutoff(3, by=value)\nngrams({_WORDS}, 1..2)",
        lambda: [_counts(binary=True, min_df=3, ngram_range=(1, 2)), _logistic()],
    ),
    "naive_bayes": ("news", f"model: naive_bayes\ncount({_WORDS})", lambda: [_counts(), MultinomialNB()]),
    "knn": (
        "intents",
        f"model: knn(k=5)\ntfidf({_WORDS})",
        lambda: [_tfidf(), KNeighborsClassifier(5, metric="cosine", weights=lambda distance: 1 - distance)],
    ),
    "table": (
        "attachment",
        "penalty: l2(1)\n" + _ATOMS,
        lambda: [_one_hot(), _logistic(C=1, solver="liblinear")],
    ),
    "l1": (
        "attachment",
        "penalty: l1(1)\n" + _ATOMS,
        lambda: [_one_hot(), _logistic(C=1, l1_ratio=1, solver="liblinear")],
    ),
    "sgd": (
        "attachment",
        "penalty: l2(1)\noptimizer: sgd\n" + _ATOMS,
        lambda: [
            _one_hot(),
            SGDClassifier("log_loss", alpha=1 / 20_801, fit_intercept=False, random_state=0),
        ],
    ),
    "numbers": (
        "numbers",
        "penalty: l2(1)\n" + "".join(f"standard(x{number})\n" for number in range(20)),
        lambda: [StandardScaler(), _logistic()],
    ),
    "logs": (
        "sizes",
        "penalty: l2(1)\n" + "".join(f"log(x{number})\n" for number in range(20)),
        lambda: [FunctionTransformer(np.log), _logistic()],
    ),
    "500-labels": ("next words", "penalty: l2(1)\nx0\nx1", lambda: [_one_hot(), _logistic(tol=1e-5)]),
}


@cache
def _data(place: Place, corpus: str, part: str) -> tuple[Any, Any]:
    if corpus == "numbers":
        chance = np.random.default_rng(len(part))
        rows = chance.normal(size=(20_000, 20))
        return rows, (rows[:, :5] + chance.gumbel(size=(len(rows), 5))).argmax(axis=1)
    if corpus == "sizes":
        rows, labels = _data(place, "numbers", part)
        return np.exp(rows), labels
    if corpus == "next words":
        common = dict(Counter(" ".join(inputs.lines(place, "valid")).split()).most_common(500))
        words = " ".join(inputs.lines(place, "valid" if part == "train" else part)).split()
        places = [at for at in range(2, len(words)) if words[at] in common][:20_000]
        return [(words[at - 2], words[at - 1]) for at in places], [words[at] for at in places]
    examples, labels = inputs.examples(place, corpus, part)
    return (examples[:3000], labels[:3000]) if corpus == "news" else (examples, labels)


def _fits(place: Place, name: str, size: int | None) -> tuple[Callable[[], Any], Callable[[], Any]]:
    corpus, spec, steps = MODELS[name]
    examples, labels = (x[:size] for x in _data(place, corpus, "train"))
    return lambda: Classifier(spec).fit(examples, labels), lambda: make_pipeline(*steps()).fit(
        examples, labels
    )


@cache
def fitted(place: Place, name: str) -> tuple[Any, Any]:
    ours, theirs = _fits(place, name, None)
    return ours(), theirs()


def _alike(ours: Any, theirs: Any) -> bool:
    return mostly_equal(list(ours), list(theirs), 0.95)


def fit(place: Place, name: str, size: int | None) -> Race:
    test = _data(place, MODELS[name][0], "test")[0][:500]
    return Race(*_fits(place, name, size), lambda *both: _alike(*(x.predict(test) for x in both)))


def predict(place: Place, name: str, way: str) -> Race:
    (wrapper, pipeline), test = fitted(place, name), _data(place, MODELS[name][0], "test")[0]
    if way == "batch":
        return Race(lambda: wrapper.predict(test), lambda: pipeline.predict(test), _alike)
    singles = [test[at : at + 1] for at in range(100)]
    ours, questions = wrapper.predict, singles
    if way == "one":
        ours = wrapper.model_.predict
        questions = [
            x if isinstance(x[0], str) else [{f"x{at}": y for at, y in enumerate(x[0])}] for x in singles
        ]
    return Race(
        lambda: [str(ours(x)[0]) for x in questions],
        lambda: [str(pipeline.predict(x)[0]) for x in singles],
        _alike,
    )


def predict_file(place: Place) -> Race:
    """A CSV file of numbers."""
    import pandas as pd

    (wrapper, pipeline), rows = fitted(place, "numbers"), _data(place, "numbers", "test")[0]
    path = place.made(
        "numbers.csv", lambda path: pd.DataFrame(rows).add_prefix("x").round(5).to_csv(path, index=False)
    )
    model = wrapper.model_.reading("csv")
    return Race(
        lambda: model.predict(path),
        lambda: pipeline.predict(pd.read_csv(path).to_numpy()),
        lambda ours, theirs: _alike(ours, map(str, theirs)),
    )


def probabilities(place: Place) -> Race:
    (wrapper, pipeline), test = fitted(place, "words"), _data(place, "intents", "test")[0]
    return Race(
        lambda: wrapper.predict_proba(test),
        lambda: pipeline.predict_proba(test),
        partial(np.allclose, atol=0.1),
    )


def vectorize(place: Place, size: int) -> Race:
    texts = inputs.examples(place, "news")[0][:size]
    return Race(
        lambda: Vectorizer(f"tfidf({_WORDS})").fit_transform(texts),
        lambda: _tfidf().fit_transform(texts),
        lambda ours, theirs: (
            ours.shape == theirs.shape and np.allclose(np.ravel(ours.sum(1)), np.ravel(theirs.sum(1)), 1e-3)
        ),
    )


def explain(place: Place) -> Race:
    """The baseline lists each word's margin between the two best labels."""
    (wrapper, pipeline), test = fitted(place, "words"), _data(place, "intents", "test")[0][:500]
    names, weights = pipeline[0].get_feature_names_out(), pipeline[1].coef_

    def theirs() -> list[Any]:
        matrix, found = pipeline[0].transform(test), []
        probabilities = pipeline[1].predict_proba(matrix)
        for row, (rival, best) in enumerate(probabilities.argsort(axis=1)[:, -2:]):
            words = matrix.indices[matrix.indptr[row] : matrix.indptr[row + 1]]
            scores, margins = (
                weights[best, words].tolist(),
                (weights[best, words] - weights[rival, words]).tolist(),
            )
            reasons = zip([f'{_WORDS}="{x}"' for x in names[words]], scores, margins, strict=True)
            ordered = sorted(reasons, key=lambda reason: -abs(reason[2]))
            found.append((*pipeline.classes_[[best, rival]], *probabilities[row, [best, rival]], ordered))
        return found

    return Race(
        lambda: wrapper.model_.explain(test),
        theirs,
        lambda a, b: _alike([x.label for x in a], [x[0] for x in b]),
    )


def store(place: Place, name: str, action: str) -> Race:
    """Saving beside pickle. Loading counts up to the first answer, so that no work can be put off."""
    (wrapper, pipeline), test = fitted(place, name), _data(place, MODELS[name][0], "test")[0][:1]
    ours, theirs = place.work / f"stored-{name}.flm", place.work / f"stored-{name}.pickle"

    def save() -> None:
        with theirs.open("wb") as file:
            pickle.dump(pipeline, file)
            os.fsync(file.fileno())

    loads = Race(
        lambda: featurelang.load(ours).predict(test),
        lambda: list(pickle.loads(theirs.read_bytes()).predict(test)),
    )
    wrapper.model_.save(ours)
    save()
    if action == "load":
        return loads
    return Race(lambda: wrapper.model_.save(ours), save, lambda *_: loads.ours() == loads.theirs())


def list_weights(place: Place, form: str) -> Race:
    """Every weight by name, strongest first, beside the csv and json modules."""
    wrapper, pipeline = fitted(place, "cutoff")
    ours, theirs = place.work / f"weights.{form}", place.work / f"weights-peer.{form}"

    def named() -> Any:
        words, labels = pipeline[0].get_feature_names_out().tolist(), pipeline.classes_.tolist()
        weights = pipeline[1].coef_.T.ravel()
        order = np.argsort(-np.abs(weights))
        pairs = zip(*(x.tolist() for x in np.divmod(order, len(labels))), strict=True)
        names = [f'ngrams({_WORDS}, 2)="{words[word]}" & label={labels[label]}' for word, label in pairs]
        return zip(names, weights[order].tolist(), strict=True)

    def table() -> None:
        with theirs.open("w", newline="", encoding="utf-8") as file:
            csv.writer(file).writerows([("feature", "weight"), *((x, f"{y:.9g}") for x, y in named())])

    if form == "csv":
        return Race(
            lambda: wrapper.model_.export(ours),
            table,
            lambda *_: ours.read_bytes().count(b"\n") == theirs.read_bytes().count(b"\n"),
        )
    from click.testing import CliRunner

    from featurelang.console.commands import cli

    wrapper.model_.save(saved := place.work / "weights.flm")
    return Race(
        lambda: CliRunner().invoke(cli, ["show", str(saved), "--json"], catch_exceptions=False).stdout_bytes,
        lambda: json.dumps({"weights": dict(named())}).encode(),
        lambda *both: len({len(json.loads(x)["weights"]) for x in both}) == 1,
    )
