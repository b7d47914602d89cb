import numpy as np
import pytest
from scipy.sparse import csr_array
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import cross_val_predict
from sklearn.multiclass import OneVsRestClassifier

from featurelang.sklearn import Classifier

SPEC = "model: multilabel\npenalty: l2(0.1)\nbias\nwords(text)"
RANDOM = np.random.default_rng(0)
HAS = RANDOM.random((60, 12)) < 0.4
TEXTS = [" ".join(f"w{word}" for word in np.flatnonzero(row)) for row in HAS]
Y = (HAS ^ (RANDOM.random(HAS.shape) < 0.1)).astype(int)


@pytest.mark.parametrize("form", [np.array, csr_array, np.ndarray.tolist])
def test_an_indicator_matrix_gives_the_answers_of_one_against_the_rest(form):
    own = Classifier(SPEC).fit(TEXTS, form(Y))
    peer = OneVsRestClassifier(LogisticRegression(C=5, solver="liblinear", tol=1e-8)).fit(HAS, Y)
    assert own.predict_proba(TEXTS) == pytest.approx(peer.predict_proba(HAS), abs=0.02)
    assert np.array_equal(own.predict(TEXTS), own.predict_proba(TEXTS) > 0.5)
    assert own.score(TEXTS, Y) == (own.predict(TEXTS) == Y).all(axis=1).mean()


def test_a_label_that_no_example_has_keeps_its_column():
    y = np.insert(Y, 1, 0, axis=1)
    found = cross_val_predict(Classifier(SPEC), TEXTS, y, cv=2)
    assert not found[:, 1].any()
    assert (found == y).mean() > 0.7


def test_examples_of_weight_zero_are_left_out():
    weighted = Classifier(SPEC).fit(TEXTS, Y, sample_weight=np.arange(60) < 40)
    fewer = Classifier(SPEC).fit(TEXTS[:40], Y[:40])
    assert weighted.predict_proba(TEXTS) == pytest.approx(fewer.predict_proba(TEXTS), abs=0.02)


@pytest.mark.parametrize("y", [[["a"], ["a", "b"]], [["a"], ["b"]], [0, 1], [[0, 2], [1, 0]]])
def test_other_targets_are_refused(y):
    with pytest.raises(ValueError, match="MultiLabelBinarizer"):
        Classifier(SPEC).fit(TEXTS[:2], y)
