"""The least loss of a small log-linear problem, in double precision, certified by its own duality gap.

`features[i, k]` is the feature vector of outcome k of example i, and `truth[i]` the outcome seen.
"""

import numpy as np
from scipy.special import entr, log_softmax


def by_label(rows, label_count):
    """The features of a classifier in which every column has a weight for every label."""
    return np.einsum("ia,yz->iyaz", rows, np.eye(label_count)).reshape(len(rows), label_count, -1)


def least_loss(features, truth, l1=0.0, l2=0.0):
    """A lower bound that is within a millionth of a loss which some weights reach.

    It is Newton's method on the barrier form of the L1 term, as the barrier fades.
    """
    features = features - features[np.arange(len(truth)), truth][:, None]
    units = np.sqrt(np.mean(features**2, axis=(0, 1)))
    features, units = features[..., units > 0] / units[units > 0], units[units > 0]
    l1, l2, weights = l1 / units, l2 / units**2, np.zeros(len(units))

    def at(weights, barrier):
        logs = log_softmax(features @ weights, axis=1)
        smooth = l2 @ weights**2 - logs[np.arange(len(truth)), truth].sum()
        roots = barrier + np.hypot(barrier, l1 * weights)
        return (
            smooth + np.sum(roots - barrier * np.log(roots)),
            smooth + l1 @ abs(weights),
            np.exp(logs),
            roots,
        )

    barrier = 1.0
    for _ in range(2000):
        value, loss, shares, roots = at(weights, barrier)
        means = np.einsum("ik,ika->ia", shares, features)
        centred = features - means[:, None]
        spread = (centred * np.sqrt(shares)[..., None]).reshape(-1, len(weights))
        hessian = spread.T @ spread + np.diag(2 * l2 + l1**2 * barrier / (roots * (roots - barrier)) + 1e-11)
        gradient = means.sum(axis=0) + 2 * l2 * weights + l1**2 * weights / roots
        step = -np.linalg.solve(hessian, gradient)
        bound = _dual(features, shares * np.maximum(1 + centred @ step, 0), truth, l1, l2)
        if loss - bound <= 1e-6 * loss:
            return bound
        length = 1.0
        while (
            length > 1e-9 and at(weights + length * step, barrier)[0] > value + length * gradient @ step / 4
        ):
            length /= 2
        weights = weights + length * step
        if -gradient @ step < barrier or length <= 1e-9:
            barrier = max(barrier / 5, 1e-13)
    raise AssertionError(f"the reference is only known to lie from {bound} to {loss}")


def _dual(features, shares, truth, l1, l2):
    """The entropy of any distributions, less the penalty's conjugate at their misfit, is a lower bound."""
    shares = shares / shares.sum(axis=1, keepdims=True)
    misfit = abs(np.einsum("ik,ika->a", shares, features))
    if l2.all():
        return entr(shares).sum() - np.sum(np.maximum(misfit - l1, 0) ** 2 / (4 * l2))
    if not l1.any():
        return entr(shares).sum() if misfit.max() < 1e-9 else -np.inf
    kept = 1 / max(1, np.max(misfit / l1))  # A mixture with the truth brings the misfit within the L1 term.
    return entr(kept * shares + (1 - kept) * np.eye(shares.shape[1])[truth]).sum()
