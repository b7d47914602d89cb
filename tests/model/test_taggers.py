"""Sequence models against enumeration of every labelling, scored by the names of their weights."""

import math
import random
from itertools import pairwise, product

import pandas as pd
import pytest

import featurelang
from featurelang.runtime import DataError, LimitError, SpecError

TAGS = ["Na", "Nb", "V"]
BASE = """
label: tag
optimizer: lbfgs(tolerance=1e-9)
penalty: l2(0.2)
word[-1..0]
real(size)
prefix(tag, 1) & word[1]
tag[-1]
tag[-1] & word
tag = tag[-1] & real(size)
"""
SPECS = {
    "crf": BASE + "model: crf",
    "memm": BASE + "model: maxent",
    "long history": BASE + "model: maxent(beam=9)\ntag[-2] & tag[-1]",
}


def sentences(count=40, seed=0, words="abc"):
    rng, made = random.Random(seed), []
    for _ in range(count):
        made.append([])
        for _ in range(rng.randint(1, 4)):
            word, before = rng.choice(words), made[-1][-1]["tag"] if made[-1] else None
            odds = [1 + 2 * (word == "a"), 1 + 3 * (before == "Na"), 1 + 2 * (word == "b")]
            made[-1].append({"word": word, "size": rng.uniform(-1, 2), "tag": rng.choices(TAGS, odds)[0]})
    return made


class Enumeration:
    def __init__(self, model, chain):
        self.weights, self.chain = model.weights(), chain

    def score(self, sentence, at, path):
        """Of the last label of `path` at this place."""
        words = ["START(1)", *(f'"{token["word"]}"' for token in sentence), "END(1)"]
        (before, word, after), size = words[at : at + 3], sentence[at]["size"]
        second, first, tag = ["START(2)", "START(1)", *path][-3:]
        values = {
            f"word[-1]={before} & tag={tag}": 1,
            f"word={word} & tag={tag}": 1,
            f"real(size) & tag={tag}": size,
            f'prefix(tag, 1)="{tag[0]}" & word[1]={after}': 1,
            f"tag[-1]={first} & tag={tag}": 1,
            f"tag[-1]={first} & word={word} & tag={tag}": 1,
            "tag=tag[-1] & real(size)": size * (tag == first),
            f"tag[-2]={second} & tag[-1]={first} & tag={tag}": 1,
        }
        return sum(self.weights.get(name, 0) * value for name, value in values.items())

    def paths(self, sentence, allowed=lambda path: True):
        """The probability of each allowed labelling, given that it is one of them."""
        masses = {}
        for path in filter(allowed, product(TAGS, repeat=len(sentence))):
            masses[path] = 1.0
            for at in range(len(path)):
                odds = {tag: math.exp(self.score(sentence, at, (*path[:at], tag))) for tag in TAGS}
                masses[path] *= odds[path[at]] / (1 if self.chain else sum(odds.values()))
        total = sum(masses.values())
        return {path: mass / total for path, mass in masses.items()}

    def log_likelihood(self, sentence):
        """A missing label is summed out."""
        tags = [token["tag"] for token in sentence]
        return math.log(sum(p for path, p in self.paths(sentence).items() if agrees(path, tags)))

    def loss(self, data):
        return 0.2 * sum(w * w for w in self.weights.values()) - sum(map(self.log_likelihood, data))


def agrees(path, fixed):
    return all(wanted in (None, tag) for tag, wanted in zip(path, fixed, strict=True))


@pytest.fixture(scope="module", params=SPECS)
def trained(request, tmp_path_factory):
    path = tmp_path_factory.mktemp("tagger") / "model"
    featurelang.train(SPECS[request.param], sentences()).save(path)
    model = featurelang.load(path)
    return model, Enumeration(model, request.param == "crf")


def assert_is_minimum(model, naive, data):
    loss = naive.loss(data)
    assert model.summary.loss == pytest.approx(loss, rel=1e-5)
    for name, step in product(random.Random(0).sample(sorted(naive.weights), 3), (-0.02, 0.02)):
        naive.weights[name] += step
        assert naive.loss(data) > loss
        naive.weights[name] -= step


def test_the_loss_is_that_of_the_weights_and_is_least(trained):
    assert_is_minimum(*trained, sentences())


