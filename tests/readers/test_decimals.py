import pytest

import featurelang
from featurelang.runtime import DataError

SPEC = "data: csv\nlabel: y\nreal(n)\nbias"


def test_a_number_never_changes_with_its_neighbours():
    model = featurelang.train(SPEC, "n;y\n1,5;p\n1.200;q\n")
    large, small = model.predict_proba([{"n": 1200}, {"n": 1.2}])
    assert model.weights() == featurelang.train(SPEC, "n,y\n1.5,p\n1200,q\n").weights()
    assert model.predict_proba("n;y\n1.200;p\n1,5;p\n")[0] == large
    assert model.predict_proba("n;y\n1.200;p\n0.125;p\n")[0] == small
    with pytest.raises(DataError, match=r"(?s):3: n is 1\.200.*decimal="):
        model.predict("n;y\n7;p\n1.200;p\n")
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
