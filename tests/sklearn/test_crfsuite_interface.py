"""Programs written for sklearn-crfsuite, run on both it and the tagger."""

import pickle
from decimal import Decimal
from fractions import Fraction

import numpy as np
import pytest
import scipy.stats
import sklearn_crfsuite
import sklearn_crfsuite.metrics
import sklearn_crfsuite.scorers
from pycrfsuite import ItemSequence
from sklearn.metrics import make_scorer
from sklearn.model_selection import RandomizedSearchCV, cross_val_predict, cross_val_score

import featurelang
import featurelang.sklearn
from featurelang.comparison.repeats import repeats_earlier
from featurelang.runtime import DataError, ModelFileError, SpecError
from featurelang.sklearn import Tagger, metrics
from featurelang.table import attribute_table
from featurelang.testing import samples


def features(row):
    return {"bias": 1.0, "colour": row["colour"], "big": row["size"] == "large", "n": len(row["size"]) / 4}


X = [list(map(features, sequence)) for sequence in samples.sequences(60, 0)]
Y = [[row["label"] for row in sequence] for sequence in samples.sequences(60, 0)]
EXACT = {"epsilon": 1e-8, "delta": 1e-9}


@pytest.mark.parametrize("options", [{}, {"all_possible_transitions": True, "c1": 0.3, "c2": 0.5}])
def test_attributes_and_single_sequences(options):
    ours, theirs = (kind(**EXACT, **options).fit(X, Y) for kind in (Tagger, sklearn_crfsuite.CRF))
    assert ours.state_features_ == pytest.approx(theirs.state_features_, abs=0.01)
    assert ours.transition_features_ == pytest.approx(theirs.transition_features_, abs=0.01)
    assert sorted(ours.attributes_) == sorted(theirs.attributes_)
    assert (ours.num_attributes_, list(ours.classes_)) == (theirs.num_attributes_, sorted(theirs.classes_))
    assert ours.size_ == len(bytes(ours.model_))
    for tokens in (X[0], ItemSequence(X[1]), []):
        assert ours.predict_single(tokens) == theirs.predict_single(tokens)
        expected = [pytest.approx(x, abs=5e-3) for x in theirs.predict_marginals_single(tokens)]
        assert ours.predict_marginals_single(tokens) == expected


def test_item_sequences_train_the_same_model():
    items = list(map(ItemSequence, X))
    tagger = Tagger().fit(items, Y)
    assert tagger.state_features_ == pytest.approx(Tagger().fit(X, Y).state_features_)
    assert tagger.model_.predict(items) == tagger.predict(X)
    assert tagger.model_.predict(items[0]) == tagger.predict_single(X[0])


@pytest.mark.parametrize(
    ("options", "optimizer"),
    [
        ({"num_memories": np.int64(4), "delta": 1e-4}, "lbfgs(tolerance=0.0001, memory=4)"),
        ({"max_iterations": 0}, "lbfgs()"),
        ({"algorithm": "pa", "averaging": 1}, "passive_aggressive(averaged=true)"),
        ({"algorithm": "l2sgd", "c2": 0.5}, "sgd()"),
        ({"algorithm": "ap", "max_iterations": 9}, "perceptron(iterations=9)"),
        ({"algorithm": "pa", "c": np.float64(0.5), "pa_type": 2}, "passive_aggressive(c=0.5, variant=2)"),
        ({"algorithm": "arow", "variance": 0.5, "gamma": 2}, "arow(gamma=2, variance=0.5)"),
    ],
)
def test_algorithms(options, optimizer):
    ours, theirs = Tagger(**options).fit(X, Y), sklearn_crfsuite.CRF(**options).fit(X, Y)
    assert ours.model_.recipe.name_of("optimizer") == optimizer
    assert ours.score(X, Y) > theirs.score(X, Y) - 0.05


