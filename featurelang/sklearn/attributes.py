"""Coding tokens that are flat dicts of features or lists of names, with no Python code for each item."""

from typing import Any

import numpy as np

from featurelang.extract.factors import LARGEST_VALUE
from featurelang.runtime import Codes, Floats, Offsets, inline_kernel, kernel
from featurelang.table import MISSING
from featurelang.table.objects import (
    DICT,
    KNOWN,
    LIST,
    STR,
    clear_error,
    code_in,
    concatenated,
    dict_item,
    enter,
    int_value,
    leave,
    list_item,
    new_dict,
    next_dict_item,
    number_of,
    release,
    set_dict_item,
    set_has,
    size_of,
    type_of,
)

_NUMBERS = frozenset([bool, int, float, np.bool_, *(np.dtype(code).type for code in "bBhHiIlLqQefd")])
_COLON = ":"
_KNOWN = np.append(KNOWN, [id(np.str_), id(_NUMBERS), id(_COLON)])
_NUMPY_STR, _NUMBER_TYPES, _SEPARATOR = range(len(KNOWN), len(_KNOWN))
_ODD = -2
_MIXER = np.uint64(0x9E3779B97F4A7C15)


class AttributeCoder:
    def __init__(self, known: dict[Any, int] | None = None, constants: tuple[int, ...] = ()) -> None:
        """Given the `known` attributes, it leaves out all others and those whose value is 0.

        Each token's codes begin with the `constants`.
        """
        self.codes = {} if known is None else known
        self._pairs: dict[str, dict[str, int]] = {}  # By key and text, so that no name is spelt twice.
        self._arguments = (
            id(self.codes),
            id(self._pairs),
            known is None,
            np.array(constants, np.int32),
            _KNOWN,
        )

    def __reduce__(self) -> tuple[Any, ...]:
        raise TypeError("a coder holds addresses, so it cannot be copied")

    def __call__(self, tokens: list[Any]) -> tuple[Offsets, Codes, Floats | None] | None:
        """Where each token's attributes start, their codes, and their summed values unless all are 1.

        None if some token has another form.
        """
        offsets = np.empty(len(tokens) + 1, np.int64)
        room = 16 * len(tokens)
        while True:
            codes, amounts = np.empty(room, np.int32), np.empty(room)
            count, valued = _code_tokens(id(tokens), *self._arguments, offsets, codes, amounts)
            if count <= room:
                return None if count < 0 else (offsets, codes[:count], amounts[:count] if valued else None)
            room = count


@inline_kernel
def _code_of(name: int, names: int, grows: bool) -> int:
    if grows:
        return code_in(names, name)
    found = dict_item(names, name)
    return int(int_value(found)) if found else MISSING


@inline_kernel
def _code_of_pair(key: int, text: int, separator: int, names: int, pairs: int, grows: bool) -> int:
    texts = dict_item(pairs, key)
    found = dict_item(texts, text) if texts else 0
    if found:
        return int(int_value(found))
    head = concatenated(key, separator)
    name = concatenated(head, text) if head else 0
    code = _code_of(name, names, grows) if name else _ODD
    if code >= 0:
        own = 0 if texts else new_dict()
        if texts or (own and not set_dict_item(pairs, key, own)):
            set_dict_item(texts or own, text, dict_item(names, name))
        release(own)
    release(head)
    release(name)
    clear_error()
    return code


@kernel
def _code_tokens(
    tokens: int, names: int, pairs: int, grows: bool, constants: Codes, known: Offsets,
    offsets: Offsets, codes: Codes, amounts: Floats,
) -> tuple[int, bool]:  # fmt: skip
    """Returns how many codes there are, or the room that they need, or -1; and whether any value is not 1."""
    state = enter()
    rows, room, longest = len(offsets) - 1, 0, 0
    plain = size_of(tokens) == rows
    for row in range(rows if plain else 0):
        token = list_item(tokens, row)
        form = type_of(token)
        plain &= form == known[DICT] or form == known[LIST]
        size = size_of(token) if plain else 0
        room, longest = room + size + len(constants), max(longest, size)
    if not plain or room > len(codes):
        leave(state)
        return room if plain else -1, False
    bits = 3
    while 1 << bits < 4 * longest:
        bits += 1
    # `places` hashes a code to where it stands among its token's. `cursor` is a position, a key and a value.
    places, cursor = np.full(1 << bits, -1, np.int64), np.zeros(3, np.int64)
    address, count, valued = np.int64(cursor.ctypes.data), 0, False
    offsets[0] = 0
    for row in range(rows):
        token = list_item(tokens, row)
        is_dict = type_of(token) == known[DICT]
        for constant in constants:
            codes[count], amounts[count] = constant, 1
            count += 1
        first, cursor[0] = count, 0
        for at in range(size_of(token)):
            if is_dict:
                next_dict_item(token, address, address + 8, address + 16)
            key = cursor[1] if is_dict else list_item(token, at)
            kind = type_of(cursor[2]) if is_dict else 0
            code, amount = _ODD, 1.0
            if type_of(key) != known[STR]:
                pass
            elif kind == known[STR] or kind == known[_NUMPY_STR]:
                code = _code_of_pair(key, cursor[2], known[_SEPARATOR], names, pairs, grows)
            elif not is_dict or set_has(known[_NUMBER_TYPES], kind) == 1:
                amount = number_of(cursor[2]) if is_dict else 1.0
                code = _code_of(key, names, grows) if abs(amount) < LARGEST_VALUE else _ODD
            if code >= 0 and (grows or amount != 0):
                slot = np.int64(np.uint64(code) * _MIXER >> np.uint64(64 - bits))
                while places[slot] >= first and codes[places[slot]] != code:
                    slot = (slot + 1) & (len(places) - 1)
                if places[slot] < first:
                    places[slot], codes[count], amounts[count] = count, code, 0
                    count += 1
                amounts[places[slot]] += amount
                valued |= amounts[places[slot]] != 1
                code = code if abs(amounts[places[slot]]) < LARGEST_VALUE else _ODD
            if code == _ODD:
                leave(state)
                return -1, False
        offsets[row + 1] = count
    leave(state)
    return count, valued
