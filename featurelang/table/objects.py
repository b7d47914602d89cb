"""Kernels that read Python's own lists, tuples and dicts, several times as fast as a Python loop.

They use only CPython's stable interface. An object is passed as its `id`, and its caller keeps it alive.
A kernel holds the GIL between `enter` and `leave`, and converts only objects of known types, so that no
Python code can change a list under it. Whatever else it meets it reports, for Python to deal with.
"""

import sys
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from featurelang.runtime import Array, Codes, Deferred, Floats, Offsets, inline_kernel, kernel
from featurelang.table.column import MISSING

EXACT = 2**53
"""Whole numbers below this are floats too, and are spelt the same."""
TEXTS, NUMBERS, OTHERS = 1, 2, 4
"""Bits for the kinds of cell that a field has, apart from None and NaN."""

KNOWN = np.array([id(x) for x in (None, str, float, np.float64, int, tuple, list, dict)], np.int64)
"""Addresses differ from run to run, so they cannot be constants of a cached kernel."""
NONE, STR, FLOAT, NUMPY_FLOAT, INT, TUPLE, LIST, DICT = range(8)
ONLY_THESE_KEYS, ANY_KEYS = -1, -2
"""In place of a width, for rows that are dicts."""
_FITS, _ODD_ROW, _NO_MEMORY = 0, -1, -2
_BATCH, _RECENT = 128, 1 << 13
_MIXER = np.uint64(0x9E3779B97F4A7C15)
_TYPE, _LENGTH = object.__basicsize__ - 8, object.__basicsize__
"""Where `ob_type` and a list's or tuple's `ob_size` lie. Both belong to the stable interface."""
_LITTLE_ENDIAN = sys.byteorder == "little"


def _interface(name: str, arguments: int, result: str = "intp") -> Deferred:
    def build() -> Any:
        from numba import types

        return types.ExternalFunction(name, getattr(types, result)(*[types.intp] * arguments))

    return Deferred(build)


enter = _interface("PyGILState_Ensure", 0, "intc")
leave = _interface("PyGILState_Release", 1, "void")
release = _interface("Py_DecRef", 1, "void")
size_of = _interface("PyObject_Size", 1)
list_item = _interface("PyList_GetItem", 2)
dict_item = _interface("PyDict_GetItem", 2)
next_dict_item = _interface("PyDict_Next", 4, "intc")
set_dict_item = _interface("PyDict_SetItem", 3, "intc")
new_dict = _interface("PyDict_New", 0)
set_has = _interface("PySet_Contains", 2, "intc")
concatenated = _interface("PyUnicode_Concat", 2)
int_value = _interface("PyLong_AsSsize_t", 1)
_tuple_item = _interface("PyTuple_GetItem", 2)
_new_int = _interface("PyLong_FromSsize_t", 1)
_float_value = _interface("PyFloat_AsDouble", 1, "float64")
_text_length = _interface("PyUnicode_GetLength", 1)
_utf8 = _interface("PyUnicode_AsUTF8AndSize", 2)
_error = _interface("PyErr_Occurred", 0)
clear_error = _interface("PyErr_Clear", 0, "void")


