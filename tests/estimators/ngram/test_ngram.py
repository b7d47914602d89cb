import logging
from collections import Counter
from itertools import product

import numpy as np
import pytest

from count_helpers import SMOOTHERS, S, after, arpa_of, examples_of, fit, plan_of, random_lines, scores
from featurelang.plugin import Decoding
from featurelang.runtime import DataError, FeaturelangError, FeaturelangWarning, ModelFileError, using_threads
from featurelang_estimators.ngram.estimator import Ngram

CORPORA = {
    "four lines": ["a b", "b a c", "a", "c c"],
    "one word": ["a"],
    "every word once": ["a b c d", "e f g"],
    "followers use up the mass": ["a a", "a b", "a", "a <unk>", "b a"] * 3,
    "small alphabet": random_lines(0, 200, 3),
    "zipf": random_lines(1, 150, 40),
}


def grams_of(lines, order):
    padded = [("<s>", *line, "</s>") for line in lines]
    return Counter(line[i : i + order] for line in padded for i in range(len(line) - order + 1))


@pytest.mark.parametrize("smoother", SMOOTHERS)
@pytest.mark.parametrize("corpus", CORPORA)
def test_every_history_has_a_positive_distribution(smoother, corpus):
    random = np.random.default_rng(0)
    variants = [{}, {"closed": True}, {"prune": 1, "cutoff": 2}]
    variants += [] if SMOOTHERS[smoother].backs_off else [{"joint": True}]
    for order, options in product((1, 2, 4), variants):
        model = fit(CORPORA[corpus], order, SMOOTHERS[smoother], **options).predictor
        line = CORPORA[corpus][-1]
        line = line.split() if isinstance(line, str) else line
        words = [*model.labels[1:6], "never"]
        histories = [line[:n] for n in range(5)] + [list(random.choice(words, n % 5)) for n in range(10)]
        for history in histories:
            _, probabilities = model.next_tokens(history)
            assert probabilities.min() > 0
            assert probabilities.sum() == pytest.approx(1, abs=1e-5)


def test_kneser_ney_is_its_formula():
    lines, order = random_lines(3, 600, 60), 3
    fitted = fit(lines, order)
    adjusted = dict(grams_of(lines, order))
    for n in range(1, order):
        contexts = Counter(gram[1:] for gram in grams_of(lines, n + 1))
        adjusted |= {gram: contexts[gram] or count for gram, count in grams_of(lines, n).items()}
    del adjusted[("<s>",)]

    def probability(history, word):
        lower = probability(history[1:], word) if history else 1 / len(fitted.predictor.labels)
        row = {gram[-1]: count for gram, count in adjusted.items() if gram[:-1] == history}
        discounts = [0, *fitted.details["discounts"][str(len(history) + 1)]]
        freed = sum(discounts[min(count, 3)] for count in row.values())
        count = row.get(word, 0)
        return (count - discounts[min(count, 3)] + lower * freed) / sum(row.values()) if row else lower

    test = [[*line, "new"] for line in random_lines(4, 10, 60)]
    padded = [("<s>", *line, "</s>") for line in test]
    wanted = [probability(line[max(i - 2, 0) : i], line[i]) for line in padded for i in range(1, len(line))]
    assert np.exp(scores(fitted.predictor, test)) == pytest.approx(wanted, rel=1e-5)


def test_counts_are_exact_across_blocks_and_threads():
    lines = random_lines(5, 30_000, 5000)
    with using_threads(3):
        fitted = fit(lines, 3, S.mle())
        found = np.exp(scores(fitted.predictor, lines))
    counts = grams_of(lines, 1) + grams_of(lines, 2) + grams_of(lines, 3)
    padded = [("<s>", *line, "</s>") for line in lines]
    grams = [line[max(i - 2, 0) : i + 1] for line in padded for i in range(1, len(line))]
    assert np.allclose(found, [counts[gram] / counts[gram[:-1]] for gram in grams], rtol=1e-5, atol=0)
    with using_threads(1):
        assert (
            arpa_of(fit(lines, 3).predictor) == using_threads(3)(lambda: arpa_of(fit(lines, 3).predictor))()
        )


@pytest.mark.parametrize(("order", "perplexity"), [(3, 148.28), (5, 141.19)])
def test_penn_treebank(corpora, order, perplexity):
    train, test = ((corpora / f"ptb/ptb.{part}.txt").read_text().splitlines() for part in ("train", "test"))
    fitted = fit(train, order)
    found = scores(fitted.predictor, test)
    assert len(found) == 82_430
    assert np.exp(-found.mean()) == pytest.approx(perplexity, abs=0.05)
    if order == 3:
        assert fitted.details["discounts"]["2"] == pytest.approx([0.727802, 1.098764, 1.471304], abs=1e-6)


@pytest.mark.parametrize("smoother", ["kneser_ney", "good_turing", "interpolate"])
def test_what_cannot_be_estimated_falls_back_with_a_notice(smoother, caplog):
    with caplog.at_level(logging.INFO, "featurelang"):
        fit(["a b c"], 2, SMOOTHERS[smoother])
    assert ", so " in caplog.text


