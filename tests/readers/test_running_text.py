import json
import random

import numpy as np
import pytest

from featurelang.plugin import Predictions, Request, read_all
from featurelang.runtime import DataError, using_threads
from featurelang.table import Source
from featurelang_readers import Boundaries, Characters, Tokens
from reader_support import read, table_of, written


def sequences(reader, data, **request):
    return [[item for (item,) in rows] for rows in read(reader, data, None, reader.schema.label, **request)]


def test_blank_lines_are_kept_only_for_prediction():
    text = "a  b\u00a0c\t<unk>\n \nd\n"
    assert sequences(Tokens(), text) == [["a", "b\u00a0c", "<unk>"], ["d"]]
    assert sequences(Tokens(), text, labelled=False) == [["a", "b\u00a0c", "<unk>"], [], ["d"]]
    assert written(Tokens(), text, ("word",), "word") == "a  b\u00a0c\t<unk>\tP Q P\n \nd\tQ\n"
    assert written(Characters(), "a b\n\n", ("char",), "char") == "a b\tPQP\n\n"


def test_sentence_marks_are_dropped_at_the_edges_and_refused_elsewhere():
    text = "<s> a b </s>\n<s> </s>\nc </s>\n<s> d\n"
    assert sequences(Tokens(), text) == [["a", "b"], ["c"], ["d"]]
    assert table_of(Tokens(), text).columns["word"].values == ["a", "b", "c", "d"]
    assert table_of(Tokens(), text).locate(2) == "<text>:3"
    for line in ("a </s> b", "a <s>", "<s> <s> a", "</s> a"):
        with pytest.raises(DataError, match=r":3: </?s> may only"):
            sequences(Tokens(), f"a\n\n{line}\n")


def test_a_large_text_equals_str_split():
    rng = random.Random(0)
    lines = [" ".join(str(rng.getrandbits(rng.randint(1, 40))) for _ in range(9)) for _ in range(15_000)]
    with using_threads(3):
        assert sequences(Tokens(), "\n".join(lines)) == [line.split() for line in lines]


def test_python_lines_and_tokens():
    assert sequences(Tokens(), ["a b\n", "", "c"], labelled=False) == [["a", "b"], [], ["c"]]
    assert sequences(Tokens(), [["<s>", "a b"], [], ["c"]], labelled=False) == [["a b"], [], ["c"]]
    assert sequences(Tokens(), [["a"], [], ["c"]]) == [["a"], ["c"]]
    assert sequences(Characters(), ["e\u0301 b"]) == [["é", " ", "b"]]
    assert written(Tokens(), [["a", "b"], []], ("word",), "word") == "a b\tP Q\n\n"


SENTENCES = [
    "Dr. Okafor moved to the U.K.",
    "She left the U.K. in 1998.",
    "Mr. Lund paid 4.25 euros!",
    "Why?",
]
CONTEXT = ("sign", "pref", "suff", "prev", "next")


def candidates(data, *fields, **request):
    table = table_of(Boundaries(), data, fields, "b", **request)
    return list(zip(*(table.columns[name].decode() for name in fields), strict=True))


@pytest.mark.parametrize("data", ["\n".join(SENTENCES), SENTENCES, [SENTENCES], ["\n".join(SENTENCES)]])
def test_the_ten_candidates(data):
    assert candidates(data, *CONTEXT, "token", "b") == [
        (".", "Dr", "", "", "Okafor", "Dr.", "no"),
        (".", "U", "K.", "the", "She", "U.K.", "no"),
        (".", "U.K", "", "the", "She", "U.K.", "yes"),
        (".", "U", "K.", "the", "in", "U.K.", "no"),
        (".", "U.K", "", "the", "in", "U.K.", "no"),
        (".", "1998", "", "in", "Mr.", "1998.", "yes"),
        (".", "Mr", "", "1998.", "Lund", "Mr.", "no"),
        (".", "4", "25", "paid", "euros!", "4.25", "no"),
        ("!", "euros", "", "4.25", "Why?", "euros!", "yes"),
        ("?", "Why", "", "euros!", "", "Why?", "yes"),
    ]


def test_raw_text_has_the_same_candidates_and_no_label():
    assert candidates(" ".join(SENTENCES), *CONTEXT, labelled=False) == candidates(SENTENCES, *CONTEXT)
    assert "b" not in table_of(Boundaries(), "A.", labelled=False).field_names


def test_neighbours_stop_at_a_paragraph():
    assert candidates("a b.\n\nc. d\n", "prev", "next") == [("a", ""), ("", "d")]


def test_a_token_made_of_signs_has_short_affixes():
    table = table_of(Boundaries(), "é.." * 40_000)
    assert table.size == 80_000
    assert max(len(value) for name in ("pref", "suff") for value in table.columns[name].values) <= 64


def all_but_titles(table):
    return [pref not in ("Mr", "U.K") for pref in table.columns["pref"].decode()]


def split(data, method="write"):
    return written(Boundaries(), data, ("pref",), "b", ("no", "yes"), method, all_but_titles)


def test_sentences_end_only_at_whitespace():
    text = '\n Mr. Lund said\n  "Go."  He\twent\n\n\n\nA heading\n \nU.K. Roy left'
    assert split(text) == 'Mr. Lund said "Go."\nHe\twent\n\nA heading\n\nU.K. Roy left\n'


def test_each_source_starts_a_paragraph():
    assert split([Source.of_text("A. B"), Source.of_text("C")]) == "A.\nB\n\nC\n"


def check_split(text):
    output = split(text)
    assert output.split() == text.replace("\ufeff", "").split()
    records = [json.loads(line) for line in split(text, "write_json").split("\n")[:-1]]
    assert [record["text"] for record in records] == list(filter(None, output.split("\n")))
    assert all(text[record["start"] : record["end"]].split() == record["text"].split() for record in records)


def test_only_whitespace_changes_and_offsets_point_into_the_input():
    rng = random.Random(0)
    pieces = ["Mr.", "é", "😀", "a", ".", "?", " ", " ", "\n", "\r\n", "\r", "\u00a0", "\u2028", "\x0c", '"']
    for _ in range(200):
        check_split(rng.choice(["", "\ufeff"]) + "".join(rng.choices(pieces, k=rng.randrange(30))))


def test_one_endless_paragraph_is_read_in_chunks(monkeypatch):
    text = "Mr. Lünd said that it was so. He left! " * 1500
    whole = candidates(text, *CONTEXT, labelled=False), split(text)
    monkeypatch.setattr("featurelang_readers.text.boundaries._CHUNK", 5003)
    assert len(list(read_all(Boundaries(), text, Request(labelled=False)))) > 5
    assert (candidates(text, *CONTEXT, labelled=False), split(text)) == whole
    check_split(text)


def test_a_list_of_texts():
    reader = Boundaries()
    (table,) = read_all(reader, ["Go. Now!", "", " é? b"], Request(("pref",), "b", labelled=False))
    found = reader.sentences(table, Predictions(["yes"], np.zeros(table.size, np.int32)))
    assert found == [("Go.", 0, 3, 0), ("Now!", 4, 8, 0), ("é?", 1, 3, 2), ("b", 4, 5, 2)]
    assert split([]) == ""


def test_the_candidates_of_the_wall_street_journal(corpora):
    assert table_of(Boundaries(), corpora / "sentences/wsj.test.txt").size == 1458
