"""Weights that are set by hand, and the arithmetic that `explain` shows."""

import logging
from itertools import product
from math import exp, log, prod

import pytest

import featurelang
from featurelang.runtime import FeaturelangError

pytestmark = pytest.mark.filterwarnings("error::featurelang.FeaturelangWarning")
IDLE = "optimizer: lbfgs(iterations=0)\n"
SPEC = "label: rain\nbias\nsky\nreal(year)\n"
DAYS = [
    {"sky": sky, "year": 2000 + at, "rain": rain}
    for at, (sky, rain) in enumerate([("grey", "yes"), ("grey", "yes"), ("blue", "no"), ("grey", "no")])
]
TAGGER = "data: columns(word, tag)\nlabel: tag\nword\ntag[-1]\n"
TAGGED = "a X\nb Y\n\na X\na Y\nb Y\n\nb Y\na X\n"


@pytest.mark.parametrize("penalty", ["l2", "none", "exponential(1)"])
def test_weights_by_hand_stay_and_explain_shows_the_sums(penalty):
    start = {"sky=grey & rain=yes": 1.5, "rain=no & sky=grey": -0.25, "bias & rain=no": 0.5}
    model = featurelang.train(f"{SPEC}{IDLE}penalty: {penalty}", DAYS, start=start)
    assert sorted(model.weights().values()) == [-0.25, 0.5, 1.5]
    (why,) = model.explain(DAYS[:1])
    total = exp(1.5) + exp(0.25)
    assert why.scores == {"yes": 1.5, "no": 0.25} and why.log_normaliser == pytest.approx(log(total))
    assert why.probability == pytest.approx(exp(1.5) / total)
    assert why.workings(1)[1] == [
        ("yes", "1.5000", "4.4817", "0.7773"),
        ("1 more", "0.2500", "1.284", "0.2227"),
        ("normaliser", "1.7519", "5.7657", "1.0000"),
    ]


def test_one_weight_is_corrected_and_the_others_stay():
    # Words that always come together would be merged for training, and share one weight.
    rows = [{"text": " ".join(f"{y}{n}" for n in range(2600)), "y": y} for y in "pq"]
    spec = "label: y\nwords(text)\n"
    weights = featurelang.train(spec, rows).weights() | {'words(text)="p7" & y=p': 3.0}
    assert len(weights) > 10_000
    assert featurelang.train(spec + IDLE, rows, start=weights).weights() == weights


def test_an_exported_table_is_a_start(tmp_path):
    model = featurelang.train(SPEC, DAYS)
    model.export(tmp_path / "weights.csv")
    assert featurelang.train(SPEC + IDLE, DAYS, start=tmp_path / "weights.csv").weights() == model.weights()
    (tmp_path / "saved.csv").write_bytes("\ufefffeature;weight\r\nsky=grey & rain=no;1,5\r\n".encode())
    assert [*featurelang.train(SPEC + IDLE, DAYS, start=tmp_path / "saved.csv").weights().values()] == [1.5]
    for text, cause in [("feature,weight\nrain=no,much\n", "not a number"), ("a,b\n1,2\n", "feature")]:
        (tmp_path / "bad.csv").write_text(text)
        with pytest.raises(FeaturelangError, match=cause):
            featurelang.train(SPEC, DAYS, start=tmp_path / "bad.csv")


def test_training_goes_on_from_weights_by_hand():
    spec = "label: rain\nsky\noptimizer: lbfgs(tolerance=0)"
    far = featurelang.train(spec, DAYS, start={"sky=grey & rain=no": 5})
    assert far.weights() == pytest.approx(featurelang.train(spec, DAYS).weights(), abs=1e-3)


@pytest.mark.parametrize(
    ("spec", "start", "cause"),
    [
        (SPEC, {"sky=gray & rain=yes": 1}, 'Did you mean sky="grey" & rain=yes'),
        (SPEC, {"rain=no": float("nan")}, "finite number"),
        (SPEC, {"rain=no": "1"}, "finite number"),
        ("model: joint\nsky", {"sky=grey": 1}, "cannot start from weights"),
        ("label: rain\nmodel: naive_bayes\nsky", {"rain=no": 1}, "no optimizer"),
    ],
)
def test_a_wrong_start_is_refused(spec, start, cause):
    with pytest.raises(FeaturelangError, match=cause):
        featurelang.train(spec, DAYS, start=start)


