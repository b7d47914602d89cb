"""Each check passes a sound plugin, and names the fault in one that is slightly wrong."""

import re
import unicodedata
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import count

import numpy as np
import pytest

from featurelang import testing
from featurelang.plugin import (
    Fit,
    Numbers,
    PenaltyTerms,
    Predictions,
    Schema,
    Smoother,
    Solution,
    Tally,
    Texts,
    default_registry,
    per_sequence,
    vectorised,
)
from featurelang.runtime import checked_array, decode
from featurelang.sparse import Estimate
from featurelang.table import Column, Table


def expect(check, fault, *arguments):
    """No fault is the sound plugin."""
    if fault is None:
        check(*arguments)
    else:
        with pytest.raises(testing.ContractError, match=fault):
            check(*arguments)


def initial(text: str) -> str:
    return text[0]


def has_digit(text: str) -> bool:
    return re.search(r"\d", text)


def letters(text: str) -> list[str]:
    return text


def root(number: float) -> float:
    return float(np.sqrt(number)) if number >= 0 else float("nan")


def serial(text: str, numbers=count()) -> int:  # noqa: B008
    return next(numbers)


_calls = count()


def counted(text: str) -> int:
    return next(_calls)


@vectorised
def relative(text: list[str]) -> list[float]:
    return [len(value) / max(1, *map(len, text)) for value in text]


def sizes(text: Texts) -> Numbers:
    """Forgets that a missing value's code is -1."""
    return Column.of([float(len(text.values[code])) if text.values else 0.0 for code in text.codes.clip(-1)])


def upper_in_place(text: Texts) -> Texts:
    text.values[:] = [value.upper() for value in text.values]
    return text


def unmerged(text: Texts) -> Texts:
    return Column(text.codes, [value.lower() for value in text.values])


@per_sequence
def repeated(text: list[str | None]) -> list[bool]:
    return [value in text[:place] for place, value in enumerate(text)]


class CommonLength:
    @staticmethod
    def learn(tally: Tally) -> dict:
        return {"lengths": {len(value): True for value in tally.values}}

    def __init__(self, state):
        self._lengths = state["lengths"]

    def __call__(self, text: str) -> bool:
        return len(text) in self._lengths


class Rank:
    @staticmethod
    def learn(tally: Tally) -> dict:
        return {value: rank for rank, value in enumerate(tally.values)}

    def __init__(self, state):
        self._ranks = state

    def __call__(self, text: str) -> int:
        return self._ranks[text]


@pytest.mark.parametrize(
    ("function", "fault"),
    [
        (repeated, None),
        (initial, "failed in initial.*IndexError"),
        (has_digit, "annotation does not allow"),
        (letters, "annotation does not allow"),
        (root, "NaN"),
        (serial, "default of numbers"),
        (counted, "same input gave different results"),
        (relative, "beside other data"),
        (sizes, "beside other data"),
        (upper_in_place, "changed a column"),
        (unmerged, "lists a value twice"),
        (CommonLength, "saved and loaded"),
        (Rank, "values that it did not learn from"),
        ("lowr", "not registered\n  Did you mean lower"),
    ],
)
def test_functions(function, fault):
    before = set(default_registry().functions)
    expect(testing.check_function, fault, function)
    assert set(default_registry().functions) == before


@dataclass
class Pairs:
    """A label, a tab and a text on each line."""

    flaw: str | None
    schema = Schema(("label", "text"), "label")

    def read(self, source, request):
        with source.path.open("rb") if self.flaw == "opens" and source.path else source.open() as file:
            content = file.read()
        if self.flaw in ("replaces", "raw error"):
            text = content.decode("utf-8-sig", "replace" if self.flaw == "replaces" else "strict")
        else:
            text = decode(content, source.name, "", "utf-8" if self.flaw == "mark" else "utf-8-sig")
        text = text if self.flaw == "accents" else unicodedata.normalize("NFC", text)
        lines = text.split("\n")[:-1] if self.flaw == "splits" else text.splitlines()
        rows = [line.partition("\t") for line in lines]
        labels, texts = Column.of([row[0] for row in rows]), Column.of([row[2] for row in rows])
        if self.flaw == "codes":
            labels = Column(np.arange(len(rows), dtype=np.int32), [row[0] for row in rows])
        yield Table({"label": labels, "text": texts}, len(rows))

    def write(self, table, predictions, request, sink):
        for row, text in enumerate(table.columns["text"].decode()):
            sink.write(
                f"{predictions.labels[predictions.best[0 if self.flaw == 'writes' else row]]}\t{text}\n"
            )


