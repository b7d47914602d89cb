"""Blank and padded cells, which a CSV reader cleans and a data frame keeps, read alike from both."""

from featurelang.table import Column, without_blanks
from featurelang.table.numbers import holds_numbers
from featurelang.table.spellings import PADDING, Spellings


def blanked(column: Column, blanks: str) -> Column:
    """A text of nothing but these characters becomes missing. It is the same column if none does."""
    return column if holds_numbers(column) or column.offsets is not None else without_blanks(column, blanks)


class Categories(Spellings):
    """All the values of a field that has few, to be found whatever spaces stand around them."""

    @staticmethod
    def meaning(text: str) -> str | None:
        return text.strip(PADDING) or None
