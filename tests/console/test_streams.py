"""Encodings and pipes on the command line."""

import errno
import io
import sys
from pathlib import Path
from unittest.mock import Mock

import pytest

from featurelang.console.main import main


def test_an_encoding_is_given_for_the_files_of_one_command(run):
    Path("old.txt").write_text("hiver C\n\nhiver C\n\nété W\n", "latin-1")
    assert "--encoding" in run.error("train", "tagger.fl", "old.txt")
    run("train", "tagger.fl", "old.txt", "--encoding", "latin-1", "--set", "penalty: l2(0.01)")
    assert run("predict", "tagger.flm", input="été\n".encode()).stdout == "été W\n"
    assert (
        run("predict", "tagger.flm", "--encoding", "cp1252", input="été\n".encode("cp1252")).stdout
        == "été W\n"
    )


def test_a_closed_pipe_on_windows_ends_the_command_quietly(run, monkeypatch):
    closed = Mock(side_effect=OSError(errno.EINVAL, "Invalid argument"))
    monkeypatch.setattr("featurelang.console.outputs.text_sink", closed)
    monkeypatch.setattr("featurelang.console.commands.group.sys", Mock(platform="win32", exit=sys.exit))
    assert run("predict", "tagger.flm", "tagged.txt").stderr == ""
    assert closed.called


def test_redirected_output_has_line_feeds_on_windows(run, monkeypatch):
    output = io.TextIOWrapper(io.BytesIO(), newline="\r\n")
    monkeypatch.setattr("featurelang.console.main.gc", Mock())
    monkeypatch.setattr("featurelang.console.main.os", Mock())
    monkeypatch.setattr("sys.stdout", output)
    monkeypatch.setattr("sys.stderr", io.StringIO())
    monkeypatch.setattr("sys.argv", ["featurelang", "predict", "tagger.flm", "tagged.txt"])
    with pytest.raises(SystemExit, match="0"):
        main()
    assert output.buffer.getvalue().decode() == run("predict", "tagger.flm", "tagged.txt").stdout
