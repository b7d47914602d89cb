"""Small n-gram models, fitted without a spec or a reader."""

import io
from types import SimpleNamespace

import numpy as np

from featurelang.plugin import Plan, Schema, Task
from featurelang.runtime import offsets_of
from featurelang.table import Column, Table
from featurelang_estimators.ngram.estimator import Ngram
from featurelang_smoothers import featurelang_smoothers

S = SimpleNamespace(**featurelang_smoothers())
LEARNT = SimpleNamespace(spec=SimpleNamespace(label="word", templates=(), constraints=()))

SMOOTHERS = {
    "laplace": S.laplace(),
    "lidstone": S.lidstone(0.01),
    "absolute": S.absolute(0.5),
    "linear": S.linear(0.1),
    "good_turing": S.good_turing(),
    "witten_bell": S.witten_bell(),
    "kneser_ney": S.kneser_ney(),
    "interpolate": S.interpolate(held_out=0.3),
    "interpolate(absolute)": S.interpolate(discount=S.absolute()),
    "backoff": S.backoff(),
    "backoff(absolute, 1)": S.backoff(S.absolute(0.75), k=1),
    "backoff(linear)": S.backoff(S.linear(0.1)),
    "backoff(laplace, 2)": S.backoff(S.laplace(), k=2),
    "backoff(kneser_ney)": S.backoff(S.kneser_ney()),
    "backoff(witten_bell)": S.backoff(S.witten_bell()),
    "backoff(interpolate)": S.backoff(S.interpolate()),
}


def examples_of(lines):
    sentences = [line.split() if isinstance(line, str) else line for line in lines]
    tokens = Column.of([word for sentence in sentences for word in sentence])
    starts = offsets_of(np.array([len(sentence) for sentence in sentences], np.int64))
    table = Table({"word": tokens}, len(tokens), starts)
    return SimpleNamespace(table=table, starts=starts, learnt=LEARNT, column=lambda label: tokens), tokens


def plan_of(smoother):
    return Plan(LEARNT, Schema(), smoother=smoother)


def fit(lines, order, smoother=None, **options):
    estimator, plan = Ngram(order, **options), plan_of(smoother or S.kneser_ney())
    estimator.check(plan)
    return estimator.fit(Task(plan, *examples_of(lines)))


def scores(model, lines):
    return model.score_text(*examples_of(lines)).log_probs


def after(model, history):
    return dict(zip(*model.next_tokens(history), strict=True))


def random_lines(seed, count, alphabet):
    random = np.random.default_rng(seed)
    lengths = random.integers(1, 9, count)
    return [[f"w{n % alphabet}" for n in random.zipf(1.4, length)] for length in lengths]


def arpa_of(model):
    file = io.BytesIO()
    model.export(file)
    return file.getvalue()
