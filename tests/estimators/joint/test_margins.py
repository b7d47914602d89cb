"""Joint models fitted on their margins, beside sums over every cell."""

import itertools
import warnings

import numpy as np
import pytest
from scipy.optimize import minimize
from scipy.sparse import csr_array
from scipy.special import logsumexp

import featurelang
from featurelang.model.training import Interrupted
from featurelang_estimators.joint.junction_tree import MarginTree, Partition, ProportionalFit
from featurelang_estimators.joint.objectives import JointObjective

TREES = [
    ((3, 4, 2), [(0, 1), (1, 2), (0, 2)]),
    ((2, 3, 4, 2, 3), [(0, 4), (1,), (), (1, 3), (0,)]),
    ((5, 1, 2), [()]),
    ((4,) * 7, list(itertools.combinations(range(7), 2))),
    ((3,) * 6, [(0, 1), (1, 2), (2, 3), (3, 4), (4, 5), (0, 5), (1, 2, 4)]),
]


def rows_of(shape, axes):
    """For each cell, its row within a margin."""
    codes = np.indices(shape).reshape(len(shape), -1)
    return np.ravel_multi_index(codes[list(axes)], [shape[x] for x in axes]) if axes else 0 * codes[0]


@pytest.mark.parametrize("size", [1, 2000])
@pytest.mark.parametrize(("shape", "margins"), TREES)
def test_a_tree_sums_as_the_whole_table_does(shape, margins, size):
    tree, rng = MarginTree(shape, margins), np.random.default_rng(0)
    scores = size * rng.normal(size=tree.bounds[-1])
    scores[1 : tree.bounds[1] : 3] = -np.inf
    rows = [first + rows_of(shape, axes) for first, axes in zip(tree.bounds, margins, strict=False)]
    logs = sum(scores[own] for own in rows)
    cells = np.exp(logs - logsumexp(logs))
    probabilities, log_z = tree.normalise(scores)
    assert tree.spread(scores) == pytest.approx(logs)
    assert log_z == pytest.approx(logsumexp(logs))
    assert probabilities == pytest.approx(sum(np.bincount(own, cells, len(scores)) for own in rows))


