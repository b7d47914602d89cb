"""Entropy pruning (Stolcke 1998): dropping the n-grams whose loss least changes a back-off model.

Without the n-gram hw, whose probability is p and backed off is q, the weight of h goes from a to a'. With f
the probability that h leaves to its unlisted words, the relative entropy of the two models is

    P(h) * (p * log(p / (a' * q)) + f * log(a / a'))
"""

from collections.abc import Sequence

import numpy as np

from featurelang.runtime import Floats, Singles, progress
from featurelang.sparse.counts.automaton import Automaton, Level
from featurelang.sparse.counts.backoff import BackoffModel
from featurelang.sparse.counts.trie import END_WORD, Trie

# What single precision cannot tell from no probability.
_ROUNDING = 1e-8


def refit_backoffs(trie: Trie, log_probs: Singles) -> BackoffModel:
    """The model of these n-grams in which every history sums to 1."""
    model = BackoffModel(trie, log_probs, np.zeros(len(trie.starts) - 1, np.float32))
    for level in Automaton.unlinked(model).levels():
        freed, room = _unlisted(level, np.exp(log_probs[level.nodes], dtype=np.float64), np.exp(level.lower))
        model.backoffs[level.histories] = np.log(freed / room)
    return model


def prune_model(model: BackoffModel, thresholds: Sequence[float], size: int | None) -> BackoffModel:
    """Keeps at most `size` n-grams, each with a cost of at least its order's threshold, from order 2 on.

    Every word is kept, and so are the shorter forms of what is kept.
    """
    automaton, bins = Automaton.unlinked(model), model.trie.bins
    costs, levels = np.full(len(model.log_probs), np.inf), []
    # A sequence starts as often as one ends.
    masses = np.exp(np.append(model.log_probs[:bins], model.log_probs[END_WORD]), dtype=np.float64)
    for k, level in enumerate(automaton.levels()):
        listed, lower = np.exp(model.log_probs[level.nodes], dtype=np.float64), np.exp(level.lower)
        rows = level.parents - level.histories.start
        freed, room = (x[rows] for x in _unlisted(level, listed, lower))
        weights, masses = (freed + listed) / (room + lower), masses[rows]
        with np.errstate(divide="ignore", invalid="ignore"):
            own = np.where(listed > 0, listed * np.log(listed / (weights * lower)), 0)
            cost = np.fmax(masses * (own + freed * np.log(freed / room / weights)), 0)
        least = thresholds[min(k, len(thresholds) - 1)] if thresholds else 0
        costs[level.nodes] = np.where(cost >= least, cost, -1)
        masses *= listed
        levels.append((level.nodes, level.parents))
        progress("Pruning", k + 2, model.trie.order)
    for nodes, parents in reversed(levels):
        for shorter in (parents, automaton.links[nodes]):
            np.maximum.at(costs, shorter, costs[nodes].copy())
    kept = costs >= 0
    if size is not None and size < np.count_nonzero(kept):
        cut = np.partition(costs, -size)[-size]
        kept = costs > cut
        # Among equals the shorter come first, so none goes before an n-gram that needs it.
        kept[np.flatnonzero(costs == cut)[: size - np.count_nonzero(kept)]] = True
    pruned = model.keep(kept)
    return refit_backoffs(pruned.trie, pruned.log_probs)


def _unlisted(level: Level, listed: Floats, lower: Floats) -> list[Floats]:
    """For each history, what its other words have: under it, and under the shorter history."""
    rows, count = level.parents - level.histories.start, level.histories.stop - level.histories.start
    return [np.maximum(1 - np.bincount(rows, shares, count), _ROUNDING) for shares in (listed, lower)]
