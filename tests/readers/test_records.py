"""The readers of data that names its own fields: csv, jsonl, parquet and folders."""

import csv
import io
import json
import random

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from featurelang.plugin import Request, read_all
from featurelang.runtime import DataError, FeaturelangWarning
from featurelang.table import Source
from featurelang_readers import Csv, Folders, Jsonl, Parquet
from reader_support import Trickle, read, table_of, written

FIELDS = ("text", "n", "label")
CLEAN = [("a b", "1.5", "x"), ("NA", "007", "y")]


@pytest.mark.parametrize(
    "text",
    [
        "text,n,label\na b,1.5,x\nNA,007,y\n",
        "text;n;label\na b;1.5;x\nNA;007;y\n",
        "text;n;label\na b;1,5;x\nNA;007;y\n",
        "text\tn\tlabel\na b\t1.5\tx\nNA\t007\ty\n",
        '"text","n","label"\n"a b","1.5","x"\n"","",""\n"NA","007","y"\n',
        '"text"\t"n"\t"label"\n"a b"\t"1.5"\t"x"\n""\t""\t""\n"NA"\t"007"\t"y"\n',
        ' text , n , label \n "a b" , 1.5 , x \nNA,\t007,y\n',
        "TEXT,N,Label\na b,1.5,x\nNA,007,y\n",
        'label,"a;b;c;d;e;f",n,text\nx,,1.5,a b\ny,?,007,NA\n',
        ",text,n,label,,\n0,a b,1.5,x,,\n1,NA,007,y\n",
        "\n,,\ntext,n,label\n\na b,1.5,x,,\n,,\n , ,\nNA,007,y\n",
        "sep=|\ntext|n|label\na b|1.5|x\nNA|007|y\n",
        "text|n|label\na b|1.5|x\nNA|007|y\n",
        "Sales in May\ntext,n,label\na b,1.5,x\nNA,007,y\n",
        '"Sales" in May;;\nBy:;a label;\n\ntext;n;label\na b;1,5;x\nNA;007;y\n',
        "Text\ntext\tn\tlabel\na b\t1.5\tx\nNA\t007\ty\n",
    ],
)
def test_one_table_in_many_spellings(text):
    assert read(Csv(), text, FIELDS, "label") == CLEAN
    output = written(Csv(), text, FIELDS[:2], "label")
    assert read(Csv(), output, (*FIELDS, "predicted")) == [(*CLEAN[0], "P"), (*CLEAN[1], "Q")]


@pytest.mark.parametrize("delimiter", ",;\t")
@pytest.mark.parametrize("quoting", [csv.QUOTE_MINIMAL, csv.QUOTE_ALL])
@pytest.mark.parametrize("longest", [5, 200])
def test_random_tables_as_the_csv_module_writes_them(delimiter, quoting, longest):
    rng = random.Random(1)
    rows = [
        tuple("a" + "".join(rng.choices('é ,;\t"\n', k=rng.randrange(longest))) + "z" for _ in FIELDS)
        for _ in range(300)
    ]
    file = io.StringIO()
    csv.writer(file, delimiter=delimiter, quoting=quoting).writerows([FIELDS, *rows])
    assert read(Csv(), file.getvalue(), FIELDS) == rows
    output = written(Csv(), file.getvalue(), FIELDS[:1], "y", ['a,;\t"b'])
    assert list(csv.reader(io.StringIO(output), delimiter=delimiter)) == [
        [*FIELDS, "y"],
        *([*row, 'a,;\t"b'] for row in rows),
    ]


def test_cells_read_as_numbers_keep_their_text():
    table = table_of(Csv(), 'x,y\n007,a\n" 1.50",b\n,c\n', ("x",), numbers=frozenset("x"))
    assert table.columns["x"].numbers().tolist()[:2] == [7, 1.5]
    assert table.columns["x"].decode() == ["007", "1.50", None]


def test_bare_quote_marks_in_a_tab_separated_file_swallow_nothing():
    text = 'w\ty\n"\tOPEN\n"Hi," I said\tX\n"\tCLOSE\n'
    assert read(Csv(), text) == [('"', "OPEN"), ('"Hi," I said', "X"), ('"', "CLOSE")]


def test_grouped_digits_need_a_decimal_comma_beside_them():
    assert read(Csv(), "a;b\n1.200,5;1.200\n3\u00a0000;2.500\n") == [("1200.5", "1.200"), ("3000", "2.500")]


