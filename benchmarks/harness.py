"""Running the two sides of a job alternately, each as a process of its own."""

import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

Command = tuple[str | Path, ...]

ROOT = Path(__file__).parent.parent
# Some machines set these to hold OpenBLAS to older, slower code.
_BLAS_HANDICAPS = ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE")
_BLAS_THREADS = ("OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS")


class SideFailed(Exception):
    """A process failed, as when the peer is not installed."""


def featurelang(*arguments: str | Path) -> Command:
    return (sys.executable, "-m", "featurelang", *arguments)


def call(function: str, *arguments: Any, blas_threads: int | None = None) -> Command:
    """Runs `module.function` of benchmarks.sides, and prints its results."""
    module, name = function.rsplit(".", 1)
    listed = ", ".join(repr(str(x) if isinstance(x, Path) else x) for x in arguments)
    code = f"import json; from benchmarks.sides.{module} import {name}; print(json.dumps({name}({listed})))"
    limits = [f"{variable}={blas_threads}" for variable in _BLAS_THREADS if blas_threads]
    return ("env", *limits, sys.executable, "-c", code)


@dataclass(frozen=True)
class Run:
    seconds: float
    megabytes: float
    results: dict[str, Any]


def run(command: Command) -> Run:
    """Times a process. Its results are what it prints, if that is one JSON object.

    A side that times only a part of its work reports that as `lap`.
    """
    environment = {x: y for x, y in os.environ.items() if x not in _BLAS_HANDICAPS + _BLAS_THREADS}
    with tempfile.TemporaryFile() as output, tempfile.TemporaryFile() as messages:
        began = time.perf_counter()
        process = subprocess.Popen(
            command, stdin=subprocess.DEVNULL, stdout=output, stderr=messages, cwd=ROOT, env=environment
        )
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - began
        process.returncode = os.waitstatus_to_exitcode(status)
        if process.returncode:
            messages.seek(0)
            raise SideFailed(f"{' '.join(map(str, command))} failed:\n{messages.read().decode()[-1000:]}")
        output.seek(0)
        try:
            results = dict(json.loads(output.read(1 << 20)))
        except (ValueError, TypeError):
            results = {}
    kilobytes = usage.ru_maxrss / (1024 if sys.platform == "darwin" else 1)
    return Run(results.get("lap", seconds), kilobytes / 1024, results)


run_once = cache(run)


@dataclass(frozen=True)
class Place:
    """Where the corpora are, and a folder for what the jobs make."""

    corpora: Path
    work: Path

    def written(self, name: str, text: str) -> Path:
        (self.work / name).write_text(text, "utf-8")
        return self.work / name

    def made(self, name: str, make: Callable[[Path], object]) -> Path:
        """A file that `make` writes the first time it is needed."""
        path, draft = self.work / name, self.work / f"draft-{name}"
        if not path.exists():
            make(draft)
            draft.replace(path)
        return path

    def found(self, name: str, find: Callable[[], Any]) -> Any:
        """A JSON value that is slow to find, such as the iterations that a peer needs."""
        return json.loads(self.made(f"{name}.json", lambda x: x.write_text(json.dumps(find()))).read_text())

    def trained(self, name: str, spec: str, data: Path) -> Path:
        """Our model, which is never one from an earlier run, as the code may have changed."""
        run_once(
            featurelang("train", self.written(f"{name}.fl", spec), data, "-o", self.work / f"{name}.flm")
        )
        return self.work / f"{name}.flm"

    def training(self, name: str, spec: str, train: Path, test: Path, *options: str) -> "Side":
        """The whole `train` process."""
        model = self.work / f"timed-{name}.flm"
        return Side(
            featurelang("train", self.written(f"{name}.fl", spec), train, "-o", model, "--json", *options),
            featurelang("eval", model, test, "--json"),
        )


@dataclass(frozen=True)
class Side:
    timed: Command
    scoring: Command | None = None
    """Run once afterwards, off the clock, for further results such as accuracy."""


Sides = tuple[Side, Side]


@dataclass(frozen=True)
class Job:
    name: str
    what: str
    peer: str
    sides: Callable[[], Sides]
    """Ours and the peer's. It prepares their inputs."""


@dataclass(frozen=True)
class Measurement:
    seconds: float
    megabytes: float
    results: dict[str, Any]


_measured: dict[Side, Measurement] = {}


def measure(job: Job, repeats: int) -> tuple[Measurement, Measurement]:
    """A side that an earlier job had too is not run again."""
    ours, theirs = job.sides()
    run(ours.timed)  # Compiles the kernels.
    runs: dict[Side, list[Run]] = {side: [] for side in (ours, theirs) if side not in _measured}
    for _ in range(repeats):
        for side, own in runs.items():
            own.append(run(side.timed))
    for side, own in runs.items():
        results = own[-1].results | (run(side.scoring).results if side.scoring else {})
        seconds = statistics.median(one.seconds for one in own)
        _measured[side] = Measurement(seconds, max(one.megabytes for one in own), results)
    return _measured[ours], _measured[theirs]
