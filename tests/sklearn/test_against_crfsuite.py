"""Feature dicts mean what they mean to sklearn-crfsuite."""

import numpy as np
import pytest
from sklearn_crfsuite import CRF

from featurelang.sklearn import Tagger
from featurelang.testing import samples


def flat(row, place):
    return {"bias": 1.0, "colour": row["colour"], "red": row["colour"] == "red", "first": place == 0}


def nested(row, place):
    return flat(row, place) | {
        "letters": list(row["size"]),
        "more": {"length": len(row["size"]) / 4, "place": place, "in": {"size": row["size"]}, "set": {"a"}},
        "more:length": 0.5,
        row["size"].encode(): b"yes",
    }


def names(row, place):
    return [row["colour"], *row["size"]]


def sample(features, seed):
    sequences = samples.sequences(80, seed)
    X = [[features(row, place) for place, row in enumerate(sequence)] for sequence in sequences]
    # Some transitions, and some pairs of an attribute and a label, never occur.
    y = [
        ["start" if not at and row["colour"] == "grey" else row["label"] for at, row in enumerate(s)]
        for s in sequences
    ]
    return X, y


@pytest.mark.parametrize(
    ("features", "options"),
    [
        (flat, {}),
        (flat, {"c1": 0.5, "c2": 0.1, "all_possible_transitions": True}),
        (flat, {"c2": 0.1, "all_possible_states": True}),
        (nested, {"c2": 0.3}),
        (nested, {"c1": 0.2, "all_possible_states": True, "all_possible_transitions": True}),
        (names, {"c2": 0.3}),
    ],
)
def test_loss_predictions_and_marginals(features, options):
    (X, y), (new, _) = sample(features, 0), sample(features, 1)
    theirs = CRF(epsilon=1e-8, delta=1e-9, **options).fit(X, y)
    ours = Tagger(optimizer="lbfgs(tolerance=1e-8)", **options).fit(X, y)
    assert ours.model_.summary.loss == pytest.approx(theirs.training_log_.last_iteration["loss"], 1e-5)
    assert ours.predict(new) == [list(tags) for tags in theirs.predict(new)]
    found, expected = (
        [
            [token[label] for label in ours.classes_]
            for tokens in model.predict_marginals(new)
            for token in tokens
        ]
        for model in (ours, theirs)
    )
    np.testing.assert_allclose(found, expected, atol=5e-3)


def test_a_cutoff_is_min_freq():
    X, y = sample(flat, 0)
    theirs = CRF(min_freq=6).fit(X, y).training_log_
    ours = Tagger(select="cutoff(6)").fit(X, y).model_.summary
    assert ours.features == theirs.featgen_num_features
    assert ours.loss == pytest.approx(theirs.last_iteration["loss"], 1e-3)


def test_span_labels_come_out_well_formed():
    X = [[{"word": "New", "end": False}, {"word": "York", "end": True}], [{"word": "so", "end": False}]] * 5
    y = [["B-LOC", "I-LOC"], ["O"]] * 5
    tagger = Tagger(c2=0.01).fit(X, y)
    assert tagger.predict(X) == y and tagger.model_.summary.examples == 15
    assert tagger.predict([X[0][1:]]) != [["I-LOC"]] == CRF(c2=0.01).fit(X, y).predict([X[0][1:]]).tolist()


def test_a_feature_with_a_negative_sum_is_kept():
    X, y = [[{"size": -1.0}, {"size": 1.0}]], [["low", "high"]]
    assert ("size", "low") not in CRF().fit(X, y).state_features_
    assert Tagger().fit(X, y).model_.weights()['attribute="size" & label=low'] < 0
