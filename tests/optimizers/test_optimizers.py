import math
import string
import warnings

import numpy as np
import pytest

import featurelang
from featurelang import FeaturelangWarning
from featurelang.runtime import DataError, SpecError

OPTIMIZERS = ["lbfgs", "gis", "iis", "gradient", "sgd"]
WORDS = ["dans", "en", "à", "au-cours-de", "pendant"]
# Ten examples, of which the first feature has three and the second five.
TEN = [{"y": y} for y, count in zip(WORDS, [1, 2, 3, 2, 2], strict=True) for _ in range(count)]
TWO_FEATURES = "label: y\ny in {dans, en}\ny in {en, à}\n"
NAMES = ['y in {"dans", "en"}', 'y in {"en", "à"}']


def two_weights(model, penalty, optimizer):
    found = featurelang.train(
        f"{TWO_FEATURES}model: {model}\npenalty: {penalty}\noptimizer: {optimizer}", TEN
    )
    assert found.weights().keys() <= set(NAMES)
    return [found.weights().get(name, 0.0) for name in NAMES]


@pytest.mark.parametrize(
    ("model", "optimizer", "error"), [("joint", "lbfgs", 1e-6), ("maxent", "lbfgs(tolerance=0)", 2e-5)]
)
@pytest.mark.parametrize(
    ("penalty", "weights"),
    [
        ("none", [-0.524869, 0.487528]),
        ("l2(1)", [-0.252937, 0.247717]),
        ("gaussian(0.5)", [-0.252937, 0.247717]),
        ("l1(0.5)", [-0.255265, 0.246238]),
        ("laplace(2)", [-0.255265, 0.246238]),
        ("relaxed(0.5)", [-0.255265, 0.246238]),
        ("l1(1)", [0, 0]),
        ("exponential(0.5)", [0, 0.204794]),
    ],
)
def test_the_optimum_under_each_penalty(model, optimizer, error, penalty, weights):
    assert two_weights(model, penalty, optimizer) == pytest.approx(weights, abs=error)


@pytest.mark.parametrize("optimizer", OPTIMIZERS)
def test_every_optimizer_finds_the_gaussian_optimum(optimizer):
    assert two_weights("joint", "l2(1)", optimizer) == pytest.approx([-0.252937, 0.247717], abs=1e-6)


@pytest.mark.parametrize(("model", "error"), [("joint", 1e-6), ("maxent", 2e-4)])
@pytest.mark.parametrize(
    ("optimizer", "penalty", "step"),
    [
        ("gis", "none", [-0.143841, 0.111572]),
        ("gis", "l2(1)", [-0.108822, 0.092683]),
        ("iis", "none", [-0.194950, 0.146964]),
        ("iis", "l2(1)", [-0.135616, 0.115975]),
        ("gradient", "none", [-0.504326, 0.504326]),
        ("gradient", "l2(1)", [-0.250262, 0.250262]),
    ],
)
def test_the_first_step(model, error, optimizer, penalty, step):
    with pytest.warns(FeaturelangWarning, match="without converging"):
        found = two_weights(model, penalty, f"{optimizer}(iterations=1, tolerance=0)")
    assert found == pytest.approx(step, abs=error)


@pytest.mark.parametrize(
    ("letters", "weights", "probability", "loss"),
    [
        ("uv", [1.424110, -1.424110], 0.945227, 6.985369),
        (string.ascii_lowercase, [4.719086, -0.161566], 0.818497, 32.710743),
    ],
)
def test_q_then_u(letters, weights, probability, loss):
    spec = (
        f"model: joint\ndomain: x in {{q}} & y in {{{', '.join(letters)}}}\nlabel: y\nx=q & y=u\nx=q & y=v\n"
    )
    data = [{"x": "q", "y": "u"}] * 52
    model = featurelang.train(spec + "penalty: l2(1)", data)
    assert list(model.predictor.weights) == pytest.approx(weights, abs=1e-6)
    assert model.predict_proba({"x": "q"})["u"] == pytest.approx(probability, abs=1e-6)
    assert model.summary.loss == pytest.approx(loss, abs=1e-6)
    # Where no feature fires, an example adds a constant to a conditional model's loss.
    others = [{"x": "other", "y": letter} for letter in letters]
    model = featurelang.train("label: y\nx=q & y=u\nx=q & y=v\noptimizer: lbfgs(tolerance=0)", data + others)
    assert list(model.predictor.weights) == pytest.approx(weights, abs=1e-4)
    assert model.summary.loss - len(letters) * math.log(len(letters)) == pytest.approx(loss, abs=1e-4)


def records(count=400, labels=3, seed=0):
    rng = np.random.default_rng(seed)
    y = rng.integers(labels, size=count)
    return [
        {
            "y": f"y{label}",
            "a": f"a{(label + rng.choice(5, p=[0.4, 0.2, 0.2, 0.1, 0.1])) % 5}",
            "bag": [f"w{word}" for word in rng.integers(label, 12, size=rng.integers(0, 6))],
            "size": f"{rng.gamma(1 + label):.3f}",
        }
        for label in y
    ]


