"""Finding the examples that occur more than once, which flatter a score when a split parts them.

A unit is a row or a sequence. Units are compared by a 64-bit hash of their fields' codes.
"""

from collections.abc import Collection

import numpy as np

from featurelang.language import fields_of
from featurelang.model.recipe import Recipe
from featurelang.runtime import Array, Bools, Offsets, owners_of
from featurelang.sparse.hashing import split_mix
from featurelang.table import Column, Table

_TEXT_WORDS, _TEXT_BYTES, _VALUES_SAMPLED = 3, 20, 200
_MOST_ROWS_PER_TEXT = 10
_LARGEST_SHARE_OF_COPIES = 0.05
_CHANCE_OF_A_REPEAT = 0.01


def input_fields(recipe: Recipe) -> frozenset[str]:
    """What the spec predicts from. A language model's only input is the field that it predicts."""
    label, weight = fields_of(recipe.spec.label), fields_of(recipe.spec.weight)
    inputs = frozenset(recipe.fields_read).difference(label, weight)
    return inputs | frozenset(label) if recipe.reader.schema.is_text else inputs


def repeating_fields(table: Table) -> frozenset[str]:
    """All but those, such as an id, whose value differs on every row."""
    return frozenset(name for name, column in table.columns.items() if _row_counts(column).max(initial=0) > 1)


def repeats_earlier(table: Table, starts: Offsets, fields: Collection[str], first: int) -> Bools:
    """For each unit from `first` on, whether one before `first` has the same values of the fields."""
    columns = _columns(table, fields)
    keys = _unit_hashes(columns, starts)
    return np.isin(keys[first:], keys[:first]) & bool(columns)


def originals(table: Table, starts: Offsets, fields: Collection[str]) -> Array:
    """For each unit, the first of which it is a copy, or itself.

    An input that repeats by nature is no copy, as new data will repeat it too. That is one which is very
    common, or which drawing each value by its frequency would well make again. Free text does not
    come about so, and a copy of a text is one whatever stands beside it.
    """
    columns, own = _columns(table, fields), np.arange(len(starts) - 1)
    texts = list(filter(_is_free_text, columns))
    surprisal = np.zeros(table.size)
    for column in texts or columns:
        surprisal += np.log(table.size / _row_counts(column))
        if texts:
            surprisal[_row_hashes(column) != split_mix(np.array([-1]))] = np.inf
    # Fields go together more than chance has it, so the bar is high: one or two fields never clear it.
    bar = np.log(len(own) * max(len(own), 1 / _CHANCE_OF_A_REPEAT))
    unlikely = np.bincount(owners_of(starts), surprisal, len(own)) > bar
    keys = _unit_hashes(texts or columns, starts)
    _, firsts, kinds, sizes = np.unique(keys, return_index=True, return_inverse=True, return_counts=True)
    rare = sizes[kinds] <= max(_LARGEST_SHARE_OF_COPIES * len(own), 2)
    return np.where(unlikely & rare, firsts[kinds], own)


def first_in_group(column: Column, starts: Offsets) -> Array:
    """For each unit, the first whose opening row has the same value. One with no value stands alone."""
    own = np.arange(len(starts) - 1)
    codes = np.where(np.diff(starts) > 0, np.append(column.codes, -1)[starts[:-1]], -1)
    _, firsts, kinds = np.unique(codes, return_index=True, return_inverse=True)
    return np.where(codes >= 0, firsts[kinds], own)


def _columns(table: Table, fields: Collection[str]) -> list[Column]:
    return [column for name, column in table.columns.items() if name in fields]


def _is_free_text(column: Column) -> bool:
    """Its values are many, and most are several words or, as in Chinese, one long run."""
    if column.offsets is not None:
        return bool(np.median(np.diff(column.offsets)) >= _TEXT_WORDS)
    if _MOST_ROWS_PER_TEXT * len(column.values) < len(column):
        return False
    sample = list(map(str, column.values[:_VALUES_SAMPLED]))
    sizes = ((len(text.split()), len(text.encode(errors="replace"))) for text in sample)
    return 2 * sum(words >= _TEXT_WORDS or size >= _TEXT_BYTES for words, size in sizes) > len(sample)


def _row_counts(column: Column) -> Array:
    """How many rows have each row's value."""
    _, kinds, counts = np.unique(_row_hashes(column), return_inverse=True, return_counts=True)
    return counts[kinds]


def _unit_hashes(columns: list[Column], starts: Offsets) -> Array:
    rows = np.zeros(starts[-1], np.uint64)
    for column in columns:
        rows = split_mix(rows + _row_hashes(column))
    return _run_hashes(rows, starts)


def _row_hashes(column: Column) -> Array:
    codes = (
        column.codes if column.amounts is None else split_mix(column.codes) ^ column.amounts.view(np.uint64)
    )
    hashes: Array = split_mix(codes) if column.offsets is None else _run_hashes(codes, column.offsets)
    return hashes


def _run_hashes(items: Array, offsets: Offsets) -> Array:
    """A run of one item hashes as that item does."""
    places = np.arange(len(items)) - offsets[owners_of(offsets)]
    sums = np.zeros(len(items) + 1, np.uint64)
    np.cumsum(split_mix(items.astype(np.uint64) + (places.astype(np.uint64) << 32)), out=sums[1:])
    return np.diff(sums[offsets])
