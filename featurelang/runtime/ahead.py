"""Compiling kernels before they are called, side by side in several processes.

Numba compiles on one thread, and learns a kernel's types only at the call. So `versions.txt` lists the
versions that each kind of job calls, the largest first. Once a job finds a kernel missing from the cache,
other processes work down its list and save what they compile, while the job goes on. The list is only a
forecast: whatever it lacks or gets wrong is compiled at the call.
"""

import atexit
import json
import os
import subprocess
import sys
import threading
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from pkgutil import resolve_name
from time import monotonic
from typing import IO, Any, cast

from featurelang.runtime.events import COMPILING, notice, progress, warn
from featurelang.runtime.threads import thread_count

VERSIONS = Path(__file__).with_name("versions.txt")
"""A line has the jobs, a tab, and a version: a kernel's name and the types of its arguments, in JSON."""

CACHE_HINT = "Set NUMBA_CACHE_DIR to a writable folder."

# Each takes some 200 MB, and a job ends no sooner than its largest kernel.
_MOST_WORKERS = 3


@dataclass
class _Work:
    expected: set[str] = field(default_factory=set)
    """The jobs whose versions are wanted as soon as any kernel is missing."""
    pending: list[str] = field(default_factory=list)
    taken: dict[str, threading.Event | None] = field(default_factory=dict)
    """The versions that have been begun. A worker sets the event when it is through with one."""
    workers: list[subprocess.Popen[str]] = field(default_factory=list)
    lock: threading.Lock = field(default_factory=threading.Lock)
    depth: int = 0
    """How many kernels this process is in the middle of."""
    done: int = 0
    total: int | None = None
    seconds: float = 0
    """Spent on kernels since one was first missed."""
    announced: bool = False
    keeps: bool = True


_work = _Work()


def _forget_workers() -> None:
    global _work
    _work = _Work(announced=_work.announced, keeps=_work.keeps)


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_forget_workers)


@atexit.register
def _end_workers() -> None:
    for worker in list(_work.workers):
        worker.kill()


def listed_versions() -> dict[str, list[str]]:
    """Each version with the jobs that call it."""
    lines = (line.split("\t") for line in VERSIONS.read_text("utf-8").splitlines())
    return {version: jobs.split() for jobs, version in lines}


def expect_jobs(*jobs: str) -> None:
    """Says what this process is about to do. It costs nothing while the cache has what is called."""
    _work.expected.update(jobs)


def compile_jobs(jobs: Collection[str]) -> tuple[int, bool]:
    """Compiles or loads all the versions of these jobs. Returns how many, and whether the cache has them."""
    versions = [version for version, own in listed_versions().items() if any(job in jobs for job in own)]
    expect_jobs(*jobs)
    _work.done, _work.total = 0, len(versions)
    try:
        # From the small end, as the workers begin at the other.
        for version in reversed(versions):
            if _work.keeps:
                _compile(version)
    finally:
        _work.total = None
    return len(versions), _work.keeps


def _compile(version: str) -> None:
    name, arguments = json.loads(version)
    resolve_name(name).resolve().compile_described(arguments)


@contextmanager
def turn_of(name: str, arguments: list[Any]) -> Iterator[None]:
    """Encloses the loading or compiling of a version, by one thread at a time, after any worker's try."""
    work, version = _work, json.dumps([name, arguments])
    began, before = monotonic(), work.seconds
    with work.lock:
        finished = work.taken.setdefault(version, None)
    while finished is not None and not finished.is_set():
        # Meanwhile this process compiles another, unless that might call the one that it is in.
        if work.depth or (other := _take(work, None)) is None:
            finished.wait()
        else:
            with suppress(Exception):  # A version that is really needed fails again at its call.
                _compile(other)
    work.depth += 1
    try:
        yield
    finally:
        work.depth -= 1
        work.seconds = before + (monotonic() - began) * work.announced


def compiling_seconds() -> float:
    """How long this process has waited for kernels that the cache lacked."""
    return _work.seconds


def missed() -> None:
    """The cache lacks a kernel, which is about to be compiled."""
    work = _work
    if not work.announced:
        work.announced = True
        notice("Compiling the kernels that this job needs. Later runs reuse them.")
    if work.depth == 1:
        progress(COMPILING, work.done, work.total)
        work.done += 1
    # In a program that embeds Python, `sys.executable` is that program.
    if work.expected and work.keeps and Path(sys.executable or "").name.lower().startswith("python"):
        jobs, work.expected = work.expected, set()
        wanted = [version for version, own in listed_versions().items() if not jobs.isdisjoint(own)]
        with work.lock:
            work.pending += [version for version in wanted if version not in work.taken]
            count = min(thread_count() - 1, _MOST_WORKERS, len(work.pending)) - len(work.workers)
        with suppress(OSError, RuntimeError):  # With no more processes or threads, the job compiles alone.
            for _ in range(count):
                _start_worker(work)


def cannot_keep() -> None:
    """No folder takes a compiled kernel, so workers are of no use either."""
    work = _work
    with work.lock:
        kept, work.keeps, work.pending = work.keeps, False, []
    if kept:
        hint = f"{CACHE_HINT} Or fill the cache beforehand, with featurelang compile."
        warn("the compiled kernels cannot be saved, so every process will compile them again", hint=hint)


def _take(work: _Work, finished: threading.Event | None) -> str | None:
    """The largest version that nobody has begun."""
    with work.lock:
        work.pending = [version for version in work.pending if version not in work.taken]
        if not work.pending:
            return None
        work.taken[work.pending[0]] = finished
        return work.pending[0]


def _start_worker(work: _Work) -> None:
    command = [sys.executable, "-P", "-c", f"from {__name__} import serve; serve()"]
    environment = os.environ | {
        "PYTHONPATH": os.pathsep.join(map(str, sys.path)),
        "OPENBLAS_NUM_THREADS": "1",
    }
    pipe = subprocess.PIPE
    worker = subprocess.Popen(
        command, stdin=pipe, stdout=pipe, stderr=subprocess.DEVNULL, env=environment, text=True
    )
    work.workers.append(worker)
    threading.Thread(target=_feed, args=(work, worker), daemon=True).start()


def _feed(work: _Work, worker: subprocess.Popen[str]) -> None:
    orders, answers = cast(IO[str], worker.stdin), cast(IO[str], worker.stdout)
    with suppress(OSError), worker:
        is_working = True
        while is_working and (version := _take(work, finished := threading.Event())):
            try:
                print(version, file=orders, flush=True)
                is_working = bool(answers.readline())
                work.done += 1
            finally:
                finished.set()
        worker.kill()  # A forked child may be holding its input open.
    work.workers.remove(worker)


def serve() -> None:
    """A worker: it compiles each version on its standard input, and answers with a line."""
    import gc

    gc.disable()
    for version in sys.stdin:
        with suppress(Exception):
            _compile(version)
        if not _work.keeps:
            return
        print(flush=True)
