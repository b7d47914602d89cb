"""Merging the rows of several parts into one trie, on the scratch disk.

A history's row is in the part that owns its last word, and each part's rows are in the trie's order. So the
nodes of one order say which part has each next row of the following order, and nothing is compared.
"""

from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from featurelang.runtime import Array, Codes, Singles, Spool, offsets_of, progress
from featurelang.sparse.counts.backoff import BackoffModel
from featurelang.sparse.counts.trie import Trie, check_size

_BLOCK = 2**19
_KINDS = np.int32, np.float32, np.int32, np.float32


class Rows(NamedTuple):
    """A part's n-grams of one order: two numbers for each history, and two for each n-gram."""

    sizes: Codes
    backoffs: Singles
    words: Codes
    log_probs: Singles


class _Runs:
    """An array from each part, to be read once from its start. Part 0 has only zeros."""

    def __init__(self, dtype: type) -> None:
        self._spool, self._next = Spool(dtype), [0]

    def add(self, array: Array) -> None:
        self._next.append(self._spool.size)
        self._spool.append(array)

    def take(self, ranking: Array, counts: list[int]) -> Array:
        """The next elements of each part, put in the places that `ranking` lists part by part."""
        found, done = np.zeros(len(ranking), self._spool.dtype), counts[0]
        for part, count in enumerate(counts[1:], 1):
            found[ranking[done : done + count]] = self._spool.read(self._next[part], count)
            self._next[part] += count
            done += count
        return found


class TrieWriter:
    def __init__(self, owners: Array, order: int) -> None:
        """`owners` has the part of each word, from 1, or 0 for a word that nothing follows."""
        self._owners, self._order = owners.astype(np.min_scalar_type(owners.max())), order
        self._orders = [list(map(_Runs, _KINDS)) for _ in range(order - 1)]
        self._size = len(owners)

    def add(self, part: Sequence[Rows]) -> None:
        self._size += sum(len(rows.words) for rows in part)
        check_size(self._size)
        for runs, rows in zip(self._orders, part, strict=True):
            for own, array in zip(runs, rows, strict=True):
                own.add(array)

    def merged(self, word_log_probs: Singles) -> BackoffModel:
        starts, backoffs, words, log_probs = map(Spool, _KINDS)
        words.append(np.arange(len(self._owners)))
        log_probs.append(word_log_probs)
        while self._orders:
            runs, end = self._orders.pop(0), words.size
            for first in range(starts.size, end, _BLOCK):
                owners = self._owners[words.read(first, min(_BLOCK, end - first))]
                sizes, weights = _interleaved(runs[:2], owners)
                offsets = offsets_of(sizes)
                starts.append(offsets[:-1] + words.size)
                backoffs.append(weights)
                cuts = [*offsets.searchsorted(range(0, offsets[-1], _BLOCK)), len(sizes)]
                for low, high in pairwise(cuts):
                    last, logs = _interleaved(runs[2:], owners[low:high].repeat(sizes[low:high]))
                    words.append(last)
                    log_probs.append(logs)
                progress("Merging", words.size, self._size)
        starts.append(np.array([words.size]))
        trie = Trie(words.mapped(), starts.mapped(), len(self._owners) - 1, self._order)
        return BackoffModel(trie, log_probs.mapped(), backoffs.mapped())


def _interleaved(runs: Sequence[_Runs], owners: Array) -> list[Array]:
    ranking, counts = np.argsort(owners, kind="stable"), np.bincount(owners, minlength=1).tolist()
    return [own.take(ranking, counts) for own in runs]
