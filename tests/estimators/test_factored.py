"""The class-factored language model, against its definition worked out one word at a time."""

import math
import random
from collections import Counter, defaultdict
from copy import deepcopy
from itertools import chain
from pathlib import Path

import numpy as np
import pytest

import featurelang
from featurelang.model.evaluation import explaining
from featurelang.runtime import FeaturelangError, LimitError, SpecError
from featurelang_estimators.factored import model as fitted
from featurelang_estimators.ngram import model as counted
from featurelang_readers.text import running_text

WORDS = [f"w{number}" for number in range(14)]
RICH = """data: tokens
label: {0}
model: loglinear(classes=3, cache=9, cutoff=2, passes=2)
bias
{0}[-2..-1]
{0}[-2] & {0}[-1]
classes({0}, 4)[-2] & suffix({0}[-1], 1)
real(length({0}[-1]))
bag({0}[-1], {0}[-3])
{0} = {0}[-2]
"""


def lines(count, seed=0):
    rng = random.Random(seed)
    return [" ".join(rng.choices(WORDS, range(14, 0, -1), k=rng.randint(1, 7))) for _ in range(count)]


@pytest.fixture(scope="module", params=["word", "lower(word)"])
def model(request):
    return deepcopy(deepcopy(featurelang.train(RICH.format(request.param), [*lines(80), "W1 once"])))


def following(model, history):
    return dict(model.next_words(history, 100))


def test_every_history_sums_to_one(model):
    for line in [*lines(20, seed=1), "new W2 new"]:
        for end in range(len(words := line.split()) + 1):
            probabilities = following(model, words[:end])
            assert set(probabilities) == {*WORDS, "</s>", "<unk>"} | ({"W1"} & set(model.labels))
            assert min(probabilities.values()) > 0
            assert sum(probabilities.values()) == pytest.approx(1, abs=1e-5)
    for line in model.predict_proba(lines(20, seed=1)):  # These histories reach across lines.
        assert [sum(row.values()) for row in line] == pytest.approx([1] * len(line), abs=1e-5)


def test_scores_follow_the_chain_rule(model):
    words = ["w1", "w2", "w1", "<unk>", "w1", "</s>"]
    expected = sum(math.log(following(model, words[:at])[word]) for at, word in enumerate(words))
    assert model.score_sentence("w1 w2 w1 new w1") == pytest.approx(expected, rel=1e-5)
    scores = model.evaluate(["w1 w2 w1 new w1"])
    assert (scores.examples, scores.unknown) == (6, 1)
    assert scores.perplexity == pytest.approx(math.exp(-expected / 6), rel=1e-5)


def test_training_is_adagrad_on_the_two_softmaxes(monkeypatch):
    monkeypatch.setattr(fitted, "_TOPICAL_SHARE", 0.08)
    spec = "data: tokens\nmodel: loglinear(classes=3, cache=5, step=0.3)\nbias\nword[-1]\nword = word[-2]"
    text = lines(30)
    model = featurelang.train(spec, [*text[:11], "", *text[11:]])
    sizes = model.predictor.state()["class_sizes"].tolist()
    class_of = dict(zip(model.labels, np.repeat(range(3), sizes).tolist(), strict=True))
    events = []
    for document in (text[:11], text[11:]):
        stream = []
        for words in (line.split() for line in document):
            for at, word in enumerate([*words, "</s>"]):
                events.append((word, [None, None, *words][at : at + 2], stream[:-6:-1]))
                stream.append(word)
    counts = Counter(word for word, _, _ in events)

    def features(label, before, recent):
        """Those that exist from the start, and those that do once their label has come."""
        as_label = class_of.get if (is_class := label in range(3)) else str
        repeats = [("copy", is_class)] if before[0] and as_label(before[0]) == label else []
        counted = [not is_class or counts[word] < 0.08 * len(events) for word in recent]
        if backs := [at + 1 for at, word in enumerate(recent) if counted[at] and as_label(word) == label]:
            row = label if is_class else -counts[label].bit_length()
            repeats.append((row, backs[0].bit_length(), min(len(backs), 3)))
        return repeats, [("bias", label), ("after", before[1], label)]

    def probabilities(word, before, recent):
        for true, labels in (
            (class_of[word], range(3)),
            (word, [x for x in class_of if class_of[x] == class_of[word]]),
        ):
            powers = {
                x: math.exp(sum(weights[f] for own in features(x, before, recent) for f in own))
                for x in labels
            }
            yield true, {x: power / sum(powers.values()) for x, power in powers.items()}

    weights, squares, loss = defaultdict(float), defaultdict(float), 0.0
    for word, before, recent in map(events.__getitem__, np.random.default_rng(0).permutation(len(events))):
        for true, found in probabilities(word, before, recent):
            loss -= math.log(found[true])
            for label, probability in found.items():
                repeats, pairs = features(label, before, recent)
                for feature in repeats + [x for x in pairs if label == true or squares[x]]:
                    squares[feature] += (gradient := probability - (label == true)) ** 2
                    weights[feature] -= 0.3 * gradient / math.sqrt(squares[feature] + 0.25)
    assert model.summary.loss == pytest.approx(loss, rel=1e-4)
    total = sum(math.log(found[true]) for event in events for true, found in probabilities(*event))
    logs = model.score([*text[:11], "", *text[11:]])
    assert sum(logs) - logs[11] == pytest.approx(total, rel=1e-4)


