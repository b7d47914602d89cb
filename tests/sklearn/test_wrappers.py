import copy
import multiprocessing
import pickle
import subprocess
import sys
from concurrent.futures import ProcessPoolExecutor

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from scipy.sparse import issparse
from sklearn.base import clone
from sklearn.feature_extraction.text import CountVectorizer, TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.svm import LinearSVC
from sklearn.utils import estimator_checks

import featurelang
from featurelang.runtime import SpecError
from featurelang.sklearn import Classifier, InputError, Tagger, Vectorizer
from featurelang.testing import samples

RECORDS = samples.records()
PAIRS = [(row["colour"], row["size"]) for row in RECORDS]
TEXTS = [f"{colour} {size} {size}" for colour, size in PAIRS]
LABELS = [row["label"] for row in RECORDS]
SEQUENCES = samples.sequences()
TAGS = [[row["label"] for row in sequence] for sequence in SEQUENCES]
EXACT = "lbfgs(tolerance=1e-7)"


def test_the_classifier_is_logistic_regression():
    weights = np.random.default_rng(0).uniform(0, 2, len(TEXTS))
    ours = Classifier("count(words(text))", penalty="l2(2)", optimizer=EXACT).fit(TEXTS, LABELS, weights)
    counts = CountVectorizer().fit_transform(TEXTS)
    theirs = LogisticRegression(C=1 / 4, fit_intercept=False, tol=1e-8).fit(counts, LABELS, weights)
    assert ours.classes_.tolist() == theirs.classes_.tolist()
    np.testing.assert_allclose(ours.predict_proba(TEXTS), theirs.predict_proba(counts), atol=2e-3)


@pytest.mark.parametrize(
    ("spec", "fields", "X"),
    [
        ("colour\nsize", None, RECORDS),
        ("colour\nsize", ["colour", "size"], PAIRS),
        ("colour\nsize", ["colour", "size"], [list(pair) for pair in PAIRS]),
        ("colour\nsize", ["colour", "size"], np.array(PAIRS)),
        ("x0\nx1", None, np.array(PAIRS, object)),
        ("data: columns(colour, size, kind)\nlabel: kind\ncolour\nsize", None, PAIRS),
        ("colour\nsize", None, pd.DataFrame(RECORDS)),
        ("colour\nsize", None, pl.DataFrame(RECORDS)),
        ("colour\nsize", None, pa.Table.from_pylist(RECORDS)),
        ("words(text)", None, np.array(TEXTS)),
        ("words(text)", None, pd.Series(TEXTS, index=range(len(TEXTS), 0, -1))),
        ("words(text)", None, np.array(TEXTS)[:, None]),
        ("word", None, [text.split() for text in TEXTS]),
    ],
)
def test_every_form_of_input_gives_one_model(spec, fields, X):
    expected = Classifier("words(text)", optimizer=EXACT).fit(TEXTS, LABELS).predict_proba(TEXTS)
    found = Classifier(spec, fields=fields, optimizer=EXACT).fit(X, LABELS).predict_proba(X)
    np.testing.assert_allclose(found, expected, atol=2e-3)


@pytest.mark.parametrize("classes", [(10, 9, -1), (True, False, True), (2.0, 1.0, 10.0), ("", "É", "0")])
def test_labels_keep_their_type(classes):
    own = dict(zip(("east", "north", "west"), classes, strict=True))
    y = [own[label] for label in LABELS]
    model = Classifier("words(text)").fit(TEXTS, y)
    assert model.classes_.tolist() == sorted(set(classes))
    assert model.predict(["red", "green"]).tolist() == list(classes[:2])
    assert model.predict(TEXTS).dtype == np.array(y).dtype
    assert (model.classes_[model.predict_proba(TEXTS).argmax(axis=1)] == model.predict(TEXTS)).all()
    tagger = Tagger("colour\nlabel[-1]").fit(SEQUENCES, [[own[tag] for tag in tags] for tags in TAGS])
    ((first, second),) = tagger.predict([[{"colour": "red"}, {"colour": "green"}]])
    assert (first, second, type(first)) == (*classes[:2], type(classes[0]))
    assert list(tagger.predict_marginals([["red"]])[0][0]) == sorted(set(classes))


