"""The one form of every smoothed n-gram model, and its queries."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from struct import pack
from typing import Any

import numpy as np

from featurelang.runtime import (
    Array,
    Bools,
    Codes,
    Floats,
    Singles,
    State,
    checked_array,
    kernel,
    parallel_map,
    require,
)
from featurelang.sparse.counts.trie import END_WORD, SEARCH_BLOCK, Trie, prefetch, search

MOST_ORDER = 32
_TASK = 16 * SEARCH_BLOCK


@dataclass(frozen=True, eq=False)
class BackoffModel:
    """An unlisted n-gram scores its history's back-off, if any, plus its score under a shorter history.

    A stream is an array of words in which `bins` opens a sequence and -1 matches nothing.
    """

    trie: Trie
    log_probs: Singles
    """One for each node."""
    backoffs: Singles
    """One for each node below the top order."""

    def score(self, stream: Codes) -> Floats:
        """The log-probability of each word, given those before it in its sequence."""
        scores, model = np.empty(len(stream)), self._parts
        if len(stream) <= _TASK:
            _score(*model, stream, 0, scores)
        else:
            firsts = range(0, len(stream), _TASK)
            parallel_map(lambda first: _score(*model, stream, first, scores[first : first + _TASK]), firsts)
        return scores

    def score_sequence(self, words: Iterable[int], count: int) -> float:
        """The log-probability of `count` words as one whole sequence."""
        # Packing bytes takes a third of the time that making an array does.
        return _total(*self._parts, pack(f"{count + 2}i", self.trie.bins, *words, END_WORD))

    @cached_property
    def _parts(self) -> tuple[Codes, Codes, int, int, Singles, Singles]:
        return (*self.trie, self.log_probs, self.backoffs)

    def histories(self, stream: Codes) -> Codes:
        """For each position, the nodes that end there and can be continued, shortest first, or -1."""
        return np.ascontiguousarray(self.trie.find(stream)[:-1].T)

    def distributions(self, histories: Codes) -> Floats:
        """Histories by words: the probability of each next word."""
        scores = np.empty((len(histories), self.trie.bins))
        _spread(self.trie.words, self.trie.starts, self.log_probs, self.backoffs, histories, scores)
        return np.exp(scores, out=scores)

    def likeliest(self, histories: Codes) -> Codes:
        """The likeliest word after each history."""
        # The longest node fixes all the shorter ones.
        _, samples, repeats = np.unique(histories.max(axis=1, initial=-1), True, True)
        model = (self.trie.words, self.trie.starts, self.log_probs, self.backoffs, self._by_probability)
        parts = np.array_split(histories[samples], len(samples) // SEARCH_BLOCK + 1)
        return np.concatenate(parallel_map(lambda part: _likeliest(*model, part), parts))[repeats]

    @cached_property
    def _by_probability(self) -> Array:
        return np.argsort(-self.log_probs[: self.trie.bins], kind="stable")

    def keep(self, nodes: Bools) -> "BackoffModel":
        """Only these nodes, which include every word and each other's histories."""
        inner = nodes[: len(self.backoffs)]
        before = np.concatenate([np.zeros(1, np.int32), nodes.cumsum(dtype=np.int32)])
        starts = before[self.trie.starts[np.append(inner, True)]]
        trie = self.trie._replace(words=self.trie.words[nodes], starts=starts)
        return BackoffModel(trie, self.log_probs[nodes], self.backoffs[inner])

    def state(self) -> State:
        return self.trie._asdict() | {"log_probs": self.log_probs, "backoffs": self.backoffs}

    @staticmethod
    def restore(state: State) -> "BackoffModel":
        """Checks the arrays' lengths only. No content can lead a kernel outside them."""
        log_probs = checked_array(state, "log_probs", np.float32)
        backoffs = checked_array(state, "backoffs", np.float32)
        words = checked_array(state, "words", np.int32, log_probs.shape)
        starts = checked_array(state, "starts", np.int32, (len(backoffs) + 1,))
        bins, order = state["bins"], state["order"]
        require(type(bins) is int and 0 < bins < len(words) < 2**31, "vocabulary size")
        require(type(order) is int and 0 < order <= MOST_ORDER, "order")
        trie = Trie(words, starts, bins, order)
        bounds = trie.bounds
        require(bounds == sorted(bounds) and bounds[-2:] == [len(backoffs), len(words)], "n-gram counts")
        return BackoffModel(trie, log_probs, backoffs)


