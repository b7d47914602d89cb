"""A static mixture: one back-off model with the n-grams of several, each at its mixed probability."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from featurelang.runtime import Array, Codes, Floats, cached_property, owners_of, progress
from featurelang.sparse.counts.automaton import NO_HISTORY, Automaton
from featurelang.sparse.counts.backoff import BackoffModel
from featurelang.sparse.counts.counting import join_orders
from featurelang.sparse.counts.pruning import refit_backoffs

_MOST_STEPS = 1000
_LEAST_WEIGHT = 1e-6


@dataclass(frozen=True, eq=False)
class Component:
    """A model in a mixture. A word that only others know gets 0 from it, and in a history is unknown."""

    model: BackoffModel
    numbers: Codes
    """The mixture's number for each of its words, and then for the start."""
    unknown: int
    """Its own unknown word, or -1."""

    @cached_property
    def _own(self) -> Codes:
        own = np.full(self.numbers[-1] + 2, -1, np.int32)
        own[self.numbers] = np.arange(len(self.numbers))
        return own

    def read(self, words: Codes) -> Codes:
        own = self._own[words]
        return np.where(own < 0, np.int32(self.unknown), own)

    def probabilities(self, words: Codes, log_probs: Floats) -> Floats:
        return np.where(self._own[words] < 0, 0, np.exp(log_probs))


def fit_mixture(components: Sequence[Component], stream: Codes) -> Floats:
    """By EM, the weights under which a stream of the mixture's words is likeliest."""
    each = np.array([x.probabilities(stream, x.model.score(x.read(stream))) for x in components])
    each = each[:, (stream != components[0].numbers[-1]) & each.any(axis=0)]
    weights = np.full(len(each), 1 / len(each))
    for _ in range(_MOST_STEPS):
        before, weights = weights, np.maximum(weights * (each / (weights @ each)).mean(axis=1), _LEAST_WEIGHT)
        if np.abs(weights - before).max() < _LEAST_WEIGHT:
            break
    return np.asarray(weights / weights.sum())


def mix_models(components: Sequence[Component], weights: Floats) -> BackoffModel:
    bins, order = int(components[0].numbers[-1]), max(x.model.trie.order for x in components)
    automata = [Automaton.of(x.model) for x in components]
    # For each component, in the latest order: its nodes among the mixture's, and its state at each of these.
    places: list[Array] = [x.numbers for x in components]
    states = [np.full(1, NO_HISTORY, np.int32)] * len(components)
    words, starts, log_probs = [np.arange(bins + 1, dtype=np.int32)], [], []
    parents: Array = np.zeros(bins + 1, np.int32)
    for length in range(1, order + 1):
        if length > 1:
            own = [_keys(x, at, length) for x, at in zip(components, places, strict=True)]
            keys = np.sort(np.concatenate(own), kind="stable")
            keys = keys[np.diff(keys, prepend=-1) > 0]
            places, parents = [keys.searchsorted(x) for x in own], keys >> 32
            starts.append(np.bincount(parents + 1, minlength=len(words[-1]) + 1).cumsum(dtype=np.int32))
            words.append(keys.astype(np.int32))
        mixed = np.zeros(len(parents))
        for m, component in enumerate(components):
            scores, _, states[m] = automata[m].step(states[m][parents], component.read(words[-1]))
            mixed += weights[m] * component.probabilities(words[-1], scores)
        with np.errstate(divide="ignore"):
            log_probs.append(np.log(mixed).astype(np.float32))
        progress("Mixing", length, order)
    log_probs[0][bins] = -np.inf
    return refit_backoffs(join_orders(words, starts, bins), np.concatenate(log_probs))


def _keys(component: Component, histories: Array, length: int) -> Array:
    """For its n-grams of this length: the place of the history in the high half, and then the last word."""
    trie = component.model.trie
    if length > trie.order:
        return np.empty(0, np.int64)
    first, middle, last = trie.bounds[length - 2 : length + 1]
    parents = histories[owners_of(trie.starts[first : middle + 1])].astype(np.int64)
    return parents << 32 | component.numbers[trie.words[middle:last]]
