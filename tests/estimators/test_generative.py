from itertools import product

import numpy as np
import pytest

import featurelang
from featurelang.plugin import default_registry
from featurelang.runtime import DataError, SpecError
from featurelang.sparse import Decoder

HMM = "data: columns(word, tag)\nlabel: tag\nmodel: hmm\n"
TAGGED = "the D\ndog N\nruns V\n\nthe D\ncat N\nis V\nred A\n\ndogs N\nrun V\n\nthe D\nrun N\nis V\n"


def words(*spellings):
    return [{"word": word} for word in spellings]


def test_the_worked_hmm():
    paths = ["AA"] * 210 + ["AB"] * 90 + ["BA"] * 80 + ["BB"] * 120
    emitted = {"A": iter("x" * 531 + "y" * 59), "B": iter("x" * 82 + "y" * 328)}
    data = "\n".join("".join(f"{next(emitted[tag])} {tag}\n" for tag in path) for path in paths)
    model = featurelang.train(HMM + "smoother: mle\nword\ntag[-1]", data)
    (best,) = model.best_paths(words("x", "y"), 1)
    assert best.labels == ["A", "B"]
    assert best.probability == pytest.approx(0.620096, abs=1e-5)
    examples = model.examples(next(model.tables("x\ny\n")))
    matrix = model.predictor.features.matrix(examples)
    log_z = Decoder(model.predictor.scorer).marginals(matrix, examples.starts)[1]
    assert np.exp(log_z) == pytest.approx([0.209], abs=1e-5)


def test_an_hmm_is_the_product_of_its_smoothed_counts():
    model = featurelang.train(HMM + "smoother: laplace\nword\nsuffix(word, 3)\ntag[-1]", TAGGED)
    sentences = [[line.split() for line in block.splitlines()] for block in TAGGED.split("\n\n")]
    tokens = [token for sentence in sentences for token in sentence]
    steps = [(a[1], b[1]) for s in sentences for a, b in zip([("", "START"), *s], s, strict=False)]

    def laplace(pairs, given, event, bins):
        return (pairs.count((given, event)) + 1) / (sum(a == given for a, _ in pairs) + bins)

    def joint(sentence, path):
        total = 1
        for word, before, tag in zip(sentence, ["START", *path], path, strict=False):
            total *= laplace(steps, before, tag, 4)
            for template in (lambda w: w, lambda w: w[-3:] if len(w) >= 3 else None):
                pairs = [(t, template(w)) for w, t in tokens]
                total *= laplace(pairs, tag, template(word), len({value for _, value in pairs}) + 1)
        return total

    sentence = ["the", "zebra", "is", "ox"]
    wanted = {path: joint(sentence, path) for path in product("ADNV", repeat=4)}
    for found in model.best_paths(words(*sentence), 5):
        assert found.probability == pytest.approx(
            wanted[tuple(found.labels)] / sum(wanted.values()), rel=1e-4
        )
    assert tuple(model.predict(words(*sentence))) == max(wanted, key=wanted.get)


@pytest.mark.parametrize("smoother", [entry.name for entry in default_registry().entries("smoother")])
@pytest.mark.parametrize("estimator", ["hmm", "naive_bayes"])
def test_any_smoother_serves_and_survives_saving(estimator, smoother, tmp_path):
    spec = HMM + 'word\nsuffix(word, 3)\nword ~ "^r"\nchars(word)\nbias\n' + "tag[-1]" * (estimator == "hmm")
    model = featurelang.train(spec, TAGGED, settings=[f"model: {estimator}", f"smoother: {smoother}"])
    assert model.predict(words("the", "dog", "runs")) == ["D", "N", "V"]
    model.save(tmp_path / "model")
    found = model.predict_proba(words("a", "zebra", "runs"))
    assert featurelang.load(tmp_path / "model").predict_proba(words("a", "zebra", "runs")) == found
    assert [sum(row.values()) for row in found] == pytest.approx([1, 1, 1], abs=1e-4)


def documents(seed, count):
    random = np.random.default_rng(seed)
    labels = random.integers(3, size=count)
    texts = [" ".join(f"w{(n + label) % 40}" for n in random.zipf(1.5, 8)) for label in labels]
    return [
        {"text": text, "label": f"c{y}", "n": str(1 + y % 2)} for text, y in zip(texts, labels, strict=True)
    ]


