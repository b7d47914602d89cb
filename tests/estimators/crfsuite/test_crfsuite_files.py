"""CRFsuite's model files, read and written, against python-crfsuite."""

import random

import numpy as np
import pycrfsuite
import pytest

import featurelang
from featurelang import FeaturelangError, FeaturelangWarning
from featurelang.runtime import ModelFileError
from featurelang_estimators.crfsuite.cqdb import names_table
from featurelang_estimators.crfsuite.layout import CrfsuiteFile

SPEC = "data: crfsuite\nmodel: crf\npenalty: l2(0.1)\nattribute\n"
TRANSITIONS = "label[-1] & label[-1] != START(1)\n"
WORDS = ["é" * size + "x" * (size % 2) for size in range(30)] + ["東京", "a b", "a:b"]


def sample(seed, labels=("N", "V", "é:"), count=40):
    chance, sequences = random.Random(seed), []
    for _ in range(count):
        words = chance.choices(range(len(WORDS)), k=chance.randint(1, 6))
        tags = [labels[(word + (chance.random() < 0.2)) % len(labels)] for word in words]
        for at, tag in enumerate(tags):
            if tag == "I-X" and (not at or tags[at - 1] == "O"):
                tags[at] = "B-X"
        tokens = [{"w": WORDS[word], "n": chance.uniform(-1, 2), "odd": word % 2 == 1} for word in words]
        sequences.append(list(zip(tokens, tags, strict=True)))
    return sequences


NEW = [[token | {"unseen": 1} for token, _ in pairs] for pairs in sample(1)]


def trained_by_crfsuite(path, algorithm="lbfgs", **options):
    trainer = pycrfsuite.Trainer(algorithm, options, verbose=False)
    for pairs in sample(0):
        trainer.append(*zip(*pairs, strict=True))
    trainer.train(str(path))
    return path


def assert_same_answers(model, path, marked=lambda tokens: tokens):
    theirs = pycrfsuite.Tagger()
    theirs.open(str(path))
    for tokens, labels, marginals in zip(NEW, model.predict(NEW), model.predict_proba(NEW), strict=True):
        best = theirs.tag(marked(tokens))
        assert labels == best or theirs.probability(labels) == pytest.approx(theirs.probability(best), 1e-6)
        for at, found in enumerate(marginals):
            assert found == pytest.approx({x: theirs.marginal(x, at) for x in theirs.labels()}, abs=1e-4)


@pytest.mark.parametrize(
    "options", [{}, {"c1": 1.5}, {"c1": 1e4}, {"algorithm": "pa"}, {"feature.possible_states": True}]
)
def test_an_imported_model_gives_crfsuites_answers(tmp_path, options):
    path = trained_by_crfsuite(tmp_path / "any.name", **options)
    model = featurelang.load(path)
    assert_same_answers(model, path)
    model.save(tmp_path / "ours.flm")
    featurelang.load(tmp_path / "ours.flm").export(tmp_path / "again.crfsuite")
    assert_same_answers(model, tmp_path / "again.crfsuite")


def test_tables_of_names_are_crfsuites_own(tmp_path):
    content = trained_by_crfsuite(tmp_path / "model").read_bytes()
    assert names_table(CrfsuiteFile.of(content).attributes)[24:] in content


@pytest.mark.parametrize("templates", [TRANSITIONS, "", "label[-1]=N & label=V\nattribute & label=N"])
def test_crfsuite_gives_an_exported_models_answers(tmp_path, templates):
    model = featurelang.train(SPEC + templates, sample(0))
    model.export(tmp_path / "model.crfsuite")
    assert_same_answers(model, tmp_path / "model.crfsuite")


@pytest.mark.parametrize(
    ("templates", "labels"), [(TRANSITIONS, ("O", "B-X", "I-X")), ("label[-1]\nlabel=N", ("N", "V"))]
)
def test_constraints_and_first_labels_are_exported(tmp_path, templates, labels):
    model, path = featurelang.train(SPEC + templates, sample(0, labels)), tmp_path / "model.crfsuite"
    with pytest.warns(FeaturelangWarning, match="__BOS__"):
        model.export(path)

    def marked(tokens):
        return [tokens[0] | {"__BOS__": 1}, *tokens[1:]]

    assert_same_answers(model, path, marked)
    found = featurelang.load(path).predict_proba(list(map(marked, NEW)))
    for ours, expected in zip(found, model.predict_proba(NEW), strict=True):
        assert ours == [pytest.approx(row, abs=1e-4) for row in expected]


def test_marks_of_the_ends_that_the_data_has_are_used(tmp_path):
    def marked(tokens):
        return [x | {"__BOS__": at == 0, "__EOS__": at == len(tokens) - 1} for at, x in enumerate(tokens)]

    words = [{"w": word} for word in WORDS]
    tags = [["B-X", "I-X", "E-X", "O"], ["S-X", "O", "B-X", "E-X"]] * 4
    data = [list(zip(marked(words[4 * at :][:4]), own, strict=True)) for at, own in enumerate(tags)]
    model, theirs = featurelang.train(SPEC + TRANSITIONS, data), pycrfsuite.Tagger()
    model.export(tmp_path / "model.crfsuite")
    theirs.open(str(tmp_path / "model.crfsuite"))
    for tokens in map(marked, NEW):
        theirs.set(tokens)
        for at, found in enumerate(model.predict_proba(tokens)):
            assert found == pytest.approx({x: theirs.marginal(x, at) for x in theirs.labels()}, abs=1e-4)


@pytest.mark.parametrize(
    ("more", "words"),
    [
        ("attribute[-1]", "neither a state feature"),
        ("attribute & label[-1]", "neither a state feature"),
        ("model: maxent", "hold crf models"),
        ("model: crf(dictionary=position())", "dictionary"),
        ("model: crf(threshold=0.2)", "threshold"),
        ("", "NUL"),
    ],
)
def test_what_crfsuite_cannot_hold_is_refused(tmp_path, more, words):
    data = [*sample(0), [({"w": "\0"}, "N")]]
    with pytest.raises(FeaturelangError, match=words):
        featurelang.train(SPEC, data, settings=[more] if more else []).export(tmp_path / "model.crfsuite")
    assert not list(tmp_path.iterdir())


def test_damage_is_reported_wherever_the_format_shows_it(tmp_path):
    path, chance = trained_by_crfsuite(tmp_path / "model.crfsuite"), random.Random(0)
    content, weights = path.read_bytes(), featurelang.load(path).weights()
    for size in [0, 3, 47, 48, len(content) - 1, *chance.sample(range(len(content)), 30)]:
        path.write_bytes(content[:size])
        with pytest.raises(ModelFileError, match=r"(?s)model\.crfsuite.*damaged"):
            featurelang.load(path)
    features, refused = range(60, 60 + 20 * len(weights)), 0
    for at in [*range(60), *chance.sample(range(len(content)), 400)]:
        damaged = bytearray(content)
        damaged[at] ^= chance.choice([1, 128, chance.randrange(1, 256)])
        path.write_bytes(damaged)
        try:
            model = featurelang.load(path)
        except ModelFileError as error:
            assert "damaged" in error.message and "Error" not in error.message
            refused += 1
            continue
        # Nothing in the file vouches for a feature's label or weight.
        assert model.weights() == weights or (at in features and (at - 60) % 20 >= 8)
        assert np.isfinite(list(model.weights().values())).all()
    assert refused > 200
