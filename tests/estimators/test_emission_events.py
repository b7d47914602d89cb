"""The events that prediction finds by its plan, against those that training counts template by template."""

import random
from itertools import pairwise

import pytest

import featurelang
from featurelang_estimators.generative.emissions import extra_hits

TEMPLATES = """word
suffix(word, 3)[-1..1]
capitalized(word)[-1..0]
word ~ "b" & lower(word)[1]
(word in {a, b})[2] & word ~ "a"
lower(word) & pos[-2]
word="a" & pos
pos="q"
length(word)
concat(word, pos)
position
chars(word)
chars(word)="b"
count(chars(word))
"""


def sentences(count, letters, tags):
    chance = random.Random(count)
    return [
        [
            {"word": "".join(chance.choices(letters, k=chance.randint(1, 4))), "pos": chance.choice(tags),
             "tag": chance.choice("XYZ")}
            for _ in range(chance.randint(1, len(letters) + 2))
        ]
        for _ in range(count)
    ]  # fmt: skip


@pytest.mark.parametrize("kind", ["hmm", "naive_bayes"])
def test_each_template_has_a_named_value_another_or_none(kind):
    model = featurelang.train(
        f"label: tag\nmodel: {kind}\n{TEMPLATES}", sentences(40, "Aab", ["p", "q", None])
    )
    (table,) = model.tables(sentences(100, "AabcD", ["p", "q", "r", None]))
    features, examples = model.predictor.features, model.examples(table)
    expected, first = [{} for _ in range(table.size)], 0
    for number, (block, extras) in enumerate(zip(features.blocks, features.extras, strict=True)):
        (named,) = features.hits(number, examples)
        events = zip(extra_hits(block, named, examples), extras, strict=True)
        for hits, size in [(named, len(block.inputs)), *((hits, 1) for hits, has in events if has)]:
            for at, row in enumerate(hits.rows):
                if hits.ids[at] >= 0:
                    expected[row][first + hits.ids[at]] = 1 if hits.amounts is None else hits.amounts[at]
            first += size
    matrix = features.matrix(examples)
    pairs = list(zip(matrix.attributes, matrix.values, strict=True))
    found = [sorted(pairs[start:end]) for start, end in pairwise(matrix.offsets)]
    assert found == [sorted((own | {first: 1}).items()) for own in expected]
