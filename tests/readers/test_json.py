"""Arrays of records, and the key that predictions go in."""

import json

import pytest

import featurelang
from featurelang.runtime import DataError
from featurelang.table import Source
from featurelang_readers import Jsonl
from reader_support import Trickle, read, table_of, written

RECORDS = [{"t": "a ]", "n": [1, 2], "y": "x"}, {"t": "é\n", "n": [], "y": "z"}]


@pytest.mark.parametrize(
    "text",
    [
        json.dumps(RECORDS),
        json.dumps(RECORDS, indent=2),
        "\n".join(json.dumps(record, indent=1) for record in RECORDS),
        "".join(f"\ufeff{json.dumps(record)},\n" for record in RECORDS),
    ],
)
def test_records_in_any_layout(text, quiet_pipes):
    for data in (text, Source.of_stream(Trickle(text.encode(), 3), "pipe")):
        assert read(Jsonl(), data) == [("a ]", ["1", "2"], "x"), ("é\n", [], "z")]
    output = list(map(json.loads, written(Jsonl(), text, ("t",), "y").splitlines()))
    assert output == [RECORDS[0] | {"predicted": "P"}, RECORDS[1] | {"predicted": "Q"}]


def test_a_json_file_needs_no_data_setting(tmp_path):
    path = tmp_path / "a.json"
    path.write_text(json.dumps(RECORDS, indent=1))
    assert featurelang.train("label: y\nt", path).predict(path) == ["x", "z"]
    assert table_of(Jsonl(), path).locate(1).endswith("a.json:10")


def test_the_output_key_never_changes(tmp_path):
    path = tmp_path / "a.jsonl"
    path.write_text(f'{{"t": "{"a" * 999}"}}\n' * 3000 + '{"t": "b", "y": "x"}\n')
    records = list(map(json.loads, written(Jsonl(), path, ("t",), "y").splitlines()))
    assert all("predicted" in record for record in records)
    assert [record["y"] for record in records if "y" in record] == ["x"]


def test_a_pipe_cannot_overwrite_a_late_label(quiet_pipes):
    pipe = Source.of_stream(Trickle(b'{"t": "a"}\n{"t": "b", "y": "x"}\n', 1), "pipe")
    with pytest.raises(DataError, match="pipe:2: this record has the key y"):
        written(Jsonl(), pipe, ("t",), "y")
