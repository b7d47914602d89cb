"""All that touches Numba directly. Importing this module imports Numba."""

import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pickle import UnpicklingError
from types import FunctionType
from typing import Any

import numba
import numpy.ma  # noqa: F401  Else Numba imports it later, outside the lock that a fork waits for.
from numba.core.caching import FunctionCache
from numba.core.sigutils import normalize_signature

from featurelang.runtime.events import notice

# Reassociation lets sums vectorise. Infinities and NaN keep their meaning.
_FAST_MATH = {"reassoc", "contract", "nsz", "arcp"}
_CUT_SHORT = (EOFError, UnpicklingError)
_notice_once = cache(notice)


class _KernelCache(FunctionCache):  # type: ignore[misc]
    def load_overload(self, signature: Any, context: Any) -> Any:
        try:
            loaded = super().load_overload(signature, context)
        except _CUT_SHORT:
            loaded = None
        # Two processes that save at once can leave Numba's index pointing at each other's code.
        if loaded is not None and loaded.signature.args == tuple(normalize_signature(signature)[0]):
            return loaded
        _notice_once("Compiling the kernels that this job needs. They are kept for later runs.")
        return None

    def save_overload(self, signature: Any, compiled: Any) -> None:
        with suppress(OSError):  # A full disk costs the next run time, and this one nothing.
            try:
                super().save_overload(signature, compiled)
            except _CUT_SHORT:  # Numba reads its index before adding to it.
                self.flush()
                super().save_overload(signature, compiled)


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


@contextmanager
def _undisturbed(lock: threading.RLock) -> Iterator[None]:
    with lock, _interrupts_held():
        yield


def compiled(function: FunctionType, inline: bool, lock: threading.RLock) -> Callable[..., Any]:
    """`function` as a Numba function, which holds `lock` whenever it loads or compiles code."""
    options = {"nogil": True, "error_model": "numpy", "fastmath": _FAST_MATH, "no_cfunc_wrapper": True}
    dispatcher: Any = numba.njit(function, inline="always" if inline else "never", **options)
    dispatcher.compile = _undisturbed(lock)(dispatcher.compile)
    if not inline:
        try:
            dispatcher._cache = _KernelCache(function)
        except RuntimeError:
            _notice_once("Compiling the kernels. To keep them, set NUMBA_CACHE_DIR to a writable folder.")
    return dispatcher  # type: ignore[no-any-return]
