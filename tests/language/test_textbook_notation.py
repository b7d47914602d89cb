"""What a student copies from a textbook: it works, or its hint leads to what works."""

import math
import re

import numpy as np
import pytest
from scipy.optimize import minimize_scalar

import featurelang
from featurelang.runtime import SpecError

WORDS = "model: joint\ndomain: x in {in, on} & y in {dans, en, à}\n"
ROWS = [{"x": x, "y": y} for x, y in ["ap", "ap", "aq", "bq", "bq"]]


def joint(*constraints):
    return featurelang.train(WORDS + "\n".join(constraints))


def hint_for(spec, data=None):
    with pytest.raises(SpecError) as caught:
        featurelang.check(spec, data)
    return caught.value.hint


@pytest.mark.parametrize(
    ("typed", "test", "probability"),
    [
        ("p(y=en) = 0.6", "y=en", 0.6),
        ("P(y=en ∨ y=à) = 0.6", "y in {en, à}", 0.6),
        ("P(y=en∧x=in) = 0.6", "y=en & x=in", 0.6),
        ("P(¬y=en) = 0.6", "y=en", 0.4),
        ("P(y=dans) + P(y=en) = 0.3", "y in {dans, en}", 0.3),
        ("p(y=dans) + p(y=en, x=on) = 0.3", "y=dans ∨ y=en ∧ x=on", 0.3),
        ("P(y=en, x=in) = 0.3", "y=en & x=in", 0.3),
        ("P(y=en ∨ y=à, x=in) = 0.3", "y != dans & x=in", 0.3),
    ],
)
def test_a_constraint_in_the_textbooks_notation(typed, test, probability):
    found = [row["p"] for row in joint(typed).table()]
    assert found == pytest.approx([row["p"] for row in joint(f"P(({test})) = {probability}").table()])
    assert joint(typed).probability(test) == pytest.approx(probability)


def test_a_sum_counts_an_overlap_twice_and_is_saved(tmp_path):
    joint("P(y=en) + P(x=in) = 1.3").save(tmp_path / "sum.flm")
    model = featurelang.load(tmp_path / "sum.flm")
    assert model.probability("y=en") + model.probability("x=in") == pytest.approx(1.3)
    assert list(model.weights()) == ['y="en" + x="in"']


def test_the_expectation_of_an_indicator():
    model = featurelang.train("model: joint\ndomain: y in {0, 1, 2}\nf1 := y=0\nE(f1) = 0.6")
    assert model.marginals()["y"] == pytest.approx({"0": 0.6, "1": 0.2, "2": 0.2})


def test_a_definition_called_p_stays_a_definition():
    (found,) = featurelang.check("label: y\np(w) := length(w)\np(x) = 1").templates
    assert found.template == "length(x)=1"


def test_the_hint_for_or_leads_to_what_is_accepted():
    forms = re.findall(r"P\(.*?\)+", hint_for(WORDS + "P(y=en or y=à) = 0.5"))
    assert len(forms) == 2
    for form in forms:
        model = joint(form.replace("a", "y=en").replace("b", "y=à") + " = 0.5")
        assert model.probability("y=dans") == pytest.approx(0.5)
    with pytest.raises(SpecError, match="Write ∨"):
        model.probability("y=en or y=à")


@pytest.mark.parametrize(
    ("typed", "advice"),
    [
        ("model: memm", "model: maxent with a template that reads an earlier label"),
        ("model: loglinear\nx", "model: maxent"),
        ("model: mmi", "model: maxent"),
        ("model: naive_bayes\nsmoother: ele", "lidstone(0.5)"),
        ("uppercase(x)", "capitalized(x)"),
        ("model: naive_bayes\nsmoother: lidstone(lambda=0.5)", "lidstone(amount="),
        ("model: naive_bayes\nsmoother: absolute(delta=0.5)", "absolute(amount="),
        ("penalty: gaussian(sigma=2)", "square of sigma"),
        ("penalty: l2(λ=2)", "N·λ/2"),
    ],
)
def test_a_textbooks_name_gets_its_hint(typed, advice):
    assert advice in hint_for(f"label: y\n{typed}", ROWS)


def test_the_penalty_that_goes_with_a_mean_loss():
    strength = 0.3
    spec = f"label: y\nx=a & y=p\npenalty: l2({len(ROWS) * strength / 2})\noptimizer: lbfgs(tolerance=0)"

    def mean_loss(w):
        return (3 * np.logaddexp(w, 0) - 2 * w + 2 * math.log(2)) / len(ROWS) + strength / 2 * w**2

    (weight,) = featurelang.train(spec, ROWS).weights().values()
    assert weight == pytest.approx(minimize_scalar(mean_loss).x, abs=1e-3)


def test_conditional_entropy_and_mutual_information():
    model = joint("P(x=in, y=en) = 0.4", "P(x=on, y=à) = 0.3")
    cells, x, y = model.table(), *model.marginals().values()
    conditional = -sum(c["p"] * math.log(c["p"] / x[c["x"]]) for c in cells)
    mutual = sum(c["p"] * math.log(c["p"] / x[c["x"]] / y[c["y"]]) for c in cells)
    assert model.conditional_entropy("y", "x") == pytest.approx(conditional)
    assert model.mutual_information("x", "y") == pytest.approx(mutual)
    assert model.mutual_information("x & y", "x & y") == pytest.approx(model.entropy())
    assert model.conditional_entropy("y=en", "y") == pytest.approx(0)
    assert model.mutual_information("x", "y", given="x=in") == pytest.approx(0)


def test_commas_in_a_query_are_those_of_a_constraint():
    model = joint("P(x=in, y=en) = 0.4", "P(y=en ∨ y=à, x=on) = 0.3")
    assert model.probability("x=in, y=en") == pytest.approx(0.4, abs=1e-4)
    assert model.probability("y=en ∨ y=à, x=on") == pytest.approx(0.3, abs=1e-4)
    assert model.probability('y in {en, à}, x ~ "^o|,"') == pytest.approx(0.3, abs=1e-4)
    assert model.probability("y=en", given="x=on, y=en") == 1
    assert model.distribution().query("x, y") == model.distribution().query("x & y")
    for wrong in ("x=in,", "x=in, y", "y=en | x=in, x=on", "x=in)"):
        with pytest.raises(featurelang.FeaturelangError):
            model.probability(wrong)


def test_a_constraint_that_forces_an_infinite_weight_says_so():
    with pytest.warns(featurelang.FeaturelangWarning, match='run to infinity:\n +y="en"\n'):
        model = joint("a := y=en", "E(a) = 1", "P(x=in) = 0.3")
    assert model.summary.details["infinite"] == ['y="en"']
    assert "infinite" not in joint("P(y=en) = 1", "penalty: l2(1)").summary.details
