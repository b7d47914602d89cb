"""Kernels that turn the lines of an ARPA section into numbers."""

import math
from enum import IntEnum

import numpy as np

from featurelang.runtime import Array, Codes, Offsets, Singles, kernel
from featurelang.sparse import borrowed
from featurelang.table.text import Lexicon, find_slot

_SPACE, _TAB, _RETURN, _NEWLINE = b" \t\r\n"
_MINUS, _PLUS, _POINT, _ZERO, _E, _I, _N, _F = b"-+.0einf"
_LOWER_CASE = 32
_LN_10 = math.log(10)
_LARGEST = 1e30
_POWERS = tuple(10.0**-n for n in range(20))


class Fault(IntEnum):
    NONE = 0
    PROBABILITY = 1
    POSITIVE = 2
    FEW_WORDS = 3
    NO_UNIGRAM = 4
    BACKOFF = 5
    EXTRA = 6


@kernel
def _number(content: Array, at: int, stop: int, log_zero: float) -> float:
    """The decimal number in a field that is not empty, or NaN."""
    negative = content[at] == _MINUS
    at += negative or content[at] == _PLUS
    if negative and stop - at == 3 and content[at] | _LOWER_CASE == _I:
        return log_zero if content[at + 1] == _N and content[at + 2] == _F else np.nan
    value, digits, point = 0.0, 0, -1
    while at < stop:
        digit = np.int64(content[np.uint64(at)]) - _ZERO
        if 0 <= digit <= 9:
            value = 10 * value + digit
            digits += 1
        elif digit == _POINT - _ZERO and point < 0:
            point = digits
        else:
            break
        at += 1
    places = digits - point if point >= 0 else 0
    if at + 1 < stop and content[at] | _LOWER_CASE == _E:
        sign = -1 if content[at + 1] == _MINUS else 1
        at += 1 + (at + 2 < stop and (sign < 0 or content[at + 1] == _PLUS))
        exponent = 0
        while at < stop and _ZERO <= content[at] <= _ZERO + 9:
            exponent = min(10 * exponent + int(content[at]) - _ZERO, 1000)
            at += 1
        places -= sign * exponent
    value *= _POWERS[places] if 0 <= places < len(_POWERS) else 10.0 ** float(-places)
    if at < stop or not digits or not value < _LARGEST:
        return np.nan
    return -value if negative else value


@kernel
def parse_lines(
    text: Array,
    at: int,
    end: int,
    lexicon: Lexicon,
    log_zero: float,
    grams: Codes,
    log_probs: Singles,
    backoffs: Singles,
    places: Offsets,
) -> tuple[int, int]:
    """Fills a row of the last four arrays for each line that is not blank. Returns how many, and any fault.

    The words of 1-grams are left to the caller. A faulty line's place follows the last row's.
    """

    content, slots, spelling = borrowed((text, lexicon.slots, lexicon.spelling))

    def field(at: int) -> tuple[int, int]:
        """The next field of this line, which is empty at the line's end."""
        while at < end:
            byte = content[np.uint64(at)]
            if byte != _SPACE and byte != _TAB and byte != _RETURN:
                break
            at += 1
        stop = at
        while stop < end:
            byte = content[np.uint64(stop)]
            if byte <= _SPACE and (byte == _SPACE or byte == _TAB or byte == _RETURN or byte == _NEWLINE):  # noqa: SIM109
                break
            stop += 1
        return at, stop

    order, count = grams.shape[1], 0
    while at < end:
        at, stop = field(at)
        if at == stop:
            at += 1
            continue
        places[count] = at
        number = _number(content, at, stop, log_zero)
        if not number <= 0:
            return count, Fault.POSITIVE.value if number > 0 else Fault.PROBABILITY.value
        log_probs[count] = number * _LN_10
        for place in range(order):
            at, stop = field(stop)
            if at == stop:
                return count, Fault.FEW_WORDS.value
            if order > 1:
                slot = find_slot(slots, spelling, content, at, stop)
                if not slots[slot, 2]:
                    return count, Fault.NO_UNIGRAM.value
                grams[count, place] = np.int32(slots[slot, 3])
        at, stop = field(stop)
        backoffs[count] = _number(content, at, stop, log_zero) * _LN_10 if at < stop else 0
        if np.isnan(backoffs[count]):
            return count, Fault.BACKOFF.value
        at, stop = field(stop)
        if at < stop:
            return count, Fault.EXTRA.value
        count += 1
    return count, Fault.NONE.value
