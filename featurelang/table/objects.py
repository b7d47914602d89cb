"""Kernels that read Python's own lists, tuples and dicts, several times as fast as a Python loop.

They use only CPython's stable interface. An object is passed as its `id`, and its caller keeps it alive.
A kernel holds the GIL between `enter` and `leave`, and converts only objects of known types, so that no
Python code can change a list under it. Whatever else it meets it reports, for Python to deal with.
"""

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
_FITS, _NO_MEMORY = -1, -2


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
_type = _interface("PyObject_Type", 1)
_error = _interface("PyErr_Occurred", 0)
clear_error = _interface("PyErr_Clear", 0, "void")


@inline_kernel
def type_of(item: int) -> int:
    kind: int = _type(item)
    release(kind)
    return kind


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


@kernel
def _read_cells(
    rows: int, keys: int, tables: int, width: int, known: Offsets, codes: Codes, numbers: Floats, kinds: Array
) -> int:
    """Row by row, as a row's cells lie close together in memory."""
    state = enter()
    fields, key_count = len(codes), size_of(keys)
    own = np.empty((key_count, 3), np.int64)
    for field in range(key_count):
        own[field, 0] = _tuple_item(keys, field)
        own[field, 1] = int_value(own[field, 0]) if width > 0 else 0
        own[field, 2] = list_item(tables, field) if field < fields else 0
    outcome, row = _FITS if size_of(rows) == codes.shape[1] else 0, 0
    while outcome == _FITS and row < codes.shape[1]:
        record = list_item(rows, row)
        form = type_of(record) if width else 0
        if width > 0 and not ((form == known[TUPLE] or form == known[LIST]) and size_of(record) == width):
            outcome = row
            break
        if width < 0 and form != known[DICT]:
            outcome = row
            break
        found = 0
        for field in range(key_count):
            if width < 0:
                cell = dict_item(record, own[field, 0])
                found += cell != 0
            elif form == known[TUPLE]:
                cell = _tuple_item(record, own[field, 1])
            else:
                cell = list_item(record, own[field, 1]) if width else record
            if field >= fields or kinds[field] >= OTHERS:
                continue
            kind = type_of(cell) if cell and cell != known[NONE] else 0
            if kind == known[STR]:
                codes[field, row] = code_in(own[field, 2], cell)
                kinds[field] |= TEXTS
                outcome = _NO_MEMORY if codes[field, row] == _NO_MEMORY else outcome
            elif not kind:
                codes[field, row], numbers[field, row] = MISSING, np.nan
            elif kind == known[FLOAT] or kind == known[NUMPY_FLOAT] or kind == known[INT]:
                numbers[field, row] = number_of(cell)
                if np.isnan(numbers[field, row]):
                    codes[field, row] = MISSING
                else:
                    kinds[field] |= (
                        NUMBERS if kind != known[INT] or abs(numbers[field, row]) < EXACT else OTHERS
                    )
            else:
                kinds[field] |= OTHERS
        if width < 0 and outcome == _FITS and found != size_of(record):
            outcome = row
        row += 1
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

    Rows are tuples or lists of `width` items. With a width of -1 they are dicts that have no key but
    these, and with 0 each row is its own one cell.
    """
    rows, keys = rows if type(rows) is list else list(rows), tuple(keys)
    texts: list[dict[str, int]] = [{} for _ in range(fields)]
    shape = fields, len(rows)
    codes, numbers, kinds = np.empty(shape, np.int32), np.empty(shape), np.zeros(fields, np.int64)
    outcome = _read_cells(id(rows), id(keys), id(texts), width, KNOWN, codes, numbers, kinds)
    if outcome == _NO_MEMORY:
        raise MemoryError
    return Cells(kinds.tolist(), texts, codes, numbers) if outcome == _FITS else None