@pytest.mark.parametrize("binary", [False, True])
def test_naive_bayes_agrees_with_scikit_learn(binary):
    from sklearn.feature_extraction.text import CountVectorizer
    from sklearn.naive_bayes import MultinomialNB

    train, test = documents(0, 60), [*documents(1, 20), {"text": "w1 unseen"}, {"text": ""}]
    template = "words(text)" if binary else "count(words(text))"
    model = featurelang.train(f"label: label\nweight: n\nmodel: naive_bayes\n{template}", train)
    counter = CountVectorizer(binary=binary)
    matrix = counter.fit_transform([row["text"] for row in train])
    peer = MultinomialNB().fit(matrix, [row["label"] for row in train], [int(row["n"]) for row in train])
    wanted = peer.predict_proba(counter.transform([row["text"] for row in test]))
    assert np.allclose([list(row.values()) for row in model.predict_proba(test)], wanted, atol=1e-5)


@pytest.mark.parametrize("template", ['text ~ "free"', "words(text) in {free}", 'text ~ "free" & label=spam'])
def test_a_test_is_evidence_whether_true_or_false(template):
    rows = [("free", "spam"), ("free now", "spam"), ("hello", "spam"), ("hi", "ham"), ("lunch", "ham")]
    data = [{"text": text, "label": label} for text, label in rows]
    model = featurelang.train(f"label: label\nmodel: naive_bayes\n{template}", data)
    for text, spam, ham in [("free", 3 / 5, 1 / 4), ("tea", 2 / 5, 3 / 4)]:
        assert model.predict_proba({"text": text})["spam"] == pytest.approx(3 * spam / (3 * spam + 2 * ham))


def test_explanations_name_each_event_with_its_log_probability():
    model = featurelang.train(
        HMM + "smoother: laplace\nword\nsuffix(word, 3)\ncapitalized(word)\ntag[-1]", TAGGED
    )
    examples = model.examples(next(model.tables("the\nox\n")))
    first, second = model.predictor.explain(examples, np.array([1, 2], np.int32), np.arange(2))
    onward = {f"next: tag[-1]={tag} & tag={model.labels[2]}" for tag in model.labels}
    assert {x.name for x in first} == {"tag[-1]=START(1)", 'word="the"', 'suffix(word, 3)="the"'} | onward
    scores = {x.name: x.scores for x in second}
    assert set(scores) == {"tag[-1]=D", "another value of word", "no value of suffix(word, 3)"}
    assert np.exp(scores["tag[-1]=D"]["N"]) == pytest.approx(4 / 7)
    assert np.exp(model.weights()['word="the" & tag=D']) == pytest.approx(4 / 12)


@pytest.mark.parametrize(
    ("lines", "reason"),
    [
        ("tag[-1] & word", "whole current label"),
        ("prefix(tag, 1) & word", "whole current label"),
        ("tag[-2]", "offset -1"),
        ("real(length(word))", "only a number"),
        ("smoother: interpolate(0.1, 0.2, 0.3, 0.4)\nword", "needs 2"),
    ],
)
def test_what_it_cannot_model_is_refused_without_data(lines, reason):
    with pytest.raises(SpecError, match=reason):
        featurelang.check(HMM + lines)


def test_amounts_must_suit_the_smoother():
    spec = "label: label\nmodel: naive_bayes\n"
    with pytest.raises(SpecError, match="whole counts"):
        featurelang.train(spec + "smoother: kneser_ney\nshare(words(text))", documents(0, 9))
    with pytest.raises(DataError, match="negative"):
        featurelang.train(
            spec + "real(n) & text", [*documents(0, 9), {"text": "a", "label": "c0", "n": "-1"}]
        )


def test_the_strongest_events_are_those_that_mark_a_label():
    rows = [("the goal", "sport")] * 9 + [("the soup", "food")] * 6 + [("the salt", "food")] * 3
    model = featurelang.train("label: topic\nmodel: naive_bayes\nwords(text)", rows)
    marks = [("goal", "sport"), ("soup", "food"), ("salt", "food")]
    assert list(model.weights(3)) == [f'words(text)="{word}" & topic={topic}' for word, topic in marks]
    assert next(model.strongest())[1] == pytest.approx(np.log(10 / 22))


@pytest.mark.parametrize(("model", "history", "rows"), [("naive_bayes", "", 1), ("hmm", "tag[-1]", 5)])
def test_check_counts_the_weights_that_training_makes(model, history, rows):
    spec = f'{HMM.replace("hmm", model)}bias\nword\nword ~ "s$"\n{history}'
    report = featurelang.check(spec, TAGGED)
    # Each of the 4 tags emits 8 words or another, and both outcomes of the test.
    assert [x.features for x in report.templates] == [0, 9 * 4, 2 * 4] + [rows * 4] * bool(history)
    assert report.features == featurelang.train(spec, TAGGED).summary.features == (11 + rows) * 4


def test_check_shares_a_family_out_among_its_templates():
    spec = HMM + "word=the\nword=dog\nsuffix(word, 3) & word[-1]\ntag[-1]"
    report = featurelang.check(spec, TAGGED)
    assert sum(x.features for x in report.templates) == featurelang.train(spec, TAGGED).summary.features
