import json
import os
import subprocess
import sys

import pytest

from featurelang.runtime.ahead import listed_versions
from kernel_versions import rehearsed_versions

KERNELS = """
from typing import NamedTuple
from featurelang.runtime import kernel

class Pair(NamedTuple):
    numbers: object
    factor: float

@kernel
def first(number):
    return number + 1

@kernel
def second(pair):
    return pair.numbers[0, 0] * pair.factor
"""
PROGRAM = """
import pathlib, sys, time
import numpy as np
from numba.core import event
from featurelang.runtime import ahead, using_threads
from kernels import Pair, first, second

ahead.VERSIONS = pathlib.Path("versions.txt")
with using_threads(2), event.install_recorder("numba:compile") as compiled:
    {}
    print(first(1), second(Pair(np.ones((1, 1), np.int32), 3.0)))
print(*{{x.data["dispatcher"].py_func.__name__ for _, x in compiled.buffer}} & {{"first", "second"}})
"""
SECOND = ["kernels:second", [{"kernels:Pair": ["int32 2 C", "float64"]}]]


def run(folder, start, versions, **environment):
    (folder / "kernels.py").write_text(KERNELS)
    (folder / "versions.txt").write_text("".join(f"job\t{json.dumps(x)}\n" for x in versions))
    (folder / "program.py").write_text(PROGRAM.format(start))
    environment = os.environ | {"NUMBA_CACHE_DIR": str(folder / "cache")} | environment
    done = subprocess.run(
        [sys.executable, "program.py"], cwd=folder, env=environment, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    answers, compiled = done.stdout.splitlines()[-2:]
    assert answers == "2 3.0"
    return set(compiled.split())


def test_the_list_has_the_versions_that_jobs_call():
    assert listed_versions() == rehearsed_versions(), "Run python tests/kernel_versions.py"


def test_another_process_compiles_what_the_job_calls_later(tmp_path):
    assert run(tmp_path, "ahead.expect_jobs('job')", [SECOND]) == {"first"}
    assert run(tmp_path, "ahead.expect_jobs('job')", [SECOND]) == set()


@pytest.mark.parametrize("wrong", [["kernels:gone", []], ["kernels:second", ["int64"]]])
def test_a_wrong_forecast_does_no_harm(tmp_path, wrong):
    assert run(tmp_path, "ahead.expect_jobs('job')", [wrong]) == {"first", "second"}


def test_a_worker_that_dies_leaves_its_kernel_to_the_job(tmp_path):
    start = "ahead.expect_jobs('job'); first(1); ahead._work.workers[0].kill()"
    assert run(tmp_path, start, [SECOND]) == {"first", "second"}


def test_a_cache_can_be_filled_for_a_family_of_processors(tmp_path):
    versions = [SECOND, ["kernels:first", ["int64"]]]
    run(tmp_path, "ahead.compile_jobs(['job'])", versions, NUMBA_CPU_NAME="generic")
    another_processor = "import llvmlite.binding as llvm; llvm.get_host_cpu_name = lambda: 'other'"
    assert run(tmp_path, another_processor, versions, NUMBA_CPU_NAME="generic") == set()
    assert run(tmp_path, "pass", versions) == {"first", "second"}
