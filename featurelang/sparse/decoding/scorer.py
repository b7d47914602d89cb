"""A log-linear model's scores and probabilities on new examples."""

import math
from collections.abc import Callable

import numpy as np

from featurelang.runtime import Array, Codes, Floats, Offsets, Singles, cached_property, kernel, parallel_map
from featurelang.sparse.chain.forward_backward import Edges
from featurelang.sparse.loglinear.history import (
    History,
    contexts_of,
    edge_units,
    find_patterns,
    history_part,
    in_context,
    state_units,
)
from featurelang.sparse.loglinear.row_scores import blank_row, index_slots, score
from featurelang.sparse.loglinear.weight_table import Units, UnitSlots, lay_out
from featurelang.sparse.matrix import FeatureMatrix, Layout, arrays_of
from featurelang.sparse.vectors import Lanes, exponentiate, lanes_for, padded

# A model does not keep its attributes' counts.
_ASSUMED_USES = 6
_BLOCK_SCORES = 1 << 17
_INDEXED_ROWS = 256
"""So few that their slot index stays in the cache."""

Weights = tuple[int, Array, Codes, Codes, int, Singles, Singles]
"""The members of `UnitSlots`, the table and the scores of a row with no features."""


class Scorer:
    """Scores feature matrices under fixed weights, in rows padded to `width`. Threads may share it."""

    def __init__(self, layout: Layout, weights: Array) -> None:
        self.layout = layout
        self.lanes = lanes_for(layout.label_count)
        self.width = padded(layout.label_count)
        self._weights = np.array(weights, np.float32)
        self._contexts = contexts_of(layout)
        # Transitions mostly end a spec, so this spares a cache miss for each other attribute.
        self._first_reader = int(np.append(layout.schemes != 0, True).argmax())
        self._transitions: Singles | None = None

    @cached_property
    def history(self) -> History:
        """The first argument of `add_history_scores`."""
        return History(self._contexts, self.layout.labels, self._weights[self.layout.weights])

    @cached_property
    def _states(self) -> Weights:
        """For `score_rows`, to give each label's score."""
        blank = blank_row(self.layout.label_count, self.width)
        return self._laid_out(state_units(self.layout, self._contexts), blank)

    @cached_property
    def _edges(self) -> Weights:
        blank = np.zeros((self.layout.label_count + 1) * self.width, np.float32)
        return self._laid_out(edge_units(self.layout, self.width), blank)

    def _laid_out(self, units: Units, blank: Singles) -> Weights:
        places, weight_table = lay_out(units, _ASSUMED_USES, len(blank))
        return *places, weight_table.table(self._weights), blank

    def history_part(self, matrix: FeatureMatrix) -> FeatureMatrix:
        return history_part(matrix, self.layout.schemes, self._first_reader)

    def state_scores(self, matrix: FeatureMatrix) -> Singles:
        """What the attributes that do not read the history give each label. Padding is -inf."""
        scores = np.empty((len(matrix), self.width), np.float32)
        self._each_block(len(scores), lambda first, last: self._score(matrix, first, scores[first:last]))
        return scores

    def edge_scores(self, matrix: FeatureMatrix) -> Edges:
        """What the others give each pair of labels, for a history of one label. Padding is 0.

        The tables may be shared between calls. Marked as read-only, they would need kernels of their own.
        """
        if not (self.layout.plain_transitions and (rows := len(matrix))):
            return self._edge_scores(matrix)
        if self._transitions is None:
            self._transitions = self._edge_scores(matrix.between(0, 1)).tables
        return Edges(self._transitions, np.zeros(rows, np.int32))

    def _edge_scores(self, matrix: FeatureMatrix) -> Edges:
        part, rows = arrays_of(self.history_part(matrix)), np.arange(len(matrix))
        index, examples, _ = find_patterns(*part, rows, np.array([0, len(rows)]))
        tables = np.empty((len(examples), self.layout.label_count + 1, self.width), np.float32)
        score_rows(self.lanes, *self._edges, *part, examples, tables.reshape(-1))
        return Edges(tables, index)

    def log_probabilities(
        self, matrix: FeatureMatrix, history_labels: Codes | None = None, starts: Offsets | None = None
    ) -> Singles:
        """Rows by labels. A row's history is the `history_labels` before it in its sequence."""
        units = matrix if history_labels is None else self._in_context(matrix, history_labels, starts)
        found = np.empty((len(matrix), self.layout.label_count), np.float32)

        def fill(first: int, last: int) -> None:
            found[first:last] = self._normalised(units, first, last)[:, : self.layout.label_count]

        self._each_block(len(found), fill)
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

        self._each_block(len(found), fill)
        found[labels < 0] = np.nan
        return found

    def _in_context(self, matrix: FeatureMatrix, labels: Codes, starts: Offsets | None) -> FeatureMatrix:
        return in_context(
            matrix, self._contexts, labels, np.array([0, len(matrix)]) if starts is None else starts
        )

    def _each_block(self, rows: int, work: Callable[[int, int], None]) -> None:
        step = _BLOCK_SCORES // self.width or 1
        if rows <= step:
            work(0, rows)
        else:
            _ = self._states  # Built once, not by each thread.
            parallel_map(lambda first: work(first, min(first + step, rows)), range(0, rows, step))

    def _score(self, units: FeatureMatrix, first: int, scores: Singles) -> None:
        rows = np.arange(first, first + len(scores))
        score_rows(self.lanes, *self._states, *arrays_of(units), rows, scores.ravel())

    def _normalised(self, units: FeatureMatrix, first: int, last: int) -> Singles:
        scores = np.empty((last - first, self.width), np.float32)
        self._score(units, first, scores)
        log_normalise(self.lanes, scores)
        return scores


@kernel
def score_rows(
    lanes: Lanes, width: int, slots: Array, singles: Codes, columns: Codes, first_single: int, table: Singles,
    blank: Singles, offsets: Offsets, units: Codes, values: Singles, rows: Offsets, scores: Singles,
) -> None:  # fmt: skip
    """Takes plain arrays, as handing tuples in and out of kernels costs more than scoring a sentence."""
    places = UnitSlots(width, slots, singles, columns, first_single)
    for first in range(0, len(rows), _INDEXED_ROWS):
        own = rows[first : first + _INDEXED_ROWS]
        slot_index = index_slots(places, offsets, units, values, own)
        score(lanes, slot_index, 0, len(own), table, blank, scores[first * width :])


@kernel
def log_normalise(lanes: Lanes, scores: Singles) -> None:
    width = scores.shape[1]
    powers = np.empty(width, np.float32)
    for row in range(len(scores)):
        for label in range(width):
            powers[label] = scores[row, label]
        top, mass = exponentiate(lanes, powers, 0, width)
        normaliser = np.float64(top) + math.log(np.float64(mass))
        for label in range(width):
            scores[row, label] -= normaliser
