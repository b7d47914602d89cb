"""Training on numbers less their centres, so that with `bias` a number's offset does not matter.

Since b + w·x = (b + w·m) + w·(x - m), only the biases differ between the centred problem and the raw one.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from featurelang.extract import Block, FeatureSet, has_values
from featurelang.language.expressions import Call
from featurelang.runtime import Array, Codes, Floats, Offsets, Singles, kernel, take_runs
from featurelang.sparse import FeatureMatrix

_COUNT, _SUM, _SQUARES, _LEAST, _AT_LEAST = range(5)


@dataclass(frozen=True, eq=False)
class Centring:
    attributes: Codes
    centres: Floats
    """One for each of the attributes."""
    weights: Codes
    """The weight of each of their cells. The arrays below have an entry for each cell too."""
    biases: Codes
    """The weight that is the bias of its label."""
    shifts: Floats
    scales: Floats
    """The mean square of the centred values that are not zero."""

    @staticmethod
    def of(
        features: FeatureSet, measure: Callable[[Codes], list[Floats]], non_negative: bool
    ) -> "Centring | None":
        """None if there is nothing to centre. `measure` gives each shard's `moments` of some attributes."""
        attributes, layout = _attributes_of(features, _is_number), features.layout
        if not len(attributes):
            return None
        bias_of = _bias_of_each_label(features)
        labels = (layout.labels[layout.starts[number] : layout.starts[number + 1]] for number in attributes)
        attributes = attributes[[bool((bias_of[own] >= 0).all()) for own in labels]]
        if not len(attributes):
            return None
        shards = np.array(measure(attributes))
        count, total, squares = shards[:, [_COUNT, _SUM, _SQUARES]].sum(axis=0)
        least = shards[:, _LEAST].min(axis=0)
        at_least = (shards[:, _AT_LEAST] * (shards[:, _LEAST] == least)).sum(axis=0)
        # A number that is mostly at its least, as a count is, stays as sparse as an indicator.
        is_sparse = 2 * at_least > count
        centres = np.where(is_sparse, least, total / count)
        squares += centres * (count * centres - 2 * total)
        scales = squares / np.maximum(count - at_least * is_sparse, 1)
        scales = np.where((at_least < count) & (scales > 0), scales, 1.0)
        centres = least if non_negative else centres
        cells, offsets = take_runs(layout.starts, attributes)
        by_cell = (np.repeat(own, np.diff(offsets)) for own in (centres, scales))
        return Centring(attributes, centres, layout.weights[cells], bias_of[layout.labels[cells]], *by_cell)

    def matrix(self, raw: FeatureMatrix, attribute_count: int) -> FeatureMatrix:
        places = _places(self.attributes, attribute_count)
        return FeatureMatrix(*_subtract(*_arrays(raw), places, self.attributes, self.centres))

    def rescaled(self, scales: Floats) -> Floats:
        scales = scales.copy()
        scales[self.weights] = self.scales
        return scales

    def centred_weights(self, raw: Array) -> Array:
        return np.asarray(raw + self._scores_at_centre(raw), raw.dtype)

    def raw_weights(self, centred: Array) -> Array:
        return np.asarray(centred - self._scores_at_centre(centred), centred.dtype)

    def _scores_at_centre(self, weights: Array) -> Array:
        return np.bincount(self.biases, self.shifts * weights[self.weights], len(weights))


def moments(matrix: FeatureMatrix, attribute_count: int, attributes: Codes) -> Floats:
    """Rows of the attributes' counts, sums, sums of squares, least values and counts of those.

    An attribute that an example lacks is 0 there, as it is in the score.
    """
    found = np.zeros((5, len(attributes)))
    found[_LEAST] = np.inf
    _add_moments(*_arrays(matrix)[1:], _places(attributes, attribute_count), found)
    absent, least = len(matrix) - found[_COUNT], found[_LEAST].copy()
    found[_COUNT], found[_LEAST] = len(matrix), np.where(absent > 0, np.minimum(least, 0), least)
    found[_AT_LEAST] = found[_AT_LEAST] * (found[_LEAST] == least) + absent * (found[_LEAST] == 0)
    return found


