import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression

import featurelang

X = np.random.default_rng(0).normal(size=60) + np.repeat([0, 1, 2], [45, 10, 5])
Y = list("a" * 45 + "b" * 10 + "c" * 5)
ROWS = [{"x": x, "y": y, "w": 1 + n % 3} for n, (x, y) in enumerate(zip(X, Y, strict=True))]
SPEC = "label: y\nclass_weight: balanced\noptimizer: lbfgs(tolerance=1e-7)\npenalty: l2(0.5)\n"


def test_balanced_weights_are_those_of_scikit_learn():
    peer = LogisticRegression(class_weight="balanced", fit_intercept=False, tol=1e-9).fit(X[:, None], Y)
    found = featurelang.train(SPEC + "real(x)", ROWS).predict_proba(ROWS)
    assert np.allclose([list(row.values()) for row in found], peer.predict_proba(X[:, None]), atol=2e-3)


def test_they_even_out_other_weights_too():
    found = featurelang.train(SPEC + "weight: w\nbias", ROWS).predict_proba(ROWS[0])
    assert found == pytest.approx(dict.fromkeys("abc", 1 / 3), abs=1e-3)


@pytest.mark.parametrize(
    ("line", "message"), [("model: crf", "for a classifier"), ("class_weight: even", "or none")]
)
def test_what_cannot_be_balanced_is_refused(line, message):
    with pytest.raises(featurelang.FeaturelangError, match=message):
        featurelang.check(SPEC + "x", settings=[line])
