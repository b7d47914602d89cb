"""Functions that cut text into bags."""

import sys
import unicodedata
from collections.abc import Iterable

import numpy as np

from featurelang.plugin import Option, Texts, telling_bags, vectorised
from featurelang.runtime import MISSING, offsets_of, runs_from
from featurelang.sparse import index_rows
from featurelang.table import Column, bags_of, concatenate_columns
from featurelang.table.text import split_characters, split_runs

_LONGEST_NGRAM = 100
_TEXTS_AT_ONCE = 1024
_JOINERS = "\u200c\u200d"

# Classifying all of Unicode would slow every start, so each code point waits until it occurs.
_in_word = np.zeros(sys.maxunicode + 1, np.bool_)
_classified = np.zeros(sys.maxunicode + 1, np.bool_)


def _classify(points: Iterable[int]) -> None:
    for point in points:
        category = unicodedata.category(chr(point))
        _in_word[point] = category[0] in "LM" or category == "Nd" or chr(point) in "_" + _JOINERS
        _classified[point] = True


_classify(range(128))


@vectorised
def words(text: list[str], joiners: Option[bool] = True) -> Texts:
    """The bag of runs of letters, marks, digits and underscores, and the zero-width joiners in them."""
    unusual = [value for value in text if not value.isascii()]
    if any(joiner in value for value in unusual for joiner in _JOINERS):
        import regex

        cutting = regex.compile(r"(?<!\w)" * joiners + f"[{_JOINERS}]+")  # Those of emoji make no word.
        text = [cutting.sub(" ", value) for value in text]
    for first in range(0, len(unusual), _TEXTS_AT_ONCE):
        joined = "".join(unusual[first : first + _TEXTS_AT_ONCE])
        points = np.frombuffer(joined.encode("utf-32-le", "surrogatepass"), "<u4")
        points = points[points >= 128]
        _classify(np.unique(points[~_classified[points]]).tolist())
    return split_runs(text, _in_word)


@vectorised
def chars(text: list[str]) -> Texts:
    """The bag of characters."""
    return split_characters(text)


def bag(*items: Texts) -> Texts:
    """The bag of its arguments, which then share their weights."""
    if any(item.offsets is not None for item in items):
        raise ValueError("each argument must be one value, not a bag")
    pooled = concatenate_columns(list(items))
    codes = pooled.codes.reshape(len(items), -1).T
    present = codes >= 0
    return Column(codes[present], pooled.values, offsets_of(present.sum(axis=1)))


@telling_bags
def ngrams(items: Texts, n: int) -> Texts:
    """The bag of each n neighbouring elements of a bag, or each n neighbouring characters of a text."""
    if not 1 <= n <= _LONGEST_NGRAM:
        raise ValueError(f"n must be from 1 to {_LONGEST_NGRAM}, not {n}")
    if items.offsets is not None:
        return _join_neighbours(items, n)
    return bags_of(items.codes, split_characters(items.values, n))


def _join_neighbours(bag: Column, n: int) -> Column:
    assert bag.offsets is not None
    if n == 1:
        return Column(bag.codes, bag.values, bag.offsets.copy())  # With other offsets it is another bag.
    firsts = bag.offsets[:-1]
    sizes = bag.offsets[1:] - firsts
    # A missing bag, or one past an end of the sequence, is a single negative code, and stays so.
    single = (sizes == 1).nonzero()[0]
    absent = single[bag.codes[firsts[single]] < 0]
    counts = np.maximum(sizes - (n - 1), 0)
    counts[absent] = 1
    begins, offsets = runs_from(firsts, counts)
    known = np.maximum(bag.codes, MISSING)
    parts = np.empty((n, len(begins)), np.int32)
    for place in range(n):
        known.take(begins + place, out=parts[place], mode="clip")
    codes, keys = index_rows(parts)
    codes[offsets[absent]] = bag.codes[firsts[absent]]
    grams = map(" ".join, zip(*np.array(bag.values, dtype=object)[keys.T].tolist(), strict=True))
    if " " in "".join(bag.values):
        return Column(codes, (), offsets).with_values(grams)  # Different elements may spell the same.
    return Column(codes, list(grams), offsets)
