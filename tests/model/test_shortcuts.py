"""Work that is skipped changes no result."""

from pathlib import Path

import numpy as np
import pytest

import featurelang
from featurelang.model import Corpus, Recipe
from featurelang.runtime import SpecError

CHUNKS = Path(__file__).parents[2] / "examples/chunking"
ROWS = [{"x": "a", "y": "yes"}, {"x": "b", "y": "no"}]


@pytest.mark.parametrize("more", ["y=maybe & x", "y in {yes, maybe} & x", "d := x\nunused := y=d"])
def test_a_spec_that_names_labels_is_checked_against_the_data(more):
    with pytest.raises(SpecError):
        featurelang.train(f"label: y\nx\n{more}", ROWS)


def test_a_later_expression_is_checked_against_the_labels_of_a_spec_that_names_none():
    spec = featurelang.train("label: y\nx", ROWS).recipe.spec
    assert spec.expressions("y=yes")
    with pytest.raises(SpecError, match="never"):
        spec.expressions("y=maybe")


def test_each_corpus_of_one_recipe_gets_its_own_estimator():
    recipe = Recipe.of("data: columns(x, y)\nlabel: y\nx")
    first, second = (Corpus.read(recipe, data).recipe for data in ("a p\nb q", "a r\nb s"))
    assert first.estimator is not second.estimator


def test_explaining_two_labels_gives_the_scores_that_explaining_all_gives():
    model = featurelang.train(CHUNKS / "chunks.fl", CHUNKS / "train.txt")
    examples = model.examples(next(model.tables(CHUNKS / "test.txt")))
    rows = np.arange(examples.table.size)
    wanted = np.random.default_rng(0).integers(-1, len(model.labels), (len(rows), 2), np.int32)
    path = np.maximum(wanted[:, 0], 0)
    whole = model.predictor.explain(examples, path, rows)
    spared = model.predictor.explain_labels(examples, path, rows, wanted)
    for pair, *both in zip(wanted, whole, spared, strict=True):
        names = [model.labels[code] for code in pair if code >= 0]
        first, second = (
            {(x.name, n): x.scores[n] for x in one for n in names if n in x.scores} for one in both
        )
        assert first == second
