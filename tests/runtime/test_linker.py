"""Kernels that run from kept machine code, each time beside plain Numba or plain Python."""

import os
import subprocess
import sys
from collections import namedtuple
from itertools import combinations

import numpy as np
import pytest

from featurelang.runtime.linker import shared_linker

pytestmark = pytest.mark.skipif(shared_linker() is None, reason="Numba loads the kernels here")

KERNELS = """
import math, sys
from typing import NamedTuple
import numpy as np
from featurelang.runtime import kernel

class Pair(NamedTuple):
    numbers: np.ndarray
    scale: float

@kernel
def doubled(numbers):
    if len(numbers) == 1:
        raise ValueError("too short")
    twice = np.empty(len(numbers), np.float64)
    for at in range(len(numbers)):
        twice[at] = 2 * numbers[at]
    return twice

@kernel
def through(pair):
    return Pair(doubled(pair.numbers), math.exp(pair.scale))

@kernel
def hashed(number):
    return hash("a" * number)

@kernel
def size(anything, extra=1):
    return len(anything) + extra

numbers = np.arange(6.0)
for given in (numbers, numbers[::2], numbers.astype(np.int32), numbers):
    assert doubled(given).tolist() == [2 * x for x in given]
found = through(Pair(numbers, 0.5))
assert type(found) is Pair and found.numbers[5] == 10 and found.scale == math.exp(0.5)
try:
    doubled(numbers[:1])
except ValueError as error:
    print(error)
print("numba" in sys.modules)
"""
THEN_NUMBA = """
assert size("text", 2) == 6 and size(numbers) == 7 and size(numbers, 3) == 9
import numba
try:
    doubled(numbers.astype(">f8"))
except numba.TypingError:
    print("refused")
assert numba._helperlib and numba.njit(lambda x: x)(found.numbers)[5] == 10
del found
"""


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("linked")
    (folder / "kernels.py").write_text(KERNELS)

    def run(after="", **options):
        code = f"from kernels import *\n{after}"
        environment = os.environ | {"NUMBA_CACHE_DIR": str(folder / "cache")} | options
        done = subprocess.run(
            [sys.executable, "-c", code], cwd=folder, env=environment, capture_output=True, text=True
        )
        assert (done.returncode, done.stderr) == (0, "")
        return done.stdout.splitlines()

    assert run() == ["too short", "True"]
    run.folder = folder
    return run


def test_a_later_process_runs_kernels_without_numba_and_may_import_it_afterwards(run):
    assert run(THEN_NUMBA) == ["too short", "False", "refused"]


def test_code_that_needs_more_than_the_linker_has_runs_through_numba(run):
    for _ in range(2):
        assert run("assert hashed(7) == hashed(7) != hashed(8); print('numba' in sys.modules)")[-1] == "True"


def test_damaged_code_is_made_again(run):
    for file in (run.folder / "cache").glob("*.kept"):
        content = file.read_bytes()
        file.write_bytes(content[:500] + bytes(50) + content[550:])
    assert run() == ["too short", "True"]
    assert run() == ["too short", "False"]


def test_numbas_options_still_apply(run):
    assert run(NUMBA_NRT_STATS="1") == ["too short", "True"]


def test_values_that_numba_tells_apart_have_different_fingerprints():
    import numba

    table = np.zeros((4, 4))
    frozen = np.zeros(4)
    frozen.flags.writeable = False
    Pair, Other = namedtuple("Pair", "a b"), namedtuple("Other", "a b")
    values = [np.zeros(4, letter) for letter in "?bBhHiIlLfdFD"]
    values += [table, table.T, table[::2], table[:, 0], np.zeros(()), frozen]
    values += [None, True, 1, 1.0, b"", np.int32(1), np.float32(1), (), (1,), (1, 1), ((1,), 1), ((1, 1),)]
    values += [Pair(1, 1), Other(1, 1), Pair(1, table), Pair(table, 1), Pair(1, frozen)]
    fingerprint = shared_linker().fingerprint
    for one, other in combinations(values, 2):
        assert numba.typeof(one) != numba.typeof(other)
        assert len({fingerprint(one, other), fingerprint(other, one), fingerprint(one, one)}) == 3
    assert fingerprint(np.zeros(4)) != fingerprint(np.zeros(4, ">f8"))
    assert fingerprint(np.zeros(4), Pair(1, b"a")) == fingerprint(table[1, 1:], Pair(-7, b"other"))
