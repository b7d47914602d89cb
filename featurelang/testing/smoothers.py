"""The contract of a smoother."""

import json
from dataclasses import replace

import numpy as np

from featurelang.plugin import Smoother, TableKind, smooth_counts
from featurelang.runtime import Array, offsets_of
from featurelang.sparse import Counts, CountTable, count_ngrams, count_pairs
from featurelang.table import Column
from featurelang.testing import samples
from featurelang.testing.subject import Subject, close

_MOST_ORDERS = 5


def check_smoother(smoother: Smoother | str) -> None:
    """Checks that it gives distributions on ordinary, tiny and weighted counts, one row at a time."""
    members = ("backs_off", "discount", "smooth", "objection", "fit", "details")
    subject = Subject.of("smoother", smoother, members)
    built: Smoother = subject.built()
    orders = [order for order in range(1, _MOST_ORDERS + 1) if not built.objection(TableKind(order))]
    subject.require(orders, f"it objects to every order up to {_MOST_ORDERS}")
    texts = {
        "ordinary text": samples.sentences(),
        "one word": ["a"],
        "text in which nothing repeats": ["a b c", "d e"],
        "text in which everything repeats": ["a b", "b a", "a a", "b b"] * 9,
    }
    for order in orders[:3]:
        for name, lines in texts.items():
            with subject.doing(f"on the {order}-grams of {name}"):
                _check_counts(subject, built, _ngrams(lines, order))
    if not built.objection(TableKind(2, whole_counts=False)):
        with subject.doing("on counts below 1, which its objection() does not refuse"):
            _check_counts(subject, built, _weighted_pairs())
    with subject.doing("when fitted twice"):
        first, other = (_ngrams(samples.sentences(200, seed, 50 + 500 * seed), orders[-1]) for seed in (0, 1))
        table, fitted = _seen(first.tables[-1]), built.fit(first)
        before = fitted.discount(table).copy()
        built.fit(other)
        hint = "One model fits many tables. Return a new smoother from fit."
        subject.require(close(fitted.discount(table), before), "fit changes the smoother itself", hint)


def _ngrams(lines: list[str], order: int) -> Counts:
    words = Column.of([word for line in lines for word in line.split()])
    starts = offsets_of(np.array([len(line.split()) for line in lines]))
    # The first two bins are the end of a sentence and the unknown word.
    bins = np.arange(2, len(words.values) + 2, dtype=np.int32)
    return count_ngrams(words.codes, bins, starts, len(bins) + 2, order)[0]


def _weighted_pairs() -> Counts:
    random = np.random.default_rng(0)
    conditions, words = random.integers(6, size=60), random.integers(20, size=60)
    return count_pairs(conditions, words, random.uniform(0.05, 0.6, 60), (6, 22), np.arange(60))[0]


def _seen(table: CountTable, rows: slice = slice(None)) -> CountTable:
    """Some rows as a smoother meets them, with no zero and no empty row, in arrays of their own."""
    kept = (table.counts > 0) & np.isin(table.rows, np.arange(len(table.sizes))[rows])
    starts = np.unique(offsets_of(kept)[table.starts])
    return replace(table, starts=starts, counts=table.counts[kept], continuations=table.continuations[kept])


def _check_counts(subject: Subject, smoother: Smoother, counts: Counts) -> None:
    fitted = smoother.fit(counts)
    json.dumps(dict(fitted.details))
    for whole in counts.tables:
        table = _seen(whole)
        if not len(table.counts):
            continue
        probabilities = _check_table(subject, fitted, table)
        last = _seen(table, slice(-1, None))
        subject.require(
            close(_check_table(subject, fitted, last), probabilities[-len(last.counts) :], 1e-9),
            "a row's probabilities depend on the other rows that come with it",
            "It sees some rows at a time. Estimate from the whole tables in fit.",
        )
    smoothed = smooth_counts(counts, smoother)
    subject.require(not np.isnan(smoothed.log_probs).any(), "it gave a negative probability or NaN")


def _check_table(subject: Subject, smoother: Smoother, table: CountTable) -> Array:
    counts, lower = table.counts.copy(), np.full(len(table.counts), 1 / table.bins)
    if smoother.backs_off:
        lower *= 0.5 + 0.5 / counts.clip(1)
    given = lower.copy()
    kept = smoother.discount(table)
    subject.require(np.shape(kept) == counts.shape, "discount must give a number for each entry")
    subject.require(np.all(kept >= 0), f"discount gave the probability {np.min(kept):.4g}")
    most = table.sum_rows(kept).max()
    subject.require(most <= 1 + 1e-9, f"a row keeps {most:.6g} after discount, which is more than 1")
    probabilities, weights = smoother.smooth(table, given)
    subject.require(close(table.counts, counts) and close(given, lower), "it changed the arrays it was given")
    shaped = np.shape(probabilities) == counts.shape and np.shape(weights) == table.sizes.shape
    subject.require(shaped, "smooth must give a probability for each entry and a weight for each row")
    subject.require(
        np.all(probabilities >= 0) and np.all(weights >= 0), "smooth gave a negative number or NaN"
    )
    sums = table.sum_rows(probabilities) + weights * (1 - table.sum_rows(lower))
    fault = f"a row's probabilities sum to {sums[np.abs(sums - 1).argmax()]:.6g}"
    subject.require(close(sums, np.ones(len(sums)), 1e-6), fault, "table.fill and table.mix get this right.")
    return probabilities