@pytest.mark.parametrize("optimizer", OPTIMIZERS[1:])
@pytest.mark.parametrize(
    "templates", ["a\nbag", "bias\nreal(size)\ncount(bag)", "model: maxent(pairs=seen)\nbag & a"]
)
def test_optimizers_agree(optimizer, templates):
    spec, data = f"label: y\npenalty: l2(0.5)\n{templates}\n", records()
    best = featurelang.train(spec + "optimizer: lbfgs(tolerance=1e-7)", data).summary.loss
    model = featurelang.train(spec + f"optimizer: {optimizer}", data)
    assert model.summary.converged
    assert model.summary.loss == pytest.approx(best, rel=1e-2 if optimizer == "sgd" else 1e-3)
    seconds, losses = np.array(model.trace).T
    assert len(losses) == model.summary.iterations and losses[-1] == model.summary.loss
    assert (np.diff(seconds) >= 0).all() and (np.diff(losses) <= 1e-5 * best).all()


@pytest.mark.parametrize(
    ("options", "share"), [("seed=1", 5e-3), ("tolerance=1e-4", 1e-4), ("tolerance=0", 1e-5)]
)
def test_sgd_on_many_batches_ends_within_its_tolerance(options, share):
    from sklearn.linear_model import LogisticRegression

    rng = np.random.default_rng(0)
    codes = rng.zipf(1.5, (4000, 2)) % 200 + [0, 200]
    labels = rng.normal(size=400)[codes].sum(axis=1) > rng.logistic(size=4000)
    values = np.eye(400)[codes].sum(axis=1)
    weights = (
        LogisticRegression(C=1, fit_intercept=False, tol=1e-9, solver="newton-cg")
        .fit(values, labels)
        .coef_[0]
    )
    best = np.logaddexp(0, np.where(labels, -1, 1) * (values @ weights)).sum() + weights @ weights / 2
    data = [{"a": a, "b": b, "y": y} for (a, b), y in zip(codes.tolist(), labels.tolist(), strict=True)]
    model = featurelang.train(f"label: y\na\nb\npenalty: l2(1)\noptimizer: sgd({options})", data)
    assert model.summary.converged and model.summary.loss == pytest.approx(best, rel=share)
    assert len(model.trace) < model.summary.iterations
    with pytest.warns(FeaturelangWarning, match="after 33 iterations without converging"):
        featurelang.train("label: y\na\nb\noptimizer: sgd(iterations=33, tolerance=0)", data)


def test_ctrl_c_within_a_round_of_sgd_keeps_its_sweeps(monkeypatch):
    def interrupt(_, done, __):
        if done == 20:
            raise KeyboardInterrupt

    data = [{"a": str(row % 50), "y": str(row % 5 == 0 or row % 7 == 0)} for row in range(4000)]
    spec = "label: y\na\noptimizer: sgd"
    best = featurelang.train(spec, data).summary.loss
    monkeypatch.setattr("featurelang_optimizers.stochastic.progress", interrupt)
    with pytest.raises(featurelang.Interrupted) as caught:
        featurelang.train(spec, data)
    model = caught.value.model
    assert model.summary.loss == pytest.approx(best, rel=0.05)
    assert model.evaluate(data).log_loss * len(data) < model.summary.loss


def test_an_iis_step_on_counts_solves_its_equation():
    from scipy.optimize import brentq

    data = records(60, labels=2)
    with pytest.warns(FeaturelangWarning, match="without converging"):
        model = featurelang.train("label: y\ncount(bag)\npenalty: l2(1)\noptimizer: iis(iterations=1)", data)
    sums = np.array([len(x["bag"]) for x in data])
    for word in ("w3", "w7"):
        values = np.array([x["bag"].count(word) for x in data])
        observed = values @ [x["y"] == "y0" for x in data]
        root = brentq(lambda d, v=values, o=observed: v @ np.exp(sums * d) / 2 + 2 * d - o, -5, 5)
        assert model.weights().get(f'count(bag="{word}") & y=y0', 0) == pytest.approx(root, abs=1e-5)


@pytest.mark.parametrize("optimizer", ["gis", "iis"])
def test_scaling_refuses_negative_values(optimizer):
    data = [{"y": "a", "n": "1"}, {"y": "b", "n": "-2"}]
    with pytest.raises(DataError, match=r"(?s)2: real\(n\) has a negative value.*lbfgs"):
        featurelang.train(f"label: y\nbias\nreal(n)\noptimizer: {optimizer}", data)


@pytest.mark.parametrize("optimizer", ["gis(iterations=0)", "sgd(seed=-1)", "gradient(tolerance=2)"])
def test_bad_options(optimizer):
    with pytest.raises(SpecError, match="must be"):
        featurelang.check(f"label: y\nbias\noptimizer: {optimizer}")


