"""Fixed vocabularies, mixing and pruning, against their definitions and KenLM."""

import math
import random
from collections import Counter
from itertools import product

import numpy as np
import pytest

import featurelang
from count_helpers import arpa_of, random_lines
from featurelang import FeaturelangError

SMOOTHERS = ["kneser_ney", "witten_bell", "backoff", "laplace", "interpolate"]


def trained(model, data):
    return featurelang.train(f"data: tokens\nmodel: {model}\n", data)


def random_model(rng, letters="w"):
    lines = random_lines(rng.randrange(999), rng.choice([3, 40, 200]), rng.choice([2, 4, 7]))
    lines = [[word if word < "w3" else letters + word for word in line] for line in lines]
    options = rng.choice(["", ", prune=1", ", cutoff=2", ", closed=true"])
    return trained(f"ngram({rng.randint(2, 4)}{options})\nsmoother: {rng.choice(SMOOTHERS)}", lines)


def grams_of(model):
    """Each n-gram's log10 probability."""
    rows = [line.split("\t") for line in arpa_of(model.predictor).decode().split("\n") if "\t" in line]
    return {tuple(row[1].split()): float(row[0]) for row in rows}


def every_state(model):
    states, words = {model.start_state(), model.start_state(False)}, list(model.labels)
    for state in (queue := list(states)):
        scores, following = model.score_words([state] * len(words), words)
        yield scores
        queue += set(following.tolist()) - states
        states.update(following.tolist())


def reshaped(seed):
    rng = random.Random(seed)
    models = [random_model(rng, letter) for letter in "abc"[: rng.randint(2, 3)]]
    mixed = featurelang.mix(models, dev=random_lines(seed, 20, 5))
    size = rng.randint(len(mixed.labels) + 1, mixed.summary.features)
    smaller = featurelang.prune(mixed, size=size)
    assert smaller.summary.features == size
    return mixed, smaller, featurelang.prune(models[0], threshold=10 ** rng.uniform(-5, -2))


@pytest.mark.parametrize("offset", range(25))
def test_every_history_sums_to_one(fuzz_seed, offset):
    for model in reshaped(25 * fuzz_seed + offset):
        assert [np.exp(scores).sum() for scores in every_state(model)] == pytest.approx(
            np.ones(sum(1 for _ in every_state(model))), abs=1e-4
        )


@pytest.mark.parametrize("seed", range(8))
def test_kenlm_loads_them_and_agrees(seed, tmp_path):
    kenlm = pytest.importorskip("kenlm")
    for model in reshaped(seed):
        model.export(tmp_path / "model.arpa")
        peer, rng = kenlm.Model(str(tmp_path / "model.arpa")), random.Random(seed)
        for line in (" ".join(rng.choices(model.labels[1:], k=6)) for _ in range(50)):
            theirs = [score * math.log(10) for score, _, _ in peer.full_scores(line)]
            assert [x.log_prob for x in model.token_scores(line)] == pytest.approx(theirs, abs=1e-4)


def test_a_mixture_lists_every_ngram_at_its_weighted_sum(tmp_path):
    first, second = trained("ngram(3)", "a b c\nb a\n<unk> a\n"), trained("ngram(2)", "d a b\nb d\n")
    second.export(tmp_path / "second.arpa")
    featurelang.mix([first, tmp_path / "second.arpa"], weights=[0.75, 0.25]).save(tmp_path / "mixed")
    grams = grams_of(featurelang.load(tmp_path / "mixed"))
    assert grams.keys() == grams_of(first).keys() | grams_of(second).keys()
    del grams["<s>",]
    for (*history, word), log10 in grams.items():
        start = history[:1] == ["<s>"]
        parts = [
            weight * model.probability(word, history[start:], start=start)
            for weight, model in ((0.75, first), (0.25, second))
            if word in model.labels
        ]
        assert 10**log10 == pytest.approx(sum(parts), rel=1e-5)


def test_fitted_weights_are_the_best_of_a_grid():
    models, dev = [trained("ngram(2)", random_lines(seed, 30, 6)) for seed in (0, 1)], random_lines(2, 40, 9)
    dev += random_lines(1, 30, 6)
    each = np.exp([[x.log_prob for line in dev for x in model.token_scores(line)] for model in models])
    best = max(np.linspace(0, 1, 1001), key=lambda share: np.log([share, 1 - share] @ each).sum())
    assert featurelang.mix(models, dev=dev).summary.details["weights"] == pytest.approx(
        [best, 1 - best], abs=2e-3
    )


