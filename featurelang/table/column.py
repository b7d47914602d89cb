"""One field, or one expression, over all the examples of a table."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import count
from typing import Any

import numpy as np

from featurelang.language.expressions import Marker
from featurelang.runtime import MISSING, Array, Codes, Floats, Offsets, take_runs

Value = Any
"""A str, a float, a bool, or a tuple of them for a conjunction. A table's own columns hold only str."""

_MANY = 10_000


def code_of_marker(marker: Marker) -> int:
    """START(1) is -2, END(1) is -3, START(2) is -4, and so on."""
    return 2 * marker.distance if marker.distance < 0 else -2 * marker.distance - 1


def marker_of_code(code: int) -> Marker:
    return Marker(code // 2 if code % 2 == 0 else -code // 2)


@dataclass(slots=True, eq=False)
class Column:
    """Codes into distinct values. Never changed once made.

    A code of MISSING is no value, and a lower one is a marker past an end of the sequence.
    Some values may be unused.
    """

    codes: Codes
    values: Sequence[Value]
    offsets: Offsets | None = None
    """For a bag: example i has `codes[offsets[i]:offsets[i + 1]]`. A missing bag is one MISSING."""
    amounts: Floats | None = None
    """The real value of each code, when it is not an indicator."""

    @staticmethod
    def of(items: Iterable[Value | None], offsets: Offsets | None = None) -> "Column":
        """Codes the items in order of first appearance. None is missing."""
        code: dict[Value | None, int] = defaultdict(count().__next__)
        code[None] = MISSING
        size = len(items) if isinstance(items, list) else -1
        codes = np.fromiter(map(code.__getitem__, items), np.int32, size)
        del code[None]
        return Column(codes, list(code), offsets)

    def __len__(self) -> int:
        """The number of examples."""
        return len(self.codes) if self.offsets is None else len(self.offsets) - 1

    def translate(self, new_codes: Codes) -> Codes:
        """`new_codes[code]` for each code, with missing values and markers passed through."""
        if not len(new_codes):
            return self.codes
        if len(self.codes) > _MANY and self.codes.min() >= 0:
            return new_codes[self.codes]
        return np.where(self.codes < 0, self.codes, new_codes.take(self.codes, mode="clip"))

    def numbers(self) -> Floats:
        """For a column of numbers, that of each code. NaN stands for a missing value or a marker."""
        return np.append(self.values, np.nan)[np.maximum(self.codes, -1)]

    def presence(self) -> Codes:
        """The codes, with every value as 0."""
        return np.minimum(self.codes, 0)

    def with_values(self, values: Iterable[Value | None]) -> "Column":
        """Replaces each distinct value. Those that become equal merge, and None becomes missing."""
        recoded = Column.of(values)
        return Column(self.translate(recoded.codes), recoded.values, self.offsets, self.amounts)

    def take(self, rows: Array) -> "Column":
        """The given examples."""
        positions, offsets = (rows, None) if self.offsets is None else take_runs(self.offsets, rows)
        amounts = None if self.amounts is None else self.amounts[positions]
        return Column(self.codes[positions], self.values, offsets, amounts)

    def decode(self) -> list[Value | Marker | None]:
        """The value of each code."""
        values = self.values
        return [
            values[code] if code >= 0 else None if code == MISSING else marker_of_code(code)
            for code in self.codes.tolist()
        ]


def bags_of(codes: Codes, bags: Column) -> Column:
    """The bag that each code numbers. A missing value or a marker is a bag of itself."""
    assert bags.offsets is not None
    if len(codes) == len(bags) and not np.count_nonzero(codes != np.arange(len(codes))):
        return bags
    absent = codes < 0
    spare = np.append(bags.offsets, len(bags.codes) + 1)
    positions, offsets = take_runs(spare, np.where(absent, len(bags), codes))
    elements = np.append(bags.codes, np.int32(MISSING))[positions]
    elements[offsets[:-1][absent]] = codes[absent]
    amounts = None if bags.amounts is None else np.append(bags.amounts, 0.0)[positions]
    return Column(elements, bags.values, offsets, amounts)


def missing_column(size: int) -> Column:
    return Column(np.full(size, MISSING, np.int32), [])
