"""The contract of an optimizer."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from types import SimpleNamespace
from typing import Any

import numpy as np

from featurelang.model import Corpus, Recipe
from featurelang.plugin import Objective, Optimizer, PenaltyTerms, Solution, find_candidates, is_online
from featurelang.runtime import Array
from featurelang.sparse import Dataset, classifier_objective
from featurelang.testing import samples
from featurelang.testing.penalties import NEEDS
from featurelang.testing.subject import Subject, close

_MEMBERS = ("size", "dtype", "support", "mass", "value_and_gradient")
_REFERENCE_SLOPE, _RESTARTS = 2e-3, 20
_EXTRAS = {
    "batches": ("example_count", "batch_count", "copies", "sweep"),
    "feature sums": ("observed", "sum_levels", "expectations"),
    "labellings": ("online_model",),
}
_MOST_WRONG = 0.05


class _Stop(BaseException):
    """Stands in for Ctrl-C."""


def check_optimizer(optimizer: Optimizer | str, tolerance: float = 0.005) -> None:
    """Checks that it ends within a share `tolerance` of SciPy's least loss under each penalty it handles.

    An online trainer must instead learn labels that some weights get right, heed example weights, and not
    claim to converge on labels that contradict each other.
    """
    subject = Subject.of("optimizer", optimizer, ("handles", "requires", "minimize"))
    built: Optimizer = subject.built()
    for name, known in (("handles", NEEDS), ("requires", frozenset(_EXTRAS))):
        own = getattr(built, name)
        fault = f"{name} must be a frozenset of some of {', '.join(sorted(known))}"
        subject.require(isinstance(own, frozenset) and own <= known, fault)
    objective = _objective(built.requires)
    if is_online(built):
        _check_learning(subject, built, objective)
    else:
        _check_least_loss(subject, built, objective, tolerance)

    def stop(loss: float, weights: Array) -> None:
        raise _Stop

    with subject.doing("when stopped"), suppress(_Stop):
        built.minimize(objective, PenaltyTerms(), np.zeros(objective.size, objective.dtype), stop)
        subject.require(False, "it went on after report raised, so Ctrl-C cannot stop it")


def _check_least_loss(subject: Subject, built: Optimizer, objective: Objective, tolerance: float) -> None:
    zeros = np.zeros(objective.size, objective.dtype)
    for name, needs, terms in _penalties(objective.size):
        if needs <= built.handles:
            best = _reference(objective, terms)
            for start in (zeros, np.abs(best[::-1]).astype(objective.dtype) / 2):
                where = f"under {name}, from {'a warm start' if start.any() else 'zero'}"
                with subject.doing(where):
                    found = _solve(subject, built, objective, terms, start)
                subject.require(found.converged, f"{where}, it does not say that it converged")
                loss, least = _loss(objective, terms, found.weights), _loss(objective, terms, best)
                fault = f"{where}, it ends at the loss {loss:.6g}, and the least is {least:.6g}"
                subject.require(loss <= least * (1 + tolerance), fault)
                fault = f"{where}, it gives the loss as {found.loss:.6g}, and its weights have {loss:.6g}"
                subject.require(close(found.loss, loss, 1e-4), fault, "The loss includes the penalty.")


def _check_learning(subject: Subject, built: Optimizer, noisy: Objective) -> None:
    zeros = np.zeros(noisy.size, noisy.dtype)
    with subject.doing("on labels that contradict each other"):
        found = _solve(subject, built, noisy, PenaltyTerms(), zeros)
        weighted = _solve(subject, built, _objective(built.requires, weighted=True), PenaltyTerms(), zeros)
    subject.require(not found.converged, "it says that it converged on labels that no weights get right")
    subject.require(not close(found.weights, weighted.weights), "it ignores the example weights")
    records = [record | {"label": record["colour"]} for record in samples.records()]
    for job, spec, data in (
        ("a classifier", samples.CLASSIFYING, records),
        ("a CRF", samples.TAGGING + "model: crf(pairs=all)", list(map(_relabelled, samples.sequences()))),
    ):
        with subject.doing(f"training {job}"):
            wrong = 1 - (subject.train(spec, data).evaluate(data).accuracy or 0)
        fault = f"as {job} it gets {wrong:.0%} of its training labels wrong, and some weights get none wrong"
        subject.require(wrong <= _MOST_WRONG, fault)


def _relabelled(sequence: list[samples.Record]) -> list[samples.Record]:
    """The label is the latest colour other than grey, so it takes transitions to learn."""
    found, label = [], "grey"
    for record in sequence:
        label = label if record["colour"] == "grey" else record["colour"]
        found.append(record | {"label": label})
    return found


def _solve(
    subject: Subject, optimizer: Optimizer, objective: Objective, terms: PenaltyTerms, start: Array
) -> Solution:
    given, reports = start.copy(), []
    found = optimizer.minimize(objective, terms, given, lambda loss, weights: reports.append((loss, weights)))
    subject.require(np.array_equal(given, start), "it changed start", "Work on a copy.")
    fault = f"its weights must be {objective.size} numbers of the objective's dtype, {objective.dtype}"
    subject.require(found.weights.shape == start.shape and found.weights.dtype == objective.dtype, fault)
    subject.require(reports, "it never calls report", "Progress and Ctrl-C depend on it.")
    sound = all(np.isfinite(loss) and np.shape(weights) == start.shape for loss, weights in reports)
    subject.require(sound, "report must be given a finite loss and the weights")
    again = optimizer.minimize(objective, terms, given, lambda loss, weights: None)
    subject.require(close(again.weights, found.weights), "two runs gave different weights", "Fix the seed.")
    return found


def _objective(requires: frozenset[str], weighted: bool = False) -> Any:
    """A classifier's objective, with nothing that the optimizer has not asked for."""
    task = Corpus.read(Recipe.of(samples.CLASSIFYING), samples.records(600)).task
    found = find_candidates(task, "all")
    weights = np.where(task.labels.codes == 0, 1.0, 0.2) if weighted else None
    dataset = Dataset(found.matrix, found.features.layout, task.labels.codes, None, weights)
    whole = classifier_objective(dataset, online="labellings" in requires)
    names = [*_MEMBERS, *(name for offer in requires for name in _EXTRAS[offer])]
    return SimpleNamespace(offers=requires, **{name: getattr(whole, name) for name in names})