def test_a_label_column_in_x_is_not_read():
    spec = "colour & label=east\nsize"
    wrong = [row | {"label": "west"} for row in RECORDS]
    found = Classifier(spec).fit(wrong, LABELS).model_.weights()
    assert found == Classifier(spec).fit(RECORDS, LABELS).model_.weights()


def test_weights_count_as_repeats():
    weights = np.arange(len(TEXTS)) % 3
    model = Classifier("words(text)", optimizer=EXACT)
    weighted = clone(model).fit(TEXTS, LABELS, weights).predict_proba(TEXTS)
    repeated = model.fit(np.repeat(TEXTS, weights), np.repeat(LABELS, weights)).predict_proba(TEXTS)
    np.testing.assert_allclose(weighted, repeated, atol=2e-3)
    tagger, weights = Tagger("colour\nlabel[-1]", optimizer=EXACT), weights[: len(TAGS)]
    chosen = np.repeat(np.arange(len(TAGS)), weights)
    loss = clone(tagger).fit([SEQUENCES[i] for i in chosen], [TAGS[i] for i in chosen]).model_.summary.loss
    assert tagger.fit(SEQUENCES, TAGS, weights).model_.summary.loss == pytest.approx(loss, 1e-5)


def test_a_class_with_no_weight_keeps_its_column():
    model = Classifier("words(text)").fit(TEXTS, LABELS, [label != "north" for label in LABELS])
    assert model.predict_proba(["blue"])[0].argsort().tolist() == [1, 0, 2]


def test_searching_and_pipelines():
    pipeline = make_pipeline(FunctionTransformer(np.char.upper), Classifier("bias"))
    grid = {
        "classifier__spec": ["suffix(text, 3)", "words(text)"],
        "classifier__penalty": ["l1(500)", "l2(1)"],
    }
    search = GridSearchCV(pipeline, grid, cv=3, scoring="neg_log_loss", error_score="raise").fit(
        TEXTS, LABELS
    )
    assert search.best_params_ == {"classifier__spec": "words(text)", "classifier__penalty": "l2(1)"}
    svm = make_pipeline(Vectorizer("words(text)"), LinearSVC())
    assert cross_val_score(svm, TEXTS, LABELS, cv=3, error_score="raise").mean() > 0.6
    grid = {"spec": ["size\nlabel[-1]", "colour\nlabel[-1]"], "c2": [0.5, 2]}
    search = GridSearchCV(Tagger(), grid, cv=3, error_score="raise").fit(SEQUENCES, TAGS)
    assert search.best_params_["spec"].startswith("colour") and search.best_score_ > 0.6


def test_the_tagger_trains_the_same_model_as_train():
    model = featurelang.train(samples.TAGGING + "model: crf", SEQUENCES)
    frames = [pd.DataFrame(sequence) for sequence in SEQUENCES]
    tuples = [[(row["colour"], row["size"]) for row in sequence] for sequence in SEQUENCES]
    for X in (SEQUENCES, frames, tuples):
        tagger = Tagger(samples.TAGGING, fields=["colour", "size"]).fit(X, TAGS)
        assert tagger.predict(X) == model.predict(SEQUENCES)
        assert tagger.score(X, TAGS) == pytest.approx(model.evaluate(SEQUENCES).accuracy)
    assert tagger.predict([[], tuples[0], []]) == [[], model.predict(SEQUENCES[0]), []]
    assert tagger.predict([]) == tagger.predict_marginals([]) == []
    hmm = Tagger("colour", model="hmm").fit(SEQUENCES, TAGS)
    expected = featurelang.train("label: label\nmodel: hmm\ncolour", SEQUENCES).predict(SEQUENCES)
    assert hmm.predict(SEQUENCES) == expected


