import itertools
import math
import warnings
from dataclasses import replace

import numpy as np
import pytest

import featurelang
from featurelang.model import Corpus, Recipe
from featurelang.model.file.container import write_state
from featurelang.runtime import DataError, FeaturelangError, LimitError, ModelFileError, SpecError

OPTIMIZERS = ["lbfgs", "gis", "iis", "gradient", "sgd"]
FIVE = "model: joint\ndomain: y in {dans, en, à, au-cours-de, pendant}\n"
SEVEN = ["dans", "en", "à", "sur", "au-cours-de", "pendant", "selon"]
FOURTEEN = f"model: joint\ndomain: x in {{in, on}} & y in {{{', '.join(SEVEN)}}}\nA := y in {{en, à}}\n"
COUNTS = {"in": [4, 10, 15, 0, 8, 3, 0], "on": [6, 25, 10, 15, 0, 0, 4]}
PAIRS = [
    {"x": x, "y": y} for x, own in COUNTS.items() for y, n in zip(SEVEN, own, strict=True) for _ in range(n)
]
ABC = "model: joint\ndomain: y in {a, b, c}\n"


def cells(model):
    return [row["p"] for row in model.table()]


def close(expected):
    return pytest.approx(expected, abs=1e-6)


def test_one_marginal():
    model = featurelang.train("model: joint\ndomain: x in {a, b} & y in {0, 1}\nP(y=0) = 0.6")
    assert cells(model) == close([0.3, 0.2, 0.3, 0.2])
    assert list(model.weights().values()) == close([0.405465])
    assert model.entropy() == close(1.366159)


@pytest.mark.parametrize("optimizer", OPTIMIZERS)
@pytest.mark.parametrize(
    ("constraints", "table", "entropy"),
    [
        ("", [0.2] * 5, 1.609438),
        ("P(y in {dans, en}) = 0.3", [0.15, 0.15, *[0.233333] * 3], 1.587837),
        (
            "P(y in {dans, en}) = 0.3\nP(y in {en, à}) = 0.5",
            [0.114143, 0.9 - math.sqrt(0.51), 0.314143, 0.192929, 0.192929],
            1.559132,
        ),
    ],
)
def test_translations_of_in(optimizer, constraints, table, entropy):
    model = featurelang.train(f"{FIVE}{constraints}\noptimizer: {optimizer}")
    assert cells(model) == close(table)
    assert model.entropy() == close(entropy)


@pytest.mark.parametrize("optimizer", OPTIMIZERS)
@pytest.mark.parametrize(
    ("targets", "expected", "entropy"),
    [
        ([0.6], [0.15, 0.04, 0.15, 0.04], 2.425822),
        ([0.6, 0.4], [0.2, 0.04, 0.1, 0.04], 2.391843),
        ([0.6, 0.4, 0.5], [0.2, 0.02, 0.1, 0.06], 2.339518),
        ([0.6, 0.25, 0.4], [0.125, 0.03, 0.175, 0.05], 2.404816),
    ],
)
def test_translations_of_two_words(optimizer, targets, expected, entropy):
    lines = [f"P({test}) = {p}" for test, p in zip(["A", "A & x=in", "x=in"], targets, strict=False)]
    model = featurelang.train(FOURTEEN + "\n".join(lines), settings=f"optimizer: {optimizer}")
    assert cells(model) == close([expected[2 * x + (y not in ("en", "à"))] for x in (0, 1) for y in SEVEN])
    assert model.entropy() == close(entropy)


def test_templates_on_data_match_the_data_s_own_constraints():
    model = featurelang.train(FOURTEEN + "A\nA & x=in\nx=in", PAIRS)
    assert model.entropy() == close(2.404816)
    assert model.probability("x=on & y=en") == close(0.175)
    assert model.summary.loss == pytest.approx(100 * model.entropy())
    assert model.evaluate(PAIRS, by="x").log_loss == close(2.404816)


@pytest.mark.parametrize("optimizer", OPTIMIZERS)
@pytest.mark.parametrize("spec", [FOURTEEN + "x & y", "model: joint\nx & y", "model: joint\nlabel: y\nx"])
def test_a_weight_for_each_cell_gives_the_counts(spec, optimizer):
    with pytest.warns(featurelang.FeaturelangWarning, match="run to infinity"):
        model = featurelang.train(spec, PAIRS, settings=f"optimizer: {optimizer}")
    for row in model.table():
        count = COUNTS[row["x"]][SEVEN.index(row["y"])]
        assert row["p"] == (close(count / 100) if count else 0)
    assert model.entropy() == close(2.109796) and model.summary.converged
    assert model.summary.details["zero_cells"] == model.summary.details["infinite_weights"] == 4