def unpenalised(spec, data):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        model = featurelang.train(f"label: y\npenalty: none\n{spec}", data)
    named = model.summary.details.get("infinite", [])
    said = [str(one.message) for one in caught if "infinity" in str(one.message)]
    assert len(said) == bool(named) and all(name in said[0] for name in named[:3])
    assert np.isfinite(list(model.weights().values())).all()
    return model, set(named)


def rows(text):
    return [dict(zip("xy", pair.split(":"), strict=True)) for pair in text.split()]


@pytest.mark.parametrize("optimizer", OPTIMIZERS)
def test_infinite_weights_are_named(optimizer):
    model, named = unpenalised(
        f"x\noptimizer: {optimizer}(iterations=500)", rows("q:u " * 52 + "t:u t:v t:v")
    )
    assert named == {'x="q" & y=u', 'x="q" & y=v'}
    assert model.predict_proba({"x": "q"})["u"] > 0.999
    assert model.predict_proba({"x": "t"})["u"] == pytest.approx(1 / 3, abs=0.03)


@pytest.mark.parametrize(
    ("templates", "data", "expected"),
    [
        ("x", "a:u a:v b:u b:v b:v", set()),
        ("y=u\nreal(x) & y=u", "1:u 2:v 3:u 4:v", set()),
        ("real(x) & y=u", "1:u -2:u 3:u -1:v 1:v", set()),
        ("y=u\nreal(x) & y=u", "1:u 2:u 3:v 4:v", {"y=u", "real(x) & y=u"}),
        ("y=u\nreal(x) & y=u", "1:u 2:u 2:v 4:v", {"y=u", "real(x) & y=u"}),
        ("y=u\nx=a & y=u", "a:u a:v b:u", {"y=u", 'x="a" & y=u'}),
    ],
)
def test_weights_that_only_run_away_together(templates, data, expected):
    assert unpenalised(templates, rows(data))[1] == expected


def test_transitions_that_never_occur_are_infinite():
    data = [rows("a:u a:v"), rows("a:v a:u"), rows("a:v a:v"), rows("a:v"), rows("a:u")]
    assert unpenalised("model: crf\ny[-1]", data)[1] == {"y[-1]=u & y=u"}


def test_a_large_separable_problem():
    points = np.random.default_rng(0).normal(size=(20_000, 2))
    points = points[np.abs(points[:, 0] - points[:, 1]) > 0.2]
    data = [{"p": f"{p:.3f}", "q": f"{q:.3f}", "y": "uv"[int(p > q)]} for p, q in points]
    assert len(unpenalised("real(p)\nreal(q)\nbias", data)[1]) >= 4


def test_l1_agrees_with_scikit_learn():
    linear_model = pytest.importorskip("sklearn.linear_model")
    data, c = records(labels=2), 2.0
    values = np.array([[f"w{n}" in x["bag"] for n in range(12)] + [float(x["size"]), 1] for x in data])
    signs = np.array([1 if x["y"] == "y1" else -1 for x in data])
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # Its releases differ on which of these options names the penalty.
        peer = linear_model.LogisticRegression(
            penalty="l1", l1_ratio=1, C=1 / c, solver="liblinear", fit_intercept=False, tol=1e-8
        )
        weights = peer.fit(values, signs).coef_[0]
    loss = np.logaddexp(0, -signs * (values @ weights)).sum() + c * np.abs(weights).sum()
    model = featurelang.train(f"label: y\nbag & y=y1\nreal(size) & y=y1\ny=y1\npenalty: l1({c})", data)
    assert model.summary.loss == pytest.approx(loss, rel=1e-3)
    assert len(model.weights()) < 14


@pytest.mark.parametrize("optimizer", OPTIMIZERS)
def test_attachment(corpora, optimizer):
    spec = "data: columns(_, verb, noun, prep, object, site)\nlabel: site\nverb\nnoun\nprep\nobject\n"
    model = featurelang.train(f"{spec}optimizer: {optimizer}", corpora / "ppattach/training")
    assert model.summary.loss == pytest.approx(6398.86, rel=1e-2 if optimizer == "sgd" else 1e-3)


@pytest.mark.filterwarnings("ignore::featurelang.FeaturelangWarning")
@pytest.mark.parametrize("optimizer", ["gis", "iis"])
def test_scaling_does_not_stop_in_a_flat_valley(optimizer):
    # With b and d nearly the same, the falls first seem to die out 0.24% above the optimum.
    rng = np.random.default_rng(45)
    a, b, other = rng.integers(4, size=(3, 600))
    d = np.where(rng.random(600) < 0.97, b, other)
    y = (a + b * (rng.random(600) < 0.7) + (rng.random(600) < 0.2)) % 2
    rows = np.array([a, b, d, rng.exponential(2, 600), y], object).T
    data = [dict(zip("abdxy", map(str, row), strict=True)) for row in rows]
    spec = "label: y\npenalty: none\nbias\na\nb\nd\nreal(x)\n"
    best = featurelang.train(spec + "optimizer: lbfgs(tolerance=0)", data).summary.loss
    found = featurelang.train(spec + f"optimizer: {optimizer}", data).summary
    assert found.converged and found.loss <= 1.001 * best
