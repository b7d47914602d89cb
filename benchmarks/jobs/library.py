"""Every part of the library, called from Python on a small and a large input."""

from collections.abc import Iterator
from typing import Any

from benchmarks.harness import Calls, Job, Place
from benchmarks.sides.functions import FUNCTIONS

_LOOP, _SCIKIT, _CRFSUITE = "a plain Python loop", "scikit-learn", "python-crfsuite"
_MODULES = {
    _SCIKIT: "sklearn",
    _CRFSUITE: "pycrfsuite",
    "sklearn-crfsuite": "sklearn_crfsuite",
    "NLTK": "nltk",
    "kenlm": "kenlm",
}
_READERS = {
    **dict.fromkeys(["csv", "documents.csv", "jsonl", "documents.jsonl", "parquet", "columns"], "pyarrow"),
    **dict.fromkeys(["folders", "conllu", "tokens", "characters", "boundaries", "dicts"], _LOOP),
    "pandas": "pandas",
}
_CLASSIFIERS = ("words", "tfidf", "naive_bayes", "knn", "table", "numbers", "logs")
_SMOOTHERS = (
    "mle", "laplace", "lidstone", "absolute", "linear", "good_turing", "kneser_ney", "witten_bell", "backoff",
    "interpolate",
)  # fmt: skip
_STAGES = {
    "small": "fit-{}-small",
    "large": "fit-{}-large",
    "batch": "predict-{}-batch",
    "one": "predict-{}-one",
}


def jobs(place: Place) -> Iterator[Job]:
    def job(name: str, peer: str, function: str, *arguments: Any) -> Job:
        needed = ["sklearn", "pandas", *([_MODULES[peer]] if peer in _MODULES else [])]
        programs = ["lmplz"] if peer == "kenlm" else []
        return Job(name, peer, Calls(function, place, *arguments), programs, list(dict.fromkeys(needed)))

    for size, small in (("small", True), ("large", False)):
        for kind, peer in _READERS.items():
            yield job(f"read-{kind}-{size}", peer, "reading.read", kind, small)
        for name in FUNCTIONS:
            yield job(f"function-{name}-{size}", _LOOP, "functions.apply", name, small)
        for name in _SMOOTHERS:
            yield job(
                f"smooth-{name}-{size}", "counting alone", "language.smooth", name, 200 if small else 10_000
            )
        for name in (*_CLASSIFIERS, "cutoff", "l1", *(() if small else ("sgd", "500-labels"))):
            yield job(f"fit-{name}-{size}", _SCIKIT, "classifying.fit", name, 500 if small else None)
        for name in ("gis", "iis"):
            yield job(f"fit-{name}-{size}", "NLTK", "optimizing.scale", name, 300 if small else 5000)
        yield job(f"fit-gradient-{size}", "SciPy", "optimizing.descend", 300 if small else 20_000)
        yield Job(
            f"fit-joint-{size}",
            "NumPy",
            Calls("optimizing.joint", *((3, 3, 500) if small else (6, 8, 20_000))),
        )
        yield job(f"vectorize-{size}", _SCIKIT, "classifying.vectorize", 30 if small else 3000)
        yield job(f"load-arpa-{size}", "kenlm", "language.load_arpa", "valid" if small else "train")
        for action in ("save", "load"):
            yield job(
                f"{action}-{size}", "pickle", "classifying.store", "words" if small else "naive_bayes", action
            )
        for action in ("template", "try"):
            yield job(
                f"repl-{action}-{size}", "a full train", "workbench.change", action, 200 if small else 3000
            )
    for name in _CLASSIFIERS:
        for way in ("batch", "one", "wrapped-one"):
            yield job(f"predict-{name}-{way}", _SCIKIT, "classifying.predict", name, way)
    yield job("predict-numbers-file", "pandas and scikit-learn", "classifying.predict_file")
    yield job("predict-probabilities", _SCIKIT, "classifying.probabilities")
    yield job("explain", "scikit-learn and a loop", "classifying.explain")
    for form in ("csv", "json"):
        yield job(f"weights-{form}", f"the {form} module", "classifying.list_weights", form)
    for stage, name in _STAGES.items():
        yield job(name.format("hmm"), "NLTK", "tagging.hmm", stage)
        yield job(name.format("memm"), _SCIKIT, "tagging.memm", stage)
        yield job(name.format("text"), _SCIKIT, "language.log_linear", stage)
        yield job(name.format("dicts"), "sklearn-crfsuite", "tagging.dictionaries", stage)
    yield job("predict-dicts-marginals", "sklearn-crfsuite", "tagging.dictionaries", "marginals")
    for shape in ("small", "200-templates", "500-labels", "chinese", "long"):
        yield job(f"fit-crf-{shape}", _CRFSUITE, "tagging.fit", shape)
        for way in ("batch",) if shape == "long" else ("batch", "one"):
            yield job(f"predict-crf-{shape}-{way}", _CRFSUITE, "tagging.tag", shape, way)