@pytest.mark.parametrize(
    ("constraints", "table"),
    [
        ("P(y=a) = 0", [0, 0.5, 0.5]),
        ("P(y=a) = 1", [1, 0, 0]),
        ("P(y=a) = 0.3\nP(y=b) = 0.7", [0.3, 0.7, 0]),
        ("P(y in {a, b}) = 0.4\nP(y=a) = 0.4", [0.4, 0, 0.6]),
        ("P(y=a) = 1e-10", [1e-10, 0.5, 0.5]),
    ],
)
def test_zero_cells_are_exact(constraints, table):
    found = cells(featurelang.train(ABC + constraints))
    assert found == pytest.approx(table, rel=1e-6, abs=0)


@pytest.mark.parametrize("digits", range(7, 15))
def test_decimals_that_nearly_force_a_zero(digits):
    model = featurelang.train(f"{ABC}P(y=a) = 0.3\nP(y=b) = {0.7 - 10.0**-digits:.15f}")
    assert cells(model) == close([0.3, 0.7, 0])


@pytest.mark.parametrize("digits", range(7, 15))
def test_decimals_that_nearly_agree_are_met_or_refused(digits):
    try:
        model = featurelang.train(f"{ABC}P(y=a) = 0.3\nP(y=b) = {0.7 + 10.0**-digits:.15f}")
    except SpecError as error:
        assert digits < 11 and "contradict" in str(error)
    else:
        assert cells(model) == close([0.3, 0.7, 0])


def test_zeros_that_no_marginal_shows():
    # With two opposite corners of a cube empty, its two-way marginals allow no other table.
    corners = list(itertools.product("01", repeat=3))[1:-1]
    data = [dict(zip("xyz", corner, strict=True)) for corner in corners]
    with pytest.warns(featurelang.FeaturelangWarning, match="2 cells"):
        model = featurelang.train("model: joint\nx & y\ny & z\nx & z", data)
    assert cells(model) == pytest.approx([0, *[1 / 6] * 6, 0], rel=1e-6, abs=0)


def test_a_contradiction_names_a_minimal_set():
    lines = [
        "P(y=dans) = 0.1",
        "P(y=en) = 0.4",
        "P(y=pendant) = 0.05",
        "P(y=à) = 0.3",
        "P(y in {en, à}) = 0.6",
    ]
    with pytest.raises(SpecError, match="contradict") as caught:
        featurelang.train(FIVE + "\n".join(lines))
    assert caught.value.message.split("\n  ")[1:] == [f"line {n + 3}: {lines[n]}" for n in (1, 3, 4)]


def test_a_mean_outside_the_domain():
    with pytest.raises(SpecError, match=r"<spec>:4: no distribution"):
        featurelang.train("model: joint\ndomain: n in {1, 2, 3}\nP(n=1) = 0.2\nE(n) = 3.5")


def test_boxes_soften_a_contradiction_if_they_overlap():
    spec = ABC + "P(y=a) = 0.1\nP(y=a) = 0.2\n"
    assert featurelang.train(spec + "penalty: relaxed(0.06)").probability("y=a") == close(0.16)
    with pytest.raises(SpecError, match="contradict"):
        featurelang.train(spec + "penalty: relaxed(0.04)")


def test_a_die_with_a_given_mean_is_geometric():
    p = np.array(cells(featurelang.train("model: joint\ndomain: n in {1, 2, 3, 4, 5, 6}\nE(n) = 4.5")))
    assert p @ np.arange(1, 7) == close(4.5)
    assert p[1:] / p[:-1] == close(np.full(5, p[1] / p[0]))


def test_means_over_many_cells():
    values = ", ".join(map(str, range(120)))
    model = featurelang.train(
        f"model: joint\ndomain: x in {{{values}}} & y in {{{values}}}\nE(x) = 9\nE(y) = 70"
    )
    means = [sum(int(value) * p for value, p in own.items()) for own in model.marginals().values()]
    assert means == pytest.approx([9, 70], rel=1e-6)


def test_too_large_a_domain_is_refused_with_its_size():
    domain = " & ".join(f"f{n} in {{0, 1, 2, 3, 4, 5, 6, 7, 8, 9}}" for n in range(9))
    with pytest.raises(LimitError, match="1,000,000,000 cells"):
        featurelang.check(f"model: joint\ndomain: {domain}")
    with pytest.raises(LimitError, match="8,000,000 cells"):
        featurelang.train("model: joint\nx\ny\nz", [dict.fromkeys("xyz", f"v{n}") for n in range(200)])


