"""All that touches Numba directly. Importing this module imports Numba."""

import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import cache
from types import FunctionType
from typing import Any

import numba
from numba.core.caching import FunctionCache
from numba.core.runtime import rtsys
from numba.core.sigutils import normalize_signature

from featurelang.runtime.events import notice
from featurelang.runtime.linker import MachineCode

# Reassociation lets sums vectorise. Infinities and NaN keep their meaning.
_FAST_MATH = {"reassoc", "contract", "nsz", "arcp"}
_notice_once = cache(notice)


class _LoadingContext:
    """Numba's context, without the start-up of its whole compiler and of SciPy that a load does not need."""

    def __init__(self, context: Any) -> None:
        self._context = context

    def refresh(self) -> None:
        rtsys.initialize(self._context)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._context, name)


class _KernelCache(FunctionCache):  # type: ignore[misc]
    def load_overload(self, signature: Any, context: Any) -> Any:
        loaded = super().load_overload(signature, _LoadingContext(context))
        # Two processes that save at once can leave Numba's index pointing at each other's code.
        if loaded is not None and loaded.signature.args == tuple(normalize_signature(signature)[0]):
            return loaded
        _notice_once("Compiling the kernels that this job needs. They are kept for later runs.")
        return None

    def save_overload(self, signature: Any, compiled: Any) -> None:
        with suppress(OSError):  # A full disk costs the next run time, and this one nothing.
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


def compiled(function: FunctionType, inline: bool) -> Callable[..., Any]:
    options = {"nogil": True, "error_model": "numpy", "fastmath": _FAST_MATH, "no_cfunc_wrapper": True}
    dispatcher: Any = numba.njit(function, inline="always" if inline else "never", **options)
    dispatcher.compile = _interrupts_held()(dispatcher.compile)
    if not inline:
        try:
            dispatcher._cache = _KernelCache(function)
        except RuntimeError:
            _notice_once("Compiling the kernels. To keep them, set NUMBA_CACHE_DIR to a writable folder.")
    return dispatcher  # type: ignore[no-any-return]


def machine_code(dispatcher: Any, arguments: tuple[Any, ...]) -> MachineCode | None:
    """The code for these arguments, if Numba's cache holds it and it can run without the compiler."""
    kinds = tuple(map(numba.typeof, arguments))
    dispatcher.compile(kinds)
    kept = dispatcher._cache
    if not isinstance(kept, _KernelCache):
        return None
    if (saved := kept._cache_file.load(kept._index_key(kinds, dispatcher.targetctx.codegen()))) is None:
        return None
    (_, _, (object_file, _)), description, environment, signature, _, lifted, _, initialisers, others = saved
    if signature.args != kinds or lifted or initialisers:
        return None
    constants = {one.env_name: list(one.consts) for one in (environment, *others)}
    return MachineCode(object_file, description.llvm_cpython_wrapper_name, constants)
