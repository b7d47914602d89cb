"""How the library speaks without printing: notices, warnings and progress go to a listener."""

import logging
import math
import warnings
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar
from time import monotonic

from featurelang.runtime.errors import Span, describe

COMPILING = "Compiling kernels"
_SECONDS_BETWEEN_LOGS = 3.0


class FeaturelangWarning(UserWarning):
    """Something that is probably a mistake, but does not stop the job."""


class Listener:
    """Receives events. This one logs notices and the progress of compiling, and raises Python warnings."""

    _last_logged = -math.inf

    def notice(self, message: str) -> None:
        logging.getLogger("featurelang").info(message)

    def warning(self, message: str) -> None:
        warnings.warn(message, FeaturelangWarning, stacklevel=3)

    def progress(self, stage: str, done: int, total: int | None, detail: str) -> None:
        """A step of long work is finished. `total` is None when it is not known."""
        if stage == COMPILING and monotonic() - self._last_logged >= _SECONDS_BETWEEN_LOGS:
            self._last_logged = monotonic()
            # At the lowest level that Python shows unasked, as the wait would otherwise look like a hang.
            logging.getLogger("featurelang").warning("featurelang is compiling kernels: %d done", done)


_DEFAULT = Listener()
_listener: ContextVar[Listener] = ContextVar("listener", default=_DEFAULT)


@contextmanager
def listening(listener: Listener) -> Iterator[None]:
    """Sends the events of the enclosed work to `listener`."""
    token = _listener.set(listener)
    try:
        yield
    finally:
        _listener.reset(token)


class Silence(Listener):
    """Drops notices and warnings."""

    def notice(self, message: str) -> None:
        pass

    warning = notice


class Relay(Listener):
    """Passes events on to the listener that was there before it."""

    def __init__(self) -> None:
        self._outer = _listener.get()

    def notice(self, message: str) -> None:
        self._outer.notice(message)

    def warning(self, message: str) -> None:
        self._outer.warning(message)

    def progress(self, stage: str, done: int, total: int | None, detail: str) -> None:
        self._outer.progress(stage, done, total, detail)


class _Unrepeated(Relay):
    def __init__(self) -> None:
        super().__init__()
        self._said: set[str] = set()

    def notice(self, message: str) -> None:
        if message not in self._said:
            self._said.add(message)
            super().notice(message)

    def warning(self, message: str) -> None:
        if message not in self._said:
            self._said.add(message)
            super().warning(message)


class _Step(Relay):
    def __init__(self, stage: str, done: int, total: int) -> None:
        super().__init__()
        self._place = stage, done, total

    def progress(self, stage: str, done: int, total: int | None, detail: str) -> None:
        super().progress(*self._place, f"{stage.lower()} {done:,}")


def as_step(stage: str, done: int, total: int) -> AbstractContextManager[None]:
    """Shows the progress of the enclosed work as the detail of one step of a longer job."""
    return listening(_Step(stage, done, total))


def each_message_once() -> AbstractContextManager[None]:
    """For work that goes over the same spec and data many times."""
    return listening(_Unrepeated())


def notice(message: str) -> None:
    _listener.get().notice(message)


def warn(message: str, where: Span | str | None = None, hint: str | None = None) -> None:
    _listener.get().warning(describe(message, where, hint))


def progress(stage: str, done: int, total: int | None = None, detail: str = "") -> None:
    _listener.get().progress(stage, done, total, detail)