@pytest.mark.parametrize(
    ("flaw", "fault"),
    [
        (None, None),
        ("opens", r"\.gz file"),
        ("replaces", "accepted bytes that are not UTF-8"),
        ("raw error", "failed to raise a DataError"),
        ("mark", "byte-order mark"),
        ("accents", "separate accents"),
        ("splits", "CR LF"),
        ("codes", "lists a value twice"),
        ("writes", "each example's own prediction"),
    ],
)
def test_readers(flaw, fault):
    expect(testing.check_reader, fault, Pairs(flaw), "drink\tcafé\nfood\tbread\ndrink\ttea\n")


@dataclass
class LogCosh:
    flaw: str | None

    @property
    def needs(self):
        return frozenset({"smooth"} if self.flaw == "hides" else {"smooth", "quadratic"})

    def terms(self, scales):
        def smooth(weights, gradient):
            if self.flaw == "overwrites":
                gradient[:] = 0
            gradient += np.tanh(weights) * (0.98 if self.flaw == "slope" else 1)
            return float(np.log(np.cosh(weights)).sum())

        if self.flaw == "scales":
            scales *= 2
        return PenaltyTerms(scales - (1 if self.flaw == "negative" else 0), smooth=smooth)


@pytest.mark.parametrize(
    ("flaw", "fault"),
    [
        (None, None),
        ("hides", 'needs must have "quadratic"'),
        ("overwrites", "overwrites the gradient"),
        ("slope", "has the slope"),
        ("scales", "changed the scales"),
        ("negative", "quadratic is negative"),
    ],
)
def test_penalties(flaw, fault):
    expect(testing.check_penalty, fault, LogCosh(flaw))


@dataclass
class Wrapped:
    flaw: str | None
    handles = frozenset({"quadratic", "orthant", "smooth"})
    requires = frozenset()

    def minimize(self, objective, penalty, start, report):
        used = penalty
        if self.flaw == "symmetric":
            used = replace(penalty, below=penalty.above)
        elif self.flaw == "mean":
            used = replace(penalty, quadratic=np.mean(penalty.quadratic))
        elif self.flaw == "batches":
            assert objective.batch_count

        def quietly(loss, weights):
            with suppress(BaseException):
                report(loss, weights)

        told = {"swallows": quietly, "silent": lambda loss, weights: None}.get(self.flaw, report)
        found = default_registry().build_text("optimizer", "lbfgs").minimize(objective, used, start, told)
        if self.flaw == "start":
            start[:] = found.weights
        if self.flaw == "loss":
            bare = objective.value_and_gradient(found.weights, np.empty_like(start))
            return Solution(found.weights, bare, found.iterations, True)
        return replace(found, weights=found.weights.astype(np.float64)) if self.flaw == "dtype" else found


@pytest.mark.parametrize(
    ("flaw", "fault"),
    [
        (None, None),
        ("symmetric", "different costs above and below zero.*the least is"),
        ("mean", "an L2 strength for each weight.*the least is"),
        ("batches", "batch_count"),
        ("swallows", "Ctrl-C cannot stop it"),
        ("silent", "never calls report"),
        ("start", "changed start"),
        ("loss", "The loss includes the penalty"),
        ("dtype", "dtype"),
    ],
)
def test_optimizers(flaw, fault):
    expect(testing.check_optimizer, fault, Wrapped(flaw))


class Shaving(Smoother):
    def __init__(self, flaw, share=0.5):
        self.flaw, self.share = flaw, share

    def fit(self, counts):
        share = 1 / (2 + np.mean(counts.tables[-1].counts == 1))
        if self.flaw == "fit":
            self.share = share
            return self
        return Shaving(self.flaw, share)

    def discount(self, table):
        share = 1 / (1 + table.counts.mean()) if self.flaw == "block" else self.share
        taken = share if self.flaw == "fractions" else share * np.minimum(table.counts, 1)
        return (table.counts - taken) / table.totals[table.rows]

    def smooth(self, table, lower):
        if self.flaw == "leaks":
            return Estimate(self.discount(table), 1 - table.sum_rows(self.discount(table)))
        return super().smooth(table, lower)


@pytest.mark.parametrize(
    ("flaw", "fault"),
    [
        (None, None),
        ("fit", "fit changes the smoother itself"),
        ("block", "depend on the other rows"),
        ("fractions", "discount gave the probability -"),
        ("leaks", "probabilities sum to 0.9"),
    ],
)
def test_smoothers(flaw, fault):
    expect(testing.check_smoother, fault, Shaving(flaw))


