import csv
import io
import json
import pickle

import numpy as np
import pytest
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.multiclass import OneVsRestClassifier
from sklearn.preprocessing import MultiLabelBinarizer

import featurelang
from featurelang import FeaturelangError, FeaturelangWarning
from featurelang.console.predictions import labels as write_labels
from featurelang.model.evaluation.report import write_report
from sklearn import metrics

SPEC = "model: multilabel\nlabel: tags\npenalty: l2(0.25)\nbias\nwords(text)\n"


def sample(size=150, labels=5, seed=0):
    """Each label has two words of its own, and some are wrong."""
    random, records = np.random.default_rng(seed), []
    for _ in range(size):
        own = np.flatnonzero(random.random(labels) < 1.5 / labels)
        words = [f"w{2 * x + random.integers(2)}" for x in own if random.random() < 0.9]
        words += [f"w{x}" for x in random.integers(8 * labels, size=3)]
        records.append({"text": " ".join(words), "tags": [f"t{x:03}" for x in own]})
    return records


RECORDS = sample()


@pytest.fixture(scope="module")
def model():
    return featurelang.train(SPEC, RECORDS)


def grid(model, data):
    return np.array([list(row.values()) for row in model.predict_proba(data)])


def written(model, path, as_json=False):
    list(write_labels(model, path, sink := io.StringIO(), as_json, None))
    return sink.getvalue()


@pytest.mark.parametrize(("labels", "size"), [(5, 150), (40, 2500)])
def test_the_optimum_is_that_of_one_against_rest(labels, size):
    records = sample(size, labels)
    assert any(not x["tags"] for x in records)
    matrix = CountVectorizer(binary=True).fit_transform([x["text"] for x in records])
    truth = MultiLabelBinarizer().fit_transform([x["tags"] for x in records])
    # liblinear penalises the intercept too, as we do.
    peer = OneVsRestClassifier(LogisticRegression(C=2, solver="liblinear", tol=1e-10)).fit(matrix, truth)
    scores = peer.decision_function(matrix)
    squares = sum((x.coef_**2).sum() + (x.intercept_**2).sum() for x in peer.estimators_)
    least = (np.logaddexp(0, scores) - truth * scores).sum() + 0.25 * squares
    usual = featurelang.train(SPEC, records)
    assert usual.summary.converged
    assert least * (1 - 1e-6) <= usual.summary.loss <= least * 1.001
    exact = featurelang.train(SPEC + "optimizer: lbfgs(tolerance=1e-7)", records)
    assert grid(exact, records) == pytest.approx(peer.predict_proba(matrix), abs=2e-3)


def test_scores_are_those_of_scikit_learn(model):
    held_out = [*sample(seed=1), {"text": "w0", "tags": ["t000", "new"]}]
    with pytest.warns(FeaturelangWarning, match="never saw|no label") as warnings:
        found = model.evaluate([*held_out, {"text": "w1", "tags": None}])
    assert len(warnings) == 2
    coder = MultiLabelBinarizer(classes=[*model.labels, "new"])
    true, predicted = map(coder.fit_transform, ([x["tags"] for x in held_out], model.predict(held_out)))
    assert (predicted[:, :-1] == (grid(model, held_out) > 0.5)).all()
    assert found.f1 == pytest.approx(metrics.f1_score(true, predicted, average="micro"))
    assert found.recall == pytest.approx(metrics.recall_score(true, predicted, average="micro"))
    assert found.macro_f1 == pytest.approx(metrics.f1_score(true, predicted, average="macro"))
    assert found.accuracy == pytest.approx(metrics.accuracy_score(true, predicted))
    assert found.hamming_loss == pytest.approx(metrics.hamming_loss(true, predicted))
    each = metrics.log_loss(true[:, :-1].ravel(), grid(model, held_out).ravel())
    assert found.log_loss == pytest.approx(each * len(model.labels), rel=1e-4)
    assert (found.examples, found.unlabelled, found.unseen_labels) == (len(held_out), 1, {"new": 1})
    assert (found.labels["new"].recall, found.span_types) == (0, {})


def test_scores_by_a_value_are_those_of_its_examples(model):
    part = [x for x in RECORDS if len(x["text"]) > 16]
    assert model.evaluate(RECORDS, by="length(text) > 16").by["yes"].f1 == model.evaluate(part).f1


