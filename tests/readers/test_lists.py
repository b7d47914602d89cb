import json

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import featurelang
from featurelang.runtime import DataError
from featurelang_readers import Jsonl, Parquet
from reader_support import read, written

NAMES = ["O", "B-PER", "I-PER"]
RECORDS = [
    {"id": "a", "tokens": ["Ana", "Li", "left"], "tags": [1, 2, 0], "notes": [7]},
    {"id": "b", "tokens": [], "tags": [], "notes": []},
    {"id": "c", "tokens": ["see", "Bo"], "tags": [0, 1], "notes": []},
]
ROWS = [
    [("Ana", "B-PER", "a"), ("Li", "I-PER", "a"), ("left", "O", "a")],
    [],
    [("see", "O", "c"), ("Bo", "B-PER", "c")],
]
FIELDS = ("tokens", "tags", "id")
TAGGER = "label: tags\nmodel: crf\npenalty: l2(0.01)\ntokens\ntags[-1]\n"


def lines(records):
    return "".join(json.dumps(record) + "\n" for record in records)


@pytest.fixture
def parquet(tmp_path):
    tags = {"feature": {"names": NAMES, "_type": "ClassLabel"}, "_type": "Sequence"}
    metadata = {"huggingface": json.dumps({"info": {"features": {"tags": tags}}})}
    pq.write_table(pa.Table.from_pylist(RECORDS, metadata=metadata), tmp_path / "a.parquet")
    return tmp_path / "a.parquet"


def test_each_record_is_a_sequence_with_named_tags(parquet):
    for data in (lines(RECORDS), RECORDS, pq.read_table(parquet), pq.read_table(parquet).to_pandas()):
        assert read(Jsonl(lists=True, names=NAMES), data, FIELDS, "tags") == ROWS
    assert read(Parquet(lists=True), parquet, FIELDS, "tags") == ROWS
    assert read(Parquet(lists=True, names=list("xyz")), parquet, ("tags",), "tags")[2] == [("x",), ("y",)]


def test_predictions_are_written_as_lists(parquet):
    expected = [x | {"predicted": own} for x, own in zip(RECORDS, (list("PQP"), [], list("QP")), strict=True)]
    for reader, data in ((Jsonl(lists=True), lines(RECORDS)), (Parquet(lists=True), parquet)):
        assert (
            list(map(json.loads, written(reader, data, ("tokens", "tags"), "tags").splitlines())) == expected
        )


def test_a_tagger_scores_spans_only_with_names(parquet):
    model = featurelang.train("data: parquet(lists=true)\n" + TAGGER, parquet)
    assert model.evaluate(parquet).f1 == 1
    assert model.predict({"tokens": ["see", "Bo"]}) == model.predict(["see", "Bo"]) == ["O", "B-PER"]
    assert model.predict(parquet) == [[row[1] for row in rows] for rows in ROWS]
    named = featurelang.train("data: jsonl(lists=true, names=[O, B-PER, I-PER])\n" + TAGGER, lines(RECORDS))
    assert named.evaluate(lines(RECORDS)).f1 == 1
    assert featurelang.compare(named.spec, lines(RECORDS), dev=lines(RECORDS)).base.score == 1


def test_numbers_and_stored_names_are_the_same_tags(parquet, tmp_path):
    spec, bare = "data: parquet(lists=true)\n" + TAGGER, tmp_path / "bare.parquet"
    pq.write_table(pa.Table.from_pylist(RECORDS), bare)
    featurelang.train(spec, parquet).save(tmp_path / "m.flm")
    model = featurelang.load(tmp_path / "m.flm")
    for data in (bare, RECORDS, pq.read_table(parquet).to_pandas()):
        assert model.evaluate(data).f1 == 1
    assert model.predict({"tokens": ["see", "Bo"], "tags": [1, -100]}, fixed=True)[0] == "B-PER"
    for files in ([bare, parquet], [parquet, bare], [parquet, *[bare] * 3]):
        assert featurelang.train(spec, files).labels == sorted(NAMES)
    assert featurelang.train(spec, bare).evaluate(parquet).accuracy == 1
    assert featurelang.compare(spec, parquet, dev=bare).base.score == 1


def test_a_tagger_of_tokens_finds_entities_in_raw_text(parquet):
    model = featurelang.train("data: parquet(lists=true)\n" + TAGGER, parquet)
    assert [one[:4] for one in model.entities("Ana Li left")] == [("Ana Li", 0, 6, "PER")]
    with pytest.raises(DataError, match="reads id, and raw text"):
        featurelang.train(model.spec + "id", parquet).entities("Ana Li left")


def test_a_negative_tag_is_no_label():
    assert read(Jsonl(lists=True, names=NAMES), '{"tags": [-100, 0]}', ("tags",), "tags") == [
        [(None,), ("O",)]
    ]


@pytest.mark.parametrize(
    ("record", "message"),
    [
        ({"tokens": ["a"], "tags": [0, 0]}, "tokens has 1 items, and tags has 2"),
        ({"tokens": ["a"], "tags": [3]}, "the tag 3 has no name"),
        ({"tokens": "a", "tags": 0}, "no list"),
    ],
)
def test_a_faulty_record_is_named(record, message):
    with pytest.raises(DataError, match=message) as refusal:
        read(Jsonl(lists=True, names=NAMES), lines([RECORDS[0], record]), FIELDS, "tags")
    assert ":2" in str(refusal.value.where)


def test_eval_says_why_numbers_have_no_span_score(tmp_path):
    from click.testing import CliRunner

    from featurelang.console.commands import cli

    (data := tmp_path / "a.jsonl").write_text(lines(RECORDS))
    featurelang.train("data: jsonl(lists=true)\n" + TAGGER, data).save(tmp_path / "m.flm")
    result = CliRunner().invoke(cli, ["eval", str(tmp_path / "m.flm"), str(data)])
    assert "no span score" in result.stderr and "span F1" not in result.stdout