@kernel
def _score(
    words: Codes,
    starts: Codes,
    bins: int,
    order: int,
    log_probs: Singles,
    backoffs: Singles,
    stream: Codes,
    first: int,
    scores: Floats,
) -> None:
    for done in range(0, len(scores), SEARCH_BLOCK):
        lead = min(order - 1, first + done)
        tokens = stream[first + done - lead : first + min(done + SEARCH_BLOCK, len(scores))]
        size = len(tokens)
        nodes, longer, longest = tokens.copy(), np.full(size, -1, np.int32), tokens.copy()
        histories, matched = np.empty((order - 1, size), np.int32), np.zeros(size, np.int32)
        for length in range(order - 1):
            longer[0] = -1
            search(words, starts, nodes[: size - 1], tokens[1:], bins, longer[1:])
            for i in range(size - 1):
                node = longer[i + 1]
                histories[length, i + 1] = nodes[i]
                matched[i + 1] = max(matched[i + 1], (length + 1) * (node >= 0))
                longest[i + 1] = max(longest[i + 1], node)
            nodes, longer = longer, nodes
        totals = scores[done : done + size - lead]
        _sum_scores(log_probs, backoffs, longest, histories, matched, lead, totals)


@kernel
def _total(
    words: Codes, starts: Codes, bins: int, order: int, log_probs: Singles, backoffs: Singles, packed: bytes
) -> float:
    stream = np.frombuffer(packed, np.int32).copy()
    scores = np.empty(len(stream) - 1)
    _score(words, starts, bins, order, log_probs, backoffs, stream, np.int64(1), scores)  # type: ignore[arg-type]
    return float(scores.sum())


@kernel
def _sum_scores(
    log_probs: Singles,
    backoffs: Singles,
    longest: Codes,
    histories: Codes,
    matched: Codes,
    lead: int,
    scores: Floats,
) -> None:
    """The longest match's score, plus the back-off of each history longer than its own."""
    owners, owed = np.empty(histories.size + 1, np.uint32), np.empty(histories.size + 1, np.uint32)
    count: Any = 0
    for i in range(lead, len(longest)):
        prefetch(log_probs, longest[i])
    for length in range(len(histories)):
        for i in range(max(lead, 1), len(longest)):
            history = np.uint32(histories[length, i])
            owners[np.uint32(count)], owed[np.uint32(count)] = i - lead, history
            count += (length >= matched[i]) & (history < len(backoffs))
    for slot in range(count):
        prefetch(backoffs, owed[slot])
    for i in range(len(scores)):
        node = np.uint32(longest[np.uint32(i + lead)])
        scores[i] = log_probs[node] if node < len(log_probs) else -np.inf
    for slot in range(count):
        scores[owners[slot]] += backoffs[owed[slot]]


@kernel
def _spread(
    words: Codes, starts: Codes, log_probs: Singles, backoffs: Singles, histories: Codes, scores: Floats
) -> None:
    bins = scores.shape[1]
    for i in range(len(histories)):
        for word in range(bins):
            scores[i, word] = log_probs[word]
        for history in histories[i]:
            if 0 <= history < len(backoffs):
                for word in range(bins):
                    scores[i, word] += backoffs[history]
                for node in range(max(starts[history], 0), min(starts[history + 1], len(words))):
                    if 0 <= words[node] < bins:
                        scores[i, words[node]] = log_probs[node]


@kernel
def _likeliest(
    words: Codes, starts: Codes, log_probs: Singles, backoffs: Singles, ranking: Array, histories: Codes
) -> Codes:
    best = np.zeros(len(histories), np.int32)
    settled_for = np.full(len(ranking), -1, np.int32)
    for i in range(len(histories)):
        top, owed = -np.inf, 0.0
        for length in range(histories.shape[1] - 1, -1, -1):
            history = histories[i, length]
            if 0 <= history < len(backoffs):
                for node in range(max(starts[history], 0), min(starts[history + 1], len(words))):
                    word = words[node]
                    if 0 <= word < len(ranking) and settled_for[word] != i:
                        settled_for[word] = i
                        if owed + log_probs[node] > top:
                            top, best[i] = owed + log_probs[node], word
                owed += backoffs[history]
        for word in ranking:
            if settled_for[word] != i:
                if owed + log_probs[word] > top:
                    best[i] = word
                break
    return best
