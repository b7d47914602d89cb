"""Words scored from states, beside whole sentences and beside KenLM."""

import math
import runpy
from itertools import product
from pathlib import Path

import numpy as np
import pytest

import featurelang
from count_helpers import random_lines
from featurelang import FeaturelangError

TRAIN, TEST = random_lines(0, 300, 30), random_lines(1, 60, 40)
NGRAMS = ["ngram(1)", "ngram(2)\nsmoother: laplace", "ngram(4)", "ngram(4, prune=1)\nsmoother: backoff"]
LOG_LINEAR = "maxent\nbias\nword[-1]"
EXAMPLE = Path(__file__).parents[3] / "examples/language_model/beam_search.py"


def trained(model, data=TRAIN):
    return featurelang.train(f"data: tokens\nmodel: {model}\n", data)


@pytest.mark.parametrize("spec", [*NGRAMS, LOG_LINEAR, "ngram(3)\nlabel: suffix(word, 1)"])
def test_words_add_up_to_the_sentence_singly_and_together(spec):
    model, steps = trained(spec), []
    for line, expected in zip(TEST, model.score(TEST), strict=True):
        state, total = model.start_state(), 0
        for word in [*line, "</s>"]:
            score, after = model.score_word(state, word)
            steps.append((state, word, score, after))
            state, total = after, total + score
        assert total == pytest.approx(expected, abs=1e-4)
        assert sum(x.log_prob for x in model.token_scores(" ".join(line))) == pytest.approx(total)
    states, words, scores, following = zip(*steps, strict=True)
    together, after = model.score_words(states, words)
    assert together == pytest.approx(scores) and list(after) == list(following)
    assert model.score_word(after[0], "w1") == model.score_word(following[0], "w1")
    assert len(model.score_words([], [])[0]) == 0


@pytest.mark.parametrize("spec", NGRAMS[1:])
def test_each_token_is_scored_as_kenlm_scores_it(spec, tmp_path):
    kenlm, model = pytest.importorskip("kenlm"), trained(spec)
    model.export(tmp_path / "model.arpa")
    peer = kenlm.Model(str(tmp_path / "model.arpa"))
    for line, start, end in product(map(" ".join, TEST), (True, False), (True, False)):
        scores, orders, unknown = zip(*peer.full_scores(line, start, end), strict=True)
        ours = model.token_scores(line, start=start, end=end)
        assert [x.log_prob / math.log(10) for x in ours] == pytest.approx(scores, abs=1e-5)
        assert [(x.order, x.unknown) for x in ours] == list(zip(orders, unknown, strict=True))
        total = model.score_sentence(line, start=start, end=end)
        assert total / math.log(10) == pytest.approx(peer.score(line, start, end), abs=1e-4)
    assert all((word in model) == (word in peer) for word in ("w1", "w35", "<unk>", "</s>", ""))


def test_a_probability_after_any_history_is_its_formula():
    model = trained("ngram(2)\nsmoother: witten_bell", "a b\na c\nb\n")
    alone = (2 + 4 / 5) / (8 + 4)
    assert model.probability("b") == model.probability("b", "never") == pytest.approx(alone)
    assert model.probability("b", "c a") == pytest.approx((1 + 2 * alone) / 4)
    assert model.probability("b", start=True) == pytest.approx((1 + 2 * alone) / 5)


def test_histories_that_the_model_cannot_tell_apart_are_one_state():
    model = trained("ngram(3)", "a b caf\u00e9\nb caf\u00e9 a\n")

    def state_after(*words):
        state = model.start_state()
        for word in words:
            state = model.score_word(state, word)[1]
        return state

    assert (
        state_after("a", "b", "caf\u00e9") == state_after("x", "b", "cafe\u0301") != state_after("caf\u00e9")
    )
    assert state_after("a", "x") == model.start_state(marker=False)
    assert "cafe\u0301" in model and 3 not in model


@pytest.mark.parametrize(
    "words", [["a b", ""], ["", "a\tb"], ["a ", "b"], ["cafe\u0301", "\u0301"], ["\0", "b"]]
)
def test_a_batch_takes_any_word_whole(words):
    model = trained("ngram(2)", [["a b", "a", "b", "b", "caf\u00e9", "\0"]])
    scores, states = model.score_words([model.start_state()] * 2, words)
    assert [*zip(scores, states, strict=True)] == [model.score_word(model.start_state(), x) for x in words]


def test_mistakes_are_named():
    model = trained("ngram(2, closed=true)")
    for state, word, reason in [
        (10**12, "w1", "no state"),
        ((), "w1", "no state"),
        (-2, "w1", "no state"),
        (0, "new", "closed vocabulary"),
        (0, "<s>", "never predicted"),
        (0, 3, "is text"),
    ]:
        with pytest.raises(FeaturelangError, match=reason):
            model.score_word(state, word)
        with pytest.raises(FeaturelangError, match=reason):
            model.score_words([state], [word])
    with pytest.raises(FeaturelangError, match="one for each"):
        model.score_words([0], ["w1", "w2"])
    with pytest.raises(FeaturelangError, match="only from the start"):
        trained(LOG_LINEAR).probability("w1", "w2")


def test_the_beam_search_finds_the_best_of_all_paths(capsys):
    example = runpy.run_path(str(EXAMPLE), run_name="__main__")
    assert capsys.readouterr().out.endswith("the ferry leaves at eight\n")
    model, heard = example["model"], example["HEARD"]
    totals = [
        model.score_sentence(path) + np.log([one[word] for one, word in zip(heard, path, strict=True)]).sum()
        for path in product(*heard)
    ]
    assert example["decode"](model, heard)[0] == pytest.approx(max(totals))


@pytest.mark.parametrize("form", [str, str.split])
def test_markers_that_are_written_out_count(form):
    model = trained("ngram(3)", "a b\na c\nb b b a\n")
    assert model.probability("a", form("<s>")) == model.probability("a", start=True) != model.probability("a")
    assert model.probability("b", form("<s> a")) == model.probability("b", "a", start=True)
    whole = model.score_sentence(form("<s> a b </s>"), start=False, end=False)
    assert whole == pytest.approx(model.score_sentence("a b"))
    with pytest.raises(FeaturelangError, match="no word follows"):
        model.probability("a", form("b </s>"))
