"""Functions that give features real values."""

import math
import re
from contextlib import suppress
from typing import Annotated

import numpy as np

from featurelang.language import Kind
from featurelang.plugin import Amounts, Option, Real, Texts, Values
from featurelang.runtime import MISSING, Codes, Floats, Offsets, kernel, owners_of
from featurelang.table import Column

RealTexts = Annotated[Column, Kind.TEXT, "valued"]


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


def _name_and_value(attribute: str) -> tuple[str, float]:
    name, value = attribute, 1.0
    if found := re.fullmatch(r"((?:[^\\:]|\\.)*):(.*)", attribute):
        with suppress(ValueError):
            if math.isfinite(number := float(found[2] or 1)):
                name, value = found[1], number
    return re.sub(r"\\([:\\])", r"\1", name), value


def valued(x: Texts) -> RealTexts:
    """Reads name:0.5 as the name with that value, as CRFsuite does. A bare name has 1, and repeats add up."""
    pairs = list(map(_name_and_value, x.values))
    names = x.with_values(name for name, _ in pairs)
    amounts = np.array([*(value for _, value in pairs), 0.0])[np.maximum(x.codes, -1)]
    if x.offsets is not None:
        keys = owners_of(x.offsets) * (len(names.values) + 1) + np.maximum(names.codes, -1)
        groups = np.unique(keys, return_inverse=True)[1]
        amounts = np.bincount(groups, amounts).astype(np.float64)[groups]
    return Column(names.codes, names.values, x.offsets, amounts)
