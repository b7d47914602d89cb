"""Functions that give features real values."""

import numpy as np

from featurelang.plugin import Amounts, Option, Real, Values
from featurelang.runtime import MISSING, Codes, Floats, Offsets, kernel
from featurelang.table import Column


@kernel
def _count_in_bags(codes: Codes, offsets: Offsets, value_count: int) -> Floats:
    counts = np.zeros(len(codes))
    seen = np.zeros(value_count, np.int64)
    for example in range(len(offsets) - 1):
        first, last = offsets[example], offsets[example + 1]
        for i in range(first, last):
            if codes[i] >= 0:
                seen[codes[i]] += 1
        for i in range(first, last):
            if codes[i] >= 0:
                counts[i] = seen[codes[i]]
        for i in range(first, last):
            if codes[i] >= 0:
                seen[codes[i]] = 0
    return counts


def occurrences(x: Column) -> Floats:
    """For each element, how often its value occurs in its example. 0 for no value."""
    if x.offsets is None:
        return (x.codes >= 0).astype(np.float64)
    return _count_in_bags(x.codes, x.offsets, len(x.values))


def as_real(x: Column, amounts: Floats) -> Column:
    """The elements of `x` as bare amounts."""
    codes = x.presence()
    return Column(codes, (True,), x.offsets, np.where(codes < 0, 0.0, amounts))


def real(x: Amounts) -> Real:
    """A number as the value of one feature, not as an indicator for each number."""
    assert x.amounts is not None
    return as_real(x, x.amounts)


def log(x: Amounts, plus: Option[float] = 0.0) -> Amounts:
    """The natural logarithm of x + plus. Nothing fires where that is not positive."""
    assert x.amounts is not None
    shifted = x.amounts + plus
    logarithms = np.log(np.where(shifted > 0, shifted, np.nan))
    codes = np.where(np.isnan(logarithms), np.minimum(x.codes, MISSING), x.codes)
    return Column(codes, x.values, x.offsets, np.where(codes < 0, 0.0, logarithms))


def count(x: Values) -> Amounts:
    """How often each value occurs in the example."""
    return Column(x.codes, x.values, x.offsets, occurrences(x))


def share(x: Values) -> Amounts:
    """How often each value occurs in the example, over the size of the bag."""
    shares = occurrences(x)
    if x.offsets is not None:
        sizes = np.diff(x.offsets)
        shares /= np.repeat(sizes, sizes)
    return Column(x.codes, x.values, x.offsets, shares)