@pytest.mark.parametrize("constrained", [False, True])
def test_decoding(trained, constrained):
    model, naive = trained
    rng, data = random.Random(2), sentences(12, seed=1, words="abcd")
    fixed = [[rng.choice([None, None, "Nb" if constrained else None]) for _ in own] for own in data]
    forbidden = [("Na", "Nb"), ("V", "V"), (None, "V"), ("Na", None)] if constrained else []
    options = {"fixed": fixed, "forbidden": forbidden} if constrained else {}
    answers = model.predict(data, **options), model.predict_proba(data, **options)
    for own, given, best, marginals, ranked in zip(
        data, fixed, *answers, model.best_paths(data, 3, **options), strict=True
    ):
        paths = naive.paths(
            own, lambda x, given=given: agrees(x, given) and not {*pairwise([None, *x, None])} & {*forbidden}
        )
        top = sorted(paths.values(), reverse=True)[:3]
        assert paths[tuple(best)] == pytest.approx(top[0], rel=1e-4)
        assert [x.probability for x in ranked] == pytest.approx(top, rel=1e-4)
        assert [paths[tuple(x.labels)] for x in ranked] == pytest.approx(top, rel=1e-4)
        for at, found in enumerate(marginals):
            expected = {tag: sum(p for path, p in paths.items() if path[at] == tag) for tag in TAGS}
            assert found == pytest.approx(expected, abs=1e-5)


def test_log_loss(trained):
    model, naive = trained
    data = sentences(10, seed=1, words="abcd")
    expected = -sum(map(naive.log_likelihood, data)) / sum(map(len, data))
    assert model.evaluate(data).log_loss == pytest.approx(expected, rel=1e-5)


def test_explanations_add_up_to_the_scores(trained):
    model, naive = trained
    for sentence in sentences(6, seed=3):
        path, paths = model.predict(sentence), naive.paths(sentence)
        for at, why in enumerate(model.explain(sentence)):
            score, rival = (naive.score(sentence, at, (*path[:at], tag)) for tag in (path[at], why.rival))
            assert why.label == path[at]
            own = [reason for reason in why.reasons if not reason.feature.startswith("next: ")]
            assert sum(reason.score for reason in own) == pytest.approx(score, abs=1e-5)
            assert sum(reason.margin for reason in own) == pytest.approx(score - rival, abs=1e-5)
            odds = math.log(paths[tuple(path)] / paths[(*path[:at], why.rival, *path[at + 1 :])])
            assert sum(reason.margin for reason in why.reasons) == pytest.approx(odds, abs=1e-5)
            assert any(reason.feature.startswith("tag[-1]=") for reason in why.reasons)


def partly_labelled():
    rng = random.Random(4)
    return [[x | {"tag": None} if rng.random() < 0.3 else x for x in own] for own in sentences()]


@pytest.mark.filterwarnings("ignore:.*no label")
def test_a_crf_sums_out_missing_labels_and_a_memm_refuses_them():
    model = featurelang.train(SPECS["crf"], partly_labelled())
    assert_is_minimum(model, Enumeration(model, True), partly_labelled())
    with pytest.raises(DataError, match="true history"):
        featurelang.train(SPECS["memm"], partly_labelled())


@pytest.mark.parametrize("name", ["crf", "memm"])
def test_a_weight_counts_a_sequence_that_many_times(name):
    data = sentences()
    weighted = [[token | {"w": number % 2 + 1} for token in own] for number, own in enumerate(data)]
    loss = featurelang.train(SPECS[name] + "\nweight: w", weighted).summary.loss
    assert loss == pytest.approx(featurelang.train(SPECS[name], data + data[1::2]).summary.loss, rel=1e-5)


def test_a_warm_start_takes_new_labels_and_features(tmp_path):
    first = featurelang.train(SPECS["crf"], sentences())
    first.save(tmp_path / "first")
    assert featurelang.train(SPECS["crf"], sentences(), start=first).summary.iterations <= 5
    spec, more = SPECS["crf"] + "\nword[2]", [*sentences(), [{"word": "new", "size": 1, "tag": "A"}]]
    cold, warm = (featurelang.train(spec, more, start=start) for start in (None, tmp_path / "first"))
    assert warm.labels == ["A", *TAGS]
    assert warm.summary.loss == pytest.approx(cold.summary.loss, rel=1e-5)


def encoded(spans, scheme):
    """`spans` are (type, length), and a type of None is outside."""
    tags, previous = [], None
    for kind, length in spans:
        marks = {
            "BIO": "BBII",
            "IOB1": "BBII" if kind == previous else "IIII",
            "IOBES": "SBIE",
            "BILOU": "UBIL",
        }
        alone, first, inside, last = marks[scheme]
        letters = alone if length == 1 else first + inside * (length - 2) + last
        tags += [f"{letter}-{kind}" if kind else "O" for letter in letters]
        previous = kind
    return tags


