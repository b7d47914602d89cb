import math

import pytest

import featurelang

TEXT = "abab\nabba\nBaa\nb\naab\n"
TEMPLATES = "bias\n{0}[-1]\n{0}[-2] & {0}[-1]\n{0} = {0}[-2]\ncapitalized({0}[-1])"


@pytest.fixture(scope="module", params=["char", "lower(char)"])
def model(request, tmp_path_factory):
    path = tmp_path_factory.mktemp("text") / "model"
    spec = f"data: characters\nlabel: {request.param}\n" + TEMPLATES.format(request.param)
    featurelang.train(spec.replace("capitalized(lower(char)[-1])", ""), TEXT).save(path)
    return featurelang.load(path)


def following(model, history):
    return dict(model.next_words(history, 100))


@pytest.mark.parametrize("history", ["", "a", "bb", "z", "aBz"])
def test_the_next_event_is_a_distribution(model, history):
    probabilities = following(model, history)
    assert {"a", "b", "</s>", "<unk>"} <= set(probabilities)
    assert min(probabilities.values()) > 0
    assert sum(probabilities.values()) == pytest.approx(1)


def test_scores_follow_the_chain_rule(model):
    lines = ["abb", "a", "bza"]
    expected = [
        sum(math.log(following(model, line[:at])[x]) for at, x in enumerate([*line, "</s>"]) if x != "z")
        + (math.log(following(model, "b")["<unk>"]) if "z" in line else 0)
        for line in lines
    ]
    assert model.score("\n".join(lines)) == pytest.approx(expected, rel=1e-5)
    scores = model.evaluate("\n".join(lines))
    assert (scores.examples, scores.unknown) == (10, 1)
    assert scores.perplexity == pytest.approx(math.exp(-sum(expected) / 10), rel=1e-5)


def test_the_loss_counts_every_token_and_end(model):
    penalty = sum(weight**2 for weight in model.weights().values())
    assert model.summary.loss == pytest.approx(penalty - sum(model.score(TEXT)), rel=1e-4)


def test_samples_follow_the_model(model):
    lines = model.sample(200, seed=1, most_tokens=1)
    assert lines[:5] == model.sample(5, seed=1, most_tokens=1)
    assert lines.count("a") / 200 == pytest.approx(following(model, "")["a"], abs=0.1)


def test_names_parse_back(model):
    for name in model.weights():
        assert len(model.recipe.spec.expressions(name)) == 1


def test_explanations_read_the_true_history(model):
    for at, why in enumerate(model.explain("zab")):
        odds = following(model, "zab"[:at])
        margin = math.log(odds[why.label] / odds[why.rival])
        assert sum(reason.margin for reason in why.reasons) == pytest.approx(margin, abs=1e-4)


@pytest.mark.parametrize("constraint", [{"fixed": [["b", None]]}, {"forbidden": [("a", "b")]}])
def test_constraints_are_refused(model, constraint):
    with pytest.raises(featurelang.FeaturelangError, match="takes no fixed labels or forbidden pairs"):
        model.predict([["a", "b"]], **constraint)
