"""A back-off model as an automaton, which scores a word from a state and gives the next state.

A state is the node of the longest history that matters, or `NO_HISTORY`. A node's link is the node of its
longest listed suffix, which is where a word that the node lacks backs off to.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from featurelang.runtime import Codes, Floats, Singles, kernel, parallel_map, shares
from featurelang.sparse.counts.backoff import BackoffModel
from featurelang.sparse.counts.trie import SEARCH_BLOCK, SEARCH_ROWS, search
from featurelang.sparse.vectors import borrowed, prefetch

NO_HISTORY = -1
STEP_ROWS = SEARCH_ROWS + 4


class Steps(NamedTuple):
    log_probs: Floats
    nodes: Codes
    """The longest n-gram that matched, or -1."""
    states: Codes


class Level(NamedTuple):
    """The n-grams of one order above the first."""

    nodes: slice
    histories: slice
    """The nodes of the order before."""
    parents: Codes
    lower: Floats
    """Each one's log-probability without its oldest word."""


@dataclass(frozen=True, eq=False)
class Automaton:
    model: BackoffModel
    links: Codes

    @staticmethod
    def unlinked(model: BackoffModel) -> "Automaton":
        """For a caller that goes through `levels` itself."""
        return Automaton(model, np.full(len(model.log_probs), NO_HISTORY, np.int32))

    @staticmethod
    def of(model: BackoffModel) -> "Automaton":
        automaton = Automaton.unlinked(model)
        for _ in automaton.levels():
            pass
        return automaton

    def levels(self) -> Iterator[Level]:
        """Links each order in turn. The caller may meanwhile change the back-offs of a level's histories."""
        trie, bounds = self.model.trie, self.model.trie.bounds
        for first, middle, last in zip(bounds, bounds[1:], bounds[2:], strict=False):
            parents = np.arange(first, middle, dtype=np.int32).repeat(
                np.diff(trie.starts[first : middle + 1])
            )
            lower, self.links[middle:last], _ = self.step(self.links[parents], trie.words[middle:last])
            yield Level(slice(middle, last), slice(first, middle), parents, lower)

    def step(self, states: Codes, words: Codes) -> Steps:
        """Each word after its state. The word -1 has no probability, and leaves no history."""
        model, size = self.model, len(words)
        found = Steps(np.empty(size), np.empty(size, np.int32), np.empty(size, np.int32))
        arrays = model.trie.words, model.trie.starts, model.trie.bins, model.log_probs, model.backoffs

        def work(share: tuple[int, int]) -> None:
            room, own = np.empty((STEP_ROWS, SEARCH_BLOCK + 1), np.int32), slice(*share)
            written = found.log_probs[own], found.nodes[own], found.states[own]
            step_states(*arrays, self.links, states[own], words[own], *written, room)

        parallel_map(work, shares(size))
        return found


@kernel
def step_states(
    words: Codes, starts: Codes, bins: int, log_probs: Singles, backoffs: Singles, links: Codes,
    states: Codes, wanted: Codes, scores: Floats, nodes: Codes, following: Codes, room: Codes,
) -> None:  # fmt: skip
    """`room` has STEP_ROWS rows, each longer than a block of the states."""
    words, starts, log_probs, backoffs, links, room = borrowed(
        (words, starts, log_probs, backoffs, links, room)
    )
    work, own = room[:SEARCH_ROWS], room[SEARCH_ROWS:]
    places, parents, targets, found = own[0], own[1], own[2], own[3]
    count: Any
    for first in range(0, len(states), SEARCH_BLOCK):
        last = min(first + SEARCH_BLOCK, len(states))
        count = 0
        for i in range(first, last):
            places[count], parents[count], targets[count] = i, states[i], wanted[i]
            scores[i], nodes[i] = 0.0, wanted[i]
            count += np.uint32(states[i]) < len(backoffs)
            prefetch(starts, states[i])
            prefetch(links, states[i])
            prefetch(backoffs, states[i])
        while count:
            search(words, starts, parents[:count], targets, bins, found, work)
            asked, count = count, 0
            for query in range(asked):
                place, parent, node = np.uint32(places[query]), np.uint32(parents[query]), found[query]
                link, to = links[parent], np.uint32(count)
                scores[place] += backoffs[parent] if node < 0 else 0.0
                nodes[place] = max(nodes[place], node)
                prefetch(log_probs, node)
                prefetch(links, node)
                prefetch(starts, node)
                prefetch(backoffs, node)
                places[to], parents[to], targets[to] = place, link, targets[query]
                count += (node < 0) & (np.uint32(link) < parent)
        for i in range(first, last):
            node = nodes[i] if np.uint32(nodes[i]) < len(log_probs) else NO_HISTORY
            scores[i] += log_probs[node] if node >= 0 else -np.inf
            # A history that nothing continues and that costs nothing is the same state as its suffix.
            while node >= len(backoffs) or (
                node >= 0 and starts[node] == starts[node + 1] and not backoffs[node]
            ):
                node = min(links[node], node - 1)
            following[i] = node
