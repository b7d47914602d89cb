"""Counting the n-grams of every order without comparing any.

When the positions of a text are sorted by the n-gram that starts there, a stable counting sort by the
word before them sorts the (n+1)-grams. Each position travels with the number of its n-gram, so equal
neighbours are told apart by that number, and it is also the link to the shorter form.
"""

from collections.abc import Callable
from itertools import pairwise
from typing import Any

import numpy as np

from featurelang.runtime import (
    Array,
    Codes,
    Offsets,
    kernel,
    parallel_map,
    progress,
    shares,
    take_runs,
    using_threads,
)
from featurelang.sparse.counts.tables import Counts, CountTable, HeldOut, spaced
from featurelang.sparse.counts.trie import END_WORD, Trie, check_size, pad_sequences

# A record is an n-gram's number in the high half, then a flag for a word's first record, then a position.
_POSITION = 2**31 - 1
_FIRST = 2**31

_CutRows = Callable[[Codes, Codes, Codes, Codes], Array]


def count_ngrams(
    codes: Codes, words: Codes, sequences: Offsets, bins: int, order: int
) -> tuple[Counts, list[Codes], list[Codes]]:
    """Counts the sequences of `words[code]`, each opened and closed.

    Also returns what `join_orders` needs to make a trie whose nodes are the tables' entries, in turn.
    """
    tables, shorter, last_words = _count(
        _Sorter(pad_sequences(codes, words, sequences, bins), bins), order, _rows
    )
    starts = [table.starts for table in tables]
    longest_from = [1, bins]
    for row_starts in starts[1:]:
        longest_from.append(int(row_starts[longest_from[-1]]))

    def hold_out(share: float) -> HeldOut:
        rows, held_starts = take_runs(sequences, spaced(len(sequences) - 1, share))
        held = pad_sequences(codes[rows], words, held_starts, bins)
        trie = join_orders(last_words, starts[1:], bins)
        entries = trie.find(held)[:, held != bins] - np.array(trie.bounds[:-1], np.int32)[:, None]
        return HeldOut(np.maximum(entries, -1), np.ones(entries.shape[1]))

    return Counts(tables, shorter, [*longest_from[: order - 1], 0], hold_out), last_words, starts[1:]


def count_windows(windows: Codes, bins: int) -> tuple[Counts, list[Codes]]:
    """Counts the n-grams that end where these runs of a stream end. Also returns each table's last words.

    Its tables have no empty rows.
    """
    order = windows.shape[1]
    sorter, rows, longest_from = _Sorter(windows.ravel(), bins, order), np.zeros(bins + 1, np.int32), [1]

    def cut_rows(_words: Codes, _counts: Codes, links: Codes, extended: Codes) -> Array:
        """A history is new with its first word, or with the history of its shorter form."""
        nonlocal rows
        firsts = extended.cumsum(dtype=np.int32).searchsorted(sorter.buckets.astype(np.int32), side="right")
        rows, is_new = rows.take(links), np.ones(len(links) + 1, np.bool_)
        np.not_equal(rows[1:], rows[:-1], out=is_new[1:-1])
        is_new[firsts] = True
        starts = np.flatnonzero(is_new).astype(np.int32)
        longest_from.append(int(starts.searchsorted(firsts[bins])))
        rows = is_new[:-1].cumsum(dtype=np.int32)
        return starts

    tables, shorter, last_words = _count(sorter, order, cut_rows)
    return Counts(tables, shorter, [*longest_from[:-1], 0]), last_words


def join_orders(words: list[Codes], starts: list[Codes], bins: int) -> Trie:
    """The trie of these last words. `starts[k]` cuts `words[k + 1]` into a row for each of `words[k]`."""
    bounds = np.cumsum([0, *map(len, words)]).tolist()
    check_size(bounds[-1])
    joined = np.full(1, bounds[-1], np.int32) if not starts else np.empty(bounds[-2] + 1, np.int32)

    for k, row_starts in enumerate(starts):
        np.add(row_starts, bounds[k + 1], out=joined[bounds[k] : bounds[k + 1] + 1])
    return Trie(np.concatenate(words), joined, bins, len(words))


def _count(sorter: "_Sorter", order: int, cut: _CutRows) -> tuple[list[CountTable], list[Codes], list[Codes]]:
    """The tables, their entries' shorter forms, and their last words."""
    counts, bins = [sorter.occurrences], len(sorter.occurrences) - 1
    last_words = [np.arange(bins + 1, dtype=np.int32)]
    starts = [np.array([0, bins + 1], np.int32)]
    continuations, shorter = [], []
    for length in range(2, order + 1):
        links, extended = sorter.extend(last=length == order)
        distinct, added, row_starts = _connect(last_words[-1], counts[-1], links, extended, cut)
        continuations.append(distinct)
        shorter.append(links)
        counts.append(extended)
        last_words.append(added)
        starts.append(row_starts)
        progress("Counting", length, order)
    continuations.append(counts[-1])
    counts[0][bins] = continuations[0][bins] = 0
    tables = [CountTable(k + 1, bins, starts[k], counts[k], continuations[k]) for k in range(order)]
    return tables, shorter, last_words