def test_repeats_blanks_and_unlabelled_examples_change_nothing(model):
    untidy = [x | {"tags": [*x["tags"], " ", *x["tags"][::-1], None]} for x in RECORDS]
    with pytest.warns(FeaturelangWarning, match="1 of 151 examples have no label"):
        other = featurelang.train(SPEC, [{"text": "w0 w1", "tags": None}, *untidy])
    assert grid(other, RECORDS) == pytest.approx(grid(model, RECORDS), abs=1e-4)


def test_a_weight_counts_as_copies():
    exact = SPEC + "optimizer: lbfgs(tolerance=1e-6)\n"
    weighted = [x | {"n": row % 3 + 1} for row, x in enumerate(RECORDS)]
    copied = featurelang.train(exact, [x for x in weighted for _ in range(x["n"])])
    loss = featurelang.train(exact + "weight: n", weighted).summary.loss
    assert loss == pytest.approx(copied.summary.loss, rel=1e-5)


def test_every_source_gives_the_same_model_and_gets_its_own_format_back(model, tmp_path):
    import pyarrow as pa
    import pyarrow.parquet as pq

    jsonl, parquet, table, lines = (tmp_path / f"x.{kind}" for kind in ("jsonl", "parquet", "csv", "txt"))
    jsonl.write_text("".join(json.dumps(x) + "\n" for x in RECORDS))
    pq.write_table(frame := pa.Table.from_pylist(RECORDS), parquet)
    table.write_text("text,tags\n" + "".join(f"{x['text']},{' | '.join(x['tags'])}\n" for x in RECORDS))
    lines.write_text(
        "".join("".join(f"__label__{y} " for y in x["tags"]) + x["text"] + "\n" for x in RECORDS)
    )
    pairs = [(x["text"], x["tags"]) for x in RECORDS]
    sources = [(x, []) for x in (jsonl, parquet, frame, frame.to_pandas(), frame.to_pydict(), pairs)]
    sources += [(table, ['label: split(tags, "|")']), (lines, ["data: fasttext", "label: label"])]
    texts, expected = [x["text"] for x in RECORDS], model.predict(RECORDS)
    trained = [featurelang.train(SPEC, data, settings=settings) for data, settings in sources]
    for other in trained:
        assert grid(other, texts) == pytest.approx(grid(model, texts), abs=1e-4)
    assert [] in expected and max(map(len, expected)) > 1
    for path in (jsonl, parquet):
        assert [json.loads(x)["predicted"] for x in written(model, path).splitlines()] == expected
    assert [json.loads(x)["label"] for x in written(model, jsonl, True).splitlines()] == expected
    cells = [row["predicted"] for row in csv.DictReader(io.StringIO(written(trained[-2], table)))]
    assert cells == list(map("|".join, expected))
    lines.write_text("w0 w1 w2 w3\nw39\n")
    assert written(trained[-1], lines) == "__label__t000 __label__t001 w0 w1 w2 w3\nw39\n"


def test_a_cell_that_is_not_split_gets_a_warning():
    with pytest.warns(FeaturelangWarning, match="holds no lists"):
        featurelang.train(SPEC, [("x", "a;b"), ("y", "a")])


def test_explanations_add_up_to_the_log_odds(model):
    record = {"text": "w0 w1 w4 w5", "tags": ["t000", "t001"]}
    found = model.explain(record)
    assert [(x.label, x.true) for x in found] == [
        ("t000", "t000"),
        ("not t001", "t001"),
        ("t002", "not t002"),
    ]
    for one in [*found, *model.explain_label(record, "t004")]:
        margin = sum(reason.margin for reason in one.reasons)
        assert margin == pytest.approx(np.log(one.probability / one.rival_probability), abs=1e-4)
    assert [x.label for x in model.explain([record], errors=True)] == ["not t001", "t002"]
    assert [x.true for x in model.explain({"text": "unknown"})] == [None]
    with pytest.raises(FeaturelangError, match="no label 't9'"):
        model.explain_label(record, "t9")


def test_a_saved_model_keeps_its_threshold(model, tmp_path):
    bold = featurelang.train(SPEC, RECORDS, settings=["model: multilabel(threshold=0.1)"], start=model)
    bold.save(tmp_path / "m.flm")
    expected = [[x for x, share in row.items() if share > 0.1] for row in bold.predict_proba(RECORDS)]
    assert expected != model.predict(RECORDS)
    for copy in (featurelang.load(tmp_path / "m.flm"), pickle.loads(pickle.dumps(bold))):
        assert copy.predict(RECORDS) == expected
        assert copy.predict(RECORDS[0]) == expected[0]