def test_a_crfs_scores_sum_the_paths_through_each_label():
    start = {"word=a & tag=X": 1.0, "word=b & tag=Y": 0.5, "tag[-1]=X & tag=Y": 2.0}
    model = featurelang.train(f"model: crf\n{TAGGER}{IDLE}", TAGGED, start=start)
    paths = {x + y: exp((x == "X") + 0.5 * (y == "Y") + 2 * (x + y == "XY")) for x, y in product("XY", "XY")}
    for place, why in enumerate(model.explain([["a", "b"]])):
        through = {tag: log(sum(x for path, x in paths.items() if path[place] == tag)) for tag in "XY"}
        assert why.scores == pytest.approx(through, abs=1e-5)
        assert why.log_normaliser == pytest.approx(log(sum(paths.values())))


def test_an_hmm_gives_the_probability_of_tags_and_words():
    model = featurelang.train(f"model: hmm\nsmoother: mle\n{TAGGER}", TAGGED)
    # p(X | start) p(a | X) p(Y | X) p(b | Y), and the one other path that the counts allow.
    both, other = 2 / 3 * 1 * 1 * 3 / 4, 1 / 3 * 1 / 4 * 1 / 2 * 3 / 4
    assert model.log_joint("a X\nb Y\n\na Y\nb Y\n") == pytest.approx([log(both), log(other)], abs=1e-5)
    assert model.log_joint([{"word": "a"}, {"word": "b"}]) == pytest.approx(log(both + other), abs=1e-5)
    with pytest.raises(FeaturelangError, match="cannot give joint"):
        featurelang.train(f"model: crf\n{TAGGER}", TAGGED).log_joint(TAGGED)


@pytest.mark.parametrize("order", [1, 2, 3])
def test_back_off_steps_multiply_to_the_probability(order):
    model = featurelang.train(
        f"data: tokens\nmodel: ngram({order})\nsmoother: witten_bell", "a b c\na b\nb a c\n"
    )
    sentences = [["a", "b", "a", "new", "c"], ["c", "b"]]
    histories = [words[:end] for words in sentences for end in range(len(words))]
    explanations = model.explain("\n".join(map(" ".join, sentences)))
    for history, why in zip(histories, explanations, strict=True):
        for word, share in [(why.label, why.probability), (why.rival, why.rival_probability)]:
            assert prod(map(exp, why.steps[word].values())) == pytest.approx(share)
            assert model.probability(word, history, start=True) == pytest.approx(share)
    if order == 3:
        # After "a b" came two words of two types, so Witten-Bell leaves half.
        assert list(explanations[2].steps["a"]) == ["back-off(a b)", "P(a | b)"]
        assert ("a", "back-off(a b)", "0.5") in explanations[2].workings(8)[1]


def test_weights_of_interpolate_are_normalised_with_a_notice(caplog):
    def trained(weights):
        return featurelang.train(
            f"data: tokens\nmodel: ngram(3)\nsmoother: interpolate({weights})", "a b\na c\n"
        )

    with caplog.at_level(logging.INFO, "featurelang"):
        rough = trained("0.33, 0.33, 0.33")
    assert caplog.text.count("sum to 0.99") == 1
    assert rough.score(["a b c"]) == pytest.approx(trained(", ".join([str(1 / 3)] * 3)).score(["a b c"]))


def test_naive_bayes_scores_are_joint_probabilities():
    (why,) = featurelang.train("label: rain\nmodel: naive_bayes\nsmoother: mle\nsky", DAYS).explain(DAYS[0])
    assert why.scores == pytest.approx({"yes": log(2 / 4), "no": log(1 / 4)})


def test_a_multilabel_model_takes_weights_by_hand():
    rows = [{"x": "a", "y": ["p", "q"]}, {"x": "b", "y": ["q"]}]
    model = featurelang.train(f"label: y\nmodel: multilabel\nx\n{IDLE}", rows, start={"x=a & y=p": 2})
    assert model.predict_proba({"x": "a"}) == pytest.approx({"p": 1 / (1 + exp(-2)), "q": 0.5})


def test_values_with_an_ampersand_keep_their_own_weights():
    rows = [{"firm": "a & b & c & d", "y": "p"}, {"firm": "a & c & b & d", "y": "q"}]
    start = {'firm="a & b & c & d" & y=p': 1.0, 'firm="a & c & b & d" & y=p': 2.0}
    assert featurelang.train(f"label: y\nfirm\n{IDLE}", rows, start=start).weights() == start


def test_two_weights_for_one_feature_are_refused(tmp_path):
    with pytest.raises(FeaturelangError, match="one feature two weights"):
        featurelang.train(SPEC + IDLE, DAYS, start={"sky=grey & rain=yes": 1, 'rain=yes & sky="grey"': 2})
    table = tmp_path / "weights.csv"
    table.write_text("feature,weight\nbias & rain=no,1\nbias & rain=no,2\n")
    with pytest.raises(FeaturelangError, match="an earlier row"):
        featurelang.train(SPEC + IDLE, DAYS, start=table)
