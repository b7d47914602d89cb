"""Messages and progress, on standard error."""

import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from time import monotonic
from typing import TYPE_CHECKING

from featurelang.console.text import safe_line, safe_text
from featurelang.runtime import Listener, listening

if TYPE_CHECKING:
    from rich.progress import Progress

_SECONDS_BEFORE_A_BAR = 1.0
_SECONDS_BETWEEN_LINES = 10.0


def say(message: str) -> None:
    """A job goes on even if nobody reads its messages any more."""
    with suppress(OSError):
        print(safe_text(message), file=sys.stderr, flush=True)


class Reporter(Listener):
    """Progress is a bar on a terminal, and elsewhere a line now and then. A quick job shows none."""

    def __init__(self) -> None:
        self._on_terminal = sys.stderr.isatty()
        self._began = self._last_line = monotonic()
        self._bar: Progress | None = None
        self._stage: str | None = None
        self._warned: set[str] = set()
        self._lock = threading.RLock()

    def notice(self, message: str) -> None:
        with self._lock:
            self.clear()
            say(message)

    def warning(self, message: str) -> None:
        if message not in self._warned:
            self._warned.add(message)
            self.notice(f"warning: {message}")

    def progress(self, stage: str, done: int, total: int | None, detail: str) -> None:
        now = monotonic()
        stage = safe_line(stage[:1].upper() + stage[1:])
        of_total = "" if total is None else f" of {total:,}"
        status = safe_line(f"{done:,}{of_total}  {detail}".rstrip())
        with self._lock:
            if self._on_terminal:
                if now - self._began >= _SECONDS_BEFORE_A_BAR:
                    self._draw(stage, done, total, status)
            elif now - self._last_line >= _SECONDS_BETWEEN_LINES:
                self._last_line = now
                say(f"{stage}: {status}  ({now - self._began:.0f} s)")

    def clear(self) -> None:
        """Takes the bar away until the next step. Call it before writing to the terminal."""
        with self._lock:
            if self._bar is not None:
                self._bar.stop()
            self._bar = self._stage = None

    def _draw(self, stage: str, done: int, total: int | None, status: str) -> None:
        bar = self._bar = self._bar or _new_bar()
        if stage != self._stage:
            self._stage = stage
            for task in bar.task_ids:
                bar.remove_task(task)
            bar.add_task(stage, total=total, completed=done, status=status)
            bar.start()
        bar.update(bar.task_ids[0], total=total, completed=done, status=status)


def _new_bar() -> "Progress":
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn

    return Progress(
        TextColumn("{task.description}", markup=False),
        BarColumn(20),
        TextColumn("{task.fields[status]}", markup=False),
        TimeElapsedColumn(),
        console=Console(stderr=True),
        refresh_per_second=5,
        transient=True,
        redirect_stdout=False,
        redirect_stderr=False,
    )


@contextmanager
def reporting() -> Iterator[Reporter]:
    """Shows the notices, warnings and progress of the enclosed work."""
    reporter = Reporter()
    try:
        with listening(reporter):
            yield reporter
    finally:
        reporter.clear()