def test_a_cutoff_trains_the_unknown_word_like_a_literal_one():
    cut = fit(["a b a", "c a <unk>"], 2, cutoff=2).predictor
    literal = fit(["a <unk> a", "<unk> a <unk>"], 2).predictor
    assert cut.labels == ["</s>", "<unk>", "a"]
    assert after(cut, ["b"]) == after(literal, ["<unk>"])
    assert list(cut.score_text(*examples_of(["a b <unk>"])).unknown) == [False, True, True, False]


def test_pruning_drops_rare_ngrams_and_keeps_the_others_as_they_were():
    lines = random_lines(6, 300, 30)
    whole, pruned = fit(lines, 3), fit(lines, 3, prune=2)
    kept = [[gram for gram, count in grams_of(lines, n).items() if count > 2] for n in (2, 3)]
    assert pruned.details["ngrams"][1:] == [len(grams) for grams in kept]
    for *history, word in kept[1]:
        history = [token for token in history if token != "<s>"]
        assert after(pruned.predictor, history)[word] == after(whole.predictor, history)[word]


def test_a_closed_vocabulary_names_the_stranger():
    model = fit(["a b"], 2, S.laplace(), closed=True).predictor
    assert after(model, ["a"]) == pytest.approx({"</s>": 1 / 4, "a": 1 / 4, "b": 1 / 2})
    with pytest.raises(DataError, match="example 4: 'z'"):
        scores(model, ["a b", "a z"])


@pytest.mark.parametrize("order", [1, 2, 3])
def test_the_joint_form_smooths_whole_ngrams(order):
    lines = [["a", "b", "b"], ["a", "b"], ["b"]]
    fitted = fit(lines, order, S.absolute(0.5), joint=True, closed=True)
    histories = list(product("ab", repeat=order - 1))
    histories += [("<s>", *rest) for n in range(order - 1) for rest in product("ab", repeat=n)]
    counts = sum((grams_of(lines, n) for n in range(1, order + 1)), Counter())
    bins = {
        (*history, word): counts[(*history, word)] for history in histories for word in ("a", "b", "</s>")
    }
    empty = sum(count == 0 for count in bins.values())
    assert fitted.details["bins"] == len(bins)
    for gram, count in bins.items():
        wanted = (count - 0.5 * bool(empty)) / 9 if count else (len(bins) - empty) * 0.5 / (empty * 9)
        assert fitted.predictor.joint_probability(gram) == pytest.approx(wanted, rel=1e-5)


def test_markers_are_not_tokens():
    with pytest.raises(DataError, match="example 2: </s>"):
        fit(["a </s> b"], 2)
    with pytest.raises(DataError, match="example 1: <s>"):
        scores(fit(["a b"], 2).predictor, ["<s> a"])


def test_sequences_with_a_missing_label_are_reported_and_left_out():
    with pytest.warns(FeaturelangWarning, match="example 4: left out 1 of 3"):
        model = fit([["a", "b"], [], ["a", None, "b"], ["b"]], 2).predictor
    assert after(model, ["a"]) == after(fit(["a b", "b"], 2).predictor, ["a"])


@pytest.mark.parametrize(("order", "smoother"), list(product((1, 3), ("kneser_ney", "backoff(absolute, 1)"))))
def test_predictions_agree_with_next_tokens_and_scores(order, smoother):
    model = fit(random_lines(7, 200, 25), order, SMOOTHERS[smoother]).predictor
    lines = random_lines(8, 30, 25)
    examples, tokens = examples_of(lines)
    wanted = np.array([model.next_tokens(line[:i])[1] for line in lines for i in range(len(line))])
    predictions = model.predict(examples, Decoding(probabilities=True))
    assert np.allclose(predictions.probabilities, wanted)
    assert np.allclose(wanted[np.arange(len(wanted)), predictions.best], wanted.max(axis=1))
    labels = np.array([model.labels.index(token) for token in tokens.decode()], np.int32)
    assert model.log_prob(examples, labels).sum() == pytest.approx(scores(model, lines).sum())


def test_no_content_of_a_state_escapes_the_arrays():
    lines = random_lines(9, 50, 12)
    model = fit(lines, 4).predictor
    restore = lambda state: Ngram().restore(plan_of(None), state)  # noqa: E731
    assert (scores(restore(model.state()), lines) == scores(model, lines)).all()
    random, opened = np.random.default_rng(0), 0
    for _ in range(200):
        state = dict(model.state())
        name = random.choice(["words", "starts", "log_probs", "backoffs"])
        state[name] = state[name].copy()
        wild = random.choice([-(2**31), -1, 0, 7, len(state["words"]), 2**31 - 1], 5)
        state[name].view(np.int32)[random.integers(len(state[name]), size=5)] = wild
        try:
            damaged = restore(state)
        except ModelFileError:
            continue
        opened += 1
        with np.errstate(all="ignore"):
            assert len(scores(damaged, lines)) == len(scores(model, lines))
            assert damaged.predict(examples_of(lines)[0], Decoding(True)).best.max() < len(model.labels)
        try:
            assert arpa_of(damaged).endswith(b"\\end\\\n")
        except FeaturelangError as error:
            assert "cannot express" in str(error)
    assert opened > 100