def test_queries():
    model = featurelang.train(FOURTEEN + "P(A) = 0.6\nP(A & x=in) = 0.4")
    assert model.probability("y=en", given="x=in") == close(0.2 / 0.6)
    assert model.probability("(y=en | x=in)") == close(0.7)
    assert model.marginals()["x"] == close({"in": 0.6, "on": 0.4})
    assert model.distribution("A").query("x") == close({"in": 2 / 3, "on": 1 / 3})
    assert model.entropy(given="x=in & A") == close(math.log(2))
    for mistake, cause in [("y=en | x=in", "given"), ("y", "test"), ("y=enn", "domain"), ("z=1", "z")]:
        with pytest.raises(FeaturelangError, match=cause):
            model.probability(mistake)
    with pytest.raises(FeaturelangError, match="probability 0"):
        model.table(given="x=in & x=on")
    with pytest.raises(FeaturelangError, match="no label"):
        model.predict({"x": "in", "y": "en"})


def random_records(count=300):
    rng = np.random.default_rng(0)
    y = rng.integers(3, size=count)
    columns = {
        "y": y,
        "a": (y + rng.choice(4, count, p=[0.5, 0.2, 0.2, 0.1])) % 4,
        "b": rng.integers(2, size=count),
    }
    return [{name: f"v{own[row]}" for name, own in columns.items()} for row in range(count)]


def test_with_a_label_and_one_field_a_template_it_is_naive_bayes():
    data = random_records()
    model = featurelang.train("model: joint\nlabel: y\na\nb", data)

    def posterior(record, fields):
        scores = {}
        for label in model.labels:
            own = [x for x in data if x["y"] == label]
            scores[label] = len(own) * math.prod(np.mean([x[f] == record[f] for x in own]) for f in fields)
        return {label: score / sum(scores.values()) for label, score in scores.items()}

    for record in data[:10]:
        assert model.predict_proba(record) == close(posterior(record, "ab"))
        assert model.predict_proba(record | {"b": "new"}) == close(posterior(record, "a"))
    assert model.evaluate(data).log_loss == close(
        -np.mean([np.log(posterior(x, "ab")[x["y"]]) for x in data])
    )
    assert model.predict(data[:2], fixed=["v2", None]) == ["v2", model.predict(data[1])]


def test_example_weights_count_as_repeats():
    rows = [{"x": "in", "y": y, "n": str(n)} for y, n in zip(SEVEN, [1, 2, 3, 4, 5, 6, 7], strict=True)]
    model = featurelang.train("model: joint\nweight: n\ny", rows)
    assert model.marginals() == {"y": close({row["y"]: int(row["n"]) / 28 for row in rows})}


def test_sets_are_learnt_from_the_data_not_the_cells():
    model = featurelang.train(FOURTEEN + "frequency(y) > 20", PAIRS)
    assert model.probability("y=en") == close(0.3)


@pytest.mark.parametrize(
    ("spec", "data", "error", "cause"),
    [
        (ABC + "y", [{"y": "a"}, {"y": "d"}], DataError, "2: y is .d., which is not in the domain"),
        ("model: joint\nx\ny", [{"x": "a", "y": "a"}, {"x": "a"}], DataError, "y is missing"),
        ("model: joint\ny", [{"y": ["a", "b"]}], DataError, "list"),
        (ABC + "y", None, DataError, "need training data"),
        (ABC + "P(y=a) = 0.5", [{"y": "a"}], DataError, "ignore the data"),
        (ABC + "y\nP(y=a) = 0.5", None, SpecError, "not both"),
        (ABC + "select: cutoff", None, SpecError, "ignored"),
        ("model: joint\nP(y=a) = 0.5", None, SpecError, "no domain"),
        ("model: joint\ny[-1]", None, SpecError, "independent"),
        ("model: joint\ndomain: n in {-1, 1}\nE(n) = 0.5\noptimizer: iis", None, DataError, "negative"),
    ],
)
def test_mistakes(spec, data, error, cause):
    with pytest.raises(error, match=cause):
        featurelang.train(spec, data)


