"""Training that begins from another model."""

from pathlib import Path

import numpy as np
import pytest

import featurelang
from featurelang.model import Corpus, Recipe
from featurelang.plugin import LinearModel
from featurelang.runtime import FeaturelangError

CHUNKS = Path(__file__).parents[2] / "examples/chunking"
TAGGER = "data: columns(word, pos, chunk)\nlabel: chunk\nword\npos[-1..1]\nchunk[-1]\n"
TEXTS = [
    {"text": text, "size": size, "y": y}
    for text, size, y in [("a b b", "s", "p"), ("b c", "l", "q"), ("c c d e f", "l", "q"), ("a e", "m", "r")]
]


@pytest.mark.filterwarnings("ignore:.*without converging")
@pytest.mark.parametrize("pairs", ["seen", "all"])
def test_a_crf_begins_as_good_as_the_hmm_that_it_starts_from(pairs):
    hmm = featurelang.train(TAGGER + "model: hmm", CHUNKS / "train.txt")
    spec = f"{TAGGER}model: crf(pairs={pairs})\noptimizer: lbfgs(iterations=1)"
    crf = featurelang.train(spec, CHUNKS / "train.txt", start=hmm)
    accuracies = [model.evaluate(CHUNKS / "test.txt").accuracy for model in (hmm, crf)]
    assert accuracies[1] >= accuracies[0] - 0.01 > 0.7


@pytest.mark.parametrize(
    ("spec", "data", "generative", "conditional"),
    [
        (TAGGER, CHUNKS / "train.txt", "hmm", "crf"),
        (TAGGER, CHUNKS / "train.txt", "hmm", "crf(pairs=all)"),
        ("label: y\nbias\nwords(text)\nsize\n", TEXTS, "naive_bayes", "maxent"),
        ("label: y\nwords(text)\nbias\nlength(text) > 3\n", TEXTS, "naive_bayes", "maxent"),
    ],
)
def test_the_first_weights_give_the_generative_model_s_probabilities(spec, data, generative, conditional):
    first = featurelang.train(f"{spec}model: {generative}", data)
    corpus = Corpus.read(Recipe.of(f"{spec}model: {conditional}"), data)
    examples, labels = corpus.task.examples, corpus.task.labels.codes
    features = corpus.recipe.estimator.candidates(corpus.task).features
    second = LinearModel(features, first.predictor.weights_for(features), chain=generative == "hmm")
    expected = first.predictor.log_prob(examples, labels)
    assert np.allclose(second.log_prob(examples, labels), expected, atol=5e-3)


@pytest.mark.parametrize("model", ["naive_bayes", "knn", "hmm", "ngram"])
def test_a_model_that_only_counts_refuses_a_start(model):
    spec = "data: tokens\n" if model == "ngram" else "data: columns(w, y)\nlabel: y\nw\n"
    spec, data = f"{spec}model: {model}", "a p\nb q\n\nb q\na p\n"
    with pytest.raises(FeaturelangError, match=f"{model} cannot start from another model"):
        featurelang.train(spec, data, start=featurelang.train(spec, data))
