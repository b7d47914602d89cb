"""Parts of a table."""

import numpy as np

from featurelang.comparison.splits import Units
from featurelang.table import Column, Table


def test_a_small_part_has_its_own_values_and_no_others():
    texts = [None if n % 500 == 0 else f"text {n * 7 % 3001}" for n in range(3000)]
    whole = Units(Table({"text": Column.of(texts)}, len(texts)), sequences=False)
    part = whole.take(np.arange(3000) % 100 == 0)
    assert part.table.columns["text"].decode() == texts[::100]
    assert len(part.table.columns["text"].values) == 24
    assert part.found_in(whole, ["text"]).all()
