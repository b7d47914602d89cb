"""Numba kernels that cost nothing until they are called.

Importing a module of kernels does not import Numba. The first call loads or compiles that kernel alone.
"""

import os
import zlib
from collections.abc import Callable
from functools import cache
from types import FunctionType
from typing import Any, TypeVar, cast

import numpy as np

from featurelang.runtime.caching import cached_property
from featurelang.runtime.threads import fork_safe_lock

Function = TypeVar("Function", bound=Callable[..., Any])

_building = fork_safe_lock()


class Deferred:
    """A global that kernels may use, such as an intrinsic, made by `build` when first needed."""

    def __init__(self, build: Callable[[], Any], source: Callable[..., Any] | None = None) -> None:
        self._build = build
        self._source = cast(FunctionType, source or build)
        self._built: Any = None
        # Taken now, as an upgrade may replace the file long before the first call.
        self._file_checksum = _file_checksum(self._source.__code__.co_filename)

    def resolve(self) -> Any:
        with _building:
            if self._built is None:
                self._built = self._build()
        return self._built

    def __call__(self, *arguments: Any) -> Any:
        return (self._built or self.resolve())(*arguments)

    @property
    def name(self) -> str:
        return f"{self._source.__module__}:{self._source.__name__}"

    @property
    def _globals(self) -> dict[str, Any]:
        scope = self._source.__globals__
        return {name: scope[name] for name in self._source.__code__.co_names if name in scope}

    @cached_property
    def uses(self) -> dict[str, "Deferred"]:
        return {name: x for name, x in self._globals.items() if isinstance(x, Deferred) and x is not self}

    @cached_property
    def checksums(self) -> frozenset[int]:
        """Of the source files and the constants that its machine code depends on."""
        own = {self._file_checksum}
        for name, value in self._globals.items():
            if isinstance(value, np.ndarray):
                own.add(zlib.crc32(name.encode() + value.tobytes()))
            elif isinstance(value, (int, float, str, bytes, tuple, np.generic)):
                own.add(zlib.crc32(ascii((name, value)).encode()))
        return frozenset(own).union(*(used.checksums for used in self.uses.values()))


def _file_checksum(file: str) -> int:
    """Code that was typed in has no file, and gets 0."""
    try:
        status = os.stat(file)
        return _checksum(file, status.st_mtime_ns, status.st_size)
    except OSError:
        return 0


@cache
def _checksum(file: str, *_status: int) -> int:
    with open(file, "rb", buffering=0) as source:
        return zlib.crc32(source.read())


def _dispatcher(function: FunctionType, deferred: Deferred, inline: bool) -> Any:
    from featurelang.runtime.compiler import compiled

    scope = function.__globals__ | {name: used.resolve() for name, used in deferred.uses.items()}
    twin = FunctionType(function.__code__, scope, function.__name__, function.__defaults__)
    # Numba's cache notices edits to the kernel's own file only, so the name covers the rest.
    twin.__qualname__ += f"_{sum(deferred.checksums):x}"
    return compiled(twin, deferred.name, inline, _building)


def _deferred_kernel(function: Any, inline: bool) -> Deferred:
    deferred: Deferred = Deferred(lambda: _dispatcher(function, deferred, inline), function)
    return deferred


def kernel(function: Function) -> Function:
    """A cached Numba function that releases the GIL. Call it with positional arguments."""
    return cast(Function, _deferred_kernel(function, inline=False))


def inline_kernel(function: Function) -> Function:
    """A small helper that is compiled into each kernel that calls it."""
    return cast(Function, _deferred_kernel(function, inline=True))


def intrinsic(result: str) -> Callable[[Callable[..., Any]], Any]:
    """An operation for kernels, whose LLVM instructions come from `write(code, *arguments)`.

    `result` names a Numba type, or is "vector", or is "same" for the type of the first argument.
    """

    def defer(write: Callable[..., Any]) -> Deferred:
        def build() -> Any:
            from featurelang.runtime.compiler import compiled_intrinsic

            return compiled_intrinsic(write, result)

        return Deferred(build, write)

    return defer
