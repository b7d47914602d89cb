"""The contracts between an objective, a penalty and an optimizer."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from featurelang.runtime import Array, Floats


class Objective(Protocol):
    """A summed negative log-likelihood, without the penalty."""

    @property
    def size(self) -> int: ...

    @property
    def dtype(self) -> np.dtype[np.floating]:
        """The type of its weights and gradients."""

    @property
    def offers(self) -> frozenset[str]:
        """What else it can do: "batches" (`Batched`), "curvature" (`Curved`) or "feature sums"."""

    @property
    def support(self) -> Array:
        """For each weight, roughly how many examples have its feature."""

    @property
    def mass(self) -> Array:
        """For each weight, its feature's squared value summed over those: a rough guide to curvature."""

    def value_and_gradient(self, weights: Array, gradient: Array) -> float:
        """The value at `weights`. Overwrites `gradient`."""


class Batched(Objective, Protocol):
    """An objective that can take stochastic steps, touching only the weights that a minibatch uses."""

    @property
    def example_count(self) -> int: ...

    @property
    def batch_count(self) -> int: ...

    @property
    def copies(self) -> Array:
        """For each weight, how many copies of it a sweep averages: its cells times the sweeping threads."""

    def sweep(self, weights: Array, steps: Array, first_rate: float, last_rate: float, seed: int) -> float:
        """Visits each minibatch once, in an order set by `seed`, and returns the sum of their losses.

        A batch moves its copies of the weights by -rate·steps·gradient, the rate going evenly from first to
        last. So for small rates the whole sweep moves `weights` by -rate·steps·gradient / copies.
        """


class Curved(Batched, Protocol):
    """An objective that can say how sharply it bends along each weight."""

    def curvature(self, weights: Array, diagonal: Array) -> float:
        """Overwrites `diagonal` with about the Hessian's. Returns the value over the mean example weight."""


class FeatureSums(Objective, Protocol):
    """An objective that iterative scaling can use. M(x, y) is the sum of all features' values at (x, y)."""

    @property
    def observed(self) -> Array:
        """Each feature's summed value at the true labels."""

    def sum_levels(self, most: int) -> Floats:
        """The values of M in rising order or, if there are more, a grid of `most` that ends at the largest.

        Raises DataError if any feature has a negative value.
        """

    def expectations(self, weights: Array, levels: Floats, expected: Array) -> float:
        """The value at `weights`. `expected[k]` gets the part of each expectation where M is `levels[k]`.

        An M between two levels is shared between them linearly, and one below the first counts as the first.
        Either keeps the bound that iterative scaling rests on.
        """


@dataclass(frozen=True, eq=False)
class PenaltyTerms:
    """The sum over the weights of `quadratic·w² + above·max(w, 0) + below·max(-w, 0)`.

    Each term is one number or an array. An infinite `above` or `below` bounds a weight at zero.
    """

    quadratic: Array | float = 0.0
    above: Array | float = 0.0
    below: Array | float = 0.0
    smooth: Callable[[Array, Array], float] | None = None
    """Any further convex, differentiable part: returns its value at the weights, and adds to the gradient."""
    centred: bool = False
    """Whether it is meant for numbers less their centres, where `bias` can make up the difference."""

    @property
    def nonsmooth(self) -> bool:
        """Whether it has an L1 term or a bound, and so no derivative at zero."""
        return bool(np.any(self.above) or np.any(self.below))


class Penalty(Protocol):
    @property
    def needs(self) -> frozenset[str]:
        """What an optimizer must handle: any of "quadratic", "orthant" and "smooth"."""

    def terms(self, scales: Floats) -> PenaltyTerms:
        """`scales` has, for each weight, the mean square of its template's non-zero values."""


@dataclass(frozen=True)
class PenaltySum:
    """Penalties joined by `+`."""

    parts: Sequence[Penalty]

    @property
    def needs(self) -> frozenset[str]:
        return frozenset().union(*(part.needs for part in self.parts))

    def terms(self, scales: Floats) -> PenaltyTerms:
        terms = [part.terms(scales) for part in self.parts]
        smooth = [term.smooth for term in terms if term.smooth]

        def all_smooth(weights: Array, gradient: Array) -> float:
            return sum(part(weights, gradient) for part in smooth)

        return PenaltyTerms(
            sum(term.quadratic for term in terms),
            sum(term.above for term in terms),
            sum(term.below for term in terms),
            all_smooth if smooth else None,
            all(term.centred for term in terms),
        )


@dataclass(frozen=True, eq=False)
class Solution:
    weights: Array
    loss: float
    """The objective plus the penalty."""
    iterations: int
    converged: bool


Report = Callable[[float, Array], None]
"""Told the loss and the weights after each iteration. It may raise to stop the run.

It keeps the array, not a copy: an interrupted run returns whatever that then holds.
"""


class Optimizer(Protocol):
    @property
    def handles(self) -> frozenset[str]:
        """The needs of a penalty that it can meet."""

    @property
    def requires(self) -> frozenset[str]:
        """What it asks of an objective beyond `Objective`: any of "batches" and "feature sums"."""

    def minimize(self, objective: Objective, penalty: PenaltyTerms, start: Array, report: Report) -> Solution:
        """Minimises the objective plus the penalty, leaving `start` as it is."""
