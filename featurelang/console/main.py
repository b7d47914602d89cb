"""The `featurelang` process: what is set before the commands load, and how it ends."""

import gc
import io
import os
import sys

_BLAS_THREADS = ("OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS")
_OBJECTS_BETWEEN_COLLECTIONS = 200_000


def main() -> None:
    # Our kernels have threads of their own, and BLAS starts its pool as NumPy loads.
    for name in _BLAS_THREADS:
        os.environ.setdefault(name, "1")
    # Imports make many objects and no garbage.
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    if isinstance(sys.stdout, io.TextIOWrapper) and isinstance(sys.stdout.buffer, io.RawIOBase):
        # Under PYTHONUNBUFFERED, Python drops the rest of a write that a full disk cuts short.
        sys.stdout = open(sys.stdout.fileno(), "w", buffering=1, encoding="utf-8", closefd=False)  # noqa: SIM115
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            # Windows would end redirected lines in CR LF, unlike those of a file named with -o.
            stream.reconfigure(encoding="utf-8", errors="backslashreplace", newline="\n")

    from featurelang.console.commands import cli

    try:
        cli(prog_name="featurelang")
    finally:
        _drop_unwritable_output()
        gc.freeze()  # Spares the interpreter a search of Numba's objects as it shuts down.


def _drop_unwritable_output() -> None:
    """The failure is dealt with by now, but Python would try again at exit, and complain."""
    for stream in filter(None, (sys.stdout, sys.stderr)):
        try:
            stream.flush()
        except OSError:
            os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