@pytest.mark.parametrize("pa_type", [0, 1, 2])
@pytest.mark.parametrize("error_sensitive", [True, False])
def test_a_passive_aggressive_step_is_crfsuites(pa_type, error_sensitive):
    options = {"algorithm": "pa", "c": 0.05, "max_iterations": 1, "averaging": False}
    options |= {"pa_type": pa_type, "error_sensitive": error_sensitive}
    x, y = [[{"p": 1}, {"q": 2}, {"r": 1}]], [["a", "b", "b"]]
    ours, theirs = (kind(**options).fit(x, y) for kind in (Tagger, sklearn_crfsuite.CRF))
    assert ours.state_features_ == pytest.approx(theirs.state_features_, abs=1e-5)


@pytest.mark.parametrize(
    ("tagger", "words"),
    [
        (Tagger(algorithm="adam"), "l2sgd"),
        (Tagger(algorithm="ap", gamma=1), "ap would ignore gamma"),
        (Tagger(optimizer="sgd", max_iterations=3), "not both"),
        (Tagger(select="cutoff(2)", min_freq=2), "not both"),
        (Tagger("lbfgs"), "algorithm='lbfgs'"),
    ],
)
def test_arguments_that_cannot_apply(tagger, words):
    with pytest.raises(SpecError, match=words):
        tagger.fit(X, Y)


def test_the_log_and_development_data(capsys):
    theirs = sklearn_crfsuite.CRF(**EXACT).fit(X[:40], Y[:40], X_dev=X[40:], y_dev=Y[40:])
    ours = Tagger(verbose=True, **EXACT).fit(X[:40], Y[:40], X_dev=X[40:], y_dev=Y[40:])
    found, expected = ours.training_log_.last_iteration, theirs.training_log_.last_iteration
    for name in found.keys() - {"num", "time"}:
        assert found[name] == pytest.approx(expected[name], abs=1e-3), name
    printed = capsys.readouterr().out
    assert "Training 1  loss" in printed and "On X_dev" in printed and len(found) == 8
    with pytest.raises(ValueError, match="both"):
        ours.fit(X, Y, X_dev=X)


@pytest.mark.parametrize("length", [None, 1])
def test_cross_val_predict(length):
    x, y = [tokens[:length] for tokens in X], [labels[:length] for labels in Y]
    found = cross_val_predict(Tagger(), x, y, cv=2)
    halves = Tagger().fit(x[30:], y[30:]).predict(x[:30]) + Tagger().fit(x[:30], y[:30]).predict(x[30:])
    assert found.tolist() == halves


def test_a_search_needs_only_another_import():
    def search(package):
        scorer = make_scorer(package.metrics.flat_f1_score, average="weighted", labels=["east", "north"])
        crf = package.CRF(algorithm="lbfgs", max_iterations=200, all_possible_transitions=True, **EXACT)
        space = {"c1": scipy.stats.uniform(0, 1), "c2": scipy.stats.uniform(0.5, 1)}
        found = RandomizedSearchCV(crf, space, cv=2, n_iter=2, scoring=scorer, random_state=0).fit(X, Y)
        whole = cross_val_score(crf, X, Y, cv=2, scoring=package.scorers.flat_accuracy)
        return [*pickle.loads(pickle.dumps(found)).cv_results_["mean_test_score"], *whole]

    assert search(featurelang.sklearn) == pytest.approx(search(sklearn_crfsuite), abs=0.01)


def test_metrics():
    truth, guess = [["a", "b"], ["b"], ["c", "a"]], [["a", "c"], ["b"], ["c", "b"]]
    macro = {"average": "macro"}
    for name, third, options in [
        ("flat_accuracy_score", [], {}),
        ("flat_precision_score", [], macro),
        ("flat_recall_score", [], macro),
        ("flat_f1_score", [], macro),
        ("flat_fbeta_score", [2], macro),
        ("flat_classification_report", [["b", "a"]], {"digits": 3}),
        ("sequence_accuracy_score", [], {}),
    ]:
        ours, theirs = (getattr(module, name) for module in (metrics, sklearn_crfsuite.metrics))
        assert ours(truth, guess, *third, **options) == theirs(truth, guess, *third, **options)


