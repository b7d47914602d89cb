"""Blank and padded cells, which a CSV reader cleans and a data frame keeps, read alike from both."""

from itertools import repeat

from featurelang.table import Column, NumberColumn
from featurelang.table.numbers import Numerals
from featurelang.table.spellings import PADDING, Spellings


def blanked(column: Column, blanks: str) -> Column:
    """A text of nothing but these characters becomes missing. It is the same column if none does."""
    if isinstance(column, NumberColumn) or isinstance(column.values, Numerals) or column.offsets is not None:
        return column
    if all(map(str.strip, column.values, repeat(blanks))):
        return column
    return column.with_values([value if value.strip(blanks) else None for value in column.values])


class Categories(Spellings):
    """All the values of a field that has few, to be found whatever spaces stand around them."""

    @staticmethod
    def meaning(text: str) -> str | None:
        return text.strip(PADDING) or None
