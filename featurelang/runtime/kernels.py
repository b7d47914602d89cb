"""Numba kernels that cost nothing until they are called.

Importing a module of kernels does not import Numba, and nor does calling one whose machine code is
kept. Otherwise the first call compiles that kernel alone.
"""

import os
import threading
import zlib
from collections.abc import Callable
from functools import cache, cached_property
from types import FunctionType
from typing import Any, TypeVar, cast

import numpy as np

from featurelang.runtime.cache import Kept

Function = TypeVar("Function", bound=Callable[..., Any])

_building = threading.RLock()
_fingerprint: Callable[..., int | None] = lambda *_: None  # noqa: E731
"""Tells kinds of arguments apart, once there is a linker."""


class Deferred:
    """A global that kernels may use, such as an intrinsic, made by `build` when first needed."""

    def __init__(self, build: Callable[[], Any], source: Callable[..., Any] | None = None) -> None:
        self._build = build
        self._source = cast(FunctionType, source or build)
        self._built: Any = None
        # Taken now, as an upgrade may replace the file long before the first call.
        self._modified, self._file_checksum = _edition(self._source.__code__.co_filename)

    def resolve(self) -> Any:
        with _building:
            if self._built is None:
                self._built = self._build()
        return self._built

    def __call__(self, *arguments: Any) -> Any:
        return (self._built or self.resolve())(*arguments)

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


def _edition(file: str) -> tuple[int | None, int]:
    """When a source file was modified, and its checksum. Code that was typed in has neither."""
    try:
        status = os.stat(file)
        return status.st_mtime_ns, _checksum(file, status.st_mtime_ns, status.st_size)
    except OSError:
        return None, 0


@cache
def _checksum(file: str, *_status: int) -> int:
    with open(file, "rb", buffering=0) as source:
        return zlib.crc32(source.read())


def _kind(value: Any) -> Any:
    """All that Numba's type for a plain value depends on. For any other value it raises a TypeError."""
    kind = type(value)
    if kind is np.ndarray and value.dtype.kind in "biufc" and value.dtype.isnative and value.flags.aligned:
        flags = value.flags
        return value.dtype.str, value.ndim, flags.c_contiguous, flags.f_contiguous, flags.writeable
    if isinstance(value, tuple):
        return kind.__module__, kind.__qualname__, getattr(kind, "_fields", ()), *map(_kind, value)
    if kind in (bool, float, bytes, type(None)) or (kind is int and value.bit_length() < 64):
        return kind.__name__
    if isinstance(value, np.generic) and value.dtype.kind in "biufc":
        return value.dtype.str
    raise TypeError


def _dispatcher(function: FunctionType, deferred: Deferred, inline: bool) -> Any:
    from featurelang.runtime.compiler import compiled

    scope = function.__globals__ | {name: used.resolve() for name, used in deferred.uses.items()}
    twin = FunctionType(function.__code__, scope, function.__name__, function.__defaults__)
    # Numba's cache notices edits to the kernel's own file only, so the name covers the rest.
    twin.__qualname__ += f"_{sum(deferred.checksums):x}"
    return compiled(twin, inline)


class _Kernel(Deferred):
    def __init__(self, function: Any) -> None:
        super().__init__(lambda: _dispatcher(function, self, inline=False), function)
        self._versions: dict[int | None, Callable[..., Any]] = {}
        self._classes: list[Any] = []

    def __call__(self, *arguments: Any) -> Any:
        return (self._versions.get(_fingerprint(*arguments)) or self._version_for(arguments))(*arguments)

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_versions": {}, "_classes": []}

    def _version_for(self, arguments: tuple[Any, ...]) -> Callable[..., Any]:
        from featurelang.runtime.linker import shared_linker

        global _fingerprint
        with _building:
            linker = shared_linker()
            _fingerprint = linker.fingerprint if linker else _fingerprint
            key = _fingerprint(*arguments)
            if key not in self._versions:
                linked = None
                if linker and self._modified is not None:
                    code = self._machine_code(arguments, linker.setting)
                    linked = linker.link(code) if code else None
                self._versions[key] = linked or self.resolve()
                self._hold_classes(arguments)
            return self._versions[key]

    def _hold_classes(self, value: Any) -> None:
        """A fingerprint knows a class by its address, which no other class must get."""
        self._classes.append(type(value))
        for member in value if isinstance(value, tuple) else ():
            self._hold_classes(member)

    def _machine_code(self, arguments: tuple[Any, ...], setting: object) -> Any:
        source = self._source.__code__
        try:
            kinds = _kind(arguments)
        except TypeError:
            return None
        edition = self._modified, sorted(self.checksums)
        name = source.co_filename, self._source.__module__, source.co_firstlineno, source.co_code
        kept = Kept(source.co_filename, (name, edition, kinds, setting))
        if (code := kept.read()) is None and len(arguments) == source.co_argcount:
            from featurelang.runtime.compiler import machine_code

            if code := machine_code(self.resolve(), arguments):
                kept.write(code)
        return code


def kernel(function: Function) -> Function:
    """A cached Numba function that releases the GIL. Call it with positional arguments."""
    return cast(Function, _Kernel(function))


def inline_kernel(function: Function) -> Function:
    """A small helper that is compiled into each kernel that calls it."""
    deferred: Deferred = Deferred(lambda: _dispatcher(cast(Any, function), deferred, inline=True), function)
    return cast(Function, deferred)
