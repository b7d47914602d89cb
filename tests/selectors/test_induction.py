"""`select: gain`, from a spec and data to a model."""

import warnings
from itertools import combinations, product

import numpy as np
import pytest
from scipy.optimize import minimize_scalar

import featurelang
from featurelang import testing
from featurelang.extract.discover import conjoining
from featurelang.runtime import DataError, FeaturelangError, SpecError
from featurelang.sparse.decoding import posteriors as events
from featurelang_selectors import rounds, search
from featurelang_selectors.gain import Gain
from induction_cases import records, sequences, with_selector

EXACT = "\noptimizer: lbfgs(tolerance=1e-9)\n"
PLAIN = "label: y\na\nb\nd\n"
TAGGER = "label: y\nw\nk\ny[-1]\n"
LABELS = ["B-k", "I-k", "O"]


def parts_of(name):
    return frozenset(name.split(" & "))


@pytest.mark.parametrize(("penalty", "c1", "c2"), [("l2(0.5)", 0, 0.5), ("l1(0.7) + l2(0.1)", 0.7, 0.1)])
def test_each_round_adds_what_brute_force_would(penalty, c1, c2):
    data = records()
    counts, truth = np.array([float(x["n"]) for x in data]), [LABELS.index(x["y"]) for x in data]
    atoms = {f'{f}="{x[f]}"': np.array([one[f] == x[f] for one in data], float) for f in "abd" for x in data}
    atoms["real(x)"] = np.array([float(one["x"]) for one in data])
    tests = [frozenset(own) for size in (1, 2, 3) for own in combinations(atoms, size)]
    columns = {
        test | {f"y={label}"}: np.outer(np.prod([atoms[x] for x in test], axis=0), np.eye(3)[number])
        for test, (number, label) in product(tests, enumerate(LABELS))
    }

    def loss(scores, a=0.0):
        fit = counts @ (np.logaddexp.reduce(scores, axis=1) - scores[np.arange(len(data)), truth])
        return fit + c1 * abs(a) + c2 * a * a

    active = {}
    for budget in range(1, 9):
        scores = sum((columns[key] * weight for key, weight in active.items()), np.zeros((len(data), 3)))
        gains = {
            key: loss(scores)
            - minimize_scalar(lambda a, s=scores, v=values: loss(s + a * v, a), bounds=(-9, 9)).fun
            for key, values in columns.items()
            if key not in active and values.any() and (len(key) == 2 or any(key - {x} in active for x in key))
        }
        spec = f"{PLAIN}real(x)\nweight: n\npenalty: {penalty}\nselect: gain({budget}, batch=1){EXACT}"
        found = {parts_of(one.feature): one for one in featurelang.train(spec, data).induction().features()}
        (new,) = found.keys() - active.keys()
        assert new == max(gains, key=gains.get)
        assert found[new].gain == pytest.approx(gains[new], rel=2e-3)
        active = {key: one.weight for key, one in found.items()}
    assert any(len(key) > 2 and "real(x)" in key for key in active)


def test_a_joint_model_starts_with_the_closed_form():
    data = [
        {"y": y}
        for y, n in zip(["dans", "en", "à", "sur", "pendant"], [1, 2, 3, 2, 2], strict=True)
        for _ in range(n)
    ]
    (found,) = (
        featurelang.train("model: joint\ny in {dans, en}\nselect: gain(1)", data).induction().features()
    )
    assert (found.weight, found.gain / 10) == pytest.approx((-0.441833, 0.021601), abs=1e-6)


SPECS = {
    "classifier": (PLAIN, records),
    "values": (PLAIN + "bias\nreal(x)\nweight: n", records),
    "bags": ("label: y\nW := words(text)\ncount(W)\nlength(W)\nchars(a)\nb", records),
    "labels": ("label: y\nS := {a where y=O}\nprefix(y, 1) & b\nd & y!=O\na in S\na & b\nb & d", records),
    "l1": (PLAIN + "penalty: l1(0.5)", records),
    "memm": (TAGGER + "y[-2]\ny=y[-1]\nw=lower(y)", sequences),
    "crf": (TAGGER + "model: crf\nw[1]", sequences),
    "crf without history": ("label: y\nmodel: crf\nw[-1..1]", sequences),
    "joint": ("model: joint\na\nb\ny\nd\npenalty: l2(0.1)", records),
    "joint with a label": ("model: joint\nlabel: y\na\nb\nreal(n)\npenalty: l2", records),
}


