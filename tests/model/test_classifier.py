import math
import random
from collections import namedtuple

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from sklearn.linear_model import LogisticRegression

import featurelang
from featurelang.runtime import DataError, LimitError, SpecError

EXACT = "optimizer: lbfgs(tolerance=1e-9)\n"
SENTENCES = "Dr. Okafor moved to the U.K.\nShe left the U.K. in 1998.\nMr. Lund paid 4.25 euros!\nWhy?\n"
ABBREV = 'data: boundaries\nABBREV := {strip(token, ".") where sign="." & b=no}\n'
WORDS = ["a", "b", "c", "d", "e"]


def records(count=120, seed=0):
    rng, made = random.Random(seed), []
    for _ in range(count):
        words, size = rng.choices(WORDS, k=rng.randrange(5)), rng.gauss(0, 40)
        label = rng.choices("xyz", [1 + 3 * ("a" in words), 1 + 3 * (size > 0), 1])[0]
        made.append({"text": " ".join(words), "size": size, "w": rng.choice([0, 0.5, 3]), "label": label})
    return made


def reference(data, columns, c, weights=None):
    """Scikit-learn's loss and probabilities under l2(c)."""
    x, labels = np.array(columns, float).T, [record["label"] for record in data]
    fitted = LogisticRegression(C=1 / (2 * c), fit_intercept=False, tol=1e-10, max_iter=5000)
    probabilities = fitted.fit(x, labels, sample_weight=weights).predict_proba(x)
    logs = np.log(probabilities[np.arange(len(x)), np.searchsorted(fitted.classes_, labels)])
    return -np.dot(logs, weights or np.ones(len(x))) + c * np.sum(fitted.coef_**2), probabilities


def counts(data):
    return np.array([[record["text"].split().count(word) for record in data] for word in WORDS])


def assert_matches(model, data, expected):
    assert model.summary.loss == pytest.approx(expected[0], rel=1e-5)
    found = [[own[label] for label in "xyz"] for own in model.predict_proba(data)]
    np.testing.assert_allclose(found, expected[1], atol=2e-3)


@pytest.mark.parametrize("weighted", [False, True])
def test_maxent_is_logistic_regression(weighted):
    data = records()
    spec = EXACT + "label: label\npenalty: l2(0.3)\nwords(text)\nbias\n" + "weight: w" * weighted
    weights = [record["w"] for record in data] if weighted else None
    expected = reference(data, [*(counts(data) > 0), np.ones(len(data))], 0.3, weights)
    assert_matches(featurelang.train(spec, data), data, expected)


def test_the_default_penalty_is_l2_on_values_of_unit_mean_square():
    data = records()
    sizes, counted = np.array([record["size"] for record in data]), counts(data)
    columns = [sizes / np.sqrt(np.mean(sizes**2)), *counted / np.sqrt(np.mean(counted[counted > 0] ** 2))]
    model = featurelang.train(EXACT + "label: label\nreal(size)\ncount(words(text))", data)
    assert_matches(model, data, reference(data, columns, 1))


def test_default_training_ends_near_the_optimum():
    data = records()
    loss = featurelang.train("label: label\nwords(text)", data).summary.loss
    assert loss == pytest.approx(reference(data, counts(data) > 0, 1)[0], rel=1e-3)


def test_a_template_that_names_its_label_is_one_weight():
    text = "Mr. Lund left.\nMr. Okafor came.\nAsk Mr. Lund.\n"
    model = featurelang.train(ABBREV + "pref(c) in ABBREV & b=no", text)
    assert model.summary.features == 1
    assert list(model.weights()) == ["pref in ABBREV & b=no"]


@pytest.mark.filterwarnings("ignore::featurelang.FeaturelangWarning")
def test_the_abbreviations_of_four_sentences():
    spec = ABBREV + 'abbr(x) := strip(x, ".") in ABBREV\npref\n'
    model = featurelang.train(spec + "abbr(pref) | abbr(suff)\nabbr(prev) | abbr(next)", SENTENCES)
    assert model.summary.examples == 10
    (learnt,) = model.state()["learnt"].values()
    assert set(learnt["members"]) == {"Dr", "U.K", "Mr", "4.25"}
    examples = model.examples(next(model.tables(SENTENCES.replace("\n", " "))))
    fifth, sixth = (
        examples.column(template.expression).decode() for template in model.recipe.spec.templates[1:]
    )
    assert (fifth[6], sixth[6]) == (True, False)


