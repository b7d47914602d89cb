import pickle
import random

import numpy as np
import pytest

import featurelang
from featurelang import FeaturelangError, FeaturelangWarning, compare
from featurelang.comparison import latency
from featurelang.comparison.metrics import Sums
from featurelang.comparison.penalty_path import scaled_penalty
from featurelang.comparison.results import Outcome
from featurelang.model import Recipe
from featurelang.plugin import default_registry

ROWS = "label: y\nbias\nnoise\n"
TEXT = "data: tokens\nmodel: ngram(2)\nsmoother: witten_bell\n"


def rows(size, seed=0):
    """Sorted by label. `clue` agrees with the label four times in five."""
    chance = random.Random(seed)
    return [
        {"y": y, "clue": y if chance.random() < 0.8 else "ab"[y == "a"], "noise": str(chance.randrange(9))}
        for y in sorted("ab" * (size // 2))
    ]


def chunks(size, seed):
    chance = random.Random(seed)
    spans = [[("the", "B-NP"), ("walk", "I-NP")], [("walk", "B-VP")], [("dogs", "B-NP")], [("the", "O")]]
    return [
        [{"word": word, "tag": tag} for span in chance.choices(spans, k=4) for word, tag in span]
        for _ in range(size)
    ]


def sentences(size, seed):
    chance = random.Random(seed)
    return "".join(" ".join(chance.choices("abcdef", k=chance.randint(1, 6))) + "\n" for _ in range(size))


def jobs_of(*arguments, **options):
    jobs = []

    def noting(function, given):
        jobs.extend(given)
        return map(function, given)

    compare(*arguments, **options, map_jobs=noting)
    return jobs


@pytest.mark.parametrize(
    ("spec", "make", "statement", "metric"),
    [
        (ROWS, rows, "clue", "accuracy"),
        (ROWS, rows, "model: naive_bayes\nclue", "accuracy"),
        ("label: tag\nmodel: crf\nword\ntag[-1]", chunks, "word[1]", "f1"),
        (TEXT, sentences, "model: ngram(3)", "perplexity"),
        ("model: joint\ny\nclue", rows, "y & clue", "perplexity"),
    ],
)
def test_scores_are_those_of_separate_trainings(spec, make, statement, metric):
    data, dev = make(200, 1), make(100, 2)
    found = compare(spec, data, dev=dev, tries=[statement])
    assert found.metric == metric
    for contender, settings in ((found.base, []), (found.variants[0], [statement])):
        model = featurelang.train(spec, data, settings=settings)
        scores = model.evaluate(dev)
        assert contender.score == pytest.approx(getattr(scores, metric), rel=0.01)
        assert contender.log_loss == pytest.approx(scores.log_loss, rel=0.01)
        assert (contender.features, found.examples) == (model.summary.features, scores.examples)


@pytest.mark.parametrize("score", ["f1", "macro_f1", "precision", "recall", "accuracy", "log_loss"])
def test_a_chosen_score_is_that_of_eval(score):
    spec, data, dev = "label: tag\nword[1]", chunks(60, 1), chunks(40, 2)
    found = compare(spec, data, dev=dev, tries="word", score=score)
    expected = getattr(featurelang.train(spec, data).evaluate(dev), score)
    assert (found.metric, found.base.score) == (score, pytest.approx(expected, rel=1e-3))
    assert found.best.statement == "word" and found.best.change.verdict == "better"


def test_macro_f1_pools_folds_whose_labels_differ():
    from sklearn.metrics import f1_score

    data = [{"y": y, "x": y.replace("b", "c"), "n": str(n)} for n, y in enumerate("a" * 9 + "b" + "c" * 20)]
    found = compare("label: y\nx", data, folds=5, group="n", score="macro_f1")
    expected = f1_score([x["y"] for x in data], [x["x"] for x in data], average="macro")
    assert found.base.score == pytest.approx(expected)
    assert featurelang.train("label: y\nx", data).evaluate(data).macro_f1 == pytest.approx(expected)


def test_a_score_that_does_not_apply_is_refused():
    with pytest.raises(FeaturelangError, match="no score macro"):
        compare(ROWS, rows(40), folds=2, score="macro")
    with pytest.raises(FeaturelangError, match="no perplexity") as refusal:
        compare(ROWS, rows(40), folds=2, score="perplexity")
    assert "accuracy, macro_f1, log_loss" in refusal.value.hint


def test_a_workbench_keeps_its_score():
    bench = featurelang.Workbench(ROWS)
    bench.load(rows(200))
    assert bench.attempt("clue").metric == "accuracy"
    bench.judge_by("log_loss")
    tuned = bench.tune()
    assert tuned.best.score == min(one.log_loss for one in [tuned.base, *tuned.variants])
    assert bench.attempt("clue").metric == bench.curve().metric == "log_loss"


def test_a_gain_a_loss_and_no_change_are_told_apart():
    found = compare(ROWS + "clue\n", rows(400), folds=4, tries=["clue"], ablate=True)
    verdicts = {one.name: one.change.verdict for one in found.variants}
    assert (verdicts["clue"], verdicts["without bias"], verdicts["without clue"]) == (
        "unclear",
        "unclear",
        "worse",
    )
    assert compare(ROWS, rows(400), folds=4, tries="clue").best.change.verdict == "better"


@pytest.mark.parametrize("size", [500, 30_000])
def test_the_interval_is_that_of_a_paired_difference(size):
    chance = np.random.default_rng(0)
    first = chance.random(size) < 0.7
    second = first ^ (chance.random(size) < 0.1)
    base, variant = (
        Outcome("accuracy", *[Sums.of(right, np.ones(size))] * 2, size, 0, 0, 0) for right in (first, second)
    )
    change = variant.changes_from(base, seed=0)[0]
    differences = second.astype(float) - first
    margin = 1.96 * differences.std() / size**0.5
    assert change.difference == pytest.approx(differences.mean())
    assert change.high - change.difference == pytest.approx(margin, rel=0.15)
    assert change.difference - change.low == pytest.approx(margin, rel=0.15)


def test_a_few_sequences_give_no_interval():
    change = compare("label: tag\nword[1]", chunks(40, 0), dev=chunks(3, 1), tries="word").variants[0].change
    assert change.difference > 0 and (change.low, change.verdict) == (None, "unclear")


@pytest.mark.filterwarnings("ignore:.*without converging")
def test_a_variant_gains_nothing_from_being_trained_twice(tagger, tagged):
    found = compare(tagger + "optimizer: lbfgs(iterations=2)", tagged, folds=2, tries=["word"])
    assert found.variants[0].log_loss == found.base.log_loss


def test_folds_are_fixed_and_even_in_sorted_data():
    first, again, other = ([x.held_out for x in jobs_of(ROWS, rows(60), folds=3, seed=s)] for s in (0, 0, 1))
    assert np.array_equal(first, again) and not np.array_equal(first, other)
    assert (np.sum(first, axis=0) == 1).all()
    assert all(held[:30].sum() == held[30:].sum() == 10 for held in first)


def test_folds_keep_sequences_whole_when_only_a_variant_shifts():
    data = [[{"x": "ab"[i % 2], "y": "pq"[i % 2]} for i in range(5)] for _ in range(4)]
    assert [len(job.held_out) for job in jobs_of("label: y\nx", data, folds=2, tries="x[-1]")] == [4, 4]


@pytest.mark.filterwarnings("ignore:.*no label")
def test_a_variant_may_read_the_sequences_of_partly_labelled_data():
    data = chunks(30, 0)
    data[0][0]["tag"] = None
    assert compare("label: tag\nword", data, folds=2, tries="word[-1]").variants[0].change.difference > 0


def test_the_spec_may_name_a_label_that_a_fold_lacks():
    data = [*rows(40), {"y": "rare", "clue": "a", "noise": "1"}]
    with pytest.warns(FeaturelangWarning) as caught:
        assert compare(ROWS + "clue & y=rare", data, folds=4).examples == 41
    assert any("training never saw" in str(one.message) for one in caught)


def test_a_learnt_set_does_not_see_the_held_out_fold():
    data = [row | {"id": str(number // 2)} for number, row in enumerate(rows(200))]
    spec = "label: y\nbias\nid in {id where y=a}"
    # An id is known only when its other row is in training, which two folds make so half the time.
    assert 0.6 < compare(spec, data, folds=2).base.score < 0.85


def test_jobs_and_results_survive_pickling(tagger, tagged):
    def elsewhere(function, jobs):
        return [pickle.loads(pickle.dumps(function(pickle.loads(pickle.dumps(job))))) for job in jobs]

    here, there = (compare(tagger, tagged, folds=2, ablate=True, map_jobs=how) for how in (map, elsewhere))
    assert [(x.score, x.change) for x in here.variants] == [(x.score, x.change) for x in there.variants]


@pytest.mark.parametrize(
    ("penalty", "tenfold"),
    [
        ("l2", "l2(scale=10)"),
        ("l2(scale=2)", "l2(scale=20)"),
        ("l1(0.1) + l2(c=0.5)", "l1(1) + l2(c=5)"),
        ("gaussian(4)", "gaussian(0.4)"),
        ("laplace(scale=1)", "laplace(scale=0.1)"),
        ("exponential(2)", "exponential(20)"),
        ("relaxed(lower=1, upper=2)", "relaxed(lower=10, upper=20)"),
    ],
)
def test_a_penalty_is_scaled_in_its_own_terms(penalty, tenfold):
    assert scaled_penalty(Recipe.of(f"{ROWS}penalty: {penalty}"), 10) == f"penalty: {tenfold}"


def test_each_searched_setting_can_be_pasted():
    data, dev = rows(60), rows(60, 1)
    found = compare(ROWS + "clue", data, dev=dev, search_penalty=True)
    assert [one.statement for one in found.variants][::6] == [
        "penalty: l2(scale=30)",
        "penalty: l2(scale=0.01)",
    ]
    for one in found.variants:
        pasted = featurelang.train(ROWS + "clue\n" + one.statement, data)
        assert pasted.evaluate(dev).log_loss == pytest.approx(one.log_loss, rel=0.02)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "either development data or a number of folds"),
        ({"folds": 1}, "at least 2"),
        ({"folds": 50}, "20 examples cannot be divided into 50"),
        ({"folds": 2, "tries": "clu"}, "<statement>:1: .*clu"),
        ({"folds": 2, "tries": "label: clue"}, "cannot be compared"),
        ({"folds": 2, "settings": "penalty: none", "search_penalty": True}, "no penalty to search"),
    ],
)
def test_mistakes(options, message):
    with pytest.raises(FeaturelangError, match=message):
        compare(ROWS, rows(20), **options)


def test_perplexities_over_other_fields_get_no_verdict():
    rows = [{"sky": "ab"[n % 2], "wind": "xyz"[min(n % 7, 2)]} for n in range(140)]
    spec = "model: joint\nsky\nwind\n"
    with pytest.warns(FeaturelangWarning, match="in its domain"):
        found = compare(spec, rows, dev=rows, ablate=True)
    assert [one.change for one in found.variants] == [None, None] and found.best is found.base
    domain = "domain: sky in {a, b} & wind in {x, y, z}"
    windless = compare(spec + domain, rows, dev=rows, ablate=True).variants[1]
    assert (windless.score, windless.change.verdict) == (pytest.approx(6), "worse")


def test_a_smaller_vocabulary_is_no_gain_and_a_zero_probability_is_a_loss():
    text = "".join(f"the {n} sat\n" for n in range(20))
    spec = "data: tokens\nmodel: ngram(2)\nsmoother: witten_bell"
    tries = ["model: ngram(2, cutoff=2)", "smoother: mle"]
    with pytest.warns(FeaturelangWarning, match="unknown words"):
        found = compare(spec, text, dev=text + "sat the\n", tries=tries)
    smaller, unsmoothed = found.variants
    assert smaller.score < found.base.score and smaller.change is None and found.best is found.base
    assert unsmoothed.change.verdict == "worse"


def test_another_model_is_tried_without_the_settings_that_it_would_ignore(tagger, tagged):
    tried = compare(tagger + "penalty: l2(0.1)", tagged, dev=tagged, tries="model: hmm")
    twin = featurelang.train(tagger, tagged, settings=["model: hmm"]).evaluate(tagged)
    assert tried.variants[0].score == pytest.approx(twin.accuracy)
    with pytest.raises(FeaturelangError, match="would ignore the penalty"):
        compare(tagger, tagged, dev=tagged, tries="model: hmm\npenalty: l2(1)")


def test_a_variant_shows_what_it_costs_at_prediction(monkeypatch):
    """On a clock that only the variant's function moves."""
    now = [0.0]

    def slow(text: str) -> str:
        now[0] += 0.001
        return text[:1]

    registry = default_registry().copy()
    registry.add("function", "slow", slow)
    monkeypatch.setattr(latency, "perf_counter", lambda: now[0])
    training, held_out = ([row | {"id": f"{x}{n}"} for n, row in enumerate(rows(40))] for x in "ab")
    found = compare(Recipe.of(ROWS, registry=registry), training, dev=held_out, tries=["slow(id)"])
    assert found.base.call_seconds == 0 and found.variants[0].call_seconds == pytest.approx(0.001)
