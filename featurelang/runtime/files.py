"""Replacing a file all at once."""

import os
import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from stat import S_ISREG
from typing import BinaryIO

from featurelang.runtime.errors import FeaturelangError

_ENDING_SIGNALS = [number for number in signal.Signals if number.name in ("SIGTERM", "SIGHUP")]
_OPEN_FILES = "/proc/self/fd"
_drafts: dict[str, int] = {}
"""The files being written, each with its process, as a forked child inherits them."""


@contextmanager
def replacing(path: Path) -> Iterator[BinaryIO]:
    """A file that takes the place of `path` once it is whole. After any failure `path` is as it was."""
    try:
        mode = _mode_of(path)
        # A device or a pipe cannot be replaced, only written to.
        with (
            _drafted(os.path.realpath(path), mode)
            if mode is None or S_ISREG(mode)
            else path.open("wb") as file
        ):
            yield file
    except BrokenPipeError:
        raise
    except OSError as error:
        raise FeaturelangError(f"cannot write the file: {error.strerror}", str(path)) from None


def _mode_of(path: Path) -> int | None:
    try:
        return os.stat(path).st_mode
    except FileNotFoundError:
        return None


@contextmanager
def _drafted(target: str, mode: int | None) -> Iterator[BinaryIO]:
    folder, name = os.path.split(target)
    draft = os.path.join(folder, f".{name[:50]}.{os.urandom(6).hex()}.part")
    try:
        with _removed_if_terminated(draft), _named_at_last(draft) as file:
            if mode is not None:
                os.chmod(file.fileno() if os.chmod in os.supports_fd else draft, mode & 0o777)
            yield file
            file.flush()
            os.fsync(file.fileno())
        os.replace(draft, target)
    except BaseException:
        with suppress(FileNotFoundError):
            os.unlink(draft)
        raise


@contextmanager
def _named_at_last(name: str) -> Iterator[BinaryIO]:
    """A new file. Where the system allows, it is named only once whole, so that SIGKILL leaves nothing."""
    unnamed = None
    if sys.platform == "linux" and os.path.isdir(_OPEN_FILES):
        with suppress(OSError):
            unnamed = os.open(os.path.dirname(name), os.O_TMPFILE | os.O_WRONLY, 0o666)
    with open(name if unnamed is None else unnamed, "xb") as file:
        yield file
        if unnamed is not None:  # Given a folder, which it ignores, link follows the symbolic link.
            os.link(f"{_OPEN_FILES}/{unnamed}", name, src_dir_fd=unnamed)


@contextmanager
def _removed_if_terminated(draft: str) -> Iterator[None]:
    """SIGTERM ends Python without running any clean-up. A program's own handler is left to do as it likes."""
    may_handle = threading.current_thread() is threading.main_thread()
    unhandled = [x for x in _ENDING_SIGNALS if may_handle and signal.getsignal(x) == signal.SIG_DFL]
    _drafts[draft] = os.getpid()
    for number in unhandled:
        signal.signal(number, _terminate)
    try:
        yield
    finally:
        for number in unhandled:
            signal.signal(number, signal.SIG_DFL)
        del _drafts[draft]


def _terminate(number: int, _frame: object) -> None:
    for draft, process in _drafts.copy().items():
        if process == os.getpid():
            with suppress(OSError):
                os.unlink(draft)
    signal.signal(number, signal.SIG_DFL)
    signal.raise_signal(number)
    raise SystemExit(128 + number)  # A container's first process outlives the signal.
