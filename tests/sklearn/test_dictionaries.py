"""Feature dicts as a table, against summing each token's items in Python."""

import pickle
import random
from collections import Counter
from itertools import pairwise

import numpy as np
import pytest

import featurelang
from featurelang.runtime import DataError
from featurelang.sklearn import InputError, Tagger
from featurelang.table.python.attributes import AttributeCodes, attribute_column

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


def test_known_attributes_are_those_of_a_full_reading_that_fire():
    chance = random.Random(2)
    parts = [
        "a",
        "b",
        "a:b",
        "a;",
        "",
        ":",
        "é",
        "\0",
        "\ud800",
        "of over sixteen bytes",
        b"b",
        np.str_("a"),
    ]
    values = [*parts, True, False, 0, 1, 0.5, -0.5, np.float32(2), ["a", "a", "b:a"], {"a"}]

    def token(depth=0):
        keys = chance.sample(parts, chance.randrange(5))
        return {
            k: token(depth + 1) if chance.random() < 0.2 - depth / 10 else chance.choice(values) for k in keys
        }

    def firing(column):
        amounts = np.ones(len(column.codes)) if column.amounts is None else column.amounts
        pairs = list(zip(column.decode(), amounts.tolist(), strict=True))
        return [sorted(x for x in pairs[a:b] if x[1] and x[0] in names) for a, b in pairwise(column.offsets)]

    names = attribute_column([token() for _ in range(60)], str).values
    tokens = [token() for _ in range(1000)]
    full, known = attribute_column(tokens, str), attribute_column(tokens, str, AttributeCodes(names))
    assert set(full.values) - set(names)
    assert known.values is names
    assert firing(known) == firing(full)


def test_unknown_keys_are_checked_and_left_out():
    known = AttributeCodes(["a:x"])
    assert attribute_column([{f"k{n}": "x" for n in range(50)} | {"a": "x"}], str, known).decode() == ["a:x"]
    for token, message in [({"b": None}, "None"), ({"b": {"c": np.nan}}, "'b:c'"), ({3: "x"}, "not text")]:
        with pytest.raises(DataError, match=message):
            attribute_column([token], str, known)


@pytest.mark.parametrize(
    ("lines", "skips"),
    [
        ("model: crf\nattribute\nlabel[-1]", True),
        ("model: crf\nattribute\nlabel[-1] & attribute", True),
        ("model: crf\nattribute\nsuffix(attribute, 1)", False),
        ("model: crf\nshare(attribute)", False),
        ("model: hmm\nattribute", False),
    ],
)
def test_attributes_are_skipped_only_where_they_cannot_matter(lines, skips):
    chance = random.Random(3)
    X = [
        [{"w": str(chance.randrange(900)), "n": chance.choice([0, 1, 2])} for _ in range(9)]
        for _ in range(90)
    ]
    labelled = [[(token, "ab"[int(token["w"]) % 2]) for token in sentence] for sentence in X[:60]]
    model = featurelang.train(f"data: crfsuite\n{lines}\n", labelled)
    assert (model.bare_request.attributes is not None) == skips
    (whole,) = model.tables(X)
    assert model.predict_proba(X) == model.predict_proba(whole)


def test_odd_names_stay_apart_in_a_saved_model():
    names = ["", "\0", "a\0", "a", "\xe9", "e\u0301", "\ud83d", "\ud83d\ude00", "\U0001f600"]
    X, y = [[[name]] for name in names], [[str(number)] for number in range(len(names))]
    assert pickle.loads(pickle.dumps(Tagger().fit(X, y))).predict(X) == y
