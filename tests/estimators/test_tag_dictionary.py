"""A dictionary that narrows the labels of frequent words."""

import pytest

import featurelang

SPEC = "data: columns(word, tag)\nlabel: tag\npenalty: l2(0.01)\nword\ntag[-1]\n"
DATA = "New B-LOC\nYork I-LOC\nin O\n\n" * 5


@pytest.mark.parametrize(("model", "more"), [("crf", ""), ("maxent", ""), ("maxent", "tag[-2] & tag[-1]")])
def test_it_gives_way_in_the_sequences_where_it_leaves_no_valid_path(model, more):
    free = featurelang.train(f"{SPEC}model: {model}\n{more}", DATA)
    narrowed = featurelang.train(f"{SPEC}model: {model}(dictionary=word)\n{more}", DATA)
    batch = [["in", "York"], ["New", "York"], ["York"]]
    assert narrowed.predict(batch) == free.predict(batch)
    blocked, usual, _ = narrowed.predict_proba(batch)
    assert blocked == [pytest.approx(row) for row in free.predict_proba(batch)[0]]
    assert usual[0]["O"] == 0 < free.predict_proba(batch)[1][0]["O"]
