"""N-gram models from a spec, through the model layer."""

import runpy
from pathlib import Path

import pytest

import featurelang
from count_helpers import S
from featurelang.runtime import SpecError

ROOT = Path(__file__).parents[3]
TEXT = "The cat sat\nthe dog sat\nthe cat ran\n"


@pytest.mark.parametrize(
    "settings",
    [
        "model: ngram(3)",
        "model: ngram(3, cutoff=2, prune=1)\nsmoother: backoff(absolute(0.75), k=1)",
        "model: ngram(2, joint=true)",
        "model: ngram(2)\nsmoother: interpolate(0.25, 0.75)",
    ],
)
def test_both_kinds_of_file_score_as_the_model_did(settings, tmp_path):
    model = featurelang.train(f"data: tokens\n{settings}", TEXT)
    model.save(tmp_path / "model")
    model.export(tmp_path / "model.arpa.gz")
    test = "the cat sat\n\nthe bird ran\n"
    for name in ("model", "model.arpa.gz"):
        loaded = featurelang.load(tmp_path / name)
        assert loaded.score(test) == pytest.approx(model.score(test), abs=1e-5)
        assert loaded.predict(test) == model.predict(test)


def test_any_label_expression():
    model = featurelang.train("data: tokens\nlabel: lower(word)\nmodel: ngram(2)\nsmoother: mle", TEXT)
    assert model.next_words("THE", 1) == [("cat", pytest.approx(2 / 3))]
    spec = "data: columns(word, tag)\nlabel: tag\nmodel: ngram(2)\nsmoother: mle"
    tags = featurelang.train(spec, "a D\nb N\n\nc D\nd N\n")
    assert tags.evaluate("e D\nf N\n").perplexity == pytest.approx(1)
    assert tags.sample(seed=1) == ["D N"]


@pytest.mark.parametrize(
    ("lines", "reason"),
    [
        ("model: ngram(0)", "n must be"),
        ("model: ngram(2)\nword[-1]", "no features"),
        ("model: ngram(2, joint=true)\nsmoother: kneser_ney", "joint table"),
        ("model: ngram(2)\nsmoother: backoff(mle)", "frees nothing"),
    ],
)
def test_mistakes_show_without_data(lines, reason):
    with pytest.raises(SpecError, match=reason):
        featurelang.check(f"data: tokens\n{lines}")


def test_the_example_compares_every_smoother(capsys):
    runpy.run_path(str(ROOT / "examples/language_model/compare.py"))
    rows = [line.split(maxsplit=1) for line in capsys.readouterr().out.splitlines()]
    perplexities = {name: float(perplexity) for perplexity, name in rows}
    assert {name.partition("(")[0] for name in perplexities} == set(vars(S))
    assert perplexities["kneser_ney"] < perplexities["laplace"] < perplexities["mle"]


@pytest.mark.parametrize("settings", [[], ["label: lower(word)"], ["model: ngram(1)"], ["data: characters"]])
def test_one_sentence_scores_as_it_does_in_a_list(settings):
    text = "the cat sleeps\nthe caf\u00e9 is shut\na cat is a cat\n"
    model = featurelang.train("data: tokens\nmodel: ngram(3)", text, settings=settings)
    lines = [
        "",
        " The  cat ",
        "the\tdog",
        "<s> a cat </s>",
        "the cafe\u0301",
        "a\u00a0cat",
        "<unk> cat",
        "a cat " * 900,
    ]
    assert list(map(model.score_sentence, lines)) == pytest.approx(model.score(lines))
    assert model.score_sentence(("a", "cat")) == pytest.approx(model.score([["a", "cat"]])[0])


def test_one_sentence_is_refused_as_it_is_in_a_list():
    model = featurelang.train("data: tokens\nmodel: ngram(2, closed=true)", "a b\nb a\n")
    for line, message in (("a c", "closed vocabulary"), ("a <s> b", "may only open")):
        with pytest.raises(featurelang.FeaturelangError, match=message):
            model.score_sentence(line)