@pytest.mark.parametrize("estimator", ["crf", "maxent"])
@pytest.mark.parametrize("scheme", ["BIO", "IOB1", "IOBES", "BILOU"])
def test_span_labels_are_always_a_valid_sequence(scheme, estimator):
    rng = random.Random(5)
    spans = [[(rng.choice([None, "P", "L"]), rng.randint(1, 3)) for _ in range(3)] for _ in range(60)]
    data = [[(tag, tag) for tag in encoded(own, scheme)] for own in spans]
    # Each word is its tag, so a model left to itself would copy whatever it is given.
    model = featurelang.train(
        f"label: tag\nmodel: {estimator}\npenalty: l2(0.01)\nword[-1..0]\ntag[-1]", data
    )
    noise = [rng.choices(model.labels, k=rng.randint(1, 6)) for _ in range(100)]
    for tags, found in zip(model.predict(noise), model.spans(noise), strict=True):
        pieces, end = [], 0
        for span in found:
            pieces += [(None, 1)] * (span.start - end) + [(span.type, span.end - span.start)]
            end = span.end
        assert tags == encoded(pieces + [(None, 1)] * (len(tags) - end), scheme)
    assert model.evaluate(data).f1 == 1


@pytest.mark.parametrize("template", ["word", "word[-1..0]"])
def test_a_crf_without_transitions_still_tags_valid_sequences(template):
    model = featurelang.train(
        f"label: tag\nmodel: crf\n{template}", [[("a", "B-x"), ("b", "I-x"), ("c", "O")]] * 9
    )
    assert model.predict(["a", "b", "c"]) == ["B-x", "I-x", "O"]
    assert model.predict(["c", "b"]) in (["B-x", "I-x"], ["O", "O"], ["O", "B-x"])


def test_a_dictionary_limits_frequent_words_to_their_tags(tmp_path):
    data = [[("the", "D"), ("cat", "N")]] * 20 + [[("run", "V")]] * 3 + [[("rare", "V")]] * 2
    featurelang.train("label: tag\nmodel: maxent(dictionary=word, dictionary_cutoff=3)\ntag[-1]", data).save(
        tmp_path / "model"
    )
    model = featurelang.load(tmp_path / "model")
    assert model.predict([["the", "run"], ["the", "rare"], ["the", "new"]]) == [
        ["D", "V"],
        ["D", "N"],
        ["D", "N"],
    ]
    assert model.predict(["the", "run"], fixed=[None, "N"]) == ["D", "N"]


def test_sequences_come_in_many_shapes(tmp_path):
    data, spec = sentences(), "label: tag\nmodel: crf\nword[-1..0]\ntag[-1]\n"
    model = featurelang.train(spec, data)
    frame = pd.DataFrame([token | {"id": number} for number, own in enumerate(data) for token in own])
    frame.to_csv(tmp_path / "train.csv", index=False)
    pairs = [[(token["word"], token["tag"]) for token in own] for own in data]
    text = "\n".join("".join(f"{word} {tag}\n" for word, tag in own) for own in pairs)
    by_id = "data: csv(by=id)"
    for setting, given in [
        ("", pairs),
        (by_id, frame),
        (by_id, tmp_path / "train.csv"),
        ("data: columns(word, tag)", text),
    ]:
        twin = featurelang.train(spec + setting, given)
        assert twin.weights() == pytest.approx(model.weights())
        assert twin.predict(given) == model.predict(data)
    words = [word for word, _ in pairs[0]]
    assert model.predict([words, [], words]) == [model.predict(words), [], model.predict(words)]


@pytest.mark.parametrize(
    ("spec", "data", "error", "words"),
    [
        ("model: crf\nword\ntag[-1]", pd.DataFrame(sentences()[1]), SpecError, "no sequences"),
        ("model: crf\nword", pd.DataFrame({"word": ["a", "b"], "tag": ["x", "y"]}), SpecError, "has none"),
        ("model: crf\nword\ntag[-1]", [[], []], DataError, "no examples"),
        ("model: crf\ntag[-2]", sentences(), SpecError, "only the label at offset -1"),
        ("tag[-1000000]", sentences(), LimitError, "limit of 100 labels"),
        ("window(word & size, 1)", sentences(), SpecError, "concat"),
        ("tag[1]", sentences(), SpecError, "later example"),
        ("data: columns(word, pos, tag)\nword", "a b x\nc\n", DataError, ":2"),
    ],
)
def test_mistakes_are_explained(spec, data, error, words):
    with pytest.raises(error, match=words):
        featurelang.train("label: tag\n" + spec, data)


def test_impossible_constraints_are_explained(trained):
    model, sentence = trained[0], [{"word": "a", "size": 1}] * 2
    for options in (
        {"fixed": ["V"]},
        {"fixed": ["V", "new"]},
        {"fixed": ["V", "V"], "forbidden": [("V", "V")]},
    ):
        with pytest.raises(DataError):
            model.predict(sentence, **options)
