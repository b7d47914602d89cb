"""Numba kernels that cost nothing until they are called.

Importing a module of kernels does not import Numba. The first call compiles that kernel alone, or
loads it from Numba's cache.
"""

import threading
import zlib
from collections.abc import Callable
from functools import cache, cached_property
from pathlib import Path
from types import FunctionType
from typing import Any, TypeVar, cast

Function = TypeVar("Function", bound=Callable[..., Any])

_building = threading.RLock()


class Deferred:
    """A global that kernels may use, such as an intrinsic, made by `build` when first needed."""

    def __init__(self, build: Callable[[], Any], source: Callable[..., Any] | None = None) -> None:
        self._build = build
        self._source = cast(FunctionType, source or build)
        self._built: Any = None

    def resolve(self) -> Any:
        with _building:
            if self._built is None:
                self._built = self._build()
        return self._built

    def __call__(self, *arguments: Any) -> Any:
        return (self._built or self.resolve())(*arguments)

    @cached_property
    def uses(self) -> dict[str, "Deferred"]:
        scope = self._source.__globals__
        named = {name: scope.get(name) for name in self._source.__code__.co_names}
        return {name: used for name, used in named.items() if isinstance(used, Deferred) and used is not self}

    @cached_property
    def files(self) -> frozenset[str]:
        """The source files that its machine code depends on."""
        return frozenset([self._source.__code__.co_filename]).union(*(x.files for x in self.uses.values()))


@cache
def _checksum(file: str) -> int:
    return zlib.crc32(Path(file).read_bytes()) if Path(file).is_file() else 0


def _defer(function: Function, inline: bool) -> Function:
    def build() -> Any:
        from featurelang.runtime.compiler import compiled

        source = cast(FunctionType, function)
        scope = source.__globals__ | {name: used.resolve() for name, used in deferred.uses.items()}
        twin = FunctionType(source.__code__, scope, source.__name__, source.__defaults__)
        # Numba's cache notices edits to the kernel's own file only, so the name covers its callees'.
        twin.__qualname__ += f"_{sum(map(_checksum, deferred.files)):x}"
        return compiled(twin, inline)

    deferred = Deferred(build, function)
    return cast(Function, deferred)


def kernel(function: Function) -> Function:
    """A cached Numba function that releases the GIL. Call it with positional arguments."""
    return _defer(function, inline=False)


def inline_kernel(function: Function) -> Function:
    """A small helper that is compiled into each kernel that calls it."""
    return _defer(function, inline=True)
