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