def test_a_comma_in_a_column_of_words_is_no_decimal_comma():
    assert read(Csv(), "w;y\n1,5;a\nkg;b\n") == [("1,5", "a"), ("kg", "b")]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("```csv\ntext,n,label\na,1,x\n```\n", ":4: 1 cell, where the header has 3"),
        ('{"text": "a", "n": 1}\n', "looks like JSON"),
        ("text,n,label,text\na,1,x,b\n", ":1: columns 1 and 4 are both named text"),
        ('text,n,label\n"a\nb",1,x\nc,2\n', ":4: 2 cells, where the header has 3"),
        ("text,n,label\nHello, you,1,x\n", ":2: 4 cells"),
        ('text,n,label\na,1,x\n"b,2,y\nc,3,z\n', ":3: a quoted cell is never closed"),
        ('text,n,label\n"Hi" I said,1,x\n', ":2: text follows the closing quote"),
        ("text,n,label\n", "empty"),
    ],
)
def test_csv_errors(text, message):
    with pytest.raises(DataError, match=message):
        read(Csv(), text, FIELDS)


def test_a_field_that_the_header_lacks_is_left_to_the_checker():
    table = table_of(Csv(), "Text,other\na,b\n", ("text", "typo"))
    assert (list(table.columns), table.fields) == (["text"], ("Text", "other"))


def test_names_that_differ_only_in_case_stay_apart():
    assert (
        read(Csv(), "x,X\n1,2\n", ("X", "x")) == read(Jsonl(), '{"x": 1, "X": 2}', ("X", "x")) == [("2", "1")]
    )


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("id,text\n1,\n2,b\n", "id,text,label\n1,,P\n2,b,Q\n"),
        ('text\n""\n\nb\n', "text,label\n,P\n\nb,Q\n"),
        ("text;Label;predicted\na;x;y\n", "text;Label;predicted;predicted_2\na;x;y;P\n"),
        ("text\n", "text,label\n"),
    ],
)
def test_csv_gives_one_result_for_each_example(text, expected):
    assert written(Csv(), text, ("text",), "label") == expected


def test_files_with_one_header_are_written_under_it_once():
    sources = [Source.of_text(text) for text in ("t,u\na,b\n", "t,u\nc,d\n", "u,t\ne,f\n")]
    assert written(Csv(), sources, ("t",), "y") == "t,u,y\na,b,P\nc,d,Q\nu,t,y\ne,f,P\n"


def test_a_label_cannot_become_a_formula():
    formulas, harmless = ["=cmd|x", "+1+1", "-2+3", "@A1", "-A1", "\r=1"], ["-LRB-", "+1", "-0.5", "-", "a=b"]
    output = written(Csv(), "t\n" + "a\n" * 11, ("t",), "y", formulas + harmless)
    labels = [row[1] for row in csv.reader(io.StringIO(output, newline=""))]
    assert labels == ["y", *("'" + label for label in formulas), *harmless]


def test_sequences_by_a_field():
    text = "Sentence,w\n1,a\n,b\n2,c\n2,d\n3,e\n"
    assert [[row[0] for row in rows] for rows in read(Csv(by="sentence"), text, ("w",))] == [
        ["a", "b"],
        ["c", "d"],
        ["e"],
    ]
    with pytest.raises(DataError, match=r"(?s)no field sentense.*Did you mean Sentence"):
        read(Csv(by="sentense"), text, ("w",))


def test_scattered_rows_of_a_sequence_draw_a_warning():
    with pytest.warns(FeaturelangWarning, match=":4: the rows with s=1 are not together"):
        assert len(read(Csv(by="s"), "s\n1\n2\n1\n")) == 3


def test_one_tab_separated_column_keeps_quoted_line_breaks():
    assert read(Csv(delimiter="tab", quotes=True), 't\n"a\nb"\nc\n') == [("a\nb",), ("c",)]


def test_a_table_in_chunks_keeps_quoted_line_breaks(quiet_pipes):
    pipe = Source.of_stream(Trickle(b'a\tb\n1\t"x\n\ny"\n"p\nq"\t2\n', 6), "pipe")
    assert read(Csv(), pipe) == [("1", "x\n\ny"), ("p\nq", "2")]


def test_real_csv(corpora):
    path = corpora / "banking77/train.csv"
    with path.open(encoding="utf-8", newline="") as file:
        expected = [(text.strip(" ").replace("\r\n", "\n"), label) for text, label in csv.reader(file)]
    assert read(Csv(), path) == expected[1:]


def test_json_values():
    lines = [
        '{"text": "", "n": 1, "label": true}',
        '{"Text": "a\u2028b", "n": 2.50, "label": 1, "deep": {"a": 1}}',
        '{"text": "\\ud83d", "n": NaN, "label": ""}',
        '{"n": null}',
    ]
    expected = [("", "1", "true"), ("a\u2028b", "2.5", "1"), ("\ufffd", None, None), (None, None, None)]
    assert read(Jsonl(), "\n".join(lines), FIELDS, "label") == expected


def test_json_lists_are_bags():
    assert read(Jsonl(), '{"t": ["a", 1]}\n{"t": []}\n{}\n{"t": "b"}') == [
        (["a", "1"],),
        ([],),
        ([None],),
        (["b"],),
    ]


