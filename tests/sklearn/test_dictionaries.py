"""Feature dicts as a table, against summing each token's items in Python."""

import pickle
import random
from collections import Counter

import numpy as np
import pytest

from featurelang.sklearn import InputError, Tagger
from featurelang.table.python.attributes import attribute_column

KEYS = ["a", "a:b", "b", "c", "a:b:c"]
VALUES = ["b", "b:c", "c", np.str_("d"), True, False, 0.5, -1, np.float32(2), np.bool_(True)]


def random_token(chance):
    if chance.random() < 0.3:
        return chance.choices(KEYS + list(map(str, range(50))), k=chance.choice([0, 3, 100]))
    return {key: chance.choice(VALUES) for key in chance.sample(KEYS, chance.randrange(6))}


def summed(token):
    found = Counter()
    for key, value in token.items() if isinstance(token, dict) else ((name, 1) for name in token):
        found.update({f"{key}:{value}": 1} if isinstance(value, str) else {key: float(value)})
    return dict(found)


def test_codes_and_amounts():
    chance = random.Random(0)
    tokens = [random_token(chance) for _ in range(500)]
    column = attribute_column(tokens, str)
    offsets, names, amounts = column.offsets, column.decode(), column.amounts
    for token, first, end in zip(tokens, offsets[:-1], offsets[1:], strict=True):
        assert list(zip(names[first:end], amounts[first:end], strict=True)) == list(summed(token).items())


@pytest.mark.parametrize(
    "options", [{}, {"all_possible_transitions": True}, {"model": "maxent"}, {"select": "cutoff(2)"}]
)
def test_tagging_dicts_agrees_with_the_model_on_a_table(options):
    chance = random.Random(1)
    X = [[random_token(chance) for _ in range(chance.randrange(8))] for _ in range(1500)]
    y = [[len(token) % 3 for token in sentence] for sentence in X]
    tagger = Tagger(**options).fit(X[:30], y[:30])
    X[-1] = [{"a": {"b": "c"}, b"c": 2, "new": "x"}]
    ranked = tagger.model_.best_paths(X, 2)
    for found in (tagger.predict(X), pickle.loads(pickle.dumps(tagger)).predict(X)):
        for labels, paths in zip(found, ranked, strict=True):
            best = [path.labels for path in paths if path.probability > paths[0].probability - 1e-5]
            assert list(map(str, labels)) in best


@pytest.mark.parametrize("token", [{"a": float("nan")}, {"a": 10**400}, {"a": None}, {1: "a"}, [None], "a"])
def test_a_bad_token_is_refused_with_its_place(token):
    tagger = Tagger().fit([[{"a": 1}, {"b": 1}]], [["x", "y"]])
    with pytest.raises(InputError) as refusal:
        tagger.predict([[{"a": 1}], [{"a": 1}, token]])
    assert refusal.value.where == "sequence 2, token 2"


@pytest.mark.parametrize("model", [None, "maxent"])
def test_sentences_from_a_generator_are_all_tagged(model):
    X, y = [[{"w": "a"}, {"w": "b"}], [{"w": "b"}]] * 5, [["x", "y"], ["y"]] * 5
    tagger = Tagger(model=model).fit(X, y)
    assert tagger.predict(iter(X)) == y
    assert tagger.score(iter(X), y) == 1
