"""Vectors of float32 for kernels, which LLVM maps to whatever registers the processor has.

A kernel takes the vector's width as an argument, `lanes`, whose type alone says how wide it is. So it
is compiled once for each width in use, and a row of up to 32 labels stays in registers. Vectors have
`+`, `-` and `*`, also with a number on the right. Positions count elements from the start of a
C-contiguous array of any shape, and are not checked.
"""

import math
import operator
from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np

from featurelang.runtime import Deferred, Singles, inline_kernel

Lanes = tuple[int, ...]

_NARROWEST = 8
_WIDEST = 32
# Rows of this length or more share their compiled code.
_LONG_ROW = 96
_CACHE_LINE = 64
_POWER_OF_TWO_SERIES = [math.log(2) ** n / math.factorial(n) for n in range(7)]


def padded(label_count: int) -> int:
    """The length of a row of labels: a whole number of vectors."""
    step = _NARROWEST if label_count <= 2 * _NARROWEST else _WIDEST
    return max(-(-label_count // step), 1) * step


def lanes_for(label_count: int) -> Lanes:
    return (0,) * (min(padded(label_count), _LONG_ROW) // _NARROWEST)


def aligned_zeros(*shape: int) -> Singles:
    """An array that starts on a cache line, so that no vector straddles two."""
    size = math.prod(shape)
    room = np.zeros(size + _CACHE_LINE // 4, np.float32)
    skip = -room.ctypes.data % _CACHE_LINE // 4
    return room[skip : skip + size].reshape(shape)


@cache
def _vector_type() -> Any:
    from llvmlite import ir
    from numba import extending, types

    class Vector(types.Type):  # type: ignore[misc]
        def __init__(self, count: int) -> None:
            self.count = count
            super().__init__(f"float32x{count}")

    @extending.register_model(Vector)
    class Model(extending.models.PrimitiveModel):  # type: ignore[misc]
        def __init__(self, manager: Any, vector: Any) -> None:
            super().__init__(manager, vector, ir.VectorType(ir.FloatType(), vector.count))

    def define(operation: Any, instruction: str) -> None:
        @extending.type_callable(operation)  # type: ignore[untyped-decorator]
        def typer(context: Any) -> Any:
            return lambda left, right: left if isinstance(left, Vector) else None

        def lower(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            code = _Code(context, builder, signature, arguments)
            return getattr(builder, instruction)(code.vector(0), code.vector(1))

        for right in (Vector, types.Number):
            extending.lower_builtin(operation, Vector, right)(lower)

    for name in ("add", "sub", "mul"):
        define(getattr(operator, name), f"f{name}")
        define(getattr(operator, f"i{name}"), f"f{name}")
    return Vector


def _count(kinds: Any) -> int:
    """The width of the first vector or `lanes` among these types, or else 1."""
    from numba import types

    found = next((x for x in kinds if isinstance(x, (_vector_type(), types.UniTuple))), _vector_type()(1))
    return int(min(found.count * _NARROWEST, _WIDEST) if isinstance(found, types.UniTuple) else found.count)


class _Code:
    """Writes the LLVM instructions of one operation."""

    def __init__(self, context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        from llvmlite import ir
        from numba import types

        self.ir, self.types = ir, types
        self.context, self.builder = context, builder
        self.kinds, self.arguments = signature.args, arguments
        self.count = _count(self.kinds)
        self.floats = ir.VectorType(ir.FloatType(), self.count)
        self.integers = ir.VectorType(ir.IntType(32), self.count)

    def cast(self, argument: int, kind: Any) -> Any:
        return self.context.cast(self.builder, self.arguments[argument], self.kinds[argument], kind)

    def vector(self, argument: int) -> Any:
        """An argument as a vector. A number fills every lane."""
        if isinstance(self.kinds[argument], _vector_type()):
            return self.arguments[argument]
        return self.fill(self.cast(argument, self.types.float32))

    def fill(self, number: Any) -> Any:
        first = self.builder.insert_element(self.floats(None), number, self.integers.element(0))
        return self.builder.shuffle_vector(first, first, self.integers(None))

    def address(self, array: int) -> tuple[Any, Any]:
        """A pointer into an array argument, at the position that follows it, and the type it points to."""
        kind = self.kinds[array]
        data = self.context.make_array(kind)(self.context, self.builder, self.arguments[array]).data
        stored = self.ir.VectorType(self.context.get_data_type(kind.dtype), self.count)
        place = self.builder.gep(data, [self.cast(array + 1, self.types.intp)])
        return self.builder.bitcast(place, stored.as_pointer()), stored

    def larger(self, left: Any, right: Any) -> Any:
        return self.builder.select(self.builder.fcmp_ordered(">", left, right), left, right)

    def fold(self, vector: Any, combine: Callable[[Any, Any], Any]) -> Any:
        """Combines the halves of a vector until one number is left."""
        while (half := vector.type.count // 2) > 0:
            picks = self.ir.VectorType(self.integers.element, half)
            halves = (picks(list(range(start, start + half))) for start in (0, half))
            vector = combine(*(self.builder.shuffle_vector(vector, vector, pick) for pick in halves))
        return self.builder.extract_element(vector, self.integers.element(0))


def _operation(result: str) -> Callable[[Callable[..., Any]], Any]:
    """Makes an intrinsic of `write(code, *arguments)`, which gives a "vector" or the named Numba type."""

    def defer(write: Callable[..., Any]) -> Deferred:
        def build() -> Any:
            from numba import extending, types

            def lower(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
                value = write(_Code(context, builder, signature, arguments), *arguments)
                return context.get_dummy_value() if value is None else value

            def typed(*kinds: Any) -> Any:
                kind = _vector_type()(_count(kinds)) if result == "vector" else getattr(types, result)
                return kind(*kinds), lower

            # Numba reads the number of arguments from the signature.
            typers = [
                lambda context, a: typed(a),
                lambda context, a, b: typed(a, b),
                lambda context, a, b, c: typed(a, b, c),
            ]
            _vector_type()
            return extending.intrinsic(typers[write.__code__.co_argcount - 2])

        return Deferred(build, write)

    return defer


@_operation("intp")
def lane_count(code: _Code, lanes: Any) -> Any:
    return code.context.get_constant(code.types.intp, code.count)


@_operation("intp")
def row_width(code: _Code, lanes: Any, width: Any) -> Any:
    """`width`, the padded number of labels, as a constant if `lanes` settles it. Short loops then vanish."""
    known = code.kinds[0].count * _NARROWEST
    return code.context.get_constant(code.types.intp, known) if known < _LONG_ROW else width


@_operation("vector")
def splat(code: _Code, lanes: Any, number: Any) -> Any:
    return code.vector(1)


@_operation("vector")
def load(code: _Code, lanes: Any, array: Any, position: Any) -> Any:
    address, stored = code.address(1)
    vector = code.builder.load(address, align=4, typ=stored)
    return vector if stored == code.floats else code.builder.fptrunc(vector, code.floats)


@_operation("vector")
def broadcast(code: _Code, lanes: Any, array: Any, position: Any) -> Any:
    """One element of a float32 array, in every lane."""
    single = code.floats.element
    address = code.builder.bitcast(code.address(1)[0], single.as_pointer())
    return code.fill(code.builder.load(address, typ=single))


@_operation("void")
def store(code: _Code, array: Any, position: Any, vector: Any) -> None:
    address, stored = code.address(0)
    code.builder.store(code.builder.fpext(vector, stored), address, align=4)


@_operation("void")
def accumulate(code: _Code, array: Any, position: Any, vector: Any) -> None:
    """Adds to an array of float32 or float64, in the array's own precision."""
    address, stored = code.address(0)
    before = code.builder.load(address, align=4, typ=stored)
    code.builder.store(code.builder.fadd(before, code.builder.fpext(vector, stored)), address, align=4)


@_operation("void")
def prefetch(code: _Code, array: Any, position: Any) -> None:
    """Starts to bring an element of any array into the cache. Any position is safe."""
    number, byte = code.integers.element, code.ir.IntType(8).as_pointer()
    kind = code.ir.FunctionType(code.ir.VoidType(), [byte, number, number, number])
    declared = code.builder.module.declare_intrinsic("llvm.prefetch", [byte], kind)
    for_reading, into_every_cache, as_data = number(0), number(3), number(1)
    address = code.builder.bitcast(code.address(0)[0], byte)
    code.builder.call(declared, [address, for_reading, into_every_cache, as_data])


@inline_kernel
def prefetch_vector(lanes: Lanes, array: Singles, position: int) -> None:
    for line in range(0, lane_count(lanes), _CACHE_LINE // 4):
        prefetch(array, position + line)


@_operation("vector")
def maximum(code: _Code, left: Any, right: Any) -> Any:
    return code.larger(code.vector(0), code.vector(1))


@_operation("float32")
def total(code: _Code, vector: Any) -> Any:
    return code.fold(vector, code.builder.fadd)


@_operation("float32")
def largest(code: _Code, vector: Any) -> Any:
    return code.fold(vector, code.larger)


@_operation("vector")
def exp(code: _Code, vector: Any) -> Any:
    """Good to about seven digits, for arguments up to 88. Below -87, and for NaN, it is exactly 0."""
    builder, floats, integers = code.builder, code.floats, code.integers
    exponent = code.larger(builder.fmul(vector, floats(math.log2(math.e))), floats(-127.0))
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


def _build_borrowed() -> Any:
    from numba import extending, types

    def uncounted(context: Any, builder: Any, kind: Any, value: Any) -> Any:
        if isinstance(kind, types.Array):
            array = context.make_array(kind)(context, builder, value)
            array.meminfo = array.meminfo.type(None)
            return array._getvalue()
        for place, member in enumerate(kind if isinstance(kind, types.BaseTuple) else ()):
            part = uncounted(context, builder, member, builder.extract_value(value, place))
            value = builder.insert_value(value, part, place)
        return value

    def typer(typing_context: Any, kind: Any) -> Any:
        return kind(kind), lambda context, builder, _, given: uncounted(context, builder, kind, given[0])

    return extending.intrinsic(typer)


borrowed = Deferred(_build_borrowed)
"""A kernel's argument, an array or tuples of them, with no reference count. It must not be returned.

Numba counts references atomically whenever an array is handed to a helper, even an inlined one, which
can cost more than the work in a short loop.
"""
