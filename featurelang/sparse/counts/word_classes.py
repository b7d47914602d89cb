"""Word classes by the predictive exchange algorithm (Uszkoreit and Brants 2008), in both directions.

A context v is a word on the left, or one on the right. Each word in turn moves to the class that most raises

    sum of N(v, c) ln N(v, c)  -  2 * sum of N(c) ln N(c)

where N(v, c) counts v beside the words of class c, and N(c) counts those words.
"""

from dataclasses import dataclass

import numpy as np

from featurelang.runtime import Array, Codes, Floats, Offsets, Singles, kernel, offsets_of
from featurelang.sparse.keys import index_rows

MOST_CLASSES = 2048
_MOST_CONTEXTS = 20_000
"""Rarer words count as one neighbour, which bounds the table of N(v, c)."""
_SWEEPS = 6
_LEAST_GAIN = 1e-4


@dataclass(frozen=True, eq=False)
class Neighbours:
    """How often each word stands directly before each other. -1 is the edge of a sequence."""

    left: Codes
    right: Codes
    counts: Offsets

    @staticmethod
    def count(words: Codes, starts: Offsets) -> "Neighbours":
        """In the runs that `starts` marks. A negative code is an edge too."""
        stream = np.insert(np.maximum(words, -1), starts, -1)
        return Neighbours(stream[:-1], stream[1:], np.ones(len(stream) - 1, np.int64)).summed()

    @staticmethod
    def merged(parts: list["Neighbours"]) -> "Neighbours":
        fields = zip(*((part.left, part.right, part.counts) for part in parts), strict=True)
        return Neighbours(*map(np.concatenate, fields)).summed()

    def summed(self) -> "Neighbours":
        """With each pair once."""
        numbers, pairs = index_rows(np.stack([self.left, self.right]) + 1)
        counts = np.bincount(numbers, self.counts, len(pairs)).astype(np.int64)
        return Neighbours(pairs[:, 0] - 1, pairs[:, 1] - 1, counts)

    def recoded(self, new_codes: Array) -> "Neighbours":
        with_edge = np.append(new_codes, -1).astype(np.int32)
        return Neighbours(with_edge[self.left], with_edge[self.right], self.counts)


def exchange_classes(neighbours: Neighbours, words: int, classes: int, sweeps: int = _SWEEPS) -> Codes:
    """The class of each of the first `words` words, which are numbered from the commonest."""
    known = min(words, _MOST_CONTEXTS)
    left, right = neighbours.left, neighbours.right
    side = known + 2  # With the edge and the rare words.
    owners = np.concatenate([right, left]).astype(np.int64)
    contexts = np.concatenate([np.minimum(left, known) + 1, np.minimum(right, known) + 1 + side])
    kept = (owners >= 0) & (owners < words)
    pairs, numbers = np.unique((owners * 2 * side + contexts)[kept], return_inverse=True)
    counts = np.bincount(numbers, np.tile(neighbours.counts, 2)[kept], len(pairs)).astype(np.int64)
    owners, contexts = np.divmod(pairs, 2 * side)

    assigned = (np.arange(words) % classes).astype(np.int32)
    frequencies = np.bincount(owners, counts, words) / 2
    sizes = np.bincount(assigned, frequencies, classes).astype(np.float64)
    cells = contexts * classes + assigned[owners]
    beside = np.bincount(cells, counts, 2 * side * classes).astype(np.uint32).reshape(-1, classes)
    whole = np.arange(int(beside.sum(axis=1).max()) + 2.0)
    n_log_n = whole * np.log(np.maximum(whole, 1))
    steps = np.diff(n_log_n).astype(np.float32)[beside]
    offsets = offsets_of(np.bincount(owners, minlength=words))
    for _ in range(sweeps):
        if not _sweep(offsets, contexts, counts, frequencies, assigned, sizes, beside, steps, n_log_n):
            break
    return assigned


@kernel
def _sweep(
    offsets: Offsets,
    contexts: Offsets,
    counts: Offsets,
    frequencies: Floats,
    assigned: Codes,
    sizes: Floats,
    beside: Array,
    steps: Singles,
    n_log_n: Floats,
) -> int:
    """Moves each word to its best class, and returns how many moved.

    `beside` is N(v, c) and `sizes` is N(c). Most pairs occur once, so `steps` keeps what one more would add
    to each N(v, c) ln N(v, c), in rows that can be summed without a look-up.
    """
    gains, moved = np.empty(len(sizes)), 0
    largest = np.uint64(len(n_log_n) - 1)
    for word in range(len(assigned)):
        own, frequency = assigned[word], frequencies[word]
        gains[:] = 0
        staying = 0.0
        for pair in range(offsets[word], offsets[word + 1]):
            context, count = contexts[pair], np.uint64(counts[pair])
            staying += n_log_n[beside[context, own]] - n_log_n[beside[context, own] - count]
            if count == 1:
                for other in range(len(gains)):
                    gains[other] += steps[context, other]
            else:
                for other in range(len(gains)):
                    there = beside[context, other]
                    gains[other] += n_log_n[min(there + count, largest)] - n_log_n[there]
        gains[own] = staying + _LEAST_GAIN
        sizes[own] -= frequency
        for other in range(len(gains)):
            before, after = sizes[other], sizes[other] + frequency
            gains[other] -= 2 * (after * np.log(max(after, 1.0)) - before * np.log(max(before, 1.0)))
        best = assigned[word] = np.argmax(gains)
        sizes[best] += frequency
        if best != own:
            moved += 1
            for pair in range(offsets[word], offsets[word + 1]):
                context = contexts[pair]
                beside[context, own] -= counts[pair]
                beside[context, best] += counts[pair]
                for changed in (np.int64(own), best):
                    there = beside[context, changed]
                    steps[context, changed] = n_log_n[there + 1] - n_log_n[there]
    return moved