def test_a_least_probability_only_drops_labels(model):
    expected = [[x for x, share in row.items() if share >= 0.9] for row in model.predict_proba(RECORDS)]
    assert model.predict(RECORDS, min_probability=0.9) == expected != model.predict(RECORDS)
    assert model.predict(RECORDS, min_probability=0.1) == model.predict(RECORDS)


def test_a_record_of_nothing_but_lists_is_one_example():
    records = [{"text": x["text"].split(), "tags": x["tags"]} for x in RECORDS]
    model = featurelang.train(SPEC.replace("words(text)", "text"), records)
    assert model.predict({"text": ["w0", "w1"], "tags": ["t000", "t001"]}) == ["t000"]


def test_features_are_counted_by_example():
    pairs = [(word, tag) for x in RECORDS for word in set(x["text"].split()) for tag in x["tags"]]
    words = [word for x in RECORDS for word in set(x["text"].split())]
    spec = SPEC.replace("bias\n", "")

    def size(setting):
        return featurelang.train(spec, RECORDS, settings=[setting]).summary.features

    assert featurelang.check(spec, RECORDS).features == 5 * len(set(words))
    assert size("model: multilabel(pairs=seen)") == len(set(pairs))
    assert size("select: cutoff(4)") == sum(pairs.count(x) >= 4 for x in set(pairs))
    assert size("select: cutoff(12, by=value)") == 5 * sum(words.count(x) >= 12 for x in set(words))


@pytest.mark.parametrize(
    ("setting", "message"),
    [
        ("select: gain", "one label for each example"),
        ("optimizer: gis", "cannot give"),
        ("optimizer: perceptron", "cannot give"),
        ("model: multilabel(threshold=1)", "below 1"),
        ("class_weight: balanced", "one label for each example"),
        ("model: maxent", "is a list"),
    ],
)
def test_what_does_not_apply_is_refused(setting, message):
    with pytest.raises(FeaturelangError, match=message):
        featurelang.train(SPEC, RECORDS, settings=[setting])


@pytest.mark.parametrize("setting", ["select: gain", "class_weight: balanced"])
def test_check_refuses_without_data(setting):
    with pytest.raises(FeaturelangError, match="one label for each example"):
        featurelang.check(SPEC, settings=[setting])


def test_lists_that_are_all_empty_are_refused_only_in_training(model):
    with pytest.raises(FeaturelangError, match="empty in every example"):
        featurelang.train(SPEC, [("a", []), ("b", [])])
    assert model.evaluate([("w39", [])]).accuracy == 1


def test_compare_goes_by_micro_f1(model):
    dev = sample(seed=2)
    scores = model.evaluate(dev)
    found = featurelang.compare(SPEC, RECORDS, dev=dev)
    assert (found.metric, found.base.score) == ("f1", pytest.approx(scores.f1))
    assert found.base.log_loss == pytest.approx(scores.log_loss)
    found = featurelang.compare(SPEC, RECORDS, dev=dev, score="macro_f1")
    assert found.base.score == pytest.approx(scores.macro_f1)
    found = featurelang.compare(SPEC, RECORDS, folds=3, ablate=True, tries=["model: multilabel(0.99)"])
    verdicts = {x.statement: x.change.verdict for x in found.variants}
    assert found.examples == len(RECORDS)
    assert verdicts["words(text)"] == verdicts["model: multilabel(0.99)"] == "worse"


def test_the_workbench_and_the_report_list_wrong_labels(model, tmp_path):
    bench, dev = featurelang.Workbench(SPEC), sample(seed=2)
    bench.load(RECORDS)
    bench.dev(dev)
    wrong = sum(len(set(x["tags"]) ^ set(own)) for x, own in zip(dev, model.predict(dev), strict=True))
    errors = bench.errors()
    assert errors.total == wrong
    assert bench.explain_error().probability == pytest.approx(errors.worst[0].probability)
    assert {x.label for x in bench.predict("w0 w1 w2 w3")} == {"t000", "t001"}
    assert [x.label for x in bench.predict("w39")] == ["(none)"]
    (profile,) = bench.state("words(lower(text))").profiles
    assert profile.coverage == 1
    assert {x.value for x in profile.telling} <= {f'words(lower(text))="w{x}"' for x in range(10)}
    write_report(model, dev, tmp_path / "r.html", "lists")
    assert "micro F1" in (tmp_path / "r.html").read_text("utf-8")