@dataclass
class Half:
    flaw: str | None
    calls: int = 0

    def select(self, candidates, refit):
        self.calls += 1
        strengths = np.abs(refit(candidates))
        kept = strengths > np.median(strengths)
        if self.flaw == "remembers":
            kept[-self.calls :] = True
        if self.flaw == "mask":
            return kept
        if self.flaw == "scales":
            candidates.scales[~kept] = 0
        if self.flaw == "stale":
            kept[:9] = False
            return replace(candidates.keep(kept), matrix=candidates.matrix)
        return candidates.keep(kept)


@pytest.mark.parametrize(
    ("flaw", "fault"),
    [
        (None, None),
        ("remembers", "same candidates gave different features"),
        ("mask", "returned a ndarray"),
        ("scales", "changed the candidates"),
        ("stale", "matrix is not that of its features"),
    ],
)
def test_selectors(flaw, fault):
    expect(testing.check_selector, fault, Half(flaw))


@dataclass
class Lookup:
    """Counts the labels of each value of the first template that has values."""

    flaw: str | None
    settings = {"weight": None}  # noqa: RUF012

    def check(self, plan):
        default_registry().build_text("model", "naive_bayes").check(replace(plan, smoother=Shaving(None)))

    def fit(self, task):
        column, labels = task.examples.table.columns["colour"], task.labels
        counts = np.ones((len(column.values) + 1, len(labels.values)))
        weighted = task.example_weights is not None and self.flaw != "weights"
        np.add.at(counts, (column.codes, labels.codes), task.example_weights if weighted else 1)
        return Fit(Counted(self.flaw, list(labels.values), list(column.values), counts))

    def restore(self, plan, state):
        shape = (len(state["values"]) + 1, len(state["labels"]))
        counts = state["counts"] if self.flaw == "trusts" else checked_array(state, "counts", float, shape)
        values = sorted(state["values"]) if self.flaw == "restore" else state["values"]
        return Counted(self.flaw, state["labels"], values, counts)


@dataclass
class Counted:
    flaw: str | None
    labels: list
    values: list
    counts: np.ndarray

    def _shares(self, examples):
        known = {value: row for row, value in enumerate(self.values)}
        default = 99 if self.flaw == "unseen" else -1
        rows = [known.get(value, default) for value in examples.table.columns["colour"].decode()]
        counts = self.counts[:][np.array(rows, int)] + (self.counts[len(self.values)] - 1)
        if self.flaw == "batch":
            counts = counts + len(rows) / 100
        return counts / (counts.sum(axis=1, keepdims=True) + (self.flaw == "sums"))

    def predict(self, examples, decoding):
        shares = self._shares(examples)
        allowed = np.ones(len(self.labels))
        if decoding.forbidden is not None and self.flaw != "forbidden":
            allowed = ~decoding.forbidden.all(axis=0)[:-1]
        best = (shares * allowed).argmax(axis=1).astype(np.int32)
        if decoding.fixed is not None and self.flaw != "fixed":
            best = np.where(decoding.fixed < 0, best, decoding.fixed)
        return Predictions(self.labels, best, shares)

    def log_prob(self, examples, labels):
        logs = (np.log2 if self.flaw == "bits" else np.log)(
            self._shares(examples)[range(len(labels)), labels]
        )
        return logs if self.flaw == "unlabelled" else logs * (labels >= 0)

    def state(self):
        return {"labels": self.labels, "values": self.values, "counts": self.counts}


@pytest.mark.parametrize(
    ("flaw", "fault"),
    [
        (None, None),
        ("weights", "ignores task.example_weights"),
        ("trusts", "damaged model file"),
        ("restore", "saved and loaded"),
        ("unseen", "values that training never saw"),
        ("batch", "depends on the other examples"),
        ("sums", "probabilities sum to 0.9"),
        ("forbidden", "ignores decoding.forbidden"),
        ("fixed", "ignores decoding.fixed"),
        ("bits", "natural log"),
        ("unlabelled", "-1 must add nothing"),
    ],
)
def test_estimators(flaw, fault):
    expect(testing.check_estimator, fault, Lookup(flaw))


def test_a_missing_member_is_named():
    with pytest.raises(testing.ContractError, match=r"the optimizer Half .* no member handles"):
        testing.check_optimizer(Half(None))
    with pytest.raises(TypeError, match=r"an instance, such as Half\(\)"):
        testing.check_selector(Half)
