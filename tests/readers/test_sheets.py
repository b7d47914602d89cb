"""Headers, titles and quotes in delimited text, and workbooks."""

import csv
import datetime
import io

import openpyxl
import pytest

import featurelang
from featurelang.runtime import DataError, FeaturelangWarning
from featurelang.table import Source
from featurelang_readers import Csv, Xlsx
from reader_support import Trickle, read, table_of, written

FIELDS = ("text", "label")
ROWS = [("great", "good"), ("slow", "bad")]
QUOTES = 'text\n"Great value\nslow staff\na screen of 27"\nrude\n'


def pipe(text):
    return Source.of_stream(Trickle(text.encode(), 2), "pipe")


@pytest.mark.parametrize("header", ["text,label", '\ufeff"text","label"', "\ufeffText,Label"])
def test_a_repeat_of_the_header_is_left_out_with_a_warning(header):
    text = f"\ufefftext,label\ngreat,good\n{header}\nslow,bad\n"
    with pytest.warns(FeaturelangWarning, match=":3: this row repeats the header"):
        assert read(Csv(), text, FIELDS) == ROWS
    with pytest.warns(FeaturelangWarning):
        output = written(Csv(), text, ("text",), "label")
    assert [row[2] for row in csv.reader(io.StringIO(output))] == ["predicted", "P", "predicted", "Q"]


def test_joined_files_must_have_one_order_of_columns():
    with pytest.raises(DataError, match=":3: this row is the header with its columns in another order"):
        read(Csv(), "text,label\ngreat,good\nlabel,text\nbad,slow\n", FIELDS)


def test_a_title_is_reported_and_written_back(quiet_pipes, caplog):
    text = "Reviews of May\nShop,North\n\ntext,label\ngreat,good\nslow,bad\n"
    with caplog.at_level("INFO", "featurelang"):
        table = table_of(Csv(), pipe(text), FIELDS)
    assert (table.size, table.locate(0)) == (2, "pipe:5")
    assert caplog.messages == ["The header is at pipe:4. What stands above it is not read as data."]
    assert written(Csv(), text, ("text",), "label").splitlines()[:5] == [
        *text.splitlines()[:3],
        "text,label,predicted",
        "great,good,P",
    ]


@pytest.mark.parametrize(
    "text",
    [
        '"1","Ferry is late"\n"2","Keeper saves two"\n',
        'ham\tsee you, then\nham\tshe said, "less is more" and left\n',
        "ham,call me\nspam,text\nham,later\n",
    ],
)
def test_a_missing_header_is_named_with_its_cure(text):
    with pytest.raises(DataError, match=r"(?s):1: .*names none.*no header.*csv\(label, title, text\)"):
        read(Csv(), text, FIELDS)


@pytest.mark.parametrize(
    "text",
    [
        'good,1,"fine, thanks"\nbad,2,slow\n',
        "good\t1\tfine, thanks\nbad\t2\tslow\n",
        "good;1,5;fine, thanks\n\nbad;2;slow\n",
        'text,label\n"fine, thanks",good\nslow,bad\n',
    ],
)
def test_the_spec_may_name_the_columns(text):
    assert read(Csv("label", "_", "text"), text, FIELDS) == [("fine, thanks", "good"), ("slow", "bad")]


def test_named_columns_predict_with_or_without_the_label():
    reader = Csv("label", "title", "text")
    assert written(reader, "x,a,b\n", ("text",), "label") == "x,a,b,P\n"
    assert written(reader, "a,b\nc,d\n", ("text",), "label") == "a,b,P\nc,d,Q\n"
    model = featurelang.train("data: csv(label, text)\nlabel: label\ntext", "good,great\nbad,slow\n")
    assert model.predict("slow\ngreat\n") == model.predict(["slow", "great"]) == ["bad", "good"]
    with pytest.raises(DataError, match=":1: 2 cells, where the spec names 3"):
        read(reader, "a,b\n", FIELDS, "label")


