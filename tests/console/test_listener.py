import io

import pytest

from featurelang.console import listener
from featurelang.runtime import progress, warn


class Terminal(io.StringIO):
    def isatty(self):
        return True


@pytest.fixture
def work(monkeypatch):
    def steps(stream, seconds):
        now = 0.0
        monkeypatch.setenv("TERM", "xterm")
        monkeypatch.setattr("sys.stderr", stream)
        monkeypatch.setattr(listener, "monotonic", lambda: now)
        with listener.reporting():
            for step in range(1, 101):
                now = step * seconds / 100
                progress("training", step, None, "[/red]")
            warn("odd")
            warn("odd")
        return stream.getvalue()

    return steps


@pytest.mark.parametrize("stream", [io.StringIO, Terminal])
def test_a_quick_job_shows_no_progress(work, stream):
    assert work(stream(), 0.5) == "warning: odd\n"


def test_a_log_gets_a_line_now_and_then(work):
    lines = work(io.StringIO(), 25).splitlines()
    assert lines == ["Training: 40  [/red]  (10 s)", "Training: 80  [/red]  (20 s)", "warning: odd"]


def test_a_terminal_gets_a_bar_that_is_erased(work):
    shown = work(Terminal(), 25)
    assert "100  [/red]" in shown and shown.endswith("\x1b[2Kwarning: odd\n")
