"""A log-linear model's scores and probabilities on new examples."""

import math
from collections.abc import Callable
from functools import cached_property
from typing import NamedTuple

import numpy as np

from featurelang.runtime import Array, Codes, Floats, Offsets, Singles, kernel, parallel_map
from featurelang.sparse.chain import Edges
from featurelang.sparse.history import (
    History,
    contexts_of,
    edge_units,
    find_patterns,
    history_part,
    in_context,
    state_units,
)
from featurelang.sparse.matrix import FeatureMatrix, Layout
from featurelang.sparse.scoring import Units, Wiring, arrays_of, blank_row, exponentiate
from featurelang.sparse.vectors import Lanes, broadcast, lane_count, lanes_for, load, padded, store
from featurelang.table import take_runs

# A model does not keep its attributes' counts.
_ASSUMED_USES = 6
_BLOCK_SCORES = 1 << 17


class Weights(NamedTuple):
    """A table, with what scoring needs to know of a unit side by side, for one cache miss."""

    spots: Array
    """Each unit's first slot, and 0 for a whole row or else one more than its number of single cells."""
    columns: Array
    """The column of each of the table's last slots, which hold the single cells."""
    table: Singles
    blank: Singles


class Scorer:
    """Frozen and safe to share between threads. Rows of scores are padded to `width`."""

    def __init__(self, layout: Layout, weights: Array) -> None:
        self.layout = layout
        self.lanes = lanes_for(layout.label_count)
        self.width = padded(layout.label_count)
        self._weights = np.array(weights, np.float32)
        self._contexts = contexts_of(layout)
        self._steady_tables: Singles | None = None

    @cached_property
    def history(self) -> History:
        """The first argument of `add_history_scores`."""
        return History(self._contexts, self.layout.labels, self._weights[self.layout.weights])

    @cached_property
    def states(self) -> Weights:
        """For `score_rows`, to give each label's score."""
        return self._wired(state_units(self.layout, self._contexts), blank_row(self.layout.label_count))

    @cached_property
    def _edges(self) -> Weights:
        blank = np.zeros((self.layout.label_count + 1) * self.width, np.float32)
        return self._wired(edge_units(self.layout), blank)

    def _wired(self, units: Units, blank: Singles) -> Weights:
        wiring = Wiring.of(units, _ASSUMED_USES, len(blank))
        places, table = wiring.places, wiring.table(self._weights)
        spots = np.empty((len(places.slots), 2), np.uint32)
        spots[:, 0], spots[:, 1] = places.slots, places.singles + 1
        columns = np.zeros(len(table) - places.first_single, np.uint32)
        columns[: len(places.columns)] = places.columns
        return Weights(spots, columns, table, blank)

    def history_part(self, matrix: FeatureMatrix) -> FeatureMatrix:
        return history_part(matrix, self.layout.schemes)

    def state_scores(self, matrix: FeatureMatrix) -> Singles:
        """What the attributes that do not read the history give each label. Padding is -inf."""
        scores = np.empty((len(matrix), self.width), np.float32)
        self._each_block(matrix, lambda first, last: self._score(matrix, first, scores[first:last]))
        return scores

    def edge_scores(self, matrix: FeatureMatrix) -> Edges:
        """What the others give each pair of labels, for a history of one label. Padding is 0.

        The tables are read-only, as they may be shared between calls.
        """
        if not (self.layout.steady_history and len(matrix)):
            return self._edge_scores(matrix)
        if self._steady_tables is None:
            self._steady_tables = self._edge_scores(matrix.between(0, 1)).tables
        return Edges(self._steady_tables, np.zeros(len(matrix), np.int32))

    def _edge_scores(self, matrix: FeatureMatrix) -> Edges:
        part = self.history_part(matrix)
        index, examples, _ = find_patterns(*arrays_of(part), np.arange(len(part)), np.array([0, len(part)]))
        entries, offsets = take_runs(part.offsets, examples)
        patterns = FeatureMatrix(
            offsets, part.attributes[entries], None if part.values is None else part.values[entries]
        )
        tables = np.empty((len(examples), len(self._edges.blank)), np.float32)
        score_rows(self.lanes, *self._edges, *arrays_of(patterns), tables)
        tables.flags.writeable = False
        return Edges(tables.reshape(len(examples), self.layout.label_count + 1, self.width), index)

    def log_probabilities(
        self, matrix: FeatureMatrix, history_labels: Codes | None = None, starts: Offsets | None = None
    ) -> Singles:
        """Rows by labels. A row's history is the `history_labels` before it in its sequence."""
        units = matrix if history_labels is None else self._in_context(matrix, history_labels, starts)
        found = np.empty((len(matrix), self.layout.label_count), np.float32)

        def fill(first: int, last: int) -> None:
            found[first:last] = self._normalised(units, first, last)[:, : self.layout.label_count]

        self._each_block(units, fill)
        return found

    def label_log_probabilities(
        self, matrix: FeatureMatrix, labels: Codes, starts: Offsets | None = None
    ) -> Floats:
        """The log-probability of each row's label given those before it, or NaN for a label of -1."""
        units = self._in_context(matrix, labels, starts)
        found = np.empty(len(matrix))

        def fill(first: int, last: int) -> None:
            found[first:last] = self._normalised(units, first, last)[
                np.arange(last - first), labels[first:last]
            ]

        self._each_block(units, fill)
        found[labels < 0] = np.nan
        return found

    def _in_context(self, matrix: FeatureMatrix, labels: Codes, starts: Offsets | None) -> FeatureMatrix:
        return in_context(
            matrix, self._contexts, labels, np.array([0, len(matrix)]) if starts is None else starts
        )

    def _each_block(self, matrix: FeatureMatrix, work: Callable[[int, int], None]) -> None:
        rows, step = len(matrix), max(_BLOCK_SCORES // self.width, 1)
        if rows <= step:
            work(0, rows)
        else:
            _ = self.states  # Built once, not by each thread.
            parallel_map(lambda first: work(first, min(first + step, rows)), range(0, rows, step))

    def _score(self, units: FeatureMatrix, first: int, scores: Singles) -> None:
        offsets, attributes, values = arrays_of(units)
        score_rows(self.lanes, *self.states, offsets[first:], attributes, values, scores)

    def _normalised(self, units: FeatureMatrix, first: int, last: int) -> Singles:
        scores = np.empty((last - first, self.width), np.float32)
        self._score(units, first, scores)
        _log_normalise(self.lanes, scores)
        return scores


@kernel
def score_rows(
    lanes: Lanes, spots: Array, columns: Array, table: Singles, blank: Singles,
    offsets: Offsets, units: Codes, values: Singles, scores: Singles,
) -> None:  # fmt: skip
    """Fills `scores` from the first rows of a matrix, each row starting from `blank`.

    Training lists its additions once for many passes. Rows that are scored once are quicker unlisted.
    It takes plain arrays, as handing tuples in and out of kernels costs more than scoring a sentence.
    """
    width, valued, longest = len(blank), len(values) > 0, 0
    for row in range(len(scores)):
        longest = max(longest, offsets[row + 1] - offsets[row])
    rows, amounts = np.empty(longest + 1, np.uint32), np.empty(longest + 1, np.float32)
    singles = np.empty(longest + 1, np.uint64)
    first_single = np.uint64(len(table) - len(columns))
    for row in range(len(scores)):
        whole = single = np.uint64(0)
        # Each entry is written as both kinds, and only the right one is kept: no branch.
        for entry in range(np.uint64(offsets[row]), np.uint64(offsets[row + 1])):
            unit = np.uint32(units[entry])
            rows[whole], singles[single] = spots[unit, 0], entry
            if valued:
                amounts[whole] = values[entry]
            whole += np.uint64(spots[unit, 1] == 0)
            single += np.uint64(spots[unit, 1] > 1)
        for at in range(0, width, lane_count(lanes)):
            running = load(lanes, blank, at)
            if valued:
                for place in range(whole):
                    running += load(lanes, table, rows[place] + at) * broadcast(lanes, amounts, place)
            else:
                for place in range(whole):
                    running += load(lanes, table, rows[place] + at)
            store(scores, row * width + at, running)
        for place in range(single):
            unit = np.uint32(units[singles[place]])
            amount = values[singles[place]] if valued else np.float32(1)
            for slot in range(np.uint64(spots[unit, 0]), np.uint64(spots[unit, 0] + spots[unit, 1] - 1)):
                scores[row, columns[slot - first_single]] += table[slot] * amount


@kernel
def _log_normalise(lanes: Lanes, scores: Singles) -> None:
    width = scores.shape[1]
    powers = np.empty(width, np.float32)
    for row in range(len(scores)):
        for label in range(width):
            powers[label] = scores[row, label]
        top, mass = exponentiate(lanes, powers, 0, width)
        normaliser = np.float64(top) + math.log(np.float64(mass))
        for label in range(width):
            scores[row, label] -= normaliser
