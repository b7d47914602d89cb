"""Numbers from the bytes of a file, rounded exactly as Python's `float` rounds them."""

import math
from collections.abc import Callable

import numpy as np

from featurelang.runtime import Array, Floats, inline_kernel, kernel
from featurelang.table.column import Column
from featurelang.table.numbers import NumberColumn, number_in
from featurelang.table.text.byte_spans import Spans, bytes_of

_MOST_POWER = 22
"""Up to here a power of ten is a float."""
_POWERS = np.array([[float(10**power), float(5**power)] for power in range(_MOST_POWER + 1)])
_PLUS, _MINUS, _POINT, _ZERO, _E = b"+-.0e"


def number_column(data: bytes, spans: Spans, text: Callable[[], Column]) -> Column:
    """The cells of a field that is read as a number. An empty one is missing.

    `text` codes them as text. It is called if something needs that, or if a cell is no finite number.
    """
    numbers = np.empty(len(spans))
    if _parse(bytes_of(data), spans, _POWERS, numbers):
        for row in np.flatnonzero(np.isinf(numbers)).tolist():
            cell = data[spans[row, 0] : spans[row, 1]].decode("ascii", "replace")
            numbers[row] = number = number_in(cell)
            if not math.isfinite(number):
                return text()
    return NumberColumn(numbers[:, None], 0, lambda _: text())


@inline_kernel
def _scaled(digits: int, power: int, powers: Floats) -> float:
    """`digits` times ten to the `power`, or infinity where that takes longer arithmetic."""
    if abs(power) > _MOST_POWER or (digits >= 1 << 53 and power >= 0):
        return np.inf
    near: float = digits * powers[power, 0] if power >= 0 else digits / powers[-power, 0]
    if digits < 1 << 53:
        return near
    # `near` is a step or two off. The remainder is small, so it is exact though its terms wrap around.
    fraction, exponent = math.frexp(near)
    steps, shift, divisor = int(fraction * 2.0**53), 53 - exponent + power, int(powers[-power, 1])
    if not (0 <= shift < 64 and (1 << 52) + 4 < steps < (1 << 53) - 4):
        return np.inf
    remainder = np.int64((np.uint64(digits) << np.uint64(shift)) - np.uint64(steps) * np.uint64(divisor))
    return math.ldexp(float(steps + (2 * remainder + divisor) // (2 * divisor)), exponent - 53)


@kernel
def _parse(text: Array, spans: Spans, powers: Floats, numbers: Floats) -> bool:
    """Leaves infinity for each cell that is not a plain decimal, and says whether there are any."""
    left = False
    for row in range(len(spans)):
        at, end = np.int64(spans[row, 0]), np.int64(spans[row, 1])
        if at == end:
            numbers[row] = np.nan
            continue
        sign = text[np.uint64(at)]
        at += (sign == _MINUS) | (sign == _PLUS)
        digits, first, point = 0, at, np.int64(-1)
        while at < end and digits < 9 * 10**17:
            digit = np.int64(text[np.uint64(at)]) - _ZERO
            if 0 <= digit <= 9:
                digits = int(10 * digits + digit)
            elif digit == _POINT - _ZERO and point < 0:
                point = at
            else:
                break
            at += 1
        plain, power = at - first > (point >= 0), 0 if point < 0 else int(point + 1 - at)
        if at + 1 < end <= at + 5 and text[at] | 32 == _E:
            direction, exponent = text[at + 1], 0
            at += 1 + (at + 2 < end and (direction == _MINUS) | (direction == _PLUS))
            while at < end and _ZERO <= text[at] <= _ZERO + 9:
                exponent = 10 * exponent + int(np.int64(text[at])) - _ZERO
                at += 1
            power += -exponent if direction == _MINUS else exponent
        size = _scaled(digits, power, powers) if plain and at == end else np.inf
        left |= size == np.inf
        numbers[row] = size * (1 - 2 * (sign == _MINUS))
    return left
