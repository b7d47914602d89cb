"""The multi-label jobs in scikit-learn: one matrix of features, and a logistic regression for each label."""

import math
import pickle
from pathlib import Path
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import f1_score
from sklearn.multiclass import OneVsRestClassifier
from sklearn.pipeline import make_pipeline, make_union
from sklearn.preprocessing import FunctionTransformer, MultiLabelBinarizer

from benchmarks.sides import Results, timed
from benchmarks.sides.inputs import labelled_one_by_one, read_label_lists

_C = 10
_SOLVERS = [
    {"solver": "liblinear", "dual": True},
    *({"solver": x} for x in ("liblinear", "lbfgs", "newton-cg")),
]


def _bias(texts: list[str]) -> Any:
    return sparse.csr_array(np.ones((len(texts), 1)))


def _features() -> Any:
    characters = TfidfVectorizer(analyzer=_trigrams)
    return make_union(FunctionTransformer(_bias), TfidfVectorizer(token_pattern=r"\w+"), characters)


def _trigrams(text: str) -> list[str]:
    """The built-in analyser would also squeeze white space."""
    text = text.lower()
    return [text[at : at + 3] for at in range(len(text) - 2)]


def _classifier(setting: Results) -> Any:
    own = {name: value for name, value in setting.items() if name != "n_jobs"}
    each = LogisticRegression(C=_C, fit_intercept=False, max_iter=10_000, random_state=0, **own)
    return OneVsRestClassifier(each, n_jobs=setting.get("n_jobs"))


def _loss(model: Any, matrix: Any, truth: Any) -> float:
    scores, squares = model.decision_function(matrix), sum((x.coef_**2).sum() for x in model.estimators_)
    return float((np.logaddexp(0, scores) - truth * scores).sum() + squares / (2 * _C))


def fastest_setting(data: str, target: float) -> Results:
    """Of each solver at the loosest tolerance that reaches the target loss, in one process or several."""
    texts, lists = read_label_lists(data)
    matrix, truth = _features().fit_transform(texts), MultiLabelBinarizer().fit_transform(lists)
    least, best = math.inf, {}

    def reaches(setting: Results) -> bool:
        nonlocal least, best
        seconds, model = timed(lambda: _classifier(setting).fit(matrix, truth))
        if (reached := _loss(model, matrix, truth) <= target) and seconds < least:
            least, best = seconds, setting
        return reached

    for solver in _SOLVERS:
        first = 2 if solver.get("dual") else -4 if solver["solver"] == "liblinear" else -8
        any(reaches(solver | {"tol": 10 ** (power / 2)}) for power in range(first, -16, -1))
    if not best:
        raise RuntimeError(f"no solver reaches the loss {target}, so the two models differ")
    reaches(best | {"n_jobs": -1})
    return best


def train(data: str, saved: str, setting: Results) -> Results:
    texts, lists = read_label_lists(data)
    coder = MultiLabelBinarizer()
    model = make_pipeline(_features(), _classifier(setting)).fit(texts, coder.fit_transform(lists))
    Path(saved).write_bytes(pickle.dumps((model, coder)))
    return {"note": setting["solver"]}


def retrain(data: str, saved: str, setting: Results) -> Results:
    return train(data, saved, setting) | {"lap": timed(lambda: train(data, saved, setting))[0]}


def score(training: str, test: str, saved: str) -> Results:
    model, coder = pickle.loads(Path(saved).read_bytes())
    texts, lists = read_label_lists(training)
    loss = _loss(model[-1], model[0].transform(texts), coder.transform(lists))
    texts, lists = read_label_lists(test)
    return {
        "loss": loss,
        "f1": float(f1_score(coder.transform(lists), model.predict(texts), average="micro")),
    }


def label(saved: str, data: str) -> Results:
    model, coder = pickle.loads(Path(saved).read_bytes())
    return labelled_one_by_one(lambda texts: coder.inverse_transform(model.predict(texts)), data)