def test_bigrams_go_in_the_order_of_the_relative_entropy_that_they_cost():
    model = trained("ngram(2)", random_lines(0, 40, 9))
    words, bigrams = list(model.labels), [gram for gram in grams_of(model) if len(gram) == 2]
    alone = np.array([model.probability(word) for word in words])

    def cost(gram):
        start = gram[0] == "<s>"
        before = np.array([model.probability(word, gram[start:1], start=start) for word in words])
        stays = np.array([(gram[0], word) in bigrams and word != gram[1] for word in words])
        after = np.where(stays, before, alone * (1 - before[stays].sum()) / alone[~stays].sum())
        return model.probability("</s>" if start else gram[0]) * before @ np.log(before / after)

    for threshold in (1e-5, 1e-4, 1e-3):
        kept = {gram for gram in bigrams if cost(gram) >= threshold}
        assert 0 < len(kept) < len(bigrams)
        for limit in ({"threshold": threshold}, {"size": len(words) + 1 + len(kept)}):
            assert grams_of(featurelang.prune(model, **limit)).keys() & set(bigrams) == kept


def test_each_order_has_its_threshold_and_shorter_forms_stay(tmp_path):
    trained("ngram(4)", random_lines(0, 200, 20)).export(tmp_path / "model.arpa")
    whole = grams_of(featurelang.load(tmp_path / "model.arpa"))
    assert grams_of(featurelang.prune(tmp_path / "model.arpa", threshold=[0, 0, 1])).keys() == {
        gram for gram in whole if len(gram) < 4
    }
    grams = grams_of(featurelang.prune(tmp_path / "model.arpa", threshold=[1, 1e-4]))
    assert all(gram[1:] in grams and gram[:-1] in grams for gram in grams if len(gram) > 1)
    assert 30 < len(grams) < len(whole) and grams == pytest.approx(
        {gram: whole[gram] for gram in grams}, abs=1e-6
    )


def test_training_prunes_each_order_by_its_count():
    lines = random_lines(0, 200, 20)
    model, padded = trained("ngram(4, prune=[0, 0, 2])", lines), [("<s>", *line, "</s>") for line in lines]
    counts = Counter(x[i : i + n] for x, n in product(padded, (1, 2, 3, 4)) for i in range(len(x) - n + 1))
    assert grams_of(model).keys() - {("<unk>",)} == {x for x in counts if len(x) < 3 or counts[x] > 2}
    assert all(np.exp(scores).sum() == pytest.approx(1, abs=1e-5) for scores in every_state(model))


def test_a_fixed_vocabulary(tmp_path):
    text = "c a b a <unk> <unk>\nb a d <unk> <unk>\n"
    commonest = trained("ngram(2, vocabulary=2)", text)
    assert grams_of(commonest) == grams_of(
        trained("ngram(2)", text.replace("c", "<unk>").replace("d", "<unk>"))
    )
    (path := tmp_path / "words.txt").write_bytes(
        "\ufeff<s>\r\na \r\n\r\ncafe\u0301\r\na\r\n</s>\r\nb".encode()
    )
    trained(f'ngram(2, vocabulary="{path}")', text).save(tmp_path / "model")
    for content, reason in (("a\nb 3\n", "words.txt:2: .* one word"), ("\n", "no words"), ("a\nb", "'c'")):
        path.write_text(content)
        with pytest.raises(FeaturelangError, match=reason):
            trained(f'ngram(2, vocabulary="{path}", closed=true)', text)
    path.unlink()
    model = featurelang.load(tmp_path / "model")
    assert (
        list(model.labels) == ["</s>", "<unk>", "a", "caf\u00e9", "b"]
        and model.probability("caf\u00e9", "a") > 0
    )
    assert all(np.exp(scores).sum() == pytest.approx(1, abs=1e-5) for scores in every_state(model))


def test_mistakes_are_named():
    model = trained("ngram(2)", "a b\n")
    for call, reason in [
        (lambda: featurelang.mix([model], weights=[1]), "two models"),
        (lambda: featurelang.mix([model, model]), "either the weights"),
        (lambda: featurelang.mix([model, model], weights=[1, 1]), "sum to 1"),
        (
            lambda: featurelang.mix([model, trained("ngram(2)\nlabel: lower(word)", "a\n")], dev="a"),
            "different",
        ),
        (lambda: featurelang.prune(trained("maxent\nbias", "a b\n"), size=9), "only an n-gram"),
        (lambda: featurelang.prune(model), "size or a threshold"),
        (lambda: featurelang.prune(model, size=4), "at least 5"),
        (lambda: featurelang.prune(model, threshold=math.nan), "at least 0"),
        (lambda: trained("ngram(3, prune=[0, 2, 1])", "a\n"), "never falling"),
        (lambda: trained('ngram(3, vocabulary="absent.txt")', "a\n"), "absent.txt"),
    ]:
        with pytest.raises(FeaturelangError, match=reason):
            call()