def has_bias(features: FeatureSet) -> bool:
    return any(map(_is_bias, features.blocks))


def _is_bias(block: Block) -> bool:
    """Whether it is `bias`, or a test of the label alone."""
    always = (isinstance(factor, Call) and factor.function.name == "bias" for factor in block.family.inputs)
    return all(always) and not block.family.depth


def _is_number(block: Block) -> bool:
    """Whether it is a lone number such as `real(x)`. A learnt one, as `standard(x)`, has its own centre."""
    if len(block.family.inputs) != 1 or block.family.depth or block.attribute_count != 1:
        return False
    (factor,) = block.family.inputs
    is_learnt = any(isinstance(node, Call) and node.function.learnt for node in factor.walk())
    return factor.valued and not has_values(factor) and not is_learnt


def _attributes_of(features: FeatureSet, is_wanted: Callable[[Block], bool]) -> Codes:
    wanted = np.repeat(list(map(is_wanted, features.blocks)), np.diff(features.first_attributes))
    return np.flatnonzero(wanted).astype(np.int32)


def _bias_of_each_label(features: FeatureSet) -> Codes:
    """A weight that adds to that label's score in every example, and to no other's; or -1."""
    layout = features.layout
    cells, _ = take_runs(layout.starts, _attributes_of(features, _is_bias))
    _, firsts, uses = np.unique(layout.weights[cells], return_index=True, return_counts=True)
    cells, found = cells[firsts[uses == 1]], np.full(layout.label_count, -1, np.int32)
    found[layout.labels[cells]] = layout.weights[cells]
    return found


def _arrays(matrix: FeatureMatrix) -> tuple[Offsets, Codes, Singles]:
    values = np.ones(len(matrix.attributes), np.float32) if matrix.values is None else matrix.values
    return matrix.offsets, matrix.attributes, values


def _places(attributes: Codes, attribute_count: int) -> Codes:
    places = np.full(attribute_count, -1, np.int32)
    places[attributes] = np.arange(len(attributes))
    return places


@kernel
def _add_moments(attributes: Codes, values: Singles, places: Codes, found: Floats) -> None:
    for entry in range(len(attributes)):
        place, value = places[attributes[entry]], np.float64(values[entry])
        if place >= 0:
            found[_COUNT, place] += 1
            found[_SUM, place] += value
            found[_SQUARES, place] += value * value
            if value < found[_LEAST, place]:
                found[_LEAST, place], found[_AT_LEAST, place] = value, 0
            found[_AT_LEAST, place] += value == found[_LEAST, place]


@kernel
def _subtract(
    offsets: Offsets, attributes: Codes, values: Singles, places: Codes, numbers: Codes, centres: Floats
) -> tuple[Offsets, Codes, Singles]:
    moved = np.flatnonzero(centres)
    # Pages that are never written cost nothing.
    room = len(attributes) + (len(offsets) - 1) * len(moved)
    new_attributes, new_values = np.empty(room, np.int32), np.empty(room, np.float32)
    new_offsets, own = np.zeros(len(offsets), np.int64), np.zeros(len(numbers))
    count = 0
    for row in range(len(offsets) - 1):
        for entry in range(offsets[row], offsets[row + 1]):
            place = places[attributes[entry]]
            if place >= 0 and centres[place]:
                own[place] = values[entry]
            else:
                new_attributes[count], new_values[count] = attributes[entry], values[entry]
                count += 1
        for place in moved:
            new_attributes[count], new_values[count] = numbers[place], own[place] - centres[place]
            count += own[place] != centres[place]
            own[place] = 0
        new_offsets[row + 1] = count
    return new_offsets, new_attributes[:count], new_values[:count]
