"""Rehearses every kind of job, to learn which versions of the kernels it calls.

Run this file to write featurelang/runtime/versions.txt again, after a change to a kernel's name or arguments.
"""

import json
import tempfile
import warnings
from collections import defaultdict
from contextlib import chdir, contextmanager, suppress
from itertools import product
from pathlib import Path
from pkgutil import resolve_name
from unittest.mock import patch

import numba

import featurelang
from featurelang.model.compiling import job_name
from featurelang.runtime import Deferred, using_threads
from featurelang.runtime.ahead import VERSIONS
from featurelang.runtime.compiler import described
from featurelang.sparse import chain_objective, classifier_objective
from log_linear_cases import random_dataset, random_weights
from small_models import CASES, COLUMNS, TABLE, TAGGED, TEXT, TICKETS, Case

# Python values need none of the readers' kernels, which no forecast should assume.
SENTENCES = [[dict(zip(("word", "pos", "chunk"), x.split(), strict=True)) for x in part.splitlines()]
             for part in TAGGED.split("\n\n")]  # fmt: skip
FORECASTS = [
    Case("label: chunk\nmodel: crf\nword[-1..0]\npos\nchunk[-1]\n", SENTENCES),
    Case("label: pos\nword\nchunk\n", sum(SENTENCES, [])),  # noqa: RUF017
]
MANY_LABELS = "".join(f"w{n % 7} P B-T{n}\nv{n % 5} Q I-T{n}\n. R O\n\n" for n in range(20))
LABEL_LISTS = [[{"word": f"w{n}", "tags": [f"a{n}", f"b{n % 2}"]} for n in range(size)] for size in (4, 40)]
TAGGERS = [COLUMNS + f"model: {model}\nword[-1..0]\nchunk[-1]\n" for model in ("crf", "maxent")]
SPAN_TAGGERS = [COLUMNS + f"model: {model}(threshold=0.3)\nword\nchunk[-1]\n" for model in ("crf", "maxent")]
CLASSIFIER = COLUMNS + "word\npos\n"
MODELS = [
    *CASES.values(),
    *(Case(spec, data) for spec in [*TAGGERS, *SPAN_TAGGERS, CLASSIFIER] for data in (TAGGED, MANY_LABELS)),
    *(Case(case.spec, MANY_LABELS) for case in (CASES["hmm"], CASES["memm"])),
    Case(COLUMNS + "model: naive_bayes\nword\n", MANY_LABELS),
    Case(COLUMNS + "model: naive_bayes\nconcat(word, pos)\n", TAGGED),  # No one token settles its events.
    Case(COLUMNS + "model: maxent(beam=40)\nword\nchunk[-2] & chunk[-1]\n", MANY_LABELS),
    Case(COLUMNS + "model: maxent(beam=40)\nword\nchunk[-3] & chunk[-1]\n", TAGGED),
    *(Case("label: tags\nmodel: multilabel\nword\n", data) for data in LABEL_LISTS),
    Case(TABLE + "model: knn(k=3)\nreal(size)\n", TICKETS),
]
FILES = {"vectors.txt": "card 1 2\nrefund 0 1\n", "phrases.txt": "old dog\ncat\n"}
DICTS = [[({"word": x["word"], "size": len(x["word"])}, x["chunk"]) for x in one] for one in SENTENCES]
READERS_AND_FUNCTIONS = [
    # Tokens are read some hundreds at a time, and then merged.
    *(Case(CASES["attributes"].spec, data) for data in (DICTS, DICTS * 40)),
    Case("data: boundaries\nlabel: b\npref\nnext\n", "Mr. Li is here.\n« He is not. »\n"),
    Case("data: tagged\nlabel: tag\nword\n", "the/D dog/N\na/D cat/N\n"),
    Case(
        "data: conllu\nlabel: upos\nform\n", "".join(f"{n}\tw{n}\t_\tP{n}" + "\t_" * 6 + "\n" for n in (1, 2))
    ),
    Case("data: fasttext\nwords(text)\n", "__label__a the dog\n__label__b a cat\n"),
    Case(
        TABLE + "W := words(text)\ncount(W)\nshare(W)\ntfidf(W)\nngrams(W, 2)\nngrams(text, 3)\nchars(text)\n"
        'vector(W, "vectors.txt")\nvector(tfidf(W), "vectors.txt")\nreal(size) & W\nW & W\nlog(size)\n',
        TICKETS,
    ),
    Case(
        COLUMNS + 'phrases(word, lines("phrases.txt"))\nwindow(word, 2)\nposition\nlower(word[1])\n', TAGGED
    ),
]
TRAINERS = ["sgd", "gradient", "perceptron", "passive_aggressive", "arow"]
TRAININGS = [
    *(Case(f"{spec}optimizer: {name}(iterations=2)\n", TAGGED) for spec in TAGGERS for name in TRAINERS),
    *(Case(f"{CLASSIFIER}optimizer: {name}(iterations=2)\n", TAGGED) for name in ("gis", "iis")),
    *(Case(f"{COLUMNS}model: joint\noptimizer: {name}\npos\nword\n", TAGGED) for name in ("gis", "iis")),
    Case(COLUMNS + "model: joint\npos & word\nword & chunk\n", TAGGED),
    Case(CLASSIFIER + "select: gain(8)\n", TAGGED),
    Case(TABLE + "bias\nreal(size)\n", TICKETS),
    Case("data: tokens\nmodel: ngram(2)\nsmoother: interpolate\n", TEXT * 10),
]
# What reading and extraction call depends on the spec, and not on the estimator.
OF_ANY_MODEL = (
    "featurelang_readers", "featurelang_functions", "featurelang.table", "featurelang.extract",
    "featurelang.sparse.lookup", "featurelang.sparse.keys", "featurelang.sparse.shifts",
    "featurelang.sparse.assembly",
)  # fmt: skip


