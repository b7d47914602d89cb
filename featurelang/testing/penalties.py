"""The contract of a penalty."""

from collections.abc import Callable

import numpy as np

from featurelang.plugin import Penalty
from featurelang.runtime import Array
from featurelang.testing import samples
from featurelang.testing.subject import Subject, close

_SIZE = 12
_STEP = 1e-5
NEEDS = frozenset({"quadratic", "orthant", "smooth"})


def check_penalty(penalty: Penalty | str) -> None:
    """Checks that its terms are convex, that `needs` owns up to them, and any smooth part's gradient."""
    subject = Subject.of("penalty", penalty, ("needs", "terms"))
    built: Penalty = subject.built()
    random = np.random.default_rng(0)
    scales = random.uniform(0.5, 4, _SIZE)
    with subject.doing("to give its terms"):
        subject.require(isinstance(built.needs, frozenset), "needs must be a frozenset")
        subject.require(built.needs <= NEEDS, f"needs may hold only {', '.join(sorted(NEEDS))}")
        given = scales.copy()
        terms = built.terms(given)
        subject.require(close(given, scales), "it changed the scales that it was given")
        for name in ("quadratic", "above", "below"):
            term = getattr(terms, name)
            subject.require(
                np.shape(term) in ((), (_SIZE,)), f"{name} is neither one number nor one a weight"
            )
            subject.require(np.all(np.greater_equal(term, 0)), f"{name} is negative or NaN")
            subject.require(
                close(term, getattr(built.terms(scales.copy()), name)), f"{name} changes each time"
            )
        subject.require(np.isfinite(terms.quadratic).all(), "quadratic is infinite")
        used = {
            "quadratic": np.any(terms.quadratic),
            "orthant": np.any(terms.above) or np.any(terms.below),
            "smooth": terms.smooth is not None,
        }
        for need, is_used in used.items():
            hint = "Otherwise an optimizer that cannot minimise it may be chosen."
            subject.require(not is_used or need in built.needs, f'needs must have "{need}"', hint)
    if terms.smooth is not None:
        with subject.doing("in its smooth part"):
            for weights in (random.normal(size=_SIZE), random.normal(size=_SIZE) * 5, np.zeros(_SIZE)):
                _check_smooth(subject, terms.smooth, weights)
    with subject.doing("in training"):
        loss = subject.train(samples.CLASSIFYING, samples.records()).summary.loss
        subject.require(loss is not None and np.isfinite(loss), "the loss is not finite")


def _check_smooth(subject: Subject, smooth: Callable[[Array, Array], float], weights: Array) -> None:
    given, gradient, added = weights.copy(), np.zeros(_SIZE), np.ones(_SIZE)
    value = smooth(given, gradient)
    subject.require(close(given, weights), "smooth changed the weights")
    subject.require(np.isfinite([value, *gradient]).all(), f"smooth is not finite at {weights.round(2)}")
    smooth(given, added)
    subject.require(close(added, gradient + 1), "smooth overwrites the gradient", "Add to it, with +=.")
    slopes = [
        (smooth(weights + step, np.zeros(_SIZE)) - smooth(weights - step, np.zeros(_SIZE))) / (2 * _STEP)
        for step in np.eye(_SIZE) * _STEP
    ]
    worst = int(np.abs(gradient - slopes).argmax())
    fault = f"its gradient is {gradient[worst]:.5g} where its value has the slope {slopes[worst]:.5g}"
    subject.require(close(gradient, slopes, 1e-3), fault)
