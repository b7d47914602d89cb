"""The classifier jobs in scikit-learn, in the fastest form that we know."""

import math
import os
import pickle
import re
import sys
from functools import partial
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.feature_extraction.text import CountVectorizer, TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss
from sklearn.naive_bayes import MultinomialNB
from sklearn.pipeline import make_pipeline, make_union
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder
from threadpoolctl import threadpool_limits

from benchmarks.sides import Results, timed
from benchmarks.sides.inputs import classified, read_examples

# For two labels scikit-learn has one weight where we have two, so the same penalty takes twice the C.
_STRENGTHS = {"news": 0.5, "intents": 10, "rich-intents": 10, "ppattach": 1, "table": 1}
_WORD = re.compile(r"\w+")
_MOST_ITERATIONS = 4096
_ITERATIONS_PRECISION = 0.05


def _read(job: str, path: str) -> tuple[Any, Any]:
    if job != "table":
        return read_examples(path)
    from benchmarks.sides import tables

    frame = tables.coded(path, tables.NUMBERS).to_pandas()
    return frame, (frame.pop("y") == "yes").to_numpy()


def _one_hot(frame: Any, categories: dict[str, Any]) -> Any:
    """From pandas' own codes, which is several times as fast as OneHotEncoder."""
    columns, values, width = [], [], 0
    for name in frame:
        if name in categories:
            codes = frame[name].cat.set_categories(categories[name]).cat.codes.to_numpy(np.int32)
            columns.append(width + np.maximum(codes, 0))
            values.append(codes >= 0)
        else:
            columns.append(np.full(len(frame), width, np.int32))
            values.append(frame[name].to_numpy())
        width += len(categories.get(name, [name]))
    offsets = np.arange(len(frame) + 1, dtype=np.int32) * len(columns)
    entries = np.column_stack(values).ravel(), np.column_stack(columns).ravel(), offsets
    return sparse.csr_array(entries, (len(frame), width))


def _starts(text: str) -> list[str]:
    """The first three and four letters of each word."""
    return [word[:n] for word in _WORD.findall(text.lower()) for n in (3, 4) if len(word) >= n]


def _pairs_of_starts(text: str) -> list[str]:
    return [f"{a[:3]} {b[:3]}" for a, b in pairwise(_WORD.findall(text.lower())) if min(len(a), len(b)) >= 3]


def _rich_intents() -> Any:
    """One vectorizer for each line of examples/categories/intents.fl: four, where that scales eight bags."""
    return make_union(
        TfidfVectorizer(token_pattern=_WORD.pattern, ngram_range=(1, 2), sublinear_tf=True),
        TfidfVectorizer(analyzer=_starts),
        TfidfVectorizer(analyzer=_pairs_of_starts),
        TfidfVectorizer(analyzer="char", ngram_range=(2, 4), sublinear_tf=True),
    )


def _features(job: str, inputs: Any) -> Any:
    if job == "table":
        categories = {name: inputs[name].cat.categories for name in inputs.select_dtypes("category")}
        return FunctionTransformer(_one_hot, kw_args={"categories": categories})
    if job == "rich-intents":
        return _rich_intents()
    if job == "ppattach":
        return OneHotEncoder(handle_unknown="ignore")
    vectorizer = TfidfVectorizer if job == "intents" else partial(CountVectorizer, binary=job == "news")
    return vectorizer(token_pattern=r"\w+")


def _logistic(job: str, setting: Results) -> Any:
    solver, iterations = setting["solver"], setting["iterations"]
    return LogisticRegression(
        C=_STRENGTHS[job], fit_intercept=False, solver=solver, max_iter=iterations, tol=1e-12
    )


def _loss(model: Any, matrix: Any, labels: Any) -> float:
    penalty = (model.coef_**2).sum() / (2 * model.C)
    return float(log_loss(labels, model.predict_proba(matrix), normalize=False) + penalty)


def fastest_setting(job: str, data: str, target: float) -> Results:
    """Of each solver at the fewest iterations that reach the target loss, on one BLAS thread or all."""
    inputs, labels = _read(job, data)
    matrix = _features(job, inputs).fit_transform(inputs)
    best: Results = {"seconds": math.inf}

    def attempt(setting: Results) -> tuple[float, bool]:
        nonlocal best
        with threadpool_limits(setting["threads"], "blas"):
            seconds, model = timed(lambda: _logistic(job, setting).fit(matrix, labels))
        if (reached := _loss(model, matrix, labels) <= target) and seconds < best["seconds"]:
            best = setting | {"seconds": seconds}
        return seconds, reached

    for solver in ["newton-cg", "lbfgs", *["liblinear"] * (len(set(labels)) == 2)]:
        few, enough = 0, _MOST_ITERATIONS
        while enough - few > max(_ITERATIONS_PRECISION * enough, 1):
            iterations = min(max(2 * few, 4), (few + enough) // 2)
            seconds, reached = attempt({"solver": solver, "iterations": iterations, "threads": 1})
            few, enough = (few, iterations) if reached else (iterations, enough)
            if not reached and seconds > best["seconds"]:
                break
    if "solver" not in best:
        raise RuntimeError(f"no solver reaches the loss {target}, so the two models differ")
    attempt(best | {"threads": os.cpu_count()})
    return best


def train(job: str, data: str, saved: str, setting: Results) -> Results:
    inputs, labels = _read(job, data)
    model = make_pipeline(
        _features(job, inputs), MultinomialNB() if job == "bayes" else _logistic(job, setting)
    )
    Path(saved).write_bytes(pickle.dumps(model.fit(inputs, labels)))
    return {"note": setting.get("solver")}


def score(job: str, training: str, test: str, saved: str) -> Results:
    model = pickle.loads(Path(saved).read_bytes())
    inputs, labels = _read(job, training)
    loss = None if job == "bayes" else _loss(model[-1], model[0].transform(inputs), labels)
    return {"loss": loss, "accuracy": float(model.score(*_read(job, test)))}


def classify(saved: str, data: str, in_a_batch: bool) -> Results:
    return classified(pickle.loads(Path(saved).read_bytes()).predict, data, in_a_batch)


def label(saved: str, data: str) -> Results:
    """Writes the table with its predictions, as our `predict` command does."""
    import pyarrow as pa

    from benchmarks.sides import tables

    table = tables.coded(data, tables.NUMBERS)
    guesses = pickle.loads(Path(saved).read_bytes()).predict(table.drop_columns("y").to_pandas())
    labels = pa.array(["no", "yes"]).take(guesses.astype(np.int8))
    pa.csv.write_csv(table.append_column("predicted", labels), sys.stdout.buffer)
    return {}