def _connect(
    words: Codes, counts: Codes, links: Codes, extended: Codes, cut: _CutRows
) -> tuple[Codes, Codes, Array]:
    """An order's continuation counts, and the next order's last words and row starts."""
    distinct = np.zeros(len(words), np.int32)
    last_words = np.empty(len(links), np.int32)
    jobs: list[Callable[[], Any]] = [
        lambda: cut(words, counts, links, extended),
        lambda: _count_extensions(links, counts, distinct),
        lambda: words.take(links, out=last_words, mode="clip"),
    ]
    with using_threads(len(shares(len(links)))):
        return distinct, last_words, parallel_map(lambda job: job(), jobs)[0]


def _rows(words: Codes, counts: Codes, _links: Codes, extended: Codes) -> Array:
    """A row for every n-gram of the order before."""
    _cut_rows(words, counts, extended, starts := np.empty(len(words) + 1, np.int32))
    return starts


class _Sorter:
    """The positions of a stream, sorted by the n-gram that starts there, for n = 1, 2, … in turn."""

    def __init__(self, stream: Codes, bins: int, step: int = 1) -> None:
        """It starts from the last of every `step` positions."""
        self._stream, self._bins, size = stream, bins, len(stream) // step
        self._records = np.empty(size, np.int64)
        self._spare = np.empty(size, np.int64)
        self._before = np.empty(size, np.int32)
        parallel_map(lambda part: _start(stream, step, part[0], part[1], self._records), shares(size))
        self.buckets = self._sort(size)
        """Where the records of each first word start."""
        self.occurrences = np.diff(self.buckets).astype(np.int32)

    def extend(self, last: bool) -> tuple[Codes, Codes]:
        """Adds a word on the left. Returns each new n-gram's shorter form, and its count."""
        # Those that open a sequence sort last, and have nothing before them.
        self.buckets = buckets = self._sort(int(self.buckets[self._bins]))
        records = self._records[: buckets[-1]]
        if last:  # The job's memory peaks here.
            del self._stream, self._records, self._spare, self._before
        records[buckets[:-1][buckets[:-1] < len(records)]] |= _FIRST
        cuts = buckets[np.searchsorted(buckets, [first for first, _ in shares(len(records))])]
        parts = [records[begin:end] for begin, end in pairwise([*cuts, len(records)])]
        firsts = np.cumsum([0, *parallel_map(_count_distinct, parts)])
        links, counts = np.empty(firsts[-1], np.int32), np.empty(firsts[-1], np.int32)
        parallel_map(lambda i: _renumber(parts[i], firsts[i], links, counts), range(len(parts)))
        return links, counts

    def _sort(self, size: int) -> Offsets:
        """Moves the first `size` records one place back and sorts them by the word there."""
        parts = [slice(*part) for part in shares(size)]
        records, before = self._records, self._before
        seen = np.zeros((len(parts), self._bins + 1), np.int64)
        each = range(len(parts))
        parallel_map(lambda i: _look_back(self._stream, records[parts[i]], before[parts[i]], seen[i]), each)
        buckets = np.concatenate([[0], seen.sum(axis=0).cumsum()])
        places = buckets[:-1] + seen.cumsum(axis=0) - seen
        parallel_map(lambda i: _scatter(records[parts[i]], before[parts[i]], places[i], self._spare), each)
        self._records, self._spare = self._spare, records
        return buckets


@kernel
def _start(stream: Codes, step: int, first: int, last: int, records: Offsets) -> None:
    for i in range(first, last):
        records[i] = np.int64(stream[(i + 1) * step - 1]) << 32 | (i + 1) * step


@kernel
def _look_back(stream: Codes, records: Offsets, before: Codes, seen: Offsets) -> None:
    # Two loops, because nothing may wait on the first one's cache misses.
    for i in range(len(records)):
        before[i] = stream[np.uint32((records[i] & _POSITION) - 1)]
    for i in range(len(records)):
        seen[np.uint32(before[i])] += 1


@kernel
def _scatter(records: Offsets, before: Codes, places: Offsets, ordered: Offsets) -> None:
    for i in range(len(records)):
        word = np.uint32(before[i])
        ordered[np.uint32(places[word])] = records[i] - 1
        places[word] += 1


@kernel
def _count_distinct(records: Offsets) -> int:
    distinct = min(len(records), 1)
    for i in range(len(records) - 1):
        distinct += (records[i + 1] >> 32 != records[i] >> 32) | (records[i + 1] & _FIRST != 0)
    return distinct


@kernel
def _renumber(records: Offsets, first: int, links: Codes, counts: Codes) -> None:
    entry, previous, run = first - 1, -1, 0
    for i in range(len(records)):
        link = records[i] >> 32
        new = (link != previous) | (records[i] & _FIRST != 0)
        entry += new
        run = run * (1 - new) + 1
        links[np.uint32(entry)] = link
        counts[np.uint32(entry)] = run
        records[i] = entry << 32 | records[i] & _POSITION
        previous = link


@kernel
def _count_extensions(links: Codes, counts: Codes, distinct: Codes) -> None:
    for i in range(len(links)):
        distinct[np.uint32(links[i])] += 1
    for i in range(len(distinct)):
        distinct[i] = distinct[i] if distinct[i] else counts[i]


@kernel
def _cut_rows(words: Codes, counts: Codes, extended: Codes, starts: Codes) -> None:
    """Unless it closes a sequence, an n-gram occurs as often as the n-grams that continue it."""
    entry = 0
    for row in range(len(words)):
        starts[row] = entry
        left = counts[row] if words[row] != END_WORD else 0
        while left > 0:
            left -= extended[np.uint32(entry)]
            entry += 1
    starts[len(words)] = entry
