"""A reader's tables are checked where they enter."""

import numpy as np
import pytest

from featurelang.plugin import Request, Schema, read_all
from featurelang.runtime import PluginError
from featurelang.table import Column, Table

WORDS = Column.of("abc")


class Giving:
    schema = Schema(("word",), sequences=True)

    def __init__(self, table):
        self.table = table

    def read(self, source, request):
        yield self.table

    def table_of(self, data, request):
        return self.table


@pytest.mark.parametrize("data", ["text", [("a",)]])
@pytest.mark.parametrize("starts", [[0, 2], [1, 3], [0, 2, 1, 3], [], [0.0, 3.0]])
def test_starts_must_run_from_zero_to_the_size(starts, data):
    with pytest.raises(PluginError, match=r"the reader Giving .* starts must run from 0 to size, which is 3"):
        list(read_all(Giving(Table({"word": WORDS}, 3, np.array(starts))), data, Request()))


@pytest.mark.parametrize(
    ("column", "fault"),
    [
        (Column.of("ab"), "word has 2 of the 3 rows"),
        (Column(WORDS.codes, ["a"]), "word has bad codes"),
        (Column.of("abcd", np.arange(4)), "the offsets of word"),
    ],
)
def test_columns_must_be_sound(column, fault):
    with pytest.raises(PluginError, match=fault):
        list(read_all(Giving(Table({"word": column}, 3)), "text", Request()))