@pytest.mark.parametrize("name", SPECS)
def test_the_induced_spec_and_the_saved_model_are_the_same_model(name, tmp_path):
    spec, data = SPECS[name][0] + EXACT, SPECS[name][1]()
    model = featurelang.train(spec + "select: gain(25, batch=4)", data)
    assert 15 <= len(model.weights()) <= 25
    assert any(template.new for template in model.induction().templates())
    model.save(tmp_path / "model.flm")
    loaded = featurelang.load(tmp_path / "model.flm")
    assert loaded.induction().features() == model.induction().features()
    loaded.induction().save_spec(tmp_path / "induced.fl")
    again = featurelang.train(tmp_path / "induced.fl", data)
    assert again.summary.features == len(model.weights())
    assert again.summary.loss == pytest.approx(model.summary.loss, rel=1e-5)
    for other in (loaded, again):
        assert other.evaluate(data).log_loss == pytest.approx(model.evaluate(data).log_loss, rel=1e-3)
    assert {parts_of(key): x for key, x in again.weights().items()} == pytest.approx(
        {parts_of(key): x for key, x in model.weights().items()}, abs=0.02
    )


@pytest.mark.parametrize("estimator", ["maxent", "crf"])
def test_history_is_conjoined_where_it_pays(estimator):
    model = featurelang.train(f"{TAGGER}model: {estimator}\nselect: gain(30)", sequences(400))
    best = next(one for one in model.induction().templates() if one.new)
    assert best.template == "w & y[-1]"
    assert model.predict([[{"w": w, "k": "u"} for w in ("a", "flip", "stay", "flip")]]) == [list("ABBA")]


def test_a_crf_learns_from_partly_labelled_sequences():
    data = [[x | {"y": None} if i % 2 else x for i, x in enumerate(one)] for one in sequences(200)]
    with pytest.warns(featurelang.FeaturelangWarning, match="no label"):
        model = featurelang.train(TAGGER + "model: crf\nselect: gain(10)", data)
    assert model.predict([[{"w": "b", "k": "u"}], [{"w": "a", "k": "u"}]]) == [["B"], ["A"]]


def test_a_language_model():
    text = ["a b c", "b b a", "c b b"] * 20
    spec = "data: tokens\nword[-2..-1]\n"
    induced, plain = (featurelang.train(spec + more, text) for more in ("select: gain(40)", ""))
    assert induced.evaluate(text).perplexity < plain.evaluate(text).perplexity


def test_an_example_weight_is_a_number_of_copies():
    data, spec = records(), PLAIN + "select: gain(12, batch=1)" + EXACT
    weighted = featurelang.train(spec + "weight: n", data)
    copied = featurelang.train(spec, [one for one in data for _ in range(int(one["n"]))])
    assert weighted.weights() == pytest.approx(copied.weights(), abs=0.01)


def test_a_batch_leaves_out_near_duplicates():
    data = [
        one | {"twin": one["a"] if i % 40 else "q", "copy": one["a"]} for i, one in enumerate(records(600))
    ]
    model = featurelang.train(PLAIN + "twin\ncopy\nselect: gain(8, batch=8, order=1)", data)
    names = [name.replace("twin", "a").replace("copy", "a") for name in model.weights()]
    assert len(set(names)) == len(names) >= 6


def test_the_stops():
    data = records(400)
    by_threshold = featurelang.train(PLAIN + "select: gain(threshold=3)", data)
    assert by_threshold.summary.details["stopped_by"] == "the threshold"
    assert min(one.gain for one in by_threshold.induction().features()) >= 3

    noisy = PLAIN + "x\npenalty: l2(0.01)\nselect: gain(400, batch=5{})"
    whole, stopped = (featurelang.train(noisy.format(more), data) for more in ("", ", held_out=0.3"))
    assert (whole.summary.features, whole.summary.details["stopped_by"]) == (400, "the budget")
    assert stopped.summary.features < 100 and stopped.summary.details["stopped_by"] == "held-out loss"
    assert stopped.evaluate(records(seed=1)).log_loss < whole.evaluate(records(seed=1)).log_loss
    # The last fit is on all the data.
    again = featurelang.train(stopped.induction().spec(), data)
    assert again.summary.loss == pytest.approx(stopped.summary.loss, rel=5e-3)

    spent = featurelang.train("label: y\nb\nselect: gain", data)
    assert spent.summary.features <= 6 and spent.summary.details["stopped_by"] == "no further gain"


@pytest.mark.parametrize(
    ("spec", "data"),
    [(PLAIN, records()), (TAGGER + "model: crf", sequences()), ("model: joint\nlabel: y\na", records())],
)
def test_held_out_loss_is_that_of_a_model_trained_without_those_examples(spec, data):
    cut, spec = len(data) * 3 // 4, spec.replace("crf", "crf(pairs=all)") + EXACT
    kept = sum(len(one) if isinstance(one, list) else 1 for one in data[:cut])
    losses = []

    def select(candidates, refit):
        refit.hold_out(np.arange(candidates.examples.table.size) >= kept)
        refit(candidates)
        losses.append(refit.held_out_loss())
        return candidates

    fit, model = with_selector(spec, data, select), featurelang.train(spec, data[:cut])
    expected = model.evaluate(data[cut:]).log_loss
    if "joint" in spec:
        expected = -np.mean([np.log(model.probability(f'a={x["a"]} & y="{x["y"]}"')) for x in data[cut:]])
    assert losses == pytest.approx([expected], rel=1e-3)
    assert fit.loss == pytest.approx(featurelang.train(spec, data).summary.loss, rel=1e-5)


