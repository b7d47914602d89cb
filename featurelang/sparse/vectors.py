"""Vectors of float32 for kernels, which LLVM maps to whatever registers the processor has.

A kernel takes the vector's width as an argument, `lanes`, whose type alone says how wide it is. So it
is compiled once for each width in use, and a row of up to 32 labels stays in registers. Vectors have
`+`, `-` and `*`, also with a number on the right. Positions count elements from the start of a
C-contiguous array of any shape, and are not checked.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from featurelang.runtime.arrays import NARROWEST_VECTOR, WIDEST_VECTOR, Singles
from featurelang.runtime.kernels import inline_kernel, intrinsic

if TYPE_CHECKING:
    from featurelang.runtime.compiler import Code

Lanes = tuple[int, ...]

# Leaving out this many lanes from every pass saves about as long as a version takes to compile.
_LANES_WORTH_A_VERSION = 150_000_000
_CACHE_LINE = 64
_POWER_OF_TWO_SERIES = [math.log(2) ** n / math.factorial(n) for n in range(7)]


def padded(label_count: int, entries: int = 0) -> int:
    """The length of a row of labels: a whole number of vectors.

    Each narrower vector needs kernels of its own, which only training on so many `entries` repays.
    """
    narrow = max(-(-label_count // NARROWEST_VECTOR), 1) * NARROWEST_VECTOR
    if 2 * narrow <= WIDEST_VECTOR and entries * (WIDEST_VECTOR - narrow) >= _LANES_WORTH_A_VERSION:
        return narrow
    return -(-narrow // WIDEST_VECTOR) * WIDEST_VECTOR


def lanes_of(width: int) -> Lanes:
    return (0,) * (min(width, WIDEST_VECTOR) // NARROWEST_VECTOR)


def lanes_for(label_count: int) -> Lanes:
    return lanes_of(padded(label_count))


def aligned_zeros(*shape: int) -> Singles:
    """An array that starts on a cache line, so that no vector straddles two."""
    size = math.prod(shape)
    room = np.zeros(size + _CACHE_LINE // 4, np.float32)
    skip = -room.ctypes.data % _CACHE_LINE // 4
    return room[skip : skip + size].reshape(shape)


def _larger(code: Code, left: Any, right: Any) -> Any:
    return code.builder.select(code.builder.fcmp_ordered(">", left, right), left, right)


def _shuffled(code: Code, left: Any, right: Any, lanes: Iterable[int]) -> Any:
    """These lanes of the two vectors laid end to end."""
    picks = list(lanes)
    return code.builder.shuffle_vector(
        left, right, code.ir.VectorType(code.integers.element, len(picks))(picks)
    )


def _fold(code: Code, vector: Any, combine: Callable[[Any, Any], Any], parts: int = 1) -> Any:
    """Combines the halves of each part of a vector, until it has one number for each."""
    while (half := vector.type.count // parts // 2) > 0:
        lows = [lane for lane in range(vector.type.count) if not lane & half]
        halves = (_shuffled(code, vector, vector, (lane + by for lane in lows)) for by in (0, half))
        vector = combine(*halves)
    return vector


@intrinsic("int64")
def lane_count(code: Code, lanes: Any) -> Any:
    return code.word(code.count)


@intrinsic("int64")
def row_width(code: Code, lanes: Any, width: Any) -> Any:
    """`width`, the padded number of labels, as a constant for narrow vectors. Short loops then vanish."""
    known = code.kinds[0].count * NARROWEST_VECTOR
    return code.word(known) if known < WIDEST_VECTOR else width


@intrinsic("vector")
def splat(code: Code, lanes: Any, number: Any) -> Any:
    return code.vector(1)


@intrinsic("vector")
def load(code: Code, lanes: Any, array: Any, position: Any) -> Any:
    stored = code.stored_vector(1)
    vector = code.builder.load(code.address(1, stored), align=4, typ=stored)
    return vector if stored == code.floats else code.builder.fptrunc(vector, code.floats)


@intrinsic("vector")
def broadcast(code: Code, lanes: Any, array: Any, position: Any) -> Any:
    """One element of a float32 array, in every lane."""
    single = code.floats.element
    return code.repeated(code.builder.load(code.address(1, single), typ=single), code.count)


@intrinsic("void")
def store(code: Code, array: Any, position: Any, vector: Any) -> None:
    stored = code.stored_vector(0)
    code.builder.store(code.builder.fpext(vector, stored), code.address(0, stored), align=4)


@intrinsic("void")
def accumulate(code: Code, array: Any, position: Any, vector: Any) -> None:
    """Adds to an array of float32 or float64, in the array's own precision."""
    stored = code.stored_vector(0)
    address = code.address(0, stored)
    before = code.builder.load(address, align=4, typ=stored)
    code.builder.store(code.builder.fadd(before, code.builder.fpext(vector, stored)), address, align=4)


