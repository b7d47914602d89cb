import gzip

import numpy as np
import pytest

from featurelang.runtime import DataError, FeaturelangWarning, ModelFileError
from featurelang.table import Column
from featurelang_functions.lookup import Lookup
from featurelang_functions.vectors import Vector


@pytest.fixture
def saved(tmp_path):
    def save(content, name="file.txt"):
        (tmp_path / name).write_bytes(content.encode())
        return tmp_path / name

    return save


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("t.txt", 'é 007 x\n" NA y\n'),
        ("t.txt", '\ufeffe\u0301   007 x \r\n\r\n" NA y'),
        ("t.tsv", 'é\t007 \tx\r"\tNA\ty\rz\t\t\r'),
        ("t.CSV", 'é, 007,x\n,,\n"""",NA,"y"\n'),
        ("t.csv", 'é;007;x\n"""";NA;y\n'),
    ],
)
def test_lookup_reads_files_as_people_save_them(saved, name, content):
    assert Lookup(Lookup.learn(saved(content, name)))(["é", '"', "z"]) == ["007", "NA", None]
    assert Lookup(Lookup.learn(saved(content, name), column=2))(["é", '"']) == ["x", "y"]


def test_lookup_reports_faults(saved):
    with pytest.raises(DataError, match=r"file.txt:3: .*no column 1"):
        Lookup.learn(saved("a 1\n\nb\n"))
    with pytest.raises(DataError, match="empty"):
        Lookup.learn(saved("\n"))
    with pytest.raises(DataError, match=r"t.csv:2"):
        Lookup.learn(saved('a,1\nb,"2\n', "t.csv"))
    with pytest.warns(FeaturelangWarning, match="file.txt:3"):
        state = Lookup.learn(saved("a 1\na 1\na 2\n"))
    assert Lookup(state)(["a"]) == ["1"]
    with pytest.raises(ModelFileError):
        Lookup({**state, "codes": np.array([1], np.int32)})


@pytest.mark.parametrize(
    "content",
    [
        "é 1 -2\n# 0.5 4e0\n",
        "2 2\né 1 -2 \n# 0.5 4 \n",
        "\ufeffe\u0301\t1\t-2\r\n\r\n#  0.5  4",
        "é 1 -2\n. . . 7 7\n\u00a0 8 8\né 9 9\n# .5 4\n",
    ],
)
def test_vector_reads_files_as_people_save_them(saved, content):
    result = Vector(Vector.learn(saved(content)))(Column.of(["#", "unknown", None, "é"]))
    assert result.decode() == [1, 2, 1, 2]
    assert result.amounts.tolist() == [0.5, 4, 1, -2]
    assert result.offsets.tolist() == [0, 2, 2, 2, 4]


def test_vector_of_a_bag_is_the_mean_of_its_known_words(saved):
    vector = Vector(Vector.learn(saved("a 1 0\nb 4 3\n")))
    result = vector(Column.of(["x", "a", "x", "a", "b", "b"], np.array([0, 1, 5, 5, 6])))
    assert result.amounts == pytest.approx([2, 1, 4, 3])
    assert result.offsets.tolist() == [0, 0, 2, 2, 4]
    assert vector(Column.of([None])).offsets.tolist() == [0, 0]


@pytest.mark.parametrize(
    "line", ["b 1", "b 1 2 3", "b 1 x", "b 1 nan", "b 1 1e99", "b", "b 1,5 2", "  1 2.5"]
)
def test_one_bad_vector_is_skipped_and_many_are_refused(saved, line):
    with pytest.warns(FeaturelangWarning, match=r"file.txt:3: .*skipped"):
        state = Vector.learn(saved(f"a 1 2\n\n{line}\nc 3 4\n"))
    assert (state["values"], state["vectors"].tolist()) == (["a", "c"], [[1, 2], [3, 4]])
    with pytest.warns(FeaturelangWarning, match=r"file.txt:1: .*skipped"):
        assert Vector.learn(saved(f"{line}\na 1 2\nc 3 4\n"))["values"] == ["a", "c"]
    with pytest.raises(DataError, match=r"file.txt:3: "):
        Vector.learn(saved(f"a 1 2\n\n{line}\nc 1 2\n{line}\n"))


def test_a_shortened_vector_file_draws_a_warning(saved):
    with pytest.warns(FeaturelangWarning, match="announces 9 words, but 1"):
        Vector.learn(saved("9 2\na 1 2\n"))
    with pytest.raises(DataError, match="no vectors"):
        Vector.learn(saved("9 2\n"))


def test_packed_files_are_unpacked(tmp_path):
    table, vectors = tmp_path / "t.csv.gz", tmp_path / "v.txt.GZ"
    table.write_bytes(gzip.compress(b"a,b c\n"))
    vectors.write_bytes(gzip.compress(b"a 1 2\n"))
    assert Lookup(Lookup.learn(table))(["a"]) == ["b c"]
    assert Vector.learn(vectors)["vectors"].tolist() == [[1, 2]]
    for damaged in (table.read_bytes()[:-9], b"a,b\n"):
        table.write_bytes(damaged)
        with pytest.raises(DataError, match="cut short or damaged"):
            Lookup.learn(table)


def test_a_word_cut_inside_a_character_is_skipped(tmp_path):
    (path := tmp_path / "cut.vec").write_bytes(b"a 1 2\ncaf\xc3 3 4\nc 5 6\n")
    with pytest.warns(FeaturelangWarning, match="cut.vec:2: .*UTF-8.*skipped"):
        assert Vector.learn(path)["values"] == ["a", "c"]