def test_a_selector_sees_the_data_and_the_cells():
    seen = {}

    class Spy:
        def select(self, candidates, refit):
            assert refit.examples.table.size == 14 and candidates.examples.table.size == len(PAIRS)
            assert not len(refit(candidates.keep(np.zeros(len(candidates.features), bool))))
            refit(candidates)
            events = refit.events()
            seen.update(counts=events.observed.tolist(), probabilities=events.probabilities.tolist())
            return candidates

    corpus = Corpus.read(Recipe.of(FOURTEEN + "A"), PAIRS)
    corpus.recipe.estimator.fit(replace(corpus.task, plan=replace(corpus.task.plan, selector=Spy())))
    assert seen["counts"] == COUNTS["in"] + COUNTS["on"]
    assert seen["probabilities"][:3] == close([0.04, 0.15, 0.15])


def test_a_cutoff_counts_in_the_data():
    model = featurelang.train(FOURTEEN + "x & y\nselect: cutoff(15)", PAIRS)
    assert set(model.weights()) == {'x="in" & y="à"', 'x="on" & y="en"', 'x="on" & y="sur"'}
    assert model.probability("x=in & y=sur") == close(0.45 / 11)


@pytest.mark.parametrize(
    ("spec", "data"),
    [(FOURTEEN + "label: y\nP(A & x=in) = 0.4", None), (FOURTEEN + "label: y\nx\npenalty: l2(1)", PAIRS)],
)
def test_saving_and_warm_starts(tmp_path, spec, data):
    model = featurelang.train(spec, data)
    model.save(tmp_path / "m.flm")
    loaded = featurelang.load(tmp_path / "m.flm")
    assert (loaded.table(), loaded.weights()) == (model.table(), model.weights())
    assert loaded.predict_proba({"x": "in"}) == model.predict_proba({"x": "in"})
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        warm = featurelang.train(spec, data, start=loaded, settings="optimizer: gis(iterations=1)")
    assert cells(warm) == close(cells(model))


@pytest.mark.parametrize(
    "damage",
    [
        {"probabilities": np.full(3, 0.5)},
        {"probabilities": np.array([np.nan, 0.5, 0.5])},
        {"probabilities": np.full(4, 0.25)},
        {"weights": np.zeros(2)},
        {"domain": [["y", ["a", "a", "b"]]]},
    ],
)
def test_a_damaged_file_is_refused(tmp_path, damage):
    state = featurelang.train(ABC + "P(y=a) = 0.5").state()
    with (tmp_path / "m.flm").open("wb") as file:
        write_state({**state, "predictor": state["predictor"] | damage}, file)
    with pytest.raises(ModelFileError):
        featurelang.load(tmp_path / "m.flm")


WEATHER = [
    {"sky": sky, "wind": wind, "rain": rain}
    for (sky, wind, rain), count in zip(
        itertools.product("gb", "ew", "ny"), (1, 4, 2, 3, 6, 1, 3, 2), strict=True
    )
    for _ in range(count)
]


@pytest.mark.parametrize(
    ("spec", "data"),
    [
        ("sky\nwind", WEATHER),
        ("domain: sky in {g, b} & rain in {n, y}\nP(sky=g & rain=y) = 0.4\nP(rain=y) = 0.5", None),
    ],
)
def test_the_margins_of_an_explanation_add_up_to_the_log_odds(spec, data):
    model = featurelang.train(f"model: joint\nlabel: rain\n{spec}", data)
    for why in model.explain(WEATHER):
        odds = np.log(why.probability / why.rival_probability)
        assert sum(reason.margin for reason in why.reasons) == pytest.approx(odds)


def test_an_explanation_averages_over_a_missing_field():
    model = featurelang.train("model: joint\nlabel: rain\nsky\nwind", WEATHER)
    (why,) = model.explain([{"sky": "g", "wind": None}])
    expected = model.weights()['wind="e" & rain=y'] * model.probability("wind=e", given="sky=g & rain=y")
    assert {reason.feature: reason.score for reason in why.reasons}['wind="e"'] == pytest.approx(expected)


@pytest.mark.parametrize("name", ["joint", "knn(k=20)"])
def test_labels_are_ranked_by_their_probability(name):
    model = featurelang.train(f"model: {name}\nlabel: rain\nsky\nwind", WEATHER)
    for ranked, own in zip(model.best_paths(WEATHER, 2), model.predict_proba(WEATHER), strict=True):
        assert [path.labels[0] for path in ranked] == sorted(own, key=own.get, reverse=True)
        assert [path.probability for path in ranked] == pytest.approx(sorted(own.values())[::-1], abs=1e-6)


@pytest.mark.parametrize("job", [featurelang.check, featurelang.train])
def test_bare_constraints_refuse_data(job):
    with pytest.raises(DataError, match="would ignore the data"):
        job(ABC + "P(y=a) = 0.5", [{"y": "a"}, {"y": "b"}])