def _prefetch(code: Code, argument: int, size: int) -> None:
    builder, number, byte = code.builder, code.integers.element, code.byte.as_pointer()
    kind = code.ir.FunctionType(code.ir.VoidType(), [byte, number, number, number])
    declared = builder.module.declare_intrinsic("llvm.prefetch", [byte], kind)
    for_reading, into_every_cache, as_data = number(0), number(3), number(1)
    for line in range(0, size, _CACHE_LINE):
        address = builder.gep(code.address(argument, code.byte), [code.word(line)])
        builder.call(declared, [address, for_reading, into_every_cache, as_data])


@intrinsic("void")
def prefetch(code: Code, array: Any, position: Any) -> None:
    """Starts to bring an element of any array into the cache. Any position is safe."""
    _prefetch(code, 0, 1)


@intrinsic("void")
def prefetch_vector(code: Code, lanes: Any, array: Any, position: Any) -> None:
    _prefetch(code, 1, 4 * code.count)


@intrinsic("vector")
def maximum(code: Code, left: Any, right: Any) -> Any:
    return _larger(code, code.vector(0), code.vector(1))


@intrinsic("float32")
def total(code: Code, vector: Any) -> Any:
    return code.builder.extract_element(_fold(code, vector, code.builder.fadd), code.word(0))


@intrinsic("void")
def store_totals(code: Code, array: Any, position: Any, a: Any, b: Any, c: Any, d: Any) -> None:
    """Writes the `total` of each of four vectors, for little more than the cost of one."""
    left, right = (_shuffled(code, *pair, range(2 * code.count)) for pair in ((a, b), (c, d)))
    totals = _fold(code, _shuffled(code, left, right, range(4 * code.count)), code.builder.fadd, 4)
    code.builder.store(totals, code.address(0, totals.type), align=4)


@intrinsic("float32")
def largest(code: Code, vector: Any) -> Any:
    return code.builder.extract_element(_fold(code, vector, partial(_larger, code)), code.word(0))


@intrinsic("vector")
def exp(code: Code, vector: Any) -> Any:
    """Good to about seven digits, for arguments up to 88. Below -87, and for NaN, it is exactly 0."""
    builder, floats, integers = code.builder, code.floats, code.integers
    exponent = _larger(code, builder.fmul(vector, floats(math.log2(math.e))), floats(-127.0))
    rounding = f"llvm.rint.v{code.count}f32"
    declared = builder.module.globals.get(rounding)
    declared = declared or code.ir.Function(builder.module, code.ir.FunctionType(floats, [floats]), rounding)
    whole = builder.call(declared, [exponent])
    fraction = builder.fsub(exponent, whole)
    series = floats(_POWER_OF_TWO_SERIES[-1])
    for coefficient in reversed(_POWER_OF_TWO_SERIES[:-1]):
        series = builder.fadd(builder.fmul(series, fraction), floats(coefficient))
    bits = builder.shl(builder.add(builder.fptosi(whole, integers), integers(127)), integers(23))
    return builder.fmul(series, builder.bitcast(bits, floats))


@inline_kernel
def exponentiate(lanes: Lanes, scores: Singles, first: int, width: int) -> tuple[float, float]:
    """Replaces `width` scores by exp(score - the largest). Returns the largest, and the sum."""
    tops = load(lanes, scores, first)
    for at in range(first + lane_count(lanes), first + width, lane_count(lanes)):
        tops = maximum(tops, load(lanes, scores, at))
    top = largest(tops)
    sums = splat(lanes, 0)
    for at in range(first, first + width, lane_count(lanes)):
        powers = exp(load(lanes, scores, at) - top)
        store(scores, at, powers)
        sums += powers
    return top, total(sums)


@inline_kernel
def rescale(lanes: Lanes, array: Singles, first: int, width: int, factor: float) -> None:
    for at in range(first, first + width, lane_count(lanes)):
        store(array, at, load(lanes, array, at) * factor)


@intrinsic("same")
def borrowed(code: Code, arrays: Any) -> Any:
    """A kernel's argument, an array or tuples of them, with no reference count. It must not be returned.

    Numba counts references atomically whenever an array is handed to a helper, even an inlined one, which
    can cost more than the work in a short loop.
    """
    return code.uncounted(code.kinds[0], arrays)