@pytest.mark.parametrize(
    ("letters", "weights", "probability", "loss"),
    [
        ("uv", (1.424110, -1.424110), 0.945227, 6.985369),
        ("abcdefghijklmnopqrstuvwxyz", (4.719086, -0.161566), 0.818497, 32.710743),
    ],
)
def test_a_penalty_keeps_certain_outcomes_finite(letters, weights, probability, loss):
    data = [{"before": "q", "letter": "u", "w": 1}] * 52 + [
        {"before": "-", "letter": x, "w": 0} for x in letters
    ]
    model = featurelang.train(
        EXACT + "label: letter\nweight: w\nbefore=q & letter=u\nbefore=q & letter=v", data
    )
    assert list(model.weights().values()) == pytest.approx(weights, abs=2e-3)
    assert model.predict_proba({"before": "q"})["u"] == pytest.approx(probability, abs=1e-4)
    assert model.summary.loss == pytest.approx(loss, rel=1e-5)


def test_a_bag_of_the_label_shares_weights():
    data = [{"w": "gene", "y": "sci.med"}, {"w": "orbit", "y": "sci.space"}, {"w": "goal", "y": "rec"}]
    model = featurelang.train("label: y\nwords(y) & w", data)
    found = model.predict_proba({"w": "gene"})
    assert model.weights()['words(y)="sci" & w="gene"'] > 0
    assert found["sci.med"] > found["sci.space"] > found["rec"]


CUT = [("a", "x")] * 3 + [("b", "x"), ("b", "x"), ("b", "y"), ("c c c c", "y")]


@pytest.mark.parametrize(
    ("selection", "kept"),
    [
        ("cutoff(3)", "ax"),
        ("cutoff(2)", "ax bx"),
        ("cutoff(3, by=value)", "ax ay bx by"),
        ("cutoff(3, spare=count(words(text)))", "ax ay bx by cx cy"),
        ('cutoff(3, spare=count(words(text)="c"))', "ax cx cy"),
    ],
)
def test_cutoff_counts_examples_and_not_values(selection, kept):
    spec = f'label: label\nselect: {selection}\ncount(words(text))\ncount(words(text)="c")'
    names = {f'count(words(text)="{word}") & label={label}' for word, label in kept.split()}
    assert set(featurelang.train(spec, CUT).weights()) == names


def test_zero_weights_are_not_saved(tmp_path):
    data = records()
    model = featurelang.train("label: label\npenalty: l1(3)\nwords(text)\ntext", data)
    model.save(tmp_path / "model")
    loaded = featurelang.load(tmp_path / "model")
    assert 0 < len(loaded.predictor.weights) < model.summary.features / 10
    assert loaded.predictor.weights.all()
    assert loaded.weights() == model.weights()
    assert loaded.predict_proba(data) == model.predict_proba(data)


def test_a_model_with_no_weight_left_is_uniform(tmp_path):
    featurelang.train("label: label\npenalty: l1(1000)\nwords(text)", records()).save(tmp_path / "model")
    model = featurelang.load(tmp_path / "model")
    assert model.weights() == {}
    assert model.predict_proba({"text": "a"}) == pytest.approx(dict.fromkeys("xyz", 1 / 3))
    assert model.explain({"text": "a"})[0].reasons == []


def test_scores_with_a_label_that_training_never_saw():
    model = featurelang.train("label: label\nwords(text)", records())
    known = records(30, seed=1)
    with pytest.warns(featurelang.FeaturelangWarning, match="never saw"):
        scores = model.evaluate([*known, {"text": "a", "label": "new"}], by="size > 0")
    right = [guess == record["label"] for guess, record in zip(model.predict(known), known, strict=True)]
    logs = [math.log(own[x["label"]]) for own, x in zip(model.predict_proba(known), known, strict=True)]
    assert (scores.examples, scores.unseen_labels) == (31, {"new": 1})
    assert scores.accuracy == pytest.approx(sum(right) / 31)
    assert scores.log_loss == pytest.approx(-np.mean(logs))
    large = [one for one, record in zip(right, known, strict=True) if record["size"] > 0]
    assert (scores.by["yes"].examples, scores.by["yes"].accuracy) == (
        len(large),
        pytest.approx(np.mean(large)),
    )
    assert set(scores.by) == {"yes", "no", "(missing)"}


