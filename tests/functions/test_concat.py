import pytest

import featurelang


def values(template, data, head="label: y"):
    names = featurelang.train(f"{head}\n{template}", data).weights()
    return {name.rpartition(" & ")[0].rpartition("=")[2].strip('"') for name in names}


@pytest.mark.parametrize(
    ("template", "expected"),
    [
        ('concat(title, "|", body)', {"Hi|there", "|alone", "Bye|"}),
        ('words(concat(lower(title), " ", body))', {"hi", "there", "alone", "bye"}),
        ('concat("^", title, "$")', {"^Hi$", "^Bye$"}),
        ('concat(title, "|", body, skip_missing=false)', {"Hi|there"}),
    ],
)
def test_a_blank_cell_does_not_hide_the_others(template, expected):
    table = "y,title,body\na,Hi,there\nb,,alone\na,Bye,\nb,,\n"
    assert values(template, table, "data: csv\nlabel: y") == expected


def test_markers_pass_through_as_from_any_function():
    rows = [[{"w": "a", "y": "p"}, {"w": "b", "x": "c", "y": "q"}]]
    assert values("concat(w[-1], x)", rows) == {"ac"}
    assert values("concat(w[1], x)", rows) == {"b", "END(1)"}


def test_a_single_prediction_agrees_with_a_batch():
    rows = [{"w": word, "y": label} for word, label in [("a", "p"), ("b", "q"), ("long", "p")] * 400]
    model = featurelang.train("label: y\nconcat(suffix(w, 3), prefix(w, 1))", rows)
    batch = model.predict_proba(rows)
    assert batch[1]["q"] > 0.9
    assert [model.predict_proba(row) for row in rows[:3]] == [pytest.approx(x) for x in batch[:3]]
