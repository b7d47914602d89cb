"""Compiling kernels and intrinsics: all that touches Numba's internals. Importing it imports Numba."""

import operator
import os
import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import wraps
from pickle import UnpicklingError
from pkgutil import resolve_name
from types import FunctionType
from typing import Any

import numba
import numpy.ma  # noqa: F401  Else Numba imports it later, outside the lock that a fork waits for.
from llvmlite import ir
from numba import extending, types
from numba.core import caching, cgutils
from numba.core.sigutils import normalize_signature

from featurelang.runtime import ahead
from featurelang.runtime.arrays import NARROWEST_VECTOR

# Reassociation lets sums vectorise. Infinities and NaN keep their meaning.
_FAST_MATH = {"reassoc", "contract", "nsz", "arcp"}
_CUT_SHORT = (EOFError, UnpicklingError)


def _folder_cache(locator: Any) -> Any:
    """Numba's cache in one kind of folder. Unlike Numba's own, it can read a folder that it cannot write."""

    class Locator(locator):  # type: ignore[misc]
        @classmethod
        def from_function(cls, function: FunctionType, file: str) -> Any:
            return cls(function, file)

    class Files(caching.CompileResultCacheImpl):  # type: ignore[misc]
        _locator_classes = (Locator,)

    class Cache(caching.FunctionCache):  # type: ignore[misc]
        _impl_class = Files

    return Cache


# Older versions of Numba begin these names with an underscore.
_CHOSEN_FOLDER, *_USUAL_FOLDERS = (
    _folder_cache(getattr(caching, f"{name}CacheLocator", None) or getattr(caching, f"_{name}CacheLocator"))
    for name in ("UserProvided", "InTree", "UserWide")
)


class _KernelCache(caching.NullCache):  # type: ignore[misc]
    """Loads from the first folder that has a kernel, and saves to the first that takes it."""

    def __init__(self, function: FunctionType) -> None:
        self._function = function

    def _folders(self) -> Iterator[Any]:
        if os.path.exists(self._function.__code__.co_filename):
            for folder in [_CHOSEN_FOLDER] if numba.config.CACHE_DIR else _USUAL_FOLDERS:
                yield folder(self._function)

    def load_overload(self, signature: Any, context: Any) -> Any:
        for folder in self._folders():
            with suppress(OSError, *_CUT_SHORT):
                loaded = folder.load_overload(signature, context)
                # Two processes that save at once can leave Numba's index pointing at each other's code.
                if loaded is not None and loaded.signature.args == signature:
                    return loaded
        ahead.missed()
        return None

    def save_overload(self, signature: Any, compiled: Any) -> None:
        for folder in self._folders():
            with suppress(OSError):
                try:
                    folder.save_overload(signature, compiled)
                except _CUT_SHORT:  # Numba reads its index before adding to it.
                    folder.flush()
                    folder.save_overload(signature, compiled)
                return
        ahead.cannot_keep()


@contextmanager
def _interrupts_held() -> Iterator[None]:
    """Ctrl-C inside one of LLVM's calls back to Python would be lost, or would crash the process."""
    if threading.current_thread() is not threading.main_thread() or not signal.getsignal(signal.SIGINT):
        yield
        return
    held = []
    previous = signal.signal(signal.SIGINT, lambda *_: held.append(True))
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, previous)
        if held:
            signal.raise_signal(signal.SIGINT)


def compiled(function: FunctionType, name: str, inline: bool, lock: threading.RLock) -> Callable[..., Any]:
    """`function` as a Numba function, which holds `lock` whenever it loads or compiles code."""
    options = {"nogil": True, "error_model": "numpy", "fastmath": _FAST_MATH, "no_cfunc_wrapper": True}
    dispatcher: Any = numba.njit(function, inline="always" if inline else "never", **options)
    load_or_compile = dispatcher.compile

    def compile_version(signature: Any) -> Any:
        # Numba would compile one version for a constant argument, and another for a variable.
        kinds = tuple(map(types.unliteral, normalize_signature(signature)[0]))
        with lock, _interrupts_held(), ahead.turn_of(name, list(map(described, kinds))):
            return load_or_compile(kinds)

    dispatcher.compile = compile_version
    dispatcher.compile_described = lambda arguments: compile_version(tuple(map(_type_of, arguments)))
    if not inline:
        dispatcher._cache = _KernelCache(function)
    return dispatcher  # type: ignore[no-any-return]


def described(kind: Any) -> Any:
    """The type of an argument as a JSON value."""
    if isinstance(kind, types.Array):
        return f"{kind.dtype} {kind.ndim} {kind.layout}{'' if kind.mutable else ' read-only'}"
    if isinstance(kind, types.BaseNamedTuple):
        return {
            f"{kind.instance_class.__module__}:{kind.instance_class.__name__}": list(map(described, kind))
        }
    return list(map(described, kind)) if isinstance(kind, types.BaseTuple) else str(kind).partition("(")[0]


def _type_of(description: Any) -> Any:
    """The inverse of `described`."""
    if isinstance(description, list):
        return types.BaseTuple.from_types(list(map(_type_of, description)))
    if isinstance(description, dict):
        ((name, members),) = description.items()
        return types.BaseTuple.from_types(list(map(_type_of, members)), resolve_name(name))
    if description == "readonly bytes":
        return numba.typeof(b"")
    element, *shape = description.split()
    kind = types.boolean if element == "bool" else getattr(types, element)
    return types.Array(kind, int(shape[0]), shape[1], readonly=len(shape) > 2) if shape else kind