class Recorder:
    def __init__(self):
        self.jobs = defaultdict(set)

    @contextmanager
    def job(self, name):
        call = Deferred.__call__

        def recording(kernel, *arguments):
            kinds = [described(numba.typeof(argument)) for argument in arguments]
            is_shared = name.startswith("answer") and kernel.name.startswith(OF_ANY_MODEL)
            self.jobs[json.dumps([kernel.name, kinds])].add("answer" if is_shared else name)
            return call(kernel, *arguments)

        with patch.object(Deferred, "__call__", recording):
            yield


def ask_everything(model, data):
    """Each call that a model can take, of which it refuses those that are not of its kind."""
    calls = [
        lambda: model.predict(data),
        lambda: model.predict_proba(data),
        lambda: model.predict_proba(data, fixed=True),
        lambda: model.predict_proba(data, forbidden=[model.labels[:2]]),
        lambda: model.evaluate(data),
        lambda: model.explain(data),
        lambda: model.expectations(data),
        lambda: model.weights(),
        lambda: model.export("exported"),
    ]
    if isinstance(model, featurelang.LabelModel):
        calls += [lambda: model.best_paths(data, 3), lambda: model.spans(data), lambda: model.split(data)]
    if isinstance(model, featurelang.TextModel):
        calls += [lambda: model.score(data), lambda: model.score_sentence("the cat"), model.next_words]
        calls += [lambda: model.score(["the cat", "a dog"]), model.sample]
        calls += [lambda: model.token_scores("a"), lambda: model.score_words([model.start_state()], ["a"])]
    if isinstance(model, featurelang.JointModel):
        calls += [model.table, model.marginals, model.entropy]
    for call in calls:
        with suppress(featurelang.FeaturelangError):
            call()


def rehearse_model(recorder, case, job=None):
    with recorder.job("other"):
        case.train().save("model.flm")
    with recorder.job(job or job_name("answer", featurelang.load("model.flm").recipe)):
        for mmap in (False, True):
            ask_everything(model := featurelang.load("model.flm", mmap=mmap), case.data)
        if model.recipe.name_of("model").startswith("ngram"):
            model.export("model.arpa")
            ask_everything(featurelang.load("model.arpa"), case.data)


def rehearse(recorder):
    for case in FORECASTS:
        recipe = featurelang.model.Recipe.of(case.spec)
        with recorder.job(job_name("train", recipe)):
            model = case.train()
        with recorder.job(job_name("score", recipe)):
            model.evaluate(case.data)
    for case in MODELS:
        rehearse_model(recorder, case)
    for case in READERS_AND_FUNCTIONS:
        rehearse_model(recorder, case, "answer")
    with recorder.job("other"):
        for case in TRAININGS:
            case.train()
        with patch("featurelang.plugin.bases.minimizing._WORTH_MERGING", 0):
            Case(CLASSIFIER + "penalty: l1(0.1)\n", TAGGED).train()
        # The narrow rows of large data, and transitions that lie too far apart to be multiplied.
        with patch("featurelang.sparse.vectors._LANES_WORTH_A_VERSION", 0):
            for labels, make in product((3, 9, 22, 35), (classifier_objective, chain_objective)):
                objective = make(data := random_dataset(0, labels, 1, (2, 1)))
                weights = random_weights(data, 0, 100)
                objective.value_and_gradient(weights, objective.support.copy())
        with patch("featurelang.sparse.loglinear.sparse_edges._CELLS_OF_A_CORRECTION", 0.5):
            objective = chain_objective(data)
            objective.value_and_gradient(weights, objective.support.copy())


def rehearsed_versions():
    """Each version with the jobs that call it."""
    recorder = Recorder()
    with tempfile.TemporaryDirectory() as folder, chdir(folder), using_threads(1), warnings.catch_warnings():
        warnings.simplefilter("ignore", featurelang.FeaturelangWarning)
        for name, text in FILES.items():
            Path(name).write_text(text)
        rehearse(recorder)
    return {version: sorted(jobs) for version, jobs in recorder.jobs.items()}


def with_callees(kernel):
    return {kernel}.union(*map(with_callees, kernel.uses.values()))


def size_of(version):
    """Compiling takes time in proportion to the bytecode."""
    callees = with_callees(resolve_name(json.loads(version)[0]))
    return sum(len(x.resolve().py_func.__code__.co_code) for x in callees if hasattr(x.resolve(), "py_func"))


if __name__ == "__main__":
    versions = rehearsed_versions()
    ordered = sorted(versions, key=lambda version: (-size_of(version), version))
    VERSIONS.write_text("".join(f"{' '.join(versions[x])}\t{x}\n" for x in ordered), "utf-8", newline="\n")
