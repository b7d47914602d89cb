import pytest

import featurelang

SPEC = "label: y\nW := concat(\n  a,\n  a)\npenalty: l2(1)\n"


@pytest.mark.parametrize(
    ("last", "settings", "where"),
    [
        ("a", ["nonesuch(a)"], "<statement>:1"),
        ("a\n", ["bias", "lower(a)\n\nnonesuch(a)"], "<statement>:3"),
        ("a", ["penalty: nonesuch(1)"], "<statement>:1"),
        ("a", ["penalty: nonesuch(1)", "W := a"], "<statement>:1"),
        ("nonesuch(a)", ["W := a", "bias"], "<spec>:6"),
    ],
)
def test_a_mistake_is_placed_where_it_was_written(last, settings, where):
    with pytest.raises(featurelang.FeaturelangError, match=f"^{where}: .*nonesuch"):
        featurelang.check(SPEC + last, settings=settings)