def _build_word_at() -> Any:
    from numba import extending, types

    def load(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.load(builder.inttoptr(arguments[0], arguments[0].type.as_pointer()))

    return extending.intrinsic(lambda _, address: (types.int64(types.int64), load))


_word_at = Deferred(_build_word_at)


@inline_kernel
def type_of(item: int) -> int:
    return int(_word_at(item + _TYPE))


@inline_kernel
def number_of(item: int) -> float:
    """Infinity for a whole number that is too large."""
    number: float = _float_value(item)
    if number == -1 and _error():
        clear_error()
        return np.inf
    return number


@inline_kernel
def code_in(table: int, item: int) -> int:
    """The item's number in a dict, to which it is added if it is new. Below MISSING: out of memory."""
    found = dict_item(table, item)
    if found:
        return int(int_value(found))
    code: int = size_of(table)
    number = _new_int(code)
    if not number or set_dict_item(table, item, number):
        clear_error()
        code = _NO_MEMORY
    release(number)
    return code


@kernel
def _is_uniform(items: int, count: int) -> bool:
    state, same = enter(), 0
    kind = type_of(list_item(items, 0)) if size_of(items) == count else 0
    while kind and same < count and type_of(list_item(items, same)) == kind:
        same += 1
    leave(state)
    return same == count


def types_in(items: list[Any]) -> set[type]:
    if len(items) > 50 and type(items) is list and _is_uniform(id(items), len(items)):
        return {type(items[0])}
    return set(map(type, items))


@inline_kernel
def _short_text(text: int, length: Offsets) -> int:
    """The bytes and the length of a text of up to seven bytes as one number, or else 0."""
    if _text_length(text) > 7:
        return 0
    address = _utf8(text, np.int64(length.ctypes.data))
    if not address:
        clear_error()
    # An aligned word that starts inside an object cannot reach into another page.
    if not address or address & 7 or length[0] > 7 or not _LITTLE_ENDIAN:
        return 0
    return int(_word_at(address) & ((1 << 8 * length[0]) - 1) | (length[0] + 1) << 56)


@inline_kernel
def _gather(
    rows: int, first: int, keys: Offsets, width: int, known: Offsets, cells: Offsets, count: int
) -> bool:
    """Fills `cells`, whose last row gets the rows themselves. False if one has another form.

    Each loop is short, so that its cache misses overlap.
    """
    fits = True
    for row in range(count):
        cells[-1, row] = list_item(rows, first + row)
    for row in range(count if width else 0):
        form = type_of(cells[-1, row])
        fits &= form == known[DICT] if width < 0 else form == known[TUPLE] or form == known[LIST]
    for row in range(count if fits else 0):
        record, found = cells[-1, row], 0
        is_tuple = width > 0 and type_of(record) == known[TUPLE]
        if width > 0 and _word_at(record + _LENGTH) != width:
            return False
        for field in range(len(keys)):
            if width < 0:
                cells[field, row] = dict_item(record, keys[field])
                found += cells[field, row] != 0
            elif is_tuple:
                cells[field, row] = _tuple_item(record, keys[field])
            else:
                cells[field, row] = list_item(record, keys[field]) if width else record
        fits &= width != ONLY_THESE_KEYS or found == size_of(record)
    return fits


@kernel
def _read_cells(
    rows: int, keys: int, tables: int, width: int, known: Offsets, codes: Codes, numbers: Floats, kinds: Array
) -> int:
    state = enter()
    fields, size = codes.shape
    own = np.empty(size_of(keys), np.int64)
    for field in range(len(own)):
        own[field] = int_value(_tuple_item(keys, field)) if width > 0 else _tuple_item(keys, field)
    cells, forms = np.empty((len(own) + 1, min(size, _BATCH)), np.int64), np.empty(_BATCH, np.int64)
    # A short text that was met lately needs no hashing by Python: its bytes and its field find its code.
    recent, length = np.zeros((_RECENT if size > _BATCH else 0, 2), np.int64), np.zeros(1, np.int64)
    outcome = _FITS if size_of(rows) == size else _ODD_ROW
    for first in range(0, size, _BATCH):
        count = min(_BATCH, size - first)
        if outcome != _FITS or not _gather(rows, first, own, width, known, cells, count):
            outcome = min(outcome, _ODD_ROW)
            break
        for field in range(fields):
            table = list_item(tables, field)
            for at in range(count):
                cell = cells[field, at]
                forms[at] = type_of(cell) if cell and cell != known[NONE] else 0
            for at in range(count if kinds[field] < OTHERS else 0):
                cell, form, row = cells[field, at], forms[at], first + at
                if form == known[STR]:
                    kinds[field] |= TEXTS
                    short = _short_text(cell, length) if len(recent) else 0
                    slot = (np.uint64(short + field) * _MIXER >> np.uint64(40)) % np.uint64(_RECENT)
                    if short and recent[slot, 0] == short and recent[slot, 1] >> 32 == field:
                        codes[field, row] = np.int32(recent[slot, 1])
                        continue
                    codes[field, row] = code = code_in(table, cell)
                    if code == _NO_MEMORY:
                        outcome = _NO_MEMORY
                    elif short:
                        recent[slot, 0], recent[slot, 1] = short, field << 32 | code
                elif form and form != known[FLOAT] and form != known[NUMPY_FLOAT] and form != known[INT]:
                    kinds[field] |= OTHERS
                else:
                    numbers[field, row] = number = number_of(cell) if form else np.nan
                    if np.isnan(number):
                        codes[field, row] = MISSING
                    else:
                        kinds[field] |= NUMBERS if form != known[INT] or abs(number) < EXACT else OTHERS
    leave(state)
    return outcome


class Cells(NamedTuple):
    """Each field's cells: as codes into its `texts` where its kind is TEXTS, as numbers where NUMBERS."""

    kinds: list[int]
    texts: list[dict[str, int]]
    codes: Codes
    numbers: Floats


def read_cells(rows: list[Any], keys: Sequence[Any], fields: int, width: int) -> Cells | None:
    """The cells under the first `fields` of the keys, or None if some row has another form.

    Rows are tuples or lists of `width` items, or dicts. With a width of 0 each row is its own one cell.
    """
    rows, keys = rows if type(rows) is list else list(rows), tuple(keys)
    texts: list[dict[str, int]] = [{} for _ in range(fields)]
    shape = fields, len(rows)
    codes, numbers, kinds = np.empty(shape, np.int32), np.empty(shape), np.zeros(fields, np.int64)
    outcome = _read_cells(id(rows), id(keys), id(texts), width, KNOWN, codes, numbers, kinds)
    if outcome == _NO_MEMORY:
        raise MemoryError
    return Cells(kinds.tolist(), texts, codes, numbers) if outcome == _FITS else None
