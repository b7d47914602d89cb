"""The gain of one new feature: how far its best weight lowers the loss while all others stand still.

    G(a) = a·observed - Σ over groups of weight · log(mean of exp(a·value)) - penalty(a)

The mean is under the model. G is concave.
"""

import math
from typing import NamedTuple

import numpy as np

from featurelang.plugin import Penalty
from featurelang.runtime import Codes, Floats, inline_kernel, kernel
from featurelang.sparse import Events, borrowed

_LARGEST_SCORE = 300.0
_MOST_STEPS = 100
_TOLERANCE = 1e-10
_NEARLY_ONE = 1 - 1e-12
SLACK = 1 + 1e-6
"""What a bound is widened by, so that rounding never makes it drop a feature."""


class Price(NamedTuple):
    """The penalty on one weight. Its square costs `quadratic + scaled · the mean square of its values`."""

    quadratic: float = 0.0
    scaled: float = 0.0
    above: float = 0.0
    below: float = 0.0

    @staticmethod
    def of(penalty: Penalty) -> "Price":
        terms = penalty.terms(np.array([1.0, 2.0]))
        once, twice = np.broadcast_to(terms.quadratic, 2).tolist()
        scaled = min(max(twice - once, 0.0), once)
        above, below = (float(np.ravel(term)[0]) for term in (terms.above, terms.below))
        return Price(float(once - scaled), float(scaled), above, below)


@inline_kernel
def _divergence(share: float, expected: float) -> float:
    return share * math.log(share / expected) if share > 0 else 0.0


@kernel
def best_weight(
    events: Events, members: Codes, values: Floats, size: int, price: Price, floor: float, room: Floats
) -> tuple[float, float]:
    """The weight and the gain of the feature that has `values[:size]` at the events `members[:size]`.

    A gain that is surely under `floor` may come back as 0. `room` has four columns and `size` rows.
    """
    events, members, values, room = borrowed((events, members, values, room))
    # A term is the events of one group that share a value. A group's last term has its weight and the
    # probability of its other events.
    terms, observed, squares, lowest, highest = 0, 0.0, 0.0, 0.0, 0.0
    slope = curvature = mass = mean = square = 0.0
    binary, opens = True, True
    for place in range(size):
        event, value = np.uint32(members[place]), values[place]
        share, group = events.probabilities[event], events.groups[event]
        if opens or value != room[terms - 1, 1]:
            room[terms, 0], room[terms, 1], room[terms, 2] = 0.0, value, 0.0
            terms += 1
        room[terms - 1, 0] += share
        observed, squares = observed + events.observed[event] * value, squares + value * value
        lowest, highest, binary = min(lowest, value), max(highest, value), binary and value == 1
        mass, mean, square = mass + share, mean + share * value, square + share * value * value
        opens = place + 1 == size or events.groups[members[place + 1]] != group
        if opens:
            weight = events.weights[group]
            room[terms - 1, 2], room[terms - 1, 3] = weight, max(1 - mass, 0.0)
            slope, curvature = slope - weight * mean, curvature + weight * max(square - mean * mean, 0.0)
            mass = mean = square = 0.0

    # From here on the weight is `sign * length`, and the length is positive.
    sign = 1.0 if slope + observed > 0 else -1.0
    linear = price.above if sign > 0 else price.below
    first_slope = sign * (slope + observed) - linear
    if not first_slope > _TOLERANCE * abs(observed):
        return 0.0, 0.0
    # The curvature shrinks no faster than exp(-length · the range of the values), which bounds the gain.
    reach = first_slope * (highest - lowest)
    if reach < curvature and first_slope * first_slope * SLACK < floor * (2 * curvature - reach):
        return 0.0, 0.0
    quadratic = price.quadratic + price.scaled * squares / size

    if terms == 1 and binary and quadratic == 0 and linear == 0 and 0 < room[0, 0] < _NEARLY_ONE:
        share, expected = min(observed / room[0, 2], 1.0), room[0, 0]
        gain = room[0, 2] * (_divergence(share, expected) + _divergence(1 - share, 1 - expected))
        share = min(max(share, (1 - _NEARLY_ONE) * expected), _NEARLY_ONE)
        return math.log(share * (1 - expected) / (expected * (1 - share))), gain

    unit = 1 / max(highest, -lowest)
    length, low, high = 0.0, 0.0, _LARGEST_SCORE * unit
    slope, curvature = first_slope, curvature + 2 * quadratic
    for _ in range(_MOST_STEPS):
        step = min(slope / max(curvature, 1e-300), max(3 * unit, length))
        settled = slope * step <= _TOLERANCE * first_slope * length
        if low <= length + step <= high:
            length += step
        elif not settled:
            length = (low + high) / 2
        if settled or high - low <= _TOLERANCE * high:
            break
        slope, curvature = sign * observed - linear - 2 * quadratic * length, 2 * quadratic
        power = math.exp(sign * length)
        for term in range(terms):
            value = room[term, 1]
            share = room[term, 0] * (power if binary else math.exp(sign * length * value))
            mass, mean, square = mass + share, mean + share * value, square + share * value * value
            if room[term, 2]:
                inverse = 1 / (mass + room[term, 3])
                slope -= sign * room[term, 2] * mean * inverse
                curvature += room[term, 2] * max(square - mean * mean * inverse, 0.0) * inverse
                mass = mean = square = 0.0
        low, high = (length, high) if slope > 0 else (low, length)

    gain, power = (sign * observed - linear - quadratic * length) * length, math.exp(sign * length)
    for term in range(terms):
        mass += room[term, 0] * (power if binary else math.exp(sign * length * room[term, 1]))
        if room[term, 2]:
            gain -= room[term, 2] * math.log(mass + room[term, 3])
            mass = 0.0
    return sign * length, gain


@kernel
def add_feature(events: Events, members: Codes, values: Floats, size: int, weight: float) -> None:
    """Changes the events' probabilities to those of a model that also has this feature."""
    shares = events.probabilities
    for place in range(size):
        shares[members[place]] *= math.exp(weight * values[place])
        group = events.groups[members[place]]
        if place + 1 == size or events.groups[members[place + 1]] != group:
            mass = 0.0
            for event in range(events.starts[group], events.starts[group + 1]):
                mass += shares[event]
            for event in range(events.starts[group], events.starts[group + 1]):
                shares[event] = max(shares[event] / mass, 1e-100)
