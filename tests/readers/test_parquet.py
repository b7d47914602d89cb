"""Parquet as other tools write it."""

import json
import uuid

import pyarrow as pa
import pyarrow.parquet as pq

from featurelang_readers import Parquet
from reader_support import read, written


def test_a_folder_of_parts_in_order_with_a_sequence_across_two(tmp_path):
    for part, rows in {9: {"s": [1, 2], "w": ["a", "b"]}, 10: {"s": [2, 3], "w": ["c", "d"]}}.items():
        pq.write_table(pa.table(rows), tmp_path / f"part-{part}.parquet")
    for name in ("_SUCCESS", ".part-9.parquet.crc"):
        (tmp_path / name).write_text("")
    found = read(Parquet(by="s"), tmp_path, ("w",))
    assert [[row[0] for row in rows] for rows in found] == [["a"], ["b", "c"], ["d"]]


def test_the_folders_of_a_partition_are_a_field(tmp_path):
    pq.write_to_dataset(pa.table({"t": ["a", "b", "c"], "y": ["007", "x/y", None]}), tmp_path, ["y"])
    assert sorted(read(Parquet(), tmp_path, ("t", "y"))) == [("a", "007"), ("b", "x/y"), ("c", None)]


def test_uuids_and_binary_strings_are_text(tmp_path):
    key, path = uuid.UUID(int=2**127 + 5), tmp_path / "a.parquet"
    columns = {
        "id": pa.array([key.bytes, None], pa.uuid()),
        "t": ["é".encode(), None],
        "image": [b"\xff", b""],
    }
    pq.write_table(pa.table(columns), path)
    assert read(Parquet(), path, ("id", "t")) == [(str(key), "é"), (None, None)]
    first = json.loads(written(Parquet(), path, ("t",), "y").splitlines()[0])
    assert first == {"id": str(key), "t": "é", "image": "ff", "y": "P"}
