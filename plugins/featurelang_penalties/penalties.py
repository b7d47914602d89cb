"""Penalties on the weights, and the priors that equal them."""

import math
from dataclasses import dataclass

from featurelang.plugin import Penalty, PenaltyTerms
from featurelang.runtime import Floats


@dataclass(frozen=True)
class Separable:
    """The same cost for each weight. With `scaled`, its square is weighed by its template's scale."""

    quadratic: float = 0.0
    above: float = 0.0
    below: float = 0.0
    scaled: bool = False

    @property
    def needs(self) -> frozenset[str]:
        used = {"quadratic": self.quadratic, "orthant": self.above or self.below}
        return frozenset(need for need, amount in used.items() if amount)

    def terms(self, scales: Floats) -> PenaltyTerms:
        quadratic = self.quadratic * scales if self.scaled else self.quadratic
        return PenaltyTerms(quadratic, self.above, self.below, centred=self.scaled or not self.needs)


def _amount(name: str, value: float) -> float:
    if not 0 <= value < math.inf:
        raise ValueError(f"{name} must be a number, 0 or more, not {value}")
    return float(value)


def _inverse(name: str, value: float) -> float:
    if not 0 < value < math.inf:
        raise ValueError(f"{name} must be a number above 0, not {value}")
    return 1 / value


def none() -> Penalty:
    """No penalty: plain maximum likelihood."""
    return Separable()


def l2(c: float | None = None, scale: float | None = None) -> Penalty:
    """Adds c·Σw². Without c, each template's c is `scale` (1) times the mean square of its centred values."""
    if c is None:
        return Separable(1.0 if scale is None else _amount("scale", scale), scaled=True)
    if scale is not None:
        raise ValueError("give c or scale, not both")
    return Separable(_amount("c", c))


def l1(c: float) -> Penalty:
    """Adds c·Σ|w|, which leaves many weights at exactly zero."""
    return Separable(above=_amount("c", c), below=float(c))


def gaussian(variance: float) -> Penalty:
    """A Gaussian prior on each weight: l2(1 / (2·variance))."""
    return l2(_inverse("variance", variance) / 2)


def laplace(scale: float) -> Penalty:
    """A Laplace prior on each weight: l1(1 / scale)."""
    return l1(_inverse("scale", scale))


def exponential(rate: float) -> Penalty:
    """An exponential prior: adds rate·Σw and keeps every weight at zero or above."""
    return Separable(above=_amount("rate", rate), below=math.inf)


def relaxed(width: float | None = None, upper: float | None = None, lower: float | None = None) -> Penalty:
    """Box constraints, -lower ≤ observed - expected ≤ upper: relaxed(width) or relaxed(lower, upper)."""
    if width is not None and lower is None:
        lower, upper = width, width if upper is None else upper
    elif width is not None or lower is None or upper is None:
        raise ValueError("give one width, or a lower and an upper one")
    return Separable(above=_amount("a width", upper), below=_amount("a width", lower))