def test_the_vectorizer_agrees_with_scikit_learn():
    ours, theirs = Vectorizer("tfidf(words(text))"), TfidfVectorizer()
    fitted, expected = ours.fit_transform(TEXTS), theirs.fit_transform(TEXTS).toarray()
    order = [theirs.vocabulary_[name.split('"')[1]] for name in ours.get_feature_names_out()]
    assert len(order) == len(theirs.vocabulary_) and fitted.indices.dtype == np.int32
    np.testing.assert_allclose(fitted.toarray(), expected[:, order], atol=1e-6)
    new = ["red red unheard", "", "large"]
    np.testing.assert_allclose(ours.transform(new).toarray(), theirs.transform(new).toarray()[:, order], 1e-6)


def test_each_name_is_a_template_for_its_column():
    vectorizer = Vectorizer("label: label\nmodel: crf\nbias\ncolour[-1] & size\nreal(length(size))")
    matrix = vectorizer.fit_transform(SEQUENCES).toarray()
    assert len(matrix) == sum(map(len, SEQUENCES))
    for column, name in enumerate(vectorizer.get_feature_names_out()):
        alone = Vectorizer(f"{name}\nsize[1]=small").fit(SEQUENCES)
        place = alone.get_feature_names_out().tolist().index(name)
        assert (alone.transform(SEQUENCES).toarray()[:, place] == matrix[:, column]).all()


def test_the_vectorizer_selects():
    vectorizer = Vectorizer("words(text)", select="cutoff(2)").fit(["a b", "a c c"])
    assert vectorizer.get_feature_names_out().tolist() == ['words(text)="a"']


def test_a_pickle_holds_the_files_that_a_spec_read(tmp_path):
    (tmp_path / "warm.txt").write_text("red\n")
    (tmp_path / "spec.fl").write_text('colour in lines("warm.txt")\nsize & frequency(size) > 3\n')
    classifier = Classifier(tmp_path / "spec.fl").fit(RECORDS, LABELS)
    vectorizer = Vectorizer(tmp_path / "spec.fl").fit(RECORDS)
    tagger = Tagger(tmp_path / "spec.fl").fit(SEQUENCES, TAGS)
    pickled = pickle.dumps((classifier, vectorizer, tagger))
    for file in tmp_path.iterdir():
        file.unlink()
    copies = pickle.loads(pickled)
    assert (copies[0].predict_proba(RECORDS) == classifier.predict_proba(RECORDS)).all()
    assert (copies[1].transform(RECORDS) != vectorizer.transform(RECORDS)).nnz == 0
    assert copies[2].predict_marginals(SEQUENCES) == tagger.predict_marginals(SEQUENCES)


def test_a_model_is_copied_as_its_file(tmp_path):
    model = featurelang.train(samples.CLASSIFYING, RECORDS)
    model.save(tmp_path / "model.flm")
    assert (tmp_path / "model.flm").read_bytes() in pickle.dumps(model)
    for twin in (copy.copy(model), copy.deepcopy(model), pickle.loads(pickle.dumps(model))):
        assert (twin.weights(), twin.summary, twin.trace) == (model.weights(), model.summary, model.trace)
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        assert pool.submit(model.predict_proba, RECORDS).result() == model.predict_proba(RECORDS)


