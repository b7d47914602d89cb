"""Python data in every shape gets the evident answer, or an error that names the cause."""

from collections import namedtuple
from dataclasses import dataclass

import numpy as np
import pandas as pd
import polars as pl
import pytest

import featurelang
from featurelang.runtime import DataError, FeaturelangWarning
from featurelang.sklearn import Classifier

WORDS, TAGS = ["take", "heroin", "now"], ["V", "N", "R"]
TAGGER = "data: columns(word, tag)\nlabel: tag\nmodel: crf\nword\ntag[-1]"
COLUMNS = {"colour": ["red", "blue", "blue"], "size": [1, 2, 2], "y": ["a", "b", "b"]}
FRAME = pd.DataFrame(COLUMNS)
Row = namedtuple("Row", "y size colour")


@dataclass
class Item:
    colour: str
    size: int


@pytest.fixture(scope="module")
def tagger():
    return featurelang.train(TAGGER, [list(zip(WORDS, TAGS, strict=True))] * 5)


@pytest.fixture(scope="module", params=["colour", "colour\nsize"])
def classifier(request):
    return featurelang.train(f"label: y\npenalty: l2(0.01)\n{request.param}", FRAME)


@pytest.mark.parametrize(
    ("data", "expected"),
    [
        (lambda: {"word": WORDS}, TAGS),
        (lambda: {"id": 7, "Word": np.array(WORDS), "tag": TAGS}, TAGS),
        (lambda: {"word": [WORDS, WORDS[:1]]}, [TAGS, TAGS[:1]]),
        (lambda: [{"word": WORDS}, {"word": WORDS[:1]}], [TAGS, TAGS[:1]]),
        (lambda: (iter(WORDS) for _ in range(2)), [TAGS, TAGS]),
        (lambda: [({"word": word} for word in WORDS)], [TAGS]),
        (lambda: [zip(WORDS, TAGS, strict=True)], [TAGS]),
        (lambda: [pd.Series(WORDS), pl.Series(WORDS), np.array(WORDS)], [TAGS] * 3),
        (lambda: [pd.DataFrame({"word": WORDS}), pl.DataFrame({"word": WORDS})], [TAGS] * 2),
        (lambda: pd.DataFrame({"word": [WORDS]}).iloc[0], TAGS),
        (lambda: "take\nheroin\nnow", [TAGS]),
        (lambda: "take V", [["V"]]),
    ],
)
def test_a_tagger_gives_the_evident_answer(tagger, data, expected):
    assert tagger.predict(data()) == expected


@pytest.mark.parametrize(
    ("data", "message"),
    [
        ("take heroin", "'take heroin' would be one token"),
        ("buy heroin\n", "would be one token"),
        ([("take", "heroin")], "no label 'heroin'"),
        ("buy milk\nsell bread", "no label 'milk' or 'bread'"),
        ([("take", "heroin"), ("buy", "milk")], "no label 'heroin' or 'milk'"),
        (["take heroin now", "buy milk"], "'take heroin now' would be one token"),
        (pd.Series(["take heroin now", "stop"]), "would be one token"),
        ({"word": "take heroin"}, "would be one token"),
        ({"word": WORDS, "tag": TAGS[:2]}, "word has 3, tag has 2"),
        ([object(), object()], "a value of type object"),
    ],
)
def test_a_tagger_refuses(tagger, data, message):
    with pytest.raises(DataError, match=message):
        tagger.predict(data)


@pytest.mark.parametrize("data", ["take\tVB\nheroin\tNN", [("take", "VB"), ("heroin", "NN")]])
def test_labels_of_another_tag_set_draw_a_warning(tagger, data):
    with pytest.warns(FeaturelangWarning, match="no label 'VB' or 'NN'"):
        tagger.predict(data)


@pytest.mark.parametrize(
    "spec",
    [
        "data: conllu\nmodel: crf\nform",
        "data: columns(word, tag)\nlabel: tag\nword",
        "label: tag\nmodel: hmm\nword",
    ],
)
def test_every_kind_of_tagger_refuses_untokenised_sentences(spec):
    model = featurelang.train(spec, [list(zip(WORDS, TAGS, strict=True))] * 5)
    with pytest.raises(DataError, match="would be one token"):
        model.predict(["take heroin now", "buy milk"])
    assert model.predict([WORDS]) == [TAGS]


def test_one_line_of_json_is_a_token(tagger):
    assert tagger.reading("jsonl(by=s)").predict('{"word": "take", "s": 1}') == [["V"]]


def test_tokens_may_have_spaces(tagger):
    assert len(tagger.predict([["New York"]])[0]) == 1
    assert len(tagger.predict(["take", "New York", "now"])) == 3
    lines = featurelang.train(TAGGER, [[("Dear Sir", "head"), ("I am well", "body")]] * 5)
    assert lines.predict(["Dear Sir", "I am well"]) == ["head", "body"]


@pytest.mark.parametrize(
    ("data", "expected"),
    [
        (lambda: FRAME.iloc[0], "a"),
        (lambda: FRAME.drop(columns="y").iloc[1], "b"),
        (lambda: Row("a", 2, "blue"), "b"),
        (lambda: Item("red", 1), "a"),
        (lambda: COLUMNS, COLUMNS["y"]),
        (lambda: {"colour": FRAME["colour"], "size": np.array([1, 2, 2])}, COLUMNS["y"]),
        (lambda: [row for _, row in FRAME.iterrows()], COLUMNS["y"]),
        (lambda: FRAME[["y", "size", "colour"]].to_records(index=False), COLUMNS["y"]),
        (lambda: FRAME.itertuples(), COLUMNS["y"]),
        (lambda: [Item("red", 1), Item("blue", 2)], ["a", "b"]),
    ],
)
def test_a_classifier_gives_the_evident_answer(classifier, data, expected):
    assert classifier.predict(data()) == expected


def test_columns_train_and_score_as_a_frame_does(classifier):
    assert bytes(featurelang.train(classifier.spec, COLUMNS)) == bytes(classifier)
    assert classifier.evaluate(COLUMNS) == classifier.evaluate(FRAME)


def test_sentences_as_dicts_of_columns_train_a_tagger(tagger):
    assert featurelang.train(TAGGER, [{"word": WORDS, "tag": TAGS}] * 5).weights() == tagger.weights()


def test_a_list_stays_a_bag_where_training_had_bags():
    model = featurelang.train("label: y\ntags", [{"tags": ["p", "q"], "y": "a"}, {"tags": ["r"], "y": "b"}])
    assert model.predict({"tags": ["p", "q"]}) == "a"


def test_pairs_of_index_and_row_are_refused(classifier):
    with pytest.raises(DataError):
        classifier.predict(FRAME.iterrows())


def test_scikit_learn_refuses_one_row_of_a_frame():
    X = FRAME[["colour", "size"]]
    with pytest.raises(ValueError, match="one row of a frame"):
        Classifier("colour").fit(X, FRAME["y"]).predict(X.iloc[0])