@pytest.mark.parametrize("shape", [pd.DataFrame, pl.DataFrame, pa.Table.from_pylist, iter, tuple])
def test_every_shape_of_data_gives_the_same_model(shape):
    data, spec = [x | {"w": 1} for x in records()], "label: label\nwords(text)\nstandard(size)"
    model = featurelang.train(spec, data)
    assert featurelang.train(spec, shape(data)).weights() == model.weights()
    assert model.predict(shape(data)) == model.predict(data)


def test_answers_have_the_shape_of_the_question():
    model = featurelang.train("label: label\nwords(text)", [("good fun", "yes"), ("dull", "no")])
    assert model.predict({"text": "fun"}) == "yes"
    assert model.predict(["fun", "dull", "so dull"]) == ["yes", "no", "no"]
    assert model.predict([]) == []


@pytest.mark.parametrize(
    ("spec", "data", "error", "words"),
    [
        ("label: id\nw", [{"id": n, "w": "a"} for n in range(1500)], LimitError, "like an id"),
        ("label: y\nw", [{"y": "a", "w": "a"}] * 2, DataError, "nothing to learn"),
        ("label: y\nw", [], DataError, "no examples"),
        ("label: label\nselect: cutoff(9)\ntext", CUT, SpecError, "leaves no feature"),
        ("label: label\nselect: cutoff(1, spare=bias)\ntext", CUT, SpecError, "not one of"),
        ("label: label\ntext\nlabel=z", CUT, SpecError, "never"),
        ("label: label\ntext=z", CUT, SpecError, "no template fires"),
        ("label: label\nreal(text)", CUT, DataError, "example 1.*not a finite number"),
    ],
)
def test_mistakes_are_explained(spec, data, error, words):
    with pytest.raises(error, match=words):
        featurelang.train(spec, data)


@pytest.mark.parametrize("reader", ["", "data: columns(word, tag)"])
def test_lists_of_tokens_are_sequences_even_if_the_spec_reads_none(reader):
    data = [[{"word": "a", "tag": "D"}, {"word": "cat", "tag": "N"}], [{"word": "cat", "tag": "N"}]]
    model = featurelang.train(f"{reader}\nlabel: tag\nword", data)
    assert model.predict([["a", "cat"], [], ["cat"]]) == [["D", "N"], [], ["N"]]
    assert model.predict(["a", "cat"]) == ["D", "N"]


def test_named_tuples_are_read_by_name():
    row = namedtuple("Row", "Index mood text")
    rows = [row(0, "good", "fun"), row(1, "bad", "dull")]
    assert featurelang.train("label: mood\ntext", rows).predict(rows) == ["good", "bad"]


def test_a_label_that_never_repeats_draws_a_warning():
    with pytest.warns(featurelang.FeaturelangWarning, match="no two of the 50 examples"):
        featurelang.train("label: id\nbias", [{"id": number} for number in range(50)])


def test_whole_texts_as_indicators_draw_a_warning():
    with pytest.warns(featurelang.FeaturelangWarning, match=r"(?s)whole text.*words\(text\)"):
        featurelang.train("label: y\ntext", [(f"this is text {number}", number % 2) for number in range(200)])


def test_arguments_of_the_wrong_kind_are_explained():
    rows = [("fun", "good"), ("dull", "bad")]
    with pytest.raises(featurelang.FeaturelangError, match="a spec is text or a Path"):
        featurelang.train(rows, "label: y\ntext")
    model = featurelang.train("label: y\ntext", rows)
    assert model.predict(["fun"], fixed=False, forbidden=None) == ["good"]
    for mistake, words in [({"forbidden": ("good", "bad")}, "pairs"), ({"fixed": {0: "good"}}, "shape")]:
        with pytest.raises(featurelang.FeaturelangError, match=words):
            model.predict(["fun"], **mistake)


def test_a_missing_field_named_like_a_function_lists_the_real_ones():
    with pytest.raises(featurelang.FeaturelangError, match=r"fields are .*body"):
        featurelang.train("data: csv\nlabel: y\nwords(text)", "body,y\nfun,good\ndull,bad")


def test_explain_refuses_a_negative_limit():
    data = [("a", "x"), ("b", "y")]
    model = featurelang.train("label: y\nword", data)
    assert model.explain(["a"], limit=0) == []
    with pytest.raises(featurelang.FeaturelangError, match="negative"):
        model.explain(["a"], limit=-1)


def test_check_takes_one_setting_as_text():
    assert [x.template for x in featurelang.check("label: y\na", settings="word").templates] == ["a", "word"]
