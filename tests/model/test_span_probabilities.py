"""Whole-span probabilities and the threshold, against sums over every labelling."""

from collections import Counter
from dataclasses import replace

import numpy as np
import pytest

import featurelang
from featurelang.labels import find_spans
from featurelang.model import load_bytes
from featurelang.table import Column

pytestmark = pytest.mark.filterwarnings("ignore::featurelang.FeaturelangWarning")
SCHEMES = {"BIO": "BIIB", "IOB1": "IIII", "IOE2": "IIEE", "IOE1": "IIII", "IOBES": "BIES", "BILOU": "BILU"}
TESTS = [list("abca"), [], list("c"), list("ddab"), list("bbb")]


def sentences(scheme):
    """Random words, among which some are likelier to be in spans."""
    random, (first, inner, last, single) = np.random.default_rng(0), SCHEMES[scheme]
    for _ in range(60):
        tokens = []
        for kind in random.choice(["O", "X", "Y"], 4).tolist():
            size = int(random.integers(1, 4))
            letters = [single] if size == 1 else [first, *[inner] * (size - 2), last]
            if tokens and tokens[-1][1][2:] == kind and scheme == "IOB1":
                letters[0] = "B"
            if tokens and tokens[-1][1][2:] == kind and scheme == "IOE1":
                tokens[-1] = tokens[-1][0], f"E-{kind}"
            words = random.choice(list({"O": "abcdd", "X": "aabc", "Y": "abbd"}[kind]), size).tolist()
            tokens += [
                (w, "O" if kind == "O" else f"{x}-{kind}") for w, x in zip(words, letters, strict=True)
            ]
        yield tokens


def spec(model):
    return f"data: columns(word, tag)\nlabel: tag\nmodel: {model}\npenalty: l2(0.5)\nword\ntag[-1]\n"


def summed(model, words):
    """Each span's probability."""
    found = Counter()
    for labels, probability in model.best_paths(words, 10_000) if words else ():
        spans = find_spans(model.scheme, Column.of(labels), np.array([0, len(words)]))
        for begin, end, kind in zip(spans.begins, spans.ends, spans.types, strict=True):
            found[begin, end, spans.type_names[kind]] += probability
    return found


@pytest.mark.parametrize(
    ("scheme", "model", "more"),
    [
        *((scheme, "crf(threshold=0.08)", "") for scheme in SCHEMES),
        ("BIO", "crf(threshold=0.08)", "tag[-1] & word"),
        ("BIO", "maxent(threshold=0.08)", ""),
        ("BIO", "maxent(beam=25, threshold=0.08)", "tag[-2] & tag[-1]"),
    ],
)
def test_spans_are_the_likely_ones_with_their_own_probabilities(scheme, model, more):
    model = load_bytes(bytes(featurelang.train(spec(model) + more, list(sentences(scheme)))))
    assert model.scheme == scheme
    expected, probabilities = [], []
    for words in TESTS:
        kept, known = [], summed(model, words)
        for span, probability in known.most_common():
            if probability >= 0.08 and all(span[1] <= other[0] or other[1] <= span[0] for other in kept):
                kept.append(span)
        expected.append(sorted(kept))
        probabilities += [known[span] for span in sorted(kept)]
    assert probabilities
    assert model.spans(TESTS) == expected
    (table,) = model.tables(TESTS * 500)
    found = model.predictor.predict(model.examples(table), replace(model.constrainer.default, spans=True))
    np.testing.assert_allclose(found.spans.probabilities, probabilities * 500, atol=1e-4)


def test_constraints_outrank_the_threshold():
    model = featurelang.train(spec("crf(threshold=1)"), list(sentences("BIO")))
    assert model.predict(list("abca")) == ["O"] * 4
    assert model.predict(list("abca"), fixed=[None, None, "I-X", None]) == ["O", "B-X", "I-X", "O"]
    assert model.predict(list("ab"), forbidden=[("O", "O")]) != ["O", "O"]


def test_a_threshold_needs_spans():
    with pytest.raises(featurelang.FeaturelangError, match="labels mark spans"):
        featurelang.train(spec("crf(threshold=0.3)"), "a N\nb V\n\nb V\n")
    with pytest.raises(featurelang.FeaturelangError, match="threshold must be from"):
        featurelang.check(spec("crf(threshold=30)"))


def test_a_search_scores_what_training_with_each_threshold_would():
    data = list(sentences("BIO"))
    found = featurelang.compare(spec("crf(pairs=all)"), data[:40], dev=data[40:], search_threshold=True)
    assert len({one.score for one in found.variants}) > 3
    for one in found.variants[::3]:
        model = featurelang.train(spec("crf(pairs=all)"), data[:40], settings=[one.statement])
        assert model.evaluate(data[40:]).f1 == pytest.approx(one.score)


def test_tune_finds_a_threshold_to_keep():
    bench = featurelang.Workbench(spec("crf(threshold=0.99)"))
    bench.load(list(sentences("BIO")))
    bench.dev(list(sentences("BIO")))
    best = bench.tune().clear_best
    bench.keep()
    assert best.kind == "threshold" and best.statement in bench.spec
    assert bench.evaluate().f1 == pytest.approx(best.score)