def test_the_cache_spans_lines_and_chunks_but_not_documents(model, tmp_path, monkeypatch):
    first, second = lines(6, seed=2), lines(6, seed=3)
    apart = model.score(first) + model.score(second)
    assert model.score(first + second)[6] != pytest.approx(apart[6])
    monkeypatch.setattr(running_text, "chunk_size", lambda request: 8)
    for name, text in {"both": [*first, " ", *second], "first": first, "second": second}.items():
        (tmp_path / name).write_text("\n".join(text))
    for data in (tmp_path / "both", [tmp_path / "first", tmp_path / "second"]):
        logs = [x for part in model.scored_lines(data) for x in part.log_probs if x is not None]
        assert logs == pytest.approx(apart)
        scores = model.evaluate(data)
        assert scores.log_loss * scores.examples == pytest.approx(-sum(apart))


def test_a_cache_learns_that_documents_keep_to_their_words():
    def documents(count, seed):
        rng = random.Random(seed)
        topics = (rng.sample(WORDS, 2) for _ in range(count))
        return "\n".join("".join(f"{rng.choice(words)}\n" for _ in range(12)) for words in topics)

    spec = "data: tokens\nmodel: loglinear(classes=1)\nword[-1]"
    plain, cached = (
        featurelang.train(x, documents(100, 0)).evaluate(documents(20, 1)).perplexity
        for x in (spec, spec.replace("=1", "=1, cache=20"))
    )
    assert cached < 0.8 * 14**0.5 < 0.82 * plain  # Alone, a line is one of 14 words, and an end.


def test_explanations_add_up_to_the_odds(model, monkeypatch):
    monkeypatch.setattr(explaining, "_ROWS_AT_ONCE", 2)
    words = ["w3", "w1", "w3", "new", "w1"]
    for at, why in enumerate(model.explain([" ".join(words)])):
        odds = following(model, words[:at])
        margin = math.log(odds[why.label] / odds[why.rival])
        assert sum(reason.margin for reason in why.reasons) == pytest.approx(margin, abs=1e-4)
        assert (why.probability, why.rival_probability) == pytest.approx(
            (max(odds.values()), odds[why.rival])
        )
    assert at == 4


def test_predictions_and_errors_are_those_of_the_probabilities(model, monkeypatch):
    monkeypatch.setattr(fitted, "_CELLS_AT_ONCE", 40)
    text = lines(5, seed=4)
    best = [[max(row, key=row.get) for row in line] for line in model.predict_proba(text)]
    assert model.predict(text) == best
    pairs = zip(" ".join(text).split(), chain(*best), strict=True)
    assert [(x.true, x.label) for x in model.explain(text, errors=True)] == [x for x in pairs if x[0] != x[1]]


