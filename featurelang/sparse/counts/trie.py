"""N-grams as a tree in two arrays, and the search through it.

The kernels are safe on any content, so that a model file needs no pass to validate it.
"""

from typing import Any, NamedTuple

import numpy as np

from featurelang.runtime import Array, Codes, LimitError, Offsets, inline_kernel, kernel
from featurelang.sparse.vectors import prefetch

END_WORD = 0
"""The word that closes a sequence. The one that opens it is never predicted, and is numbered `bins`."""

MOST_NODES = 2**31 - 1
SEARCH_BLOCK = 256
SEARCH_ROWS = 4
_SHORT = 16
_WAYS = 4
"""Into how many parts a step of a search cuts its range. A sentence's time goes on waiting for each step."""


class Trie(NamedTuple):
    """Nodes in order of length, then of their words. Node w is the word w alone, for w up to `bins`."""

    words: Codes
    """The last word of each node."""
    starts: Codes
    """Node g is continued by the nodes `starts[g]:starts[g + 1]`. The top order has no part in this."""
    bins: int
    order: int

    @property
    def bounds(self) -> list[int]:
        """The first node of each order, and then the number of nodes."""
        bounds = [0, self.bins + 1]
        for _ in range(self.order - 1):
            bounds.append(int(self.starts.take(bounds[-1], mode="clip")))
        return bounds

    def children(self, parents: Codes, words: Codes) -> Codes:
        """The node that adds each word to its parent, or -1."""
        found = np.empty(len(parents), np.int32)
        _children(self.words, self.starts, parents, words, self.bins, found)
        return found

    def find(self, stream: Codes) -> Codes:
        """Orders by positions: the node of the n-gram that ends at each position, or -1."""
        nodes = np.full((self.order, len(stream)), -1, np.int32)
        nodes[0] = stream
        for length in range(1, self.order):
            nodes[length, 1:] = self.children(nodes[length - 1, :-1], stream[1:])
        return nodes


def check_size(nodes: int) -> None:
    if nodes > MOST_NODES:
        message = f"an n-gram model holds at most {MOST_NODES:,} n-grams"
        raise LimitError(message, hint="Lower the order, or prune it in training.")


def pad_sequences(codes: Codes, words: Codes, starts: Offsets, bins: int) -> Codes:
    """The stream of `words[code]` with each sequence opened and closed. A negative code is `words[-1]`."""
    size = len(codes) + 2 * (len(starts) - 1)
    if size > MOST_NODES:
        raise LimitError(f"an n-gram model takes at most {MOST_NODES:,} tokens at a time")
    stream = np.empty(size, np.int32)
    _pad(codes, words, starts, bins, stream)
    return stream


@kernel
def _pad(codes: Codes, words: Codes, starts: Offsets, bins: int, stream: Codes) -> None:
    for sequence in range(len(starts) - 1):
        shift = 2 * sequence + 1
        stream[starts[sequence] + shift - 1] = bins
        for row in range(starts[sequence], starts[sequence + 1]):
            stream[row + shift] = words[max(codes[row], -1)]
        stream[starts[sequence + 1] + shift] = END_WORD


@inline_kernel
def _prefetch_probes(words: Codes, starts: Codes, low: int, size: int) -> None:
    """In a short range the node is as good as known, so its own children's range is fetched too."""
    prefetch(starts, (low + size // 2) * (size <= _SHORT))
    for way in range(1, _WAYS):
        prefetch(words, low + size * way // _WAYS)


@inline_kernel
def search(
    words: Codes, starts: Codes, parents: Codes, wanted: Codes, bins: int, found: Codes, work: Array
) -> None:
    """Searches that advance in step and without branches, so that their cache misses overlap.

    `work` has SEARCH_ROWS rows, each longer than `parents`.
    """
    queries, lows, sizes, targets = work[0], work[1], work[2], work[3]
    active: Any = 0
    low: Any
    size: Any
    for i in range(len(parents)):
        is_inner = np.uint32(parents[i]) < len(starts) - 1
        parent, to = np.uint32(parents[i] * is_inner), np.uint32(active)
        low, high = np.int64(starts[parent]), np.int64(starts[np.uint32(parent + is_inner)])
        has_any = (low >= 0) & (low < high) & (high <= len(words)) & (wanted[i] != bins)
        _prefetch_probes(words, starts, low, high - low)
        found[i] = low | has_any - 1
        queries[to], lows[to], sizes[to], targets[to] = i, low, high - low, wanted[i]
        active += has_any & (high - low > 1)
    while active:
        searching, active = active, 0
        for slot in range(searching):
            query, low, size = np.uint32(queries[slot]), np.int64(lows[slot]), np.int64(sizes[slot])
            target, passed, to = targets[slot], 0, np.uint32(active)
            for way in range(1, _WAYS):
                passed += words[np.uint32(low + size * way // _WAYS)] <= target
            skipped = size * passed // _WAYS
            low, size = low + skipped, size * (passed + 1) // _WAYS - skipped
            _prefetch_probes(words, starts, low, size)
            found[query] = low
            queries[to], lows[to], sizes[to], targets[to] = query, low, size, target
            active += size > 1
    for i in range(len(parents)):
        found[i] |= -np.int32(words[np.uint32(max(found[i], 0))] != wanted[i])


@kernel
def _children(words: Codes, starts: Codes, parents: Codes, wanted: Codes, bins: int, found: Codes) -> None:
    work = np.empty((SEARCH_ROWS, min(len(parents), SEARCH_BLOCK) + 1), np.int32)
    for first in range(0, len(parents), SEARCH_BLOCK):
        last = first + SEARCH_BLOCK
        search(words, starts, parents[first:last], wanted[first:last], bins, found[first:last], work)