class _Vector(types.Type):  # type: ignore[misc]
    def __init__(self, count: int) -> None:
        self.count = count
        super().__init__(f"float32x{count}")


@extending.register_model(_Vector)
class _VectorModel(extending.models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, vector: _Vector) -> None:
        super().__init__(manager, vector, ir.VectorType(ir.FloatType(), vector.count))


def _lane_count(kinds: Any) -> int:
    """The width of the first vector or `lanes` tuple among these types, or else 1."""
    found = next((x for x in kinds if isinstance(x, (_Vector, types.UniTuple))), _Vector(1))
    if isinstance(found, _Vector):
        return found.count
    return len(found) * NARROWEST_VECTOR


class Code:
    """Writes the LLVM instructions of one call of an intrinsic. An `argument` is a place in that call."""

    ir = ir
    bit, byte, word = map(ir.IntType, (1, 8, 64))

    def __init__(self, context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        self._context, self.builder = context, builder
        self.kinds, self.arguments = signature.args, arguments
        self.count = _lane_count(self.kinds)
        self.floats = ir.VectorType(ir.FloatType(), self.count)
        self.integers = ir.VectorType(ir.IntType(32), self.count)

    def _array(self, kind: Any, value: Any) -> Any:
        return self._context.make_array(kind)(self._context, self.builder, value)

    def vector(self, argument: int) -> Any:
        """An argument as a vector of float32. A number fills every lane."""
        kind, value = self.kinds[argument], self.arguments[argument]
        if isinstance(kind, _Vector):
            return value
        return self.repeated(self._context.cast(self.builder, value, kind, types.float32), self.count)

    def repeated(self, number: Any, count: int) -> Any:
        first = self.builder.insert_element(ir.VectorType(number.type, count)(None), number, self.word(0))
        return self.builder.shuffle_vector(first, first, ir.VectorType(ir.IntType(32), count)(None))

    def stored_vector(self, argument: int) -> Any:
        """The type of a vector of an array's elements."""
        return ir.VectorType(self._context.get_data_type(self.kinds[argument].dtype), self.count)

    def address(self, argument: int, kind: Any) -> Any:
        """A pointer to a `kind` in an array, at the position that the next argument gives."""
        data = self._array(self.kinds[argument], self.arguments[argument]).data
        return self.builder.bitcast(self.builder.gep(data, [self.arguments[argument + 1]]), kind.as_pointer())

    def padded_load(self, kind: Any, size: int) -> Any:
        """`size` bytes from the first two arguments, a text and a position, with zeros past its end."""
        builder, source, padded = self.builder, self.address(0, kind), cgutils.alloca_once(self.builder, kind)
        length = self._array(self.kinds[0], self.arguments[0]).nitems
        left, before = builder.sub(length, self.arguments[1]), builder.block
        with builder.if_then(builder.icmp_signed("<", left, self.word(size)), likely=False):
            builder.store(kind(None), padded)
            some = builder.select(builder.icmp_signed(">", left, self.word(0)), left, self.word(0))
            cgutils.raw_memcpy(builder, padded, source, some, 1)
            near_end = builder.block
        chosen = builder.phi(source.type)
        chosen.add_incoming(source, before)
        chosen.add_incoming(padded, near_end)
        return builder.load(chosen, align=1)

    def uncounted(self, kind: Any, value: Any) -> Any:
        """An array, or tuples of them, with no reference count."""
        if isinstance(kind, types.Array):
            array = self._array(kind, value)
            array.meminfo = array.meminfo.type(None)
            return array._getvalue()
        for place, member in enumerate(kind if isinstance(kind, types.BaseTuple) else ()):
            part = self.uncounted(member, self.builder.extract_value(value, place))
            value = self.builder.insert_value(value, part, place)
        return value


def compiled_intrinsic(write: Callable[..., Any], result: str) -> Any:
    def lower(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        value = write(Code(context, builder, signature, arguments), *arguments)
        return context.get_dummy_value() if value is None else value

    @wraps(write)  # Numba reads the number of arguments from the signature.
    def typer(_: Any, *given: Any) -> Any:
        kinds = [types.int64 if isinstance(kind, types.Integer) else kind for kind in given]
        special = {"vector": _Vector(_lane_count(kinds)), "same": kinds[0]}
        return (special[result] if result in special else getattr(types, result))(*kinds), lower

    return extending.intrinsic(typer)


def _define_on_vectors(operation: Any, instruction: str) -> None:
    @extending.type_callable(operation)  # type: ignore[untyped-decorator]
    def typer(context: Any) -> Any:
        return lambda left, right: left if isinstance(left, _Vector) else None

    def lower(*call: Any) -> Any:
        code = Code(*call)
        return getattr(code.builder, instruction)(code.vector(0), code.vector(1))

    for right in (_Vector, types.Number):
        extending.lower_builtin(operation, _Vector, right)(lower)


for _name in ("add", "sub", "mul"):
    _define_on_vectors(getattr(operator, _name), f"f{_name}")
    _define_on_vectors(getattr(operator, f"i{_name}"), f"f{_name}")