def test_threads_change_nothing():
    spec, data = TAGGER + "model: crf\nw[1]\nselect: gain(100)", sequences(100)
    found = [featurelang.train(spec, data, threads=n).induction().features() for n in (1, 3, 3)]
    assert found[0] == found[1] == found[2]


def test_ctrl_c_keeps_the_features_so_far():
    def select(candidates, refit):
        Gain(5).select(candidates, refit)
        raise KeyboardInterrupt

    fit = with_selector(PLAIN, records(), select)
    assert fit.interrupted and len(fit.predictor.weights) == len(fit.gains) == 5


def test_separable_data_without_a_penalty_gives_a_finite_model():
    data = [{"a": a, "b": b, "y": "on" if a + b == "pu" else "off"} for a in "pq" for b in "uv"] * 5
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", featurelang.FeaturelangWarning)
        model = featurelang.train("label: y\na\nb\npenalty: none\nselect: gain(10)", data)
    assert model.evaluate(data).accuracy == 1 and np.isfinite(list(model.weights().values())).all()


def test_a_conjunction_past_a_limit_is_not_offered(monkeypatch):
    def templates(spec, data):
        return {
            one.template for one in featurelang.train(spec + "select: gain(40)", data).induction().templates()
        }

    huge = [one | {"x": f"{one['x']}e9", "n": f"{one['n']}e10"} for one in records()]
    spec = "label: y\nreal(x)\nreal(n)\n"
    assert templates(spec, records()) - templates(spec, huge) == {"real(x) & real(n)"}
    spec = "label: y\nwords(text)\nchars(x)\n"
    assert len(templates(spec, records())) == 3
    monkeypatch.setattr(conjoining, "MOST_BAG_PAIRS", 1000)
    assert templates(spec, records()) == {"words(text)", "chars(x)"}


def test_sampling_and_rough_fits_lose_little(monkeypatch):
    spec, data = TAGGER + "model: crf\nw[-1]\nselect: gain(100, history=1)", sequences(1500, longest=8)
    exact = featurelang.train(spec, data)
    monkeypatch.setattr(events, "MOST_LISTED", 0)
    monkeypatch.setattr(events, "_FEWEST_SAMPLED", 0)
    monkeypatch.setattr(rounds, "_ROUGH_FROM", 0)
    quick = featurelang.train(spec, data)
    assert quick.weights() != exact.weights() and quick.summary.converged
    assert quick.summary.loss == pytest.approx(exact.summary.loss, rel=0.02)


def test_bounds_never_drop_one_of_the_best(monkeypatch):
    best, compared = search.Search.best, []

    def checked(self, count, floor, sizes, guesses):
        found, whole = (
            best(self, count, floor, sizes, [1e9, 20.0, *guesses]),
            best(self, 10_000, 1e-300, sizes),
        )
        compared.append(len(whole.merits) > 2 * count)
        assert all(np.array_equal(own, every[: len(own)]) for own, every in zip(found, whole, strict=True))
        return found

    monkeypatch.setattr(search.Search, "best", checked)
    featurelang.train(PLAIN + "real(x)\nwords(text)\nn\nselect: gain(30, batch=5)", records())
    assert sum(compared) >= 4


def test_the_contract_of_a_selector():
    testing.check_selector("gain(10)")


def test_mistakes():
    for options in ("0", "batch=0", "order=0", "threshold=-1", "held_out=1", "below=0", "history=2"):
        with pytest.raises(SpecError, match="must be"):
            featurelang.check(f"{PLAIN}select: gain({options})")
    with pytest.raises(SpecError, match="nothing to induce"):
        featurelang.train(PLAIN + "select: gain(threshold=1000)", records())
    with pytest.raises(DataError, match="too few"):
        featurelang.train(TAGGER + "select: gain(held_out=0.2)", [[x for one in sequences() for x in one]])
    with pytest.raises(FeaturelangError, match="not induced"):
        featurelang.train(PLAIN, records()).induction()


def test_prepositional_attachment(corpora):
    spec = "data: columns(_, verb, noun, prep, object, site)\nlabel: site\nverb\nnoun\nprep\nobject\n"
    model = featurelang.train(spec + "select: gain(5000)", corpora / "ppattach/training")
    assert model.summary.features <= 5000
    assert model.evaluate(corpora / "ppattach/test").accuracy >= 0.83


@pytest.mark.filterwarnings("ignore:(?s).*training never saw")
def test_chunking_from_its_atoms(corpora):
    spec = (
        "data: columns(word, pos, chunk)\nlabel: chunk\nmodel: crf\npenalty: l2(0.4)\nselect: gain(45000)\n"
    )
    model = featurelang.train(spec + "word[-2..2]\npos[-2..2]\nchunk[-1]", corpora / "conll2000/train.txt")
    assert model.summary.features <= 45_000
    assert model.evaluate(corpora / "conll2000/test.txt").f1 >= 0.935