@pytest.mark.parametrize(("shape", "margins"), TREES)
def test_proportional_fitting_reaches_a_table_of_its_own_form(shape, margins):
    tree, rng = MarginTree(shape, margins), np.random.default_rng(1)
    classes = [rng.permutation(np.arange(size, dtype=np.int32) // 2) for size in np.diff(tree.bounds)]
    cells = [own[rows_of(shape, axes)] for own, axes in zip(classes, margins, strict=True)]
    table = np.exp(sum(0.3 * rng.normal(size=own.max() + 1)[own] for own in cells))
    table /= table.sum()
    partitions = [Partition(n, classes[n], np.bincount(own, table)) for n, own in enumerate(cells)]
    fit = ProportionalFit(tree, np.zeros(tree.bounds[-1]), partitions)
    assert any(fit.sweep() < 1e-12 for _ in range(2000))
    logs = np.split(fit.logs, np.cumsum([len(own.targets) for own in partitions]))
    found = np.exp(sum(own[where] for own, where in zip(logs, cells, strict=False)) - fit.first_log_z)
    assert found == pytest.approx(table)
    assert fit.first_log_z - fit.gain == pytest.approx(-table @ np.log(table))


SHAPE = (3, 4, 3, 2, 4)
A, B, C, D, E = np.indices(SHAPE).reshape(5, -1)
DOMAIN = "domain: " + " & ".join(
    f"{name} in {{{', '.join(map(str, range(size)))}}}" for name, size in zip("abkde", SHAPE, strict=True)
)


def each(*fields):
    codes = np.unique(np.array(fields).T, axis=0, return_inverse=True)[1].ravel()
    return list(np.eye(codes.max() + 1)[codes].T)


SPECS = {
    "a & b\nb & k\nk & d\nd & a": each(A, B) + each(B, C) + each(C, D) + each(D, A),
    "a & b\na\nk=1 & e\nb > 1": [*each(A, B), *each(A), *((C == 1) & (e == E) for e in range(4)), B > 1],
    "label: d\na & b\nk\ne": each(A, B, D) + each(C, D) + each(E, D),
    "real(b)\nreal(e) & a\na & k\na=k(c)": [B, *(E * (a == A) for a in range(3)), *each(A, C), A == C],
}


def sample(size):
    rng = np.random.default_rng(0)
    chances = np.exp(0.8 * (A == C) + 0.3 * B * D - 0.2 * E + 0.3 * rng.normal(size=len(A)))
    cells = rng.choice(len(A), size, p=chances / chances.sum())
    codes = np.array([A, B, C, D, E]).T[cells].astype(str).tolist()
    return [dict(zip("abkde", own, strict=True)) for own in codes], np.bincount(cells, minlength=len(A))


@pytest.mark.parametrize(
    ("settings", "strength"), [([], 0), (["optimizer: lbfgs"], 0), (["penalty: l2(3)"], 3)]
)
@pytest.mark.parametrize("templates", SPECS)
def test_a_fit_is_the_optimum_over_all_the_cells(templates, settings, strength):
    records, counts = sample(2000)
    values = np.array(SPECS[templates], float)

    def loss(weights):
        logs = weights @ values - logsumexp(weights @ values)
        slope = values @ (counts.sum() * np.exp(logs) - counts) + 2 * strength * weights
        return strength * weights @ weights - counts @ logs, slope

    best = minimize(loss, np.zeros(len(values)), jac=True, method="BFGS")
    assert abs(loss(best.x)[1]).max() < 1e-2, "the reference has not converged"
    model = featurelang.train(f"model: joint\n{DOMAIN}\n{templates}", records, settings=settings)
    table = np.exp(best.x @ values - logsumexp(best.x @ values))
    assert model.distribution().probabilities == pytest.approx(table, rel=1e-4)
    assert model.summary.loss == pytest.approx(best.fun) and model.summary.converged
    assert model.trace[-1][1] == pytest.approx(best.fun)


@pytest.mark.parametrize("templates", ["a & b\nb\nreal(b)", "a\nb\na & real(b)\nb & k\nreal(k)"])
@pytest.mark.parametrize("seed", range(4))
def test_rounding_in_example_weights_does_not_lead_overlapping_templates_astray(templates, seed):
    records, rng = sample(5000)[0], np.random.default_rng(seed)
    for record, weight in zip(records, rng.choice([1, 2.5, 1e-3, 100], 5000).tolist(), strict=True):
        record["w"] = weight
    model = featurelang.train(f"model: joint\nweight: w\n{templates}", records)
    rows = model.expectations(records)
    assert [row.expected for row in rows] == pytest.approx([row.observed for row in rows], rel=1e-7)
    assert max(map(abs, model.weights().values())) < 10


def test_the_tilt_that_rounding_gives_a_flat_direction_is_no_gain():
    values, targets = csr_array(np.eye(2)), np.array([0.25, 0.75 + 2**-50])
    objective = JointObjective(values, np.zeros(2), targets, 1.0)
    near, far = (objective.probabilities(np.log([1, 3]) + step)[1] for step in (0, 2.0**40))
    assert near == pytest.approx(-targets @ np.log(targets)) and far > near


def test_l2_is_scaled_by_a_template_s_own_values():
    records, spec = sample(50)[0], f"model: joint\n{DOMAIN}\nreal(b) & a\nreal(b) & k & e"
    scaled, plain = (
        featurelang.train(spec, records, settings=f"penalty: {x}") for x in ("l2", "l2(4.6666667)")
    )
    assert scaled.summary.loss == pytest.approx(plain.summary.loss)


def test_empty_cells_of_one_margin_reach_the_others():
    records = [dict(zip("xyz", own, strict=True)) for own in ("aaa", "aab", "aba", "bba", "ccc")]
    with pytest.warns(featurelang.FeaturelangWarning, match="22 cells"):
        model = featurelang.train("model: joint\nx & y\ny & z", records)
    found = {row["x"] + row["y"] + row["z"]: row["p"] for row in model.table() if row["p"]}
    assert found == pytest.approx(dict.fromkeys(["aaa", "aab", "aba", "bba", "ccc"], 0.2))


def test_cells_where_no_feature_fires_can_be_empty():
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        model = featurelang.train(
            "model: joint\ndomain: y in {a, b, c}\ny=a\ny=b", [{"y": y} for y in "abbb"]
        )
    assert [row["p"] for row in model.table()] == pytest.approx([0.25, 0.75, 0], abs=0, rel=1e-6)


def test_ctrl_c_in_proportional_fitting_keeps_the_model(monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr("featurelang_estimators.joint.margin_problem.progress", interrupt)
    with pytest.raises(Interrupted) as caught:
        featurelang.train("model: joint\na & b\nb & k\nk & a", sample(500)[0])
    model = caught.value.model
    assert model.summary.iterations == 1 and not model.summary.converged
    assert model.evaluate(sample(500)[0]).log_loss == pytest.approx(model.summary.loss / 500)
