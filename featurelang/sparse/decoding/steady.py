"""The best labels alone, where they take no more than state scores and one table of transitions.

Each block of sequences is matched, scored and searched on one thread while it is in the cache.
"""

from itertools import pairwise

import numpy as np

from featurelang.runtime import Array, Bools, Codes, Offsets, Singles, kernel, parallel_map, thread_count
from featurelang.sparse.decoding.constraints import Constraints
from featurelang.sparse.decoding.viterbi import find_best, forbid
from featurelang.sparse.matrix import FeatureMatrix, Matches
from featurelang.sparse.scorer import Scorer, log_normalise, score_rows
from featurelang.sparse.scoring import arrays_of
from featurelang.sparse.vectors import Lanes

_BLOCK_ROWS = 4096
_BLOCK_SCORES = 1 << 18
_CLOSE = 1e-5


class SteadyDecoder:
    """For a model that reads no earlier label, or a chain whose layout has a steady history."""

    def __init__(self, scorer: Scorer) -> None:
        self._scorer = scorer
        self._independent = not scorer.layout.depth
        self._block_rows = max(min(_BLOCK_ROWS, _BLOCK_SCORES // scorer.width), 1)
        self._latest: tuple[bytes | None, Singles, Singles] | None = None
        """What was last forbidden, and under it the transitions and what each label gets at an end."""

    def best_path(self, matches: Matches, starts: Offsets, forbidden: Bools | None) -> Codes | None:
        """The label of each row. None if some sequence has no path."""
        size = int(starts[-1])
        path = np.empty(size, np.int32)
        if size <= self._block_rows:
            return path if not size or self._fill(matches(starts), starts, forbidden, path) else None

        def solve(cut: tuple[int, int]) -> bool:
            own = starts[cut[0] : cut[1] + 1]
            return own[0] == own[-1] or self._fill(
                matches(own), own - own[0], forbidden, path[own[0] : own[-1]]
            )

        _ = self._scorer.states  # Built once, not by each thread.
        blocks = -(-size // (self._block_rows * thread_count())) * thread_count()
        cuts = starts.searchsorted(np.arange(blocks + 1) * size // blocks)
        return path if all(parallel_map(solve, pairwise(cuts.tolist()))) else None

    def _fill(self, matrix: FeatureMatrix, starts: Offsets, forbidden: Bools | None, path: Codes) -> bool:
        """Writes the labels of a matrix that has some rows. False if some sequence has no path."""
        scorer = self._scorer
        if self._independent and forbidden is None:
            _choose_each(scorer.lanes, scorer.state_scores(matrix), scorer.layout.label_count, path)
            return True
        key, latest = None if forbidden is None else forbidden.tobytes(), self._latest
        if latest is None or latest[0] != key:
            Constraints(forbidden=forbidden).check(len(path), scorer.layout.label_count)
            tables, ends = scorer.edge_scores(matrix).tables, np.zeros((1, scorer.width), np.float32)
            tables = tables.copy() if forbidden is None else forbid(ends, tables, np.arange(2), forbidden)
            latest = self._latest = key, tables, ends
        return _search(scorer.lanes, *scorer.states, *arrays_of(matrix), starts, latest[1], latest[2], path)


@kernel
def _choose_each(lanes: Lanes, scores: Singles, labels: int, path: Codes) -> None:
    for row in range(len(path)):
        top, second, choice = scores[row, 0], np.float32(-np.inf), 0
        for label in range(1, labels):
            choice = label if scores[row, label] > top else choice
            top, second = max(top, scores[row, label]), max(second, min(top, scores[row, label]))
        if top - second < _CLOSE:  # Their probabilities may be equal, and then the first label wins.
            log_normalise(lanes, scores[row : row + 1])
            choice = int(scores[row, :labels].argmax())
        path[row] = choice


@kernel
def _search(
    lanes: Lanes, width: int, slots: Array, singles: Codes, columns: Codes, first_single: int, table: Singles,
    blank: Singles, offsets: Offsets, units: Codes, values: Singles, starts: Offsets, tables: Singles,
    ends: Singles, path: Codes,
) -> bool:  # fmt: skip
    scores, rows = np.empty((len(path), width), np.float32), np.arange(len(path))
    score_rows(
        lanes, width, slots, singles, columns, first_single, table, blank, offsets, units, values, rows,
        scores.reshape(-1),
    )  # fmt: skip
    for sequence in range(len(starts) - 1):
        for label in range(width if starts[sequence] < starts[sequence + 1] else 0):
            scores[starts[sequence + 1] - 1, label] += ends[0, label]
    return find_best(lanes, scores, tables, np.zeros(len(path), np.int32), starts, path) < 0