def _penalties(size: int) -> Iterator[tuple[str, set[str], PenaltyTerms]]:
    """They are strong, so that minimising the wrong one costs more than the tolerance."""

    def quartic(weights: Array, gradient: Array) -> float:
        gradient += 80 * weights**3
        return 20 * float(np.sum(weights**4))

    lopsided = PenaltyTerms(above=2.0, below=25.0)
    yield "no penalty", set(), PenaltyTerms()
    yield "l2(10)", {"quadratic"}, PenaltyTerms(10.0)
    yield "an L2 strength for each weight", {"quadratic"}, PenaltyTerms(np.resize([1.0, 60.0], size))
    yield "l1(10)", {"orthant"}, PenaltyTerms(above=10.0, below=10.0)
    yield "different costs above and below zero", {"orthant"}, lopsided
    yield "a bound at zero", {"orthant"}, PenaltyTerms(above=5.0, below=np.inf)
    yield "L1 and L2 parts together", {"orthant", "quadratic"}, replace(lopsided, quadratic=5.0)
    yield "a smooth penalty", {"smooth"}, PenaltyTerms(smooth=quartic)


def _differentiable(objective: Objective, terms: PenaltyTerms, weights: Array) -> tuple[float, Array]:
    own, gradient = weights.astype(objective.dtype), np.empty(objective.size, objective.dtype)
    value = objective.value_and_gradient(own, gradient)
    value += terms.smooth(own, gradient) if terms.smooth else 0
    return value + float(np.sum(terms.quadratic * weights**2)), gradient + 2 * terms.quadratic * weights


def _loss(objective: Objective, terms: PenaltyTerms, weights: Array) -> float:
    slopes = np.where(weights > 0, terms.above, np.where(weights < 0, terms.below, 0))
    return _differentiable(objective, terms, weights)[0] + float(slopes @ np.abs(weights))


def _reference(objective: Objective, terms: PenaltyTerms) -> Array:
    """The weights as a positive part less a negative one, which makes the problem smooth within bounds."""
    from scipy.optimize import minimize

    size = objective.size
    slopes = np.concatenate([np.broadcast_to(terms.above, size), np.broadcast_to(terms.below, size)])
    bounds = [(0.0, 0.0 if np.isinf(slope) else np.inf) for slope in slopes]
    slopes = np.where(np.isinf(slopes), 0, slopes)

    def loss(parts: Array) -> tuple[float, Array]:
        value, gradient = _differentiable(objective, terms, parts[:size] - parts[size:])
        return value + slopes @ parts, np.concatenate([gradient, -gradient]) + slopes

    # SciPy may stop on a plateau, so it starts afresh until the slope shows that it has arrived.
    parts, (_, highest) = np.zeros(2 * size), np.array(bounds).T
    allowed = _REFERENCE_SLOPE * np.abs(loss(parts)[1]).max()
    for _ in range(_RESTARTS):
        parts = minimize(loss, parts, jac=True, method="L-BFGS-B", bounds=bounds, tol=1e-12).x
        if np.abs(np.clip(parts - loss(parts)[1], 0, highest) - parts).max() <= allowed:
            break
    else:
        raise RuntimeError("SciPy did not find the least loss, so there is nothing to check against")
    return np.asarray(parts[:size] - parts[size:])
