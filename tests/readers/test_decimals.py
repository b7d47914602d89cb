import io
import pickle
from dataclasses import replace

import numpy as np
import pytest

import featurelang
from featurelang.plugin import Predictions, Request
from featurelang.runtime import DataError
from featurelang.table import NumberColumn, Source, concatenate_columns
from featurelang_readers import Csv
from reader_support import Trickle, table_of

SPEC = "data: csv\nlabel: y\nreal(n)\nbias"


def test_a_number_never_changes_with_its_neighbours():
    model = featurelang.train(SPEC, "n;y\n1,5;p\n1.200;q\n")
    large, small = model.predict_proba([{"n": 1200}, {"n": 1.2}])
    assert model.weights() == featurelang.train(SPEC, "n,y\n1.5,p\n1200,q\n").weights()
    assert model.predict_proba("n;y\n1.200;p\n1,5;p\n")[0] == large
    assert model.predict_proba("n;y\n1.200;p\n0.125;p\n")[0] == small
    with pytest.raises(DataError, match=r"(?s):3: n is 1\.200.*decimal="):
        featurelang.train(SPEC, "n,y\n1.5,p\n1200,q\n").predict("n;y\n7;p\n1.200;p\n")
    assert model.reading('csv(decimal=",")').predict_proba("n\ty\n1.200\tp\n") == [large]
    assert model.reading('csv(decimal=".")').predict_proba("n;y\n1.200;p\n") == [small]


def test_the_cell_that_is_no_number_gets_the_blame():
    with pytest.raises(DataError, match=':3: n is "n/a"'):
        featurelang.train(SPEC, "n;y\n1,5;p\nn/a;q\n")


def test_labels_and_text_keep_their_commas():
    model = featurelang.train("data: csv\nlabel: y\nsize", "size;y\n1,5;0,5\n2,5;1,0\n")
    assert model.predict("size;id\n2,5;1\n1,5;2\nlarge;3\n")[:2] == ["1,0", "0,5"]


def test_weights_may_have_decimal_commas():
    spec = "data: csv\nlabel: y\nweight: w\nbias"
    found, clean = (featurelang.train(spec, x) for x in ("w;y\n1,5;p\n1;q\n", "w,y\n1.5,p\n1,q\n"))
    assert found.weights() == clean.weights()


def numbers(data):
    column = table_of(Csv(), data, ("n", "y"), numbers=frozenset("n")).columns["n"]
    return [text and float(text) for text in column.decode()]


@pytest.mark.parametrize("later", ["n\n2.400\n", "n\n2400,0\n", "n\tid\n2.400\t1\n", "n;id\n2.400;1\n"])
def test_the_model_remembers_how_numbers_were_written(later, tmp_path):
    featurelang.train(SPEC, "n;y\n0,005;p\n1.200;q\n0,5;p\n").save(tmp_path / "m.flm")
    model = featurelang.load(tmp_path / "m.flm")
    assert (
        model.predict_proba(later) == model.predict_proba([{"n": 2400}]) != model.predict_proba([{"n": 2.4}])
    )
    with pytest.raises(DataError, match=r":2: n is 2\.400, and nothing shows"):
        model.predict("n,id\n2.400,1\n")


def test_one_column_with_decimal_commas_is_written_back_as_csv():
    request, sink = Request(("n",), "y", labelled=False, numbers=frozenset("n")), io.StringIO()
    reader = Csv(decimal=",")
    (table,) = reader.read(Source.of_text("n\n2.400\n1,5\n"), request)
    reader.write(table, Predictions(["p"], np.zeros(2, np.int32)), request, sink)
    assert sink.getvalue() == 'n,y\n2.400,p\n"1,5",p\n'


def test_it_remembers_points_too():
    model = featurelang.train(SPEC, "n;y\n1.5;p\n3;q\n")
    assert model.predict_proba("n;y\n2.400;p\n") == model.predict_proba([{"n": 2.4}])


@pytest.mark.parametrize(
    "text",
    [
        'n,y\n"1,200.5",a\n"3,000",b\n',
        'n,y\n"1200,5",a\n3.000,b\n',
        "n\ty\n1 200,5\ta\n3 000\tb\n",
        "n;y\n1'200.5;a\n3'000;b\n",
        'n,y\n" 1.2005e3 ",a\n+3000.,b\n',
    ],
)
def test_thousands_and_decimals_in_many_spellings(text):
    assert numbers(text) == [1200.5, 3000]


def test_the_typographic_minus_sign():
    found, clean = (featurelang.train(SPEC, x) for x in ("n;y\n−1,5;p\n−2;q\n", "n,y\n-1.5,p\n-2,q\n"))
    assert found.weights() == clean.weights()


def test_a_comma_that_may_mark_thousands_is_not_guessed():
    with pytest.raises(DataError, match=":3: n is 1,200, and nothing shows whether its comma"):
        numbers('n,y\n850,a\n"1,200",b\n')


def test_a_later_chunk_cannot_change_the_mark(quiet_pipes):
    with pytest.raises(DataError, match=r":3: n is 0\.125"):
        numbers(Source.of_stream(Trickle(b"n;y\n1,200;a\n0.125;b\n", 1), "pipe"))


def test_numbers_are_rounded_as_python_does():
    chance = np.random.default_rng(0)
    expected = (chance.normal(size=500) * 10.0 ** chance.integers(-25, 25, 500)).tolist()
    table = table_of(Csv(), "\n".join(["n", *map(repr, expected)]), ("n",), numbers=frozenset("n"))
    assert table.columns["n"].numbers().tolist() == expected


@pytest.mark.parametrize("cell", ["-", "1e", "1.2.3", "1_0", "inf", "1e999", "0x1", "1 2"])
def test_any_other_cell_is_no_number(cell):
    with pytest.raises(DataError, match=r":3: n is .*not a finite number"):
        featurelang.train(SPEC, f"n,y\n1,p\n{cell},q\n")


@pytest.mark.parametrize("delimiter", ",;")
def test_na_is_a_missing_number_and_is_counted(delimiter, caplog):
    text = "n,y\n1,p\n{},NA\n{},q\n{},p\n3,q\n".replace(",", delimiter)
    with caplog.at_level("INFO", "featurelang"):
        model = featurelang.train(SPEC, text.format("NA", "NaN", "#N/A"))
    assert caplog.messages == ["NA, NaN and #N/A are read as missing numbers: 3 in n."]
    assert "NA" in model.labels
    assert model.weights() == featurelang.train(SPEC, text.format("", "", "")).weights()


def test_the_text_stays_as_it_was_spelt():
    column = table_of(Csv(), 'n\n1.50\n""\n1.5\n02\n', ("n",), numbers=frozenset("n")).columns["n"]
    assert isinstance(column, NumberColumn)
    np.testing.assert_array_equal(column.numbers(), [1.5, np.nan, 1.5, 2])
    both = concatenate_columns([column.take(np.array([3, 1])), NumberColumn(np.array([2.0])), column])
    np.testing.assert_array_equal(both.numbers(), [2, np.nan, 2, 1.5, np.nan, 1.5, 2])
    texts = ["02", None, "2", "1.50", None, "1.5", "02"]
    assert pickle.loads(pickle.dumps(both)).decode() == replace(both, amounts=None).decode() == texts
