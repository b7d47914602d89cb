import os
import subprocess
import sys

import pytest

CALLEE = """
from featurelang.runtime import inline_kernel

@inline_kernel
def factor():
    return {}
"""
CALLER = """
import logging, sys
import numpy as np
from callee import factor
from featurelang.runtime import kernel

@kernel
def scaled(numbers):
    copy = np.empty(len(numbers))
    copy[0] = numbers[0] * factor()
    return copy[0]

logging.basicConfig(level="INFO")
assert "numba" not in sys.modules
print(scaled(np.ones(1)))
"""


def run(folder, factor, **environment):
    (folder / "callee.py").write_text(CALLEE.format(factor))
    if not (folder / "caller.py").exists():
        (folder / "caller.py").write_text(CALLER)
    environment = {
        name: value for name, value in os.environ.items() if name != "NUMBA_CACHE_DIR"
    } | environment
    done = subprocess.run(
        [sys.executable, "-B", "caller.py"], cwd=folder, env=environment, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    return done.stdout.split(), done.stderr


def test_a_kernel_compiles_once_says_so_and_notices_an_edit_to_its_callee(tmp_path):
    (value,), messages = run(tmp_path, 2)
    assert value == "2.0" and "Compiling" in messages
    assert run(tmp_path, 2) == (["2.0"], "")
    assert run(tmp_path, 3)[0][0] == "3.0"


def test_an_upgrade_under_a_running_process_leaves_no_old_code_for_the_next(tmp_path):
    upgrading = f"import pathlib; pathlib.Path('callee.py').write_text({CALLEE.format(3)!r})\nlogging.basic"
    (tmp_path / "caller.py").write_text(CALLER.replace("logging.basic", upgrading))
    assert [run(tmp_path, factor)[0][0] for factor in (2, 3)] == ["2.0", "3.0"]


def test_a_kernel_notices_a_new_value_of_a_constant_from_another_file(tmp_path):
    caller = CALLER.replace("import factor", "import FACTOR").replace("factor()", "FACTOR")
    (tmp_path / "caller.py").write_text(caller)
    assert [run(tmp_path, f"0\nFACTOR = {factor}")[0][0] for factor in (2, 3)] == ["2.0", "3.0"]


def test_code_that_two_processes_saved_under_one_name_is_made_again(tmp_path):
    (tmp_path / "caller.py").write_text(CALLER + "print(scaled(np.ones(1, np.int64)))")
    run(tmp_path, 2)
    for_floats, for_integers = sorted(tmp_path.glob("__pycache__/*.nbc"))
    for_floats.write_bytes(for_integers.read_bytes())
    assert run(tmp_path, 2)[0] == ["2.0", "2.0"]


def test_kernels_run_with_no_writable_cache(tmp_path):
    # A file where each cache folder would go stops even a user who may write anywhere.
    (tmp_path / "__pycache__").touch()
    (value,), messages = run(
        tmp_path, 2, XDG_CACHE_HOME=str(tmp_path / "__pycache__"), HOME=str(tmp_path / "__pycache__")
    )
    assert value == "2.0" and "NUMBA_CACHE_DIR" in messages


def test_a_cache_that_cannot_be_written_is_still_read(tmp_path):
    run(tmp_path, 2, NUMBA_CACHE_DIR="kept")
    # Permissions would not stop a user who may write anywhere.
    refusing = """import tempfile
def refuse(*arguments, **options):
    raise PermissionError
tempfile.TemporaryFile = refuse
"""
    (tmp_path / "callee.py").rename(tmp_path / "sitecustomize.py").write_text(refusing)
    assert run(tmp_path, 2, NUMBA_CACHE_DIR="kept", PYTHONPATH=".") == (["2.0"], "")
    values, messages = run(tmp_path, 3, NUMBA_CACHE_DIR="kept", PYTHONPATH=".")
    assert values == ["3.0"] and "FeaturelangWarning: the compiled kernels cannot be saved" in messages


def test_python_shows_that_it_compiles_without_being_asked(tmp_path):
    (tmp_path / "caller.py").write_text(CALLER.replace('logging.basicConfig(level="INFO")', ""))
    assert run(tmp_path, 2) == (["2.0"], "featurelang is compiling kernels: 0 done\n")
    assert run(tmp_path, 2) == (["2.0"], "")


def test_a_constant_argument_needs_no_version_of_its_own(tmp_path):
    more = """
@kernel
def twice(number):
    return 2 * number

@kernel
def both(number):
    return twice(1) + twice(number)

print(both(3), len(twice.resolve().signatures))
"""
    (tmp_path / "caller.py").write_text(CALLER.replace("print(scaled(np.ones(1)))", more))
    assert run(tmp_path, 2)[0] == ["8", "1"]


def test_ctrl_c_while_llvm_calls_back_is_neither_lost_nor_a_crash(tmp_path):
    interrupting = """
import signal
signal.signal(signal.SIGINT, signal.default_int_handler)

def interrupt(frame, event, argument):
    if event == "call" and frame.f_code.co_name == "_raw_object_cache_getbuffer":
        sys.setprofile(None)
        signal.raise_signal(signal.SIGINT)

sys.setprofile(interrupt)
try:
    scaled(np.ones(1, np.float32))
except KeyboardInterrupt:
    print("interrupted")
"""
    (tmp_path / "caller.py").write_text(CALLER + interrupting)
    assert run(tmp_path, 2)[0][-1] == "interrupted"


@pytest.mark.parametrize(("pattern", "share"), [("*.nbi", 0), ("*.nbi", 0.5), ("*.nbc", 0.5)])
def test_a_cache_file_that_is_cut_short_costs_one_compilation(tmp_path, pattern, share):
    run(tmp_path, 2)
    (path,) = (tmp_path / "__pycache__").glob(pattern)
    os.truncate(path, int(path.stat().st_size * share))
    values, messages = run(tmp_path, 2)
    assert values == ["2.0"] and "Compiling" in messages
    assert run(tmp_path, 2) == (["2.0"], "")


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
@pytest.mark.parametrize("stage", ["_dispatcher", "load_overload"])
def test_a_fork_during_another_threads_first_call_leaves_the_child_working(tmp_path, stage):
    forking = f"""
import os, signal, threading, time
from featurelang.runtime import cached_property
reached = threading.Event()

class Model:
    @cached_property
    def answer(self):
        return scaled(np.ones(1))

def pause(frame, event, argument):
    if event == "call" and frame.f_code.co_name == {stage!r}:
        sys.setprofile(None)
        reached.set()
        time.sleep(0.2)

threading.Thread(target=lambda: sys.setprofile(pause) or Model().answer).start()
reached.wait()
if os.fork() == 0:
    signal.alarm(30)
    os._exit(int(Model().answer))
print(os.waitstatus_to_exitcode(os.wait()[1]))
"""
    (tmp_path / "caller.py").write_text(CALLER.replace("print(scaled(np.ones(1)))", forking))
    assert run(tmp_path, 7)[0] == ["7"]