@pytest.mark.parametrize("statements", ["model: ngram", "model: loglinear\nbias"])
def test_models_of_words_refuse_constraints_and_too_many_probabilities(statements, monkeypatch):
    model = featurelang.train(f"data: tokens\n{statements}", ["a b"])
    with pytest.raises(FeaturelangError, match="takes no fixed labels"):
        model.predict(["a b"], forbidden=[("a", "b")])
    monkeypatch.setattr(counted, "_MOST_PROBABILITIES", 7)
    with pytest.raises(LimitError, match="2 tokens by 4 words"):
        model.predict_proba(["a b"])
    assert len(model.predict(["a b"])[0]) == 2


def test_every_weight_has_a_name_of_its_own(model):
    assert len(model.weights()) == len(model.predictor.weights) == model.summary.features
    assert featurelang.check(model.spec, [*lines(80), "W1 once"]).features == model.summary.features


def test_samples_follow_the_model(model):
    samples = model.sample(300, seed=1, most_tokens=1)
    assert samples.count("w0") / 300 == pytest.approx(following(model, "")["w0"], abs=0.07)


@pytest.mark.parametrize(
    ("option", "words", "unknown"),
    [("vocabulary=2", {"b", "d"}, 3), ('vocabulary="words.txt"', {"a", "b", "never"}, 2)],
)
def test_a_fixed_vocabulary_is_that_of_an_ngram_model(tmp_path, option, words, unknown):
    text, spec = ["d b <unk> a b", "<unk> <unk> c b a d"], tmp_path / "spec.fl"
    for statements in (f"model: ngram({option})", f"model: loglinear({option})\nbias\nword[-1]"):
        (tmp_path / "words.txt").write_text("a\nb\nnever\n")
        spec.write_text(f"data: tokens\n{statements}")
        featurelang.train(spec, text).save(tmp_path / "model.flm")
        (tmp_path / "words.txt").unlink()
        model = featurelang.load(tmp_path / "model.flm")
        probabilities, scores = following(model, "c b"), model.evaluate(["a b c d never"])
        assert set(probabilities) == {*words, "</s>", "<unk>"}
        assert min(probabilities.values()) > 0
        assert sum(probabilities.values()) == pytest.approx(1, abs=1e-5)
        assert (scores.examples, scores.unknown) == (6, unknown)


@pytest.mark.parametrize("text", ["a", "a a a\n<unk>"])
def test_the_least_text_gives_a_model(text):
    model = featurelang.train("data: tokens\nmodel: loglinear(cache=3)\nbias\nword = word[-1]", text)
    assert sum(following(model, "a b").values()) == pytest.approx(1)


@pytest.mark.parametrize(
    ("statements", "message"),
    [
        ("suffix(word, 1) & word[-1]", "only as in word=word"),
        ("position(from_end=true)", "whole line"),
        ("window(word, 2)[-1]", "cannot be read inside window"),
        ("word = word[-1]", "no template tells"),
        ('label: concat(word, "s")\nbias', "leave a label as it is"),
        ("bag(word[-1], chars(word[-2]))", "not a bag"),
        ("penalty: l2(1)\nbias", "would ignore"),
    ],
)
def test_what_it_cannot_fit_is_refused(statements, message):
    with pytest.raises(SpecError, match=message):
        featurelang.train(f"data: tokens\nmodel: loglinear\n{statements}", lines(5))


def test_maxent_learns_classes_of_its_text_too():
    model = deepcopy(featurelang.train("data: tokens\nbias\nclasses(word, 3)[-1]", lines(20)))
    assert sum(following(model, "w1").values()) == pytest.approx(1)


@pytest.mark.parametrize("name", ["loglinear", "cache"])
def test_the_examples_train_and_compare(name):
    folder = Path(__file__).parents[2] / "examples/language_model"
    model = featurelang.train(folder / f"{name}.fl", folder / "train.txt")
    assert model.evaluate(folder / "test.txt").perplexity < len(model.labels) / 2
    dev = folder / "test.txt"
    assert featurelang.compare(folder / f"{name}.fl", folder / "train.txt", dev=dev, tries=["word[-4]"])
