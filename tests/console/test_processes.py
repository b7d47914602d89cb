"""What only a real process shows: imports, pipes, signals, locales and terminals."""

import os
import re
import signal
import sys
from pathlib import Path

import pexpect
import pytest

import featurelang

WAITING_OPTIMIZER = """
import sys, time
import numpy as np
from featurelang.plugin import hookimpl

class Waiting:
    handles, requires = frozenset({"quadratic"}), frozenset()

    def minimize(self, objective, penalty, start, report):
        report(1.0, np.full_like(start, 0.25))
        print("waiting", file=sys.stderr, flush=True)
        time.sleep(60)

@hookimpl
def featurelang_optimizers():
    return {"waiting": Waiting}
"""


@pytest.mark.parametrize(
    ("command", "unused"),
    [
        ("--help", "numba scipy numpy rich"),
        ("--version", "numba scipy numpy rich"),
        ("check tagger.fl", "numba scipy"),
        ("train tagger.fl tagged.txt --test tagged.txt", "rich prompt_toolkit"),
        ("predict tagger.flm tagged.txt", "rich prompt_toolkit"),
        ("show tagger.flm --json", "rich prompt_toolkit"),
    ],
)
def test_a_command_imports_only_what_it_uses(run, command, unused):
    process = run.process(*command.split(), python=("-X", "importtime"))
    output, messages = process.communicate()
    imported = set(re.findall(r"\| +(\w+)", messages.decode()))
    assert process.returncode == 0 and output and "click" in imported
    assert not imported & set(unused.split())


def test_predict_answers_before_its_input_ends_and_stops_at_a_closed_pipe(run):
    with run.process("predict", "tagger.flm") as process:
        process.stdin.write(b"the\ncat\n\n")
        process.stdin.flush()
        assert process.stdout.readline() == b"the D\n"
        process.stdout.close()
        process.stdin.write(b"a\ndog\n\n")
        process.stdin.flush()
        assert process.wait(60) == 0
        assert all(b"Compiling" in line for line in process.stderr)


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="needs /dev/full")
def test_a_full_disk_is_an_error(run):
    with open("/dev/full", "wb") as full:
        process = run.process("check", "tagger.fl", stdout=full)
    assert process.communicate()[1].endswith(b"error: cannot write the output: No space left on device\n")
    assert process.returncode == 2


def test_a_redirection_may_not_join_an_input_to_the_output(run):
    before = Path("tagged.txt").read_bytes()
    with open("tagged.txt", "ab") as appended, open("tagged.txt", "rb") as read:
        processes = [
            run.process("predict", "tagger.flm", "tagged.txt", stdout=appended),
            run.process("predict", "tagger.flm", "-o", "tagged.txt", stdin=read),
        ]
    assert all(b"would overwrite" in process.communicate()[1] for process in processes)
    assert Path("tagged.txt").read_bytes() == before


def test_ctrl_c_keeps_the_weights_under_another_name(run):
    Path("waiting.py").write_text(WAITING_OPTIMIZER)
    Path("topics.interrupted.flm").write_text("an earlier one")
    before = Path("topics.flm").read_bytes()
    options = ("--plugin", "waiting.py", "--set", "optimizer: waiting")
    # A shell's background jobs ignore SIGINT, and pass that on.
    inherited = signal.signal(signal.SIGINT, signal.default_int_handler)
    process = run.process("train", "topics.fl", "topics.csv", *options, text=True)
    signal.signal(signal.SIGINT, inherited)
    assert "waiting\n" in process.stderr
    process.send_signal(signal.SIGINT)
    output, messages = process.communicate()
    assert (process.returncode, output) == (130, "")
    assert messages.endswith("--start topics.interrupted-2.flm\n")
    assert Path("topics.flm").read_bytes() == before
    assert Path("topics.interrupted.flm").read_text() == "an earlier one"
    assert set(featurelang.load("topics.interrupted-2.flm").weights().values()) == {0.25}
    assert run.json("train", "topics.fl", "topics.csv", "--start", "topics.interrupted-2.flm")["converged"]


def test_output_is_utf8_under_an_ascii_locale(run):
    Path("tagger.flm").rename("моя модель.flm")
    Path("新 data.txt").write_text("the\n猫\n", encoding="utf-8")
    ascii_only = os.environ | {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    process = run.process("predict", "моя модель.flm", "新 data.txt", env=ascii_only)
    assert process.communicate()[0].decode() == "the D\n猫 N\n"


def test_a_terminal_gets_no_escape_from_the_data(run):
    Path("odd.txt").write_text("the\n\x1b[2J\n")
    terminal = pexpect.spawn(sys.executable, ["-m", "featurelang", "predict", "tagger.flm", "odd.txt"])
    assert terminal.read().endswith(b"the D\r\n\\u001b[2J N\r\n")
    terminal.close()


@pytest.mark.parametrize("unbuffered", ["", "1"])
def test_a_disk_that_fills_during_the_last_write_is_an_error(run, unbuffered):
    resource = pytest.importorskip("resource")
    room = len(run("predict", "tagger.flm", "tagged.txt").stdout) - 1
    with open("out.txt", "wb") as out:
        process = run.process(
            *("predict", "tagger.flm", "tagged.txt"),
            stdout=out,
            env=os.environ | {"PYTHONUNBUFFERED": unbuffered, "PYTHONDONTWRITEBYTECODE": "1"},
            preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (room, room)),
        )
    assert b"error: cannot write the output" in process.communicate()[1]
    assert process.returncode == 2


def test_sigterm_leaves_the_old_file_and_no_draft(run):
    Path("out.txt").write_text("old")
    with run.process("predict", "tagger.flm", "-o", "out.txt") as process:
        process.stdin.write(b"the\n\n" * 2**16)  # More than a pipe holds, so it is at work once this returns.
        process.stdin.flush()
        process.terminate()
        assert process.wait(60) == -signal.SIGTERM
    assert not list(Path().glob(".*.part")) and Path("out.txt").read_text() == "old"
