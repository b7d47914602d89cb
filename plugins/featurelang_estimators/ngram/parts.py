"""Building an n-gram model from the scratch disk, a part of the vocabulary at a time.

A part has the n-grams whose history ends in one of its words. So it has whole rows, every row's shorter form
and every extension into the past. Smoothing it takes nothing more but the 1-grams and the counts of counts,
which a first pass over the parts sums.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import count, pairwise
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from featurelang.plugin import Resources, Smoother, apply_smoother
from featurelang.runtime import Array, Codes, LimitError, Offsets, Spool, as_step, offsets_of
from featurelang.sparse import (
    END_WORD,
    BackoffModel,
    Counts,
    CountTable,
    Rows,
    SummedCounts,
    TrieWriter,
    count_windows,
    pad_sequences,
)
from featurelang_estimators.ngram.vocabulary import Vocabulary

_BLOCK = 2**20
_LARGEST_PART = 2**24
# Bytes: for Python with its libraries and a block's work, for a word, and for each order of a part's token.
_RESERVE, _PER_WORD, _PER_ORDER = 200 << 20, 250, 30


class SpooledText:
    """Sequences as one stream of words on the scratch disk."""

    def __init__(
        self, chunks: Iterable[tuple[Codes, Sequence[str], Offsets]], vocabulary: Vocabulary
    ) -> None:
        # Until the vocabulary is known, the end is 0, the start 1, and a token's number follows.
        numbers: dict[str, int] = defaultdict(count(2).__next__)
        raw, tally = Spool(np.int32), np.zeros(2, np.int64)
        for codes, values, starts in chunks:
            own = np.fromiter(map(numbers.__getitem__, values), np.int32, len(values))
            raw.append(stream := pad_sequences(codes, own, starts, 1))
            tally = np.bincount(stream, minlength=len(numbers) + 2) + np.pad(
                tally, (0, len(numbers) + 2 - len(tally))
            )
        self.vocabulary, words = vocabulary.choose(list(numbers), lambda: tally[2:])
        self.bins, self.types = len(self.vocabulary), len(numbers)
        words = np.append(np.array([END_WORD, self.bins], np.int32), words)
        self.occurrences = np.bincount(words, tally, self.bins + 1).astype(np.int64)
        self._stream = Spool(np.int32)
        for first in range(0, raw.size, _BLOCK):
            self._stream.append(words[raw.read(first, _BLOCK)])

    def windows(self, low: int, high: int, order: int) -> Codes:
        """For each token that follows a word from `low` up to `high`, the `order` tokens that end in it."""
        found, done = np.empty((self.occurrences[low:high].sum(), order), np.int32), 0
        block = np.zeros(order - 1, np.int32)
        for first in range(0, self._stream.size, _BLOCK):
            block = np.concatenate([block[1 - order :], self._stream.read(first, _BLOCK)])
            before = block[order - 2 : -1]
            places = np.flatnonzero((before >= low) & (before < high))
            found[done : done + len(places)] = sliding_window_view(block, order)[places]
            done += len(places)
        return found


def build_in_parts(
    text: SpooledText, order: int, smoother: Smoother, prune: Sequence[int], resources: Resources
) -> tuple[BackoffModel, Smoother]:
    """The model, whose arrays stay on the scratch disk, and the fitted smoother."""
    bins, cuts = text.bins, _cuts(text, order, resources) if order > 1 else [1]

    def each_part(stage: str, work: Callable[[Codes], Any]) -> Iterator[Any]:
        results = resources.run(partial(work, text.windows(low, high, order)) for low, high in pairwise(cuts))
        for done in range(len(cuts) - 1):
            with as_step(stage, done, len(cuts) - 1):
                held = [next(results)]
            yield held.pop()

    seen = np.append(text.occurrences[:bins], 0)
    contexts, tallies = seen * (order == 1), defaultdict[tuple[int, bool], Counter[int]](Counter)
    for own_contexts, own_tallies in each_part("Counting", partial(_tally_part, bins)):
        contexts += own_contexts
        for key, tally in own_tallies.items():
            tallies[key].update(tally)
    words = CountTable(1, bins, np.array([0, bins + 1]), seen, contexts)
    alone = Counts([words], [], [int(order > 1)])
    fitted = smoother.fit(SummedCounts(order, tallies | _tallies(alone, [1])))
    log_probs = apply_smoother(alone, fitted).log_probs
    log_probs[bins] = -np.inf
    owners = np.searchsorted(cuts, np.arange(bins + 1), side="right") * (text.occurrences > 0)
    writer = TrieWriter(owners, order)
    for part in each_part("Smoothing", partial(_smooth_part, words, fitted, prune)):
        writer.add(part)
        del part  # Or two would be in memory.
    return writer.merged(log_probs), fitted


def _cuts(text: SpooledText, order: int, resources: Resources) -> list[int]:
    """The first word of each part, and then the end of the last. Nothing follows the word 0."""
    ends, least = offsets_of(text.occurrences), int(text.occurrences[1:].max())
    most = max(min(int(ends[-1]) // (2 * resources.workers - 1), _LARGEST_PART), least)
    if least * order >= 2**31:
        raise LimitError(f"at this order, no word may occur more than {2**31 // order:,} times")
    if resources.memory is not None:
        fixed, each = _RESERVE + _PER_WORD * max(text.types, text.bins), _PER_ORDER * order
        if (most := min(most, (resources.memory - fixed) // each)) < least:
            message = f"this model cannot be built in less than {(fixed + each * least >> 20) + 1}M of memory"
            raise LimitError(message, hint="All that follows the commonest word must fit at once.")
    cuts = [1]
    while cuts[-1] <= text.bins:
        cuts.append(int(ends.searchsorted(ends[cuts[-1]] + most, side="right")) - 1)
    return cuts


def _tallies(counts: Counts, orders: Iterable[int]) -> dict[tuple[int, bool], Counter[int]]:
    return {(order, kind): counts.counts_of_counts(order, kind) for order in orders for kind in (False, True)}


def _tally_part(bins: int, windows: Codes) -> tuple[Array, dict[tuple[int, bool], Counter[int]]]:
    counts, _ = count_windows(windows, bins)
    return counts.tables[0].continuations, _tallies(counts, counts.orders[1:])


def _smooth_part(words: CountTable, fitted: Smoother, prune: Sequence[int], windows: Codes) -> list[Rows]:
    counts, last_words = count_windows(windows, int(words.bins))
    log_probs, log_weights, _ = apply_smoother(
        replace(counts, tables=[words, *counts.tables[1:]]), fitted, prune
    )
    entry_cuts = pairwise(np.cumsum([len(table.counts) for table in counts.tables]))
    row_cuts = pairwise(np.cumsum([len(table.starts) - 1 for table in counts.tables]))
    found = []
    for table, last, entries, rows in zip(
        counts.tables[1:], last_words[1:], entry_cuts, row_cuts, strict=True
    ):
        own = Rows(np.diff(table.starts), log_weights[slice(*rows)], last, log_probs[slice(*entries)])
        if least := prune[table.order - 1]:
            kept = table.counts > least
            # A history occurs as often as the entries of its row.
            stays = np.add.reduceat(table.counts, table.starts[:-1]) > prune[table.order - 2]
            sizes = np.add.reduceat(kept, table.starts[:-1], dtype=np.int32)
            own = Rows(sizes[stays], own.backoffs[stays], last[kept], own.log_probs[kept])
        found.append(own)
    return found
