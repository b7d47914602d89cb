"""How the library speaks without printing: notices, warnings and progress go to a listener."""

import logging
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from featurelang.runtime.errors import Span, describe


class FeaturelangWarning(UserWarning):
    """Something that is probably a mistake, but does not stop the job."""


class Listener:
    """Receives events. This one logs notices, raises Python warnings and ignores progress."""

    def notice(self, message: str) -> None:
        logging.getLogger("featurelang").info(message)

    def warning(self, message: str) -> None:
        warnings.warn(message, FeaturelangWarning, stacklevel=3)

    def progress(self, stage: str, done: int, total: int | None, detail: str) -> None:
        """A step of long work is finished. `total` is None when it is not known."""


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


def notice(message: str) -> None:
    _listener.get().notice(message)


def warn(message: str, where: Span | str | None = None, hint: str | None = None) -> None:
    _listener.get().warning(describe(message, where, hint))


def progress(stage: str, done: int, total: int | None = None, detail: str = "") -> None:
    _listener.get().progress(stage, done, total, detail)
