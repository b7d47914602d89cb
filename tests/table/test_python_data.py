import io
import warnings
from collections import namedtuple

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from featurelang.model.label_warnings import warn_of_similar_labels
from featurelang.plugin import Request, read_all
from featurelang.runtime import DataError, FeaturelangWarning
from featurelang.table import Source
from featurelang_readers import Columns, Conllu, Csv
from reader_support import read, rows_of, table_of

CHUNKS = Columns("word", "pos", "chunk")
TAGS = Columns("word", "tag")
A, B = ("a", "DT"), ("b", "NN")


def answer(reader, data, fields, label, **request):
    (table,) = read_all(reader, data, Request(fields, label, labelled=False, **request))
    return rows_of(table), table.single


@pytest.mark.parametrize(
    ("data", "expected", "single"),
    [
        ([A, B], [[A, B]], True),
        ((A, B), [[A, B]], True),
        ([list(A), list(B)], [[A, B]], True),
        (zip("ab", ["DT", "NN"], strict=True), [[A, B]], True),
        ([namedtuple("Token", "word pos")(*A)], [[A]], True),
        ([{"Word": "a", "pos": "DT"}], [[A]], True),
        ([(*A, "B-NP")], [[A]], True),
        ([[], [A, B], [B]], [[], [A, B], [B]], False),
        ([[list(A), list(B)]], [[A, B]], False),
        ([(A, B), (B,)], [[A, B], [B]], False),
        ([], [], False),
    ],
)
def test_one_sequence_or_many(data, expected, single):
    assert answer(CHUNKS, data, ("word", "pos"), "chunk") == (expected, single)


def test_plain_strings_when_one_field_is_enough():
    assert answer(TAGS, ["a", "b"], ("word",), "tag") == ([[("a",), ("b",)]], True)
    assert answer(TAGS, ("a", "b"), ("word",), "tag") == ([[("a",), ("b",)]], True)
    assert answer(TAGS, [["a", "b"], []], ("word",), "tag") == ([[("a",), ("b",)], []], False)
    assert answer(Csv(), np.array(["a", "b"]), ("text",), "y") == ([("a",), ("b",)], False)
    assert answer(Csv(), pd.Series(["a", None]), ("text",), "y") == ([("a",), (None,)], False)
    assert answer(Csv(), [["a", "b"], []], ("text",), "y") == ([(["a", "b"],), ([],)], False)


def test_one_record():
    assert answer(Csv(), {"text": "a"}, ("text", "optional"), "y") == ([("a", None)], True)
    assert answer(CHUNKS, A, ("word", "pos"), "chunk", whole_sequences=False) == ([A], True)


def test_tuples_follow_the_readers_fields():
    assert read(Columns("_", "y", "w"), [[(1, "Y", "w")]], ("w", "y"), "y") == [[("Y", "w")]]
    assert answer(Columns("_", "y", "w"), [[(1, "w")]], ("w",), "y") == ([[("w",)]], False)
    assert read(Conllu(), [[A]], ("form", "upos"), "upos") == [[A]]
    assert read(Csv(), [A, B], ("y", "text"), "y") == [A, B]
    assert read(Csv(limit=1), [A, B], ("y", "text"), "y") == [A]


def test_values_become_text():
    values = [1, True, 1.0, 0.25, np.int64(7), np.float32(2), None, float("nan"), pd.NA, "e\u0301", "é", ""]
    expected = ["1", "true", "1", "0.25", "7", "2", None, None, None, "é", "é", ""]
    column = table_of(Csv(), [{"x": value} for value in values]).columns["x"]
    assert column.decode() == expected
    assert len(set(column.values)) == len(column.values)


@pytest.mark.parametrize("make", [pd.DataFrame, pl.DataFrame, pa.table, pa.record_batch])
def test_frames(make):
    frame = make(
        {
            "S": [1, 1, 2],
            " word ": ["e\u0301", None, "b"],
            "n": [1.5, None, 2.0],
            "bag": [["x", "y"], [], None],
            "y": [True, False, None],
        }
    )
    assert read(Csv(by="s"), frame, ("word", "n", "bag", "y", "s"), "y") == [
        [("é", "1.5", ["x", "y"], "true", "1"), (None, None, [], "false", "1")],
        [("b", "2", [None], None, "2")],
    ]
    with pytest.raises(DataError, match="no field id"):
        read(Csv(by="id"), frame)


def test_categories_and_mixed_columns():
    values = ["b", None, "a", "b"]
    chunks = pa.chunked_array(
        [pa.array(values[:2]).dictionary_encode(), pa.array(values[2:]).dictionary_encode()]
    )
    frames = [
        pd.DataFrame({"x": pd.Categorical(values)}),
        pl.DataFrame({"x": values}, schema={"x": pl.Categorical}),
        pa.table({"x": chunks}),
    ]
    assert [read(Csv(), frame) for frame in frames] == [[(value,) for value in values]] * 3
    assert read(Csv(), pd.DataFrame({"x": ["a", 1, pd.NaT]})) == [("a",), ("1",), (None,)]


@pytest.mark.parametrize(
    ("data", "message"),
    [
        ([[(*A, "x")], [(*A, "x"), A]], "sequence 2, example 2: 2 values, where the first example has 3"),
        ([("a", "b", "c", "d")], r"Give \(word, pos, chunk\)"),
        (["train.txt"], "give a Path"),
        ([(*A, "x"), "abc"], "example 2: a str"),
        ([[(*A, "x")], "abc"], "sequence 2: expected a list"),
        ([{"word": {"a": 1}}], "example 1: the field word holds a value of type dict"),
        (None, "NoneType"),
        (b"a b c", "bytes"),
        ([], "empty"),
        ([[], []], "empty"),
        ([Source.of_text("a b c"), "a b c"], "mixes files"),
    ],
)
def test_errors(data, message):
    with pytest.raises(DataError, match=message):
        list(read_all(CHUNKS, data, Request(("word", "pos", "chunk"), "chunk")))


def test_text_paths_files_and_tables(tmp_path):
    path = tmp_path / "a"
    path.write_text("a DT\n")
    for data in (
        "a DT",
        path,
        Source.of_path(path),
        io.StringIO("a DT"),
        io.BytesIO(b"a DT"),
        table_of(TAGS, path),
    ):
        assert read(TAGS, data) == [[A]]
    assert read(TAGS, [path, Source.of_text("b NN")]) == [[A], [B]]


def test_similar_labels_draw_a_warning():
    with pytest.warns(FeaturelangWarning, match=r"'spam' and 'Spam' and 'spam.'"):
        warn_of_similar_labels(["spam", "ham", "Spam", "spam."])
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        warn_of_similar_labels(["PRP", "PRP$", ".", ",", ":", "$.", "$,", "C", "C++", "C#", "A", "A-"])
