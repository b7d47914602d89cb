"""Count tables: how often each word follows each history."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple, NoReturn

import numpy as np

from featurelang.runtime import Array, Codes, Floats, LimitError, cached_property

# Less probability than this is left only by rounding.
_NO_ROOM = 1e-12
_SMALL = 4


class Estimate(NamedTuple):
    """Smoothed rows. A word that is no entry of a row gets the row's weight times its lower probability."""

    probabilities: Floats
    """One for each entry."""
    weights: Floats
    """One for each row."""


@dataclass(frozen=True, eq=False)
class CountTable:
    """A row for each history, and in it an entry for each word that followed."""

    order: int
    """One more than the length of a history."""
    bins: float
    """How many different words could follow a history."""
    starts: Array
    """Row r has the entries `starts[r]:starts[r + 1]`."""
    counts: Array
    continuations: Array
    """How many entries of the next order extend each entry into the past, or its count where none can."""

    @cached_property
    def sizes(self) -> Array:
        """The number of entries in each row."""
        return self.starts[1:] - self.starts[:-1]

    @cached_property
    def rows(self) -> Array:
        """The row of each entry, so that `per_row[table.rows]` has a number for each entry."""
        return np.bincount(self.starts[1:], minlength=len(self.counts) + 1)[:-1].cumsum()

    @cached_property
    def totals(self) -> Floats:
        """The summed counts of each row."""
        return self.sum_rows(self.counts)

    def sum_rows(self, per_entry: Array) -> Floats:
        return np.bincount(self.rows, per_entry, len(self.starts) - 1).astype(np.float64, copy=False)

    def mix(self, kept: Floats, lower: Floats) -> Estimate:
        """Shares what the entries do not keep among all words, in proportion to `lower`."""
        weights = 1 - self.sum_rows(kept)
        return Estimate(kept + weights[self.rows] * lower, weights)

    def fill(self, kept: Floats, lower: Floats) -> Estimate:
        """Shares what the entries do not keep among the words that keep nothing, in proportion to `lower`.

        A row in which every word keeps something has no one to give to, so it is not discounted.
        """
        keeps = kept > 0
        room = 1 - self.sum_rows(lower * keeps)
        full = room < _NO_ROOM
        if self.sizes.max(initial=0) >= self.bins:
            full |= self.sum_rows(keeps) >= self.bins
        freed = np.maximum(1 - self.sum_rows(kept), 0)
        weights = np.divide(freed, room, out=np.ones_like(room), where=~full)
        if full.any():
            whole = self.counts / np.where(full, self.sum_rows(self.counts * keeps), 1)[self.rows]
            kept = np.where(full[self.rows], whole, kept)
        return Estimate(np.where(keeps, kept, weights[self.rows] * lower), weights)


class HeldOut(NamedTuple):
    """Some of the events that were counted."""

    entries: Codes
    """Orders by events: the event's entry in each table, or -1 where its history is too short."""
    amounts: Floats


def _needs_whole_tables(_: object) -> NoReturn:
    message = "this smoother is fitted to whole tables, so the model cannot be built in parts"
    raise LimitError(message, hint="Train it in memory, or with another smoother.")


@dataclass(frozen=True, eq=False)
class Counts:
    """The tables of every order, lowest first.

    The first has one row, with an entry for every word. Only there can a count be zero.
    """

    tables: Sequence[CountTable]
    shorter: Sequence[Codes]
    """For each table but the first: each entry's place in the table before, less its oldest word."""
    longest_from: Sequence[int]
    """For each table, the first of the rows whose history cannot be made longer."""
    hold_out: Callable[[float], HeldOut] = _needs_whole_tables
    """The events of about this share of the sequences, evenly spaced."""

    @property
    def orders(self) -> range:
        return range(1, len(self.tables) + 1)

    def counts_of_counts(self, order: int, continuations: bool = False) -> Counter[int]:
        """How many entries have each whole count above 0, or each number of continuations."""
        table = self.tables[order - 1]
        values = table.continuations if continuations else table.counts
        # Nearly all are small, and those need no sorting.
        found = Counter({k: int(np.count_nonzero(values == k)) for k in range(1, _SMALL + 1)})
        seen, frequencies = np.unique(values[values > _SMALL], return_counts=True)
        return found + Counter(dict(zip(seen.tolist(), frequencies.tolist(), strict=True)))


class SummedCounts(Counts):
    """What is left of tables that were counted in parts: their counts of counts."""

    def __init__(self, order: int, tallies: Mapping[tuple[int, bool], Counter[int]]) -> None:
        self._order, self._tallies = order, tallies

    tables = shorter = longest_from = hold_out = property(_needs_whole_tables)

    @property
    def orders(self) -> range:
        return range(1, self._order + 1)

    def counts_of_counts(self, order: int, continuations: bool = False) -> Counter[int]:
        return self._tallies[order, continuations]


def spaced(count: int, share: float) -> Array:
    """About this share of the numbers below `count`, evenly spaced."""
    return np.flatnonzero(np.diff(np.floor(np.arange(count + 1) * share)))


def count_pairs(
    conditions: Array, words: Array, amounts: Floats, shape: tuple[int, int], groups: Array
) -> tuple[Counts, Codes]:
    """Counts words alone, then after each of `shape[0]` conditions, and gives the second table's words.

    It takes memory for the whole `shape`. `amounts` are positive.
    `groups` numbers the pairs that must be held out together.
    """
    condition_count, bins = shape
    cells = conditions.astype(np.int64) * bins + words
    every_count = np.bincount(cells, amounts)
    pairs = np.flatnonzero(every_count > 0)
    pair_words, pair_counts = (pairs % bins).astype(np.int32), every_count[pairs]
    starts = np.searchsorted(pairs, np.arange(condition_count + 1) * bins)
    spread = np.bincount(pair_words, minlength=bins)
    tables = [
        CountTable(1, bins, np.array([0, bins]), np.bincount(words, amounts, bins), spread),
        CountTable(2, bins, starts, pair_counts, pair_counts),
    ]

    def hold_out(share: float) -> HeldOut:
        held = np.isin(groups, spaced(int(groups.max(initial=-1)) + 1, share))
        return HeldOut(np.array([words[held], np.searchsorted(pairs, cells[held])], np.int32), amounts[held])

    return Counts(tables, [pair_words], [1, 0], hold_out), pair_words
