import os
import subprocess
import sys
import threading

import pytest

from featurelang.runtime import Listener, listening, notice, parallel_map, thread_count, using_threads


def test_all_the_threads_asked_for_work_at_once_and_results_keep_their_order():
    together = threading.Barrier(5, timeout=30)

    def work(item):
        together.wait()
        return item * item, thread_count()

    with using_threads(5):
        assert parallel_map(work, range(10)) == [(item * item, 1) for item in range(10)]


def test_a_failure_on_any_thread_reaches_the_caller():
    with using_threads(3), pytest.raises(ZeroDivisionError):
        parallel_map(lambda item: 1 / (item - 40), range(100))


def test_the_callers_listener_hears_every_thread():
    heard = []

    class Recorder(Listener):
        def notice(self, message):
            heard.append(message)

    with using_threads(4), listening(Recorder()):
        parallel_map(notice, "abcdefgh")
    assert sorted(heard) == list("abcdefgh")


def output_of(program, **environment):
    inherited = {name: value for name, value in os.environ.items() if not name.endswith("_NUM_THREADS")}
    done = subprocess.run(
        [sys.executable, "-c", program], env=inherited | environment, capture_output=True, text=True
    )
    assert (done.returncode, done.stderr) == (0, "")
    return done.stdout.strip()


def test_each_item_is_worked_on_once_however_hard_threads_compete():
    """Only free-threaded Python can fail this."""
    for _ in range(3):
        seen = []
        with using_threads(8):
            parallel_map(seen.append, range(300_000))
        assert sorted(seen) == list(range(300_000))


def test_negative_counts_are_taken_from_all_the_cores():
    every, counts = thread_count(), []
    for count in (-1, -2, -10_000):
        with using_threads(1), using_threads(count):
            counts.append(thread_count())
    assert counts == [every, max(every - 1, 1), 1]


@pytest.mark.parametrize(
    ("environment", "expected"),
    [
        ({"OMP_NUM_THREADS": "3,1"}, "3 3 5"),
        ({"NUMBA_NUM_THREADS": "2", "OMP_NUM_THREADS": "1"}, "2 2 5"),
        ({"NUMBA_NUM_THREADS": "", "OMP_NUM_THREADS": "0"}, "8 8 5"),
    ],
)
def test_the_limit_that_joblib_sets_holds_unless_a_count_is_given(environment, expected):
    program = """
from featurelang.runtime import threads
threads._available_cpus = lambda: 8
for count in (None, -1, 5):
    with threads.using_threads(count):
        print(threads.thread_count(), end=" ")
"""
    assert output_of(program, **environment) == expected


@pytest.mark.parametrize("before", ["", "work()"])
def test_a_thread_may_outlive_the_main_one(before):
    program = f"""
import threading

def work():
    from featurelang.runtime import parallel_map, using_threads
    with using_threads(2):
        return parallel_map(abs, [-1, -2, -3])

{before}
threading.Thread(target=lambda: threading.main_thread().join() or print(work())).start()
"""
    assert output_of(program) == "[1, 2, 3]"
