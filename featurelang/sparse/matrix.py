"""A log-linear problem as plain arrays.

The score of label y at example i is the sum, over the attributes a of i and the cells of a whose
label is y and whose context is that of i's history, of a's value times the cell's weight.
"""

from dataclasses import dataclass

import numpy as np

from featurelang.runtime import Array, Codes, Floats, Offsets, Singles, take_runs

NO_VALUES = np.empty(0, np.float32)
"""Stands for the values of a matrix in which all are 1."""


@dataclass(slots=True, eq=False)
class FeatureMatrix:
    """Examples by attributes, in compressed rows. A row holds an attribute at most once."""

    offsets: Offsets
    attributes: Codes
    values: Singles | None
    """None when every value is 1."""

    def __len__(self) -> int:
        return len(self.offsets) - 1

    def take(self, rows: Array) -> "FeatureMatrix":
        entries, offsets = take_runs(self.offsets, rows)
        values = None if self.values is None else self.values[entries]
        return FeatureMatrix(offsets, self.attributes[entries], values)

    def between(self, first: int, last: int) -> "FeatureMatrix":
        offsets = self.offsets[first : last + 1]
        span = slice(offsets[0], offsets[-1])
        values = None if self.values is None else self.values[span]
        return FeatureMatrix(offsets - offsets[0], self.attributes[span], values)


def arrays_of(matrix: FeatureMatrix) -> tuple[Offsets, Codes, Singles]:
    return matrix.offsets, matrix.attributes, NO_VALUES if matrix.values is None else matrix.values


@dataclass(frozen=True, eq=False)
class Layout:
    """Which weight each (attribute, context, label) cell uses. Several cells may share a weight.

    Attribute a has the cells `starts[a]:starts[a + 1]`, perhaps none, ordered by context and then
    by label. No cell is listed twice, unless `merge_attributes` has made the layout.
    """

    label_count: int
    weight_count: int
    starts: Offsets
    labels: Codes
    weights: Codes
    contexts: Offsets | None
    """Each cell's context, 0 under scheme 0. None when no attribute reads the history."""
    schemes: Codes
    """For each attribute, how it reads the history. Scheme 0 does not."""
    context_codes: Offsets
    """Shape (schemes, depth, label_count + depth). Under scheme s the context of a history is the sum
    over d of `context_codes[s, d, label d + 1 places back]`, where `label_count + k - 1` is START(k)."""
    plain_transitions: bool = False
    """Whether every row has the same attributes that read the history, so one table serves all."""

    @property
    def attribute_count(self) -> int:
        return len(self.starts) - 1

    @property
    def depth(self) -> int:
        """How many labels back the history goes."""
        return int(self.context_codes.shape[1])


@dataclass(frozen=True, eq=False)
class Dataset:
    """Labelled examples."""

    matrix: FeatureMatrix
    layout: Layout
    labels: Codes
    """-1 where the label is not known."""
    starts: Offsets | None = None
    """Sequence boundaries, as in a table. Always given when the layout has depth."""
    example_weights: Floats | None = None
    """One for each example. A chain takes a sequence's weight from its first example."""
    label_offsets: Offsets | None = None
    """Where each example has a list of labels, the runs of `labels`. A list that is not known is one -1."""
