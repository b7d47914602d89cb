"""The one form of every smoothed n-gram model, and its queries."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from featurelang.runtime import (
    Array,
    Bools,
    Codes,
    Floats,
    Singles,
    State,
    cached_property,
    checked_array,
    kernel,
    parallel_map,
    require,
)
from featurelang.sparse.counts.trie import SEARCH_BLOCK, SEARCH_ROWS, Trie, search
from featurelang.sparse.vectors import borrowed, prefetch

MOST_ORDER = 32
_TASK = 2**14
_HISTORIES = 1024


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

    @property
    def sizes(self) -> dict[str, Any]:
        """For a summary."""
        return {"vocabulary": self.trie.bins, "ngrams": np.diff(self.trie.bounds).tolist()}

    def score(self, stream: Codes) -> Floats:
        """The log-probability of each word, given those before it in its sequence."""
        scores, model = np.empty(len(stream)), (*self.trie, self.log_probs, self.backoffs)
        firsts = range(0, len(stream), _TASK)
        parallel_map(lambda first: score_stream(*model, stream, first, scores[first : first + _TASK]), firsts)
        return scores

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
        parts = np.array_split(histories[samples], len(samples) // _HISTORIES + 1)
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
def score_stream(
    words: Codes, starts: Codes, bins: int, order: int, log_probs: Singles, backoffs: Singles,
    stream: Codes, first: int, scores: Floats,
) -> None:  # fmt: skip
    """From `first` on: the longest match's score, plus the back-off of each history longer than its own."""
    width = min(len(scores), SEARCH_BLOCK) + order
    room = np.empty((SEARCH_ROWS + 6 + 3 * order, width), np.int32)
    words, starts, log_probs, backoffs, stream, scores, rows = borrowed(
        (words, starts, log_probs, backoffs, stream, scores, room)
    )
    work, own = rows[:SEARCH_ROWS], rows[SEARCH_ROWS:]
    places, parents, wanted, found, longest, matched = own[0], own[1], own[2], own[3], own[4], own[5]
    misses = own[6:].reshape(-1, 3)
    count: Any
    missed: Any
    for done in range(0, len(scores), SEARCH_BLOCK):
        lead = min(order - 1, first + done)
        tokens = stream[first + done - lead : first + min(done + SEARCH_BLOCK, len(scores))]
        last, totals = len(tokens) - 1, scores[done:]
        for i in range(len(tokens)):
            places[i], parents[i], wanted[i] = i + 1, tokens[i], tokens[np.uint32(min(i + 1, last))]
            longest[i], matched[i] = tokens[i], 0
            prefetch(starts, tokens[i])
        # Each round lengthens the n-grams that were found. The others leave a history that may be owed.
        count, missed = last, 0
        for length in range(1, order):
            search(words, starts, parents[:count], wanted, bins, found, work)
            asked, count = count, 0
            for query in range(asked):
                place, node, to = np.uint32(places[query]), found[query], np.uint32(count)
                miss, history = misses[np.uint32(missed)], parents[query]
                miss[0], miss[1], miss[2] = place, history, length
                missed += (node < 0) & (place >= lead) & (np.uint32(history) < len(backoffs))
                longest[place] = max(longest[place], node)
                matched[place] = max(matched[place], length * (node >= 0))
                prefetch(starts, node)
                places[to], parents[to], wanted[to] = (
                    place + 1,
                    node,
                    tokens[np.uint32(place + (place < last))],
                )
                count += (node >= 0) & (place < last)
        for i in range(lead, len(tokens)):
            prefetch(log_probs, longest[np.uint32(i)])
        for number in range(missed):
            prefetch(backoffs, misses[number, 1])
        for i in range(len(tokens) - lead):
            node = np.uint32(longest[np.uint32(i + lead)])
            totals[i] = log_probs[node] if node < len(log_probs) else -np.inf
        for number in range(missed):
            place = np.uint32(misses[number, 0])
            if misses[number, 2] > matched[place]:
                totals[np.uint32(place - lead)] += backoffs[np.uint32(misses[number, 1])]
    room[0, 0] = 0  # Until here, it must not be freed.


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
