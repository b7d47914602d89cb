"""The classifier jobs as a scikit-learn user would write them."""

import gzip
import json
import pickle
from pathlib import Path
from typing import Any

from sklearn.feature_extraction.text import CountVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

from benchmarks.sides import Results


def _read(job: str, path: str) -> tuple[list[Any], list[str]]:
    if job == "news":
        with gzip.open(path, "rt", encoding="utf-8") as lines:
            records = list(map(json.loads, lines))
        return [record["text"] for record in records], [record["label"] for record in records]
    rows = [line.split() for line in Path(path).read_text().splitlines()]
    return [row[1:5] for row in rows], [row[5] for row in rows]


def train(job: str, data: str, saved: str) -> Results:
    inputs, labels = _read(job, data)
    if job == "news":
        features, strength = CountVectorizer(binary=True, token_pattern=r"\w+"), 0.5
    else:
        features, strength = OneHotEncoder(handle_unknown="ignore"), 1.0
    model = make_pipeline(features, LogisticRegression(C=strength, fit_intercept=False, max_iter=1000))
    Path(saved).write_bytes(pickle.dumps(model.fit(inputs, labels)))
    return {}


def score(job: str, training: str, test: str, saved: str) -> Results:
    from sklearn.metrics import log_loss

    model = pickle.loads(Path(saved).read_bytes())
    inputs, labels = _read(job, training)
    penalty = (model[-1].coef_ ** 2).sum() / (2 * model[-1].C)
    loss = log_loss(labels, model.predict_proba(inputs), normalize=False) + penalty
    return {"loss": float(loss), "accuracy": float(model.score(*_read(job, test)))}