def test_a_model_of_dicts_is_a_model_like_any_other(tmp_path):
    tagger = Tagger().fit(X, Y)
    tagger.model_.save(tmp_path / "model.flm")
    model = featurelang.load(tmp_path / "model.flm")
    assert model.predict(X) == tagger.predict(X)
    assert model.best_paths(X[0], 3)[0].labels == model.predict(X[0]) == tagger.predict_single(X[0])
    assert f'attribute="colour:{X[0][0]["colour"]}"' in str(model.explain(X[0])[0])
    pairs = [list(zip(tokens, labels, strict=True)) for tokens, labels in zip(X, Y, strict=True)]
    assert model.evaluate(pairs).accuracy == pytest.approx(tagger.score(X, Y))
    assert model.predict([["n", "bias"]]) == model.predict([[{"n": 1, "bias": True}]])[0]
    with pytest.raises(DataError, match="sequence 1, token 1: this token has no label"):
        model.evaluate(X)


def test_values_survive_several_files(tmp_path):
    texts = ["A\tx\nB\ty\n\n", "A\tx:3\nB\tx:-2\ty\n"]
    for number, text in enumerate(texts):
        (tmp_path / f"{number}.txt").write_text(text)
    spec = "data: crfsuite\nmodel: crf\nattribute\nlabel[-1]"
    pairs = [[(["x"], "A"), (["y"], "B")], [({"x": 3}, "A"), ({"x": -2, "y": 1}, "B")]]
    expected = featurelang.train(spec, pairs).weights()
    assert featurelang.train(spec, sorted(tmp_path.iterdir())).weights() == pytest.approx(expected)


def test_tokens_with_other_values_are_no_copies():
    table = attribute_table([{"x": 2}, {"x": 3}, {"x": 2}], labelled=False, sequences=False)
    assert repeats_earlier(table, np.arange(4), ["attribute"], 1).tolist() == [False, True]


def test_model_filename_passes_models_both_ways(tmp_path):
    path = str(tmp_path / "model.crfsuite")
    for writer, reader in (sklearn_crfsuite.CRF, Tagger), (Tagger, sklearn_crfsuite.CRF):
        trained = writer(model_filename=path).fit(X, Y)
        assert sorted(reader(model_filename=path).classes_) == sorted(trained.classes_)
        assert reader(model_filename=path).predict(X).tolist() == trained.predict(X).tolist()
        assert reader(model_filename=path).state_features_ == pytest.approx(trained.state_features_, abs=1e-5)
    trained = Tagger("colour\nlabel[-1]", model_filename=tmp_path / "spec.flm").fit(X, Y)
    assert Tagger(model_filename=tmp_path / "spec.flm").predict(X) == trained.predict(X)
    with pytest.raises(featurelang.FeaturelangError, match="absent"):
        Tagger(model_filename=tmp_path / "absent").predict(X)


def test_development_data_in_the_place_of_weights_is_refused():
    with pytest.raises(DataError, match="the third argument of fit"):
        Tagger().fit(X, Y, X)


def test_a_tagger_whose_file_is_yet_to_be_written_is_only_unfitted(tmp_path):
    tagger = Tagger(model_filename=tmp_path / "new.crfsuite")
    assert not hasattr(tagger, "classes_") and "Not fitted" in tagger._repr_html_()
    with pytest.raises(ModelFileError, match="No such file"):
        tagger.predict(X)


def test_any_iterable_and_any_number_that_crfsuite_takes():
    tokens = [{"a": Fraction(1, 2), "b": {"c": Decimal(2)}}, np.array(["a", "d"]), {"e": 1}.keys()]
    ours, theirs = (
        kind(**EXACT).fit([iter(tokens)], [map(str, range(3))]) for kind in (Tagger, sklearn_crfsuite.CRF)
    )
    assert ours.state_features_ == pytest.approx(theirs.state_features_, abs=1e-3)
    assert ours.predict_single(iter(tokens)) == theirs.predict_single(iter(tokens))