@pytest.mark.parametrize(
    ("estimator", "X", "y", "error", "words"),
    [
        (Classifier("colur"), RECORDS, LABELS, InputError, "Did you mean colour"),
        (Classifier("colour\nsize"), PAIRS, LABELS, InputError, "fields="),
        (Classifier("colour\nsize"), TEXTS, LABELS, InputError, "single values"),
        (Classifier("text"), "red", LABELS, InputError, "not be a str"),
        (Classifier("text"), TEXTS, LABELS[1:], InputError, "240 examples, and y has 239"),
        (Classifier("text"), ["a", "b", "c"], ["x", None, "y"], InputError, "example 2: y has no label"),
        (Classifier("real(text)"), ["1", "b"], ["x", "y"], InputError, "example 2"),
        (Classifier("text[-1]"), TEXTS, LABELS, SpecError, "Tagger"),
        (Classifier("label: lower(y)\ntext"), TEXTS, LABELS, SpecError, "come from y"),
        (Classifier("text", penalty=0.1), TEXTS, LABELS, SpecError, "penalty must be text"),
        (Tagger("word"), ["a", "b"], ["x", "y"], InputError, "sequence 1 of X is a str"),
        (Tagger("word"), [["a"], ["b"]], [["x"], ["y", "y"]], InputError, "sequence 2: 1 tokens have 2"),
        (Tagger(), [[{"a": 1}, {"a": None}]], [["x", "y"]], InputError, "sequence 1, token 2: 'a' has"),
        (Tagger(), [[{"a": np.nan}, {}]], [["x", "y"]], InputError, "token 1: 'a' has the value nan"),
        (Tagger(), [["the", "cat"]], [["x", "y"]], InputError, "With no spec"),
        (Tagger("word"), [["a", "b"]], [[["x"], ["y"]]], InputError, "one text, number or bool"),
        (Vectorizer("size", select="gain"), RECORDS, None, SpecError, "Use cutoff"),
        (Tagger(c1=1, penalty="l2"), SEQUENCES, TAGS, SpecError, "not both"),
        (Tagger("size", all_possible_states=True), SEQUENCES, TAGS, SpecError, "pairs=all"),
        (Vectorizer("label: label\nsize & label=east"), RECORDS, None, SpecError, "has no labels"),
    ],
)
def test_mistakes(estimator, X, y, error, words):
    with pytest.raises(error, match=words):
        estimator.fit(X, y)


def test_a_clear_message_without_scikit_learn():
    code = "import sys; sys.modules['sklearn'] = None; import featurelang.testing, featurelang.sklearn"
    found = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert "pip install 'featurelang[sklearn]'" in found.stderr


NUMBERS = "bias\nreal(x0)\nreal(x1)"
EXCUSED = {
    "check_sample_weight_equivalence_on_dense_data": "asks for 1e-7 from an optimizer in single precision",
}


def excused(estimator):
    return EXCUSED if isinstance(estimator, Classifier) and estimator.model is None else {}


@estimator_checks.parametrize_with_checks(
    [Classifier(NUMBERS), Vectorizer(NUMBERS)], expected_failed_checks=excused
)
def test_scikit_learns_checks(estimator, check):
    check(estimator)


def test_scikit_learns_check_of_weights_on_a_model_that_counts():
    model = Classifier("x0 > 0.5\nx1 > 0.5", model="naive_bayes")
    estimator_checks.check_sample_weight_equivalence_on_dense_data("Classifier", model)


class RowTagger(Tagger):
    """Takes each row of an array as a sequence of one token, so that the generic checks can run."""

    def fit(self, X, y, sample_weight=None):
        return super().fit(self._cut(X), y if y is None else np.asarray(y)[:, None], sample_weight)

    def predict(self, X):
        return np.array([tags[0] for tags in super().predict(self._cut(X))])

    def score(self, X, y):
        return super().score(self._cut(X), np.asarray(y)[:, None])

    @staticmethod
    def _cut(X):
        if issparse(X):
            return X
        return [[{f"x{place}": value for place, value in enumerate(row)}] for row in np.asarray(X).tolist()]

    def __sklearn_tags__(self):
        tags = super().__sklearn_tags__()
        tags.input_tags.two_d_array = tags.no_validation = True
        return tags


@estimator_checks.parametrize_with_checks([RowTagger()])
def test_scikit_learns_checks_on_the_tagger(estimator, check):
    check(estimator)


def test_values_for_no_fields_are_refused():
    with pytest.raises(InputError, match="2 values for the fields"):
        Classifier("bias", fields=[]).fit([(1, 2), (3, 4)], [0, 1])