@pytest.mark.parametrize("given", [str, pipe])
def test_a_quote_in_one_tab_separated_column_swallows_nothing(given, quiet_pipes):
    with pytest.raises(DataError, match=r"(?s):2: a quote opens here and closes on line 4.*quotes=false"):
        read(Csv(delimiter="tab"), given(QUOTES))
    lines = [(line,) for line in QUOTES.splitlines()[1:]]
    assert read(Csv(delimiter="tab", quotes=False), given(QUOTES)) == lines
    assert read(Csv(delimiter="tab"), given('text\n"Great value\nrude\n')) == [lines[0], lines[-1]]


def test_bare_quotes_are_written_back_bare():
    text = 'w\tn\n"Hi," I said\t1\n \n27" wide\t2\n'
    assert written(Csv(), text, ("w",), "y") == 'w\tn\ty\n"Hi," I said\t1\tP\n\n27" wide\t2\tQ\n'
    assert read(Csv(), written(Csv(), text, ("w",), "y", ["a\tb"]))[0] == ('"Hi," I said', "1", "a\tb")


def test_lines_are_counted_across_chunks_and_quoted_breaks():
    table = table_of(
        Csv(by="s"), "s,text\n" + "".join(f'{n // 3},"a\nb"\n' for n in range(60_000)), ("text",)
    )
    assert set((table.starts[1:] - table.starts[:-1]).tolist()) == {3}
    assert table.locate(59_999) == "<text>:120000"


def workbook(path, **sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    book.save(path)
    return path


def test_a_workbook(tmp_path):
    rows = [["Reviews"], [], [None, "Text", "n", "label"], [None, "a, b", 3, "x"], [], [None, "007", 1.5, 2]]
    rows.append([None, datetime.date(2020, 1, 31), "#N/A", "x"])
    path = workbook(tmp_path / "a.xlsx", notes=[["Read me"]], empty=[], data=rows)
    fields = ("text", "n", "label")
    assert read(Xlsx(), path, fields) == [("a, b", "3", "x"), ("007", "1.5", "2"), ("2020-01-31", None, "x")]
    assert table_of(Xlsx(), path, fields).locate(1).endswith("a.xlsx:6")
    assert written(Xlsx(), path, ("text",), "label").splitlines()[2:4] == [
        ",Text,n,label,predicted",
        ',"a, b",3,x,P',
    ]
    assert featurelang.train("label: label\ntext\nreal(n)", path).predict(path)[:2] == ["x", "2"]


def test_sheets_of_a_workbook(tmp_path):
    path = workbook(tmp_path / "a.xlsx", train=[FIELDS, ROWS[0]], test=[FIELDS, ROWS[1]])
    with pytest.warns(FeaturelangWarning, match="only the sheet train is read, and not test"):
        assert read(Xlsx(), path, FIELDS) == ROWS[:1]
    assert read(Xlsx(sheet="test"), path, FIELDS) == ROWS[1:]
    with pytest.raises(DataError, match=r"(?s)no sheet tests.*Did you mean test"):
        read(Xlsx(sheet="tests"), path, FIELDS)
    path.write_bytes(path.read_bytes()[:-99])
    with pytest.raises(DataError, match="cannot read this as a workbook"):
        read(Xlsx(), path, FIELDS)


def test_a_number_stored_as_text_is_refused_if_its_point_may_mark_thousands(tmp_path):
    path = workbook(tmp_path / "a.xlsx", data=[["n", "label"], [25.125, "x"], ["2.5", "y"], ["25.000", "y"]])
    with pytest.raises(DataError, match=r"a.xlsx:4: n is the text 25\.000"):
        featurelang.train("label: label\nreal(n)", path)
    assert read(Xlsx(), path, ("n",)) == [("25.125",), ("2.5",), ("25.000",)]


def test_a_long_cell_leaves_the_limit_of_the_csv_module_alone():
    before = csv.field_size_limit(1000)
    try:
        assert read(Csv(), f"text,label\n{'a' * 5000},x\n", FIELDS) == [("a" * 5000, "x")]
        assert csv.field_size_limit() == 1000
    finally:
        csv.field_size_limit(before)
