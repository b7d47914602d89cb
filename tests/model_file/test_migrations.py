"""The files in format_1/ and their answers were written by release 0.1.0."""

import json
import pickle
from pathlib import Path

import pytest

import featurelang

FOLDER = Path(__file__).parent / "format_1"
KEPT = json.loads((FOLDER / "answers.json").read_text("utf-8"))


def old_and_saved_again(name):
    model = featurelang.load(FOLDER / f"{name}.flm")
    return model, pickle.loads(pickle.dumps(model))


def test_a_stored_splitter_keeps_its_signs():
    kept = KEPT["splitter"]
    for model in old_and_saved_again("splitter"):
        for own in (model, model.reading("boundaries(limit=9)")):
            assert [one.text for one in own.split(kept["text"])] == kept["sentences"]
    assert len(featurelang.train(model.spec, kept["data"]).split(kept["text"])) > len(kept["sentences"])


def test_a_stored_classifier_keeps_cutting_words_at_joiners():
    kept = KEPT["words"]
    for model in old_and_saved_again("words"):
        assert model.weights() == pytest.approx(kept["weights"])
        assert model.predict_proba(kept["data"]) == [pytest.approx(x, abs=1e-6) for x in kept["answers"]]
    assert featurelang.train(model.spec, kept["data"]).weights().keys() != kept["weights"].keys()


def test_new_words_hold_their_joiners():
    from featurelang_functions.bags import words

    text = ["می\u200cروم 👩\u200d💻\u200dok ന്\u200d"]
    assert words(text).decode() == ["می\u200cروم", "ok", "ന്\u200d"]
    assert words(text, False).decode() == ["می", "روم", "ok", "ന്"]


def test_a_stored_concat_is_still_missing_if_any_part_is():
    kept = KEPT["concat"]
    for model in old_and_saved_again("concat"):
        assert model.weights() == pytest.approx(kept["weights"])
        assert model.predict_proba(kept["data"]) == [pytest.approx(x, abs=1e-6) for x in kept["answers"]]
    assert "alone" not in str(kept["weights"])
    assert "alone" in str(featurelang.train(model.spec, kept["data"]).weights())
