"""A table's text is in Unicode's normal form C, whichever way it came."""

import unicodedata
from itertools import chain, filterfalse, groupby, repeat

from featurelang.table.column import Column

_LONG_TEXT = 1000


def compose(text: str) -> str:
    """The text in NFC."""
    if len(text) > _LONG_TEXT and not unicodedata.is_normalized("NFC", text):
        # Python puts a run of combining marks in order in quadratic time, so it is sorted first.
        runs = groupby(text, lambda char: unicodedata.combining(char) > 0)
        text = "".join(chain.from_iterable(sorted(run, key=unicodedata.combining) for _, run in runs))
    return unicodedata.normalize("NFC", text)


def normalised(column: Column) -> Column:
    """The column with its text in NFC."""
    if unicodedata.is_normalized("NFC", "\n".join(filterfalse(str.isascii, column.values))):
        return column
    return column.with_values(map(compose, column.values))


def without_blanks(column: Column, blanks: str | None = None) -> Column:
    """A text of nothing but white space, or these `blanks`, becomes missing. So a blank label is no class."""
    if all(map(str.strip, column.values, repeat(blanks))):
        return column
    return column.with_values([value if value.strip(blanks) else None for value in column.values])
