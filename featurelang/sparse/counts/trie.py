"""N-grams as a tree in two arrays, and the search through it.

The kernels are safe on any content, so that a model file needs no pass to validate it.
"""

from typing import Any, NamedTuple

import numpy as np

from featurelang.runtime import Codes, LimitError, Offsets, inline_kernel, kernel

END_WORD = 0
"""The word that closes a sequence. The one that opens it is never predicted, and is numbered `bins`."""

MOST_NODES = 2**31 - 1
SEARCH_BLOCK = 1024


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
def search(words: Codes, starts: Codes, parents: Codes, wanted: Codes, bins: int, found: Codes) -> None:
    """Binary searches that advance in step and without branches, so that their cache misses overlap."""
    count = len(parents)
    queries = np.empty(count + 1, np.uint32)
    sizes = np.empty(count + 1, np.uint32)
    lows = np.empty(count + 1, np.uint32)
    one = np.uint32(1)
    active: Any = 0
    for i in range(count):
        found[i] = -1
        queries[np.uint32(active)] = i
        active += (np.uint32(parents[i]) < len(starts) - 1) & (wanted[i] != bins)
    total: Any = 0
    for slot in range(active):
        query = queries[slot]
        parent = np.uint32(parents[query])
        low = np.uint32(starts[parent])
        high = np.uint32(starts[parent + one])
        queries[np.uint32(total)] = query
        lows[query] = low
        sizes[query] = high - low
        total += (low < high) & (high <= len(words))
    searching = queries[: total + 1].copy()
    active = total
    while active:
        left = 0
        for slot in range(active):
            query = searching[slot]
            half = np.uint32(sizes[query] >> one)
            lows[query] += half * np.uint32(words[np.uint32(lows[query] + half)] <= wanted[query])
            sizes[query] -= half
            searching[np.uint32(left)] = query
            left += sizes[query] > 1
        active = left
    for slot in range(total):
        query = queries[slot]
        found[query] = (np.int32(lows[query]) + 1) * (words[lows[query]] == wanted[query]) - 1


@kernel
def _children(words: Codes, starts: Codes, parents: Codes, wanted: Codes, bins: int, found: Codes) -> None:
    for first in range(0, len(parents), SEARCH_BLOCK):
        last = first + SEARCH_BLOCK
        search(words, starts, parents[first:last], wanted[first:last], bins, found[first:last])