def test_a_key_that_no_line_has_is_missing_with_a_warning():
    with pytest.warns(FeaturelangWarning, match=r"(?s)no line has the key txet.*Did you mean text"):
        assert read(Jsonl(), '{"text": "a"}', ("txet",)) == [(None,)]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('[\n{"t": "a"},\n', ":1: this array is never closed"),
        ('[\n{"t": "a"},\n["b"]]', ":3: this line is not a JSON object"),
        ('```json\n{"t": "a"}\n```', ":1: this line is a code fence"),
        ('{"t": "a"}\n\n{"t": "b",}', ":3: this line is not JSON"),
        ('{"t": "a"}\n3', ":2: this line is not a JSON object"),
        ('{"t": "a"}\n{"t": {"x": 1}}', ":2: the field t holds a value of type dict"),
        ('{"t": ' + "[" * 100_000, ":1: this line is not JSON"),
    ],
    ids=range(7),
)
def test_jsonl_errors(text, message):
    with pytest.raises(DataError, match=message):
        read(Jsonl(), text, ("t",))


def test_jsonl_is_written_back_as_it_was():
    text = '{"t":"\\u00e9", "n": 1.50 }\n\n{ }\n'
    assert written(Jsonl(), text, ("t",), "y") == '{"t":"\\u00e9", "n": 1.50, "y": "P"}\n\n{"y": "Q"}\n'
    assert written(Jsonl(), '{"t": "a", "y": "x"}', ("t",), "y") == '{"t": "a", "y": "x", "predicted": "P"}\n'


def test_parquet(tmp_path):
    path = tmp_path / "a.parquet"
    pq.write_table(
        pa.table({"Text": ["a", None], "n": [1.0, float("nan")], "tags": [["x"], []], "label": ["p", ""]}),
        path,
    )
    assert read(Parquet(), path, ("text", "n", "tags", "label"), "label") == [
        ("a", "1", ["x"], "p"),
        (None, None, [], None),
    ]
    output = written(Parquet(), Source.of_stream(Trickle(path.read_bytes(), 99), "pipe"), ("text",), "label")
    assert json.loads(output.splitlines()[1]) == {
        "Text": None,
        "n": None,
        "tags": [],
        "label": "",
        "predicted": "Q",
    }
    path.write_bytes(path.read_bytes()[:-9])
    with pytest.raises(DataError, match=r"a\.parquet: cannot read this as Parquet"):
        read(Parquet(), path)


def test_parquet_keeps_sequences_whole_across_batches(tmp_path):
    path = tmp_path / "a.parquet"
    pq.write_table(pa.table({"s": [n // 7 for n in range(42_000)]}), path, row_group_size=10_000)
    tables = list(read_all(Parquet(by="s"), path, Request(("s",), labelled=False)))
    assert len(tables) > 1
    assert [n for table in tables for n in (table.starts[1:] - table.starts[:-1]).tolist()] == [7] * 6000
    assert tables[-1].locate(tables[-1].size - 1).endswith("row 42000")


def test_folders(tmp_path):
    files = {"ham/1": "\ufeffa\r\nb\r\n", "ham/old/2": "", "spam/3": "c", "spam/.DS_Store": "x", "loose": "d"}
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_bytes(text.encode())
    expected = [(None, "d", "loose"), ("ham", "a\nb", "1"), ("ham", "", "old/2"), ("spam", "c", "3")]
    assert read(Folders(), tmp_path, ("label", "text", "name")) == expected
    assert read(Folders(limit=3), tmp_path, ("label",)) == [(None,), ("ham",), ("spam",)]
    assert (
        written(Folders(), tmp_path / "spam", ("text",), "label")
        == '{"name": "3", "text": "c", "label": "P"}\n'
    )
    assert json.loads(written(Folders(), tmp_path, ("text",), "label").splitlines()[3])["predicted"] == "Q"
    with pytest.raises(DataError, match="not a folder"):
        read(Folders(), tmp_path / "loose")
    (tmp_path / "spam/4").write_bytes(b"ok\ncaf\xe9")
    with pytest.raises(DataError, match="4:2: the byte 0xe9"):
        read(Folders(), tmp_path)


def test_folders_do_not_guess_the_byte_order_of_utf_16(tmp_path):
    (tmp_path / "marked").write_bytes("\ufeffhi".encode("utf-16-be"))
    assert read(Folders(encoding="utf-16"), tmp_path, ("text",)) == [("hi",)]
    (tmp_path / "unmarked").write_bytes("hi".encode("utf-16-be"))
    with pytest.raises(DataError, match="unmarked:1: this is not utf-16"):
        read(Folders(encoding="utf-16"), tmp_path, ("text",))


def test_folders_follow_links_but_not_back(tmp_path):
    for name in ("mail/ham/1", "elsewhere/2"):
        (tmp_path / name).parent.mkdir(parents=True)
        (tmp_path / name).write_text(name)
    (tmp_path / "mail/spam").symlink_to(tmp_path / "elsewhere")
    (tmp_path / "elsewhere/back").symlink_to(tmp_path / "mail")
    assert read(Folders(), tmp_path / "mail", ("label", "name")) == [("ham", "1"), ("spam", "2")]
