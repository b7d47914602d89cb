"""Running the two sides of a job alternately: as processes of their own, or as calls in one process."""

import gc
import json
import multiprocessing
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
import warnings
from collections.abc import Callable, Sequence
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass, field
from functools import cache
from importlib import import_module
from pathlib import Path
from typing import Any

from benchmarks.sides import Race, timed

Command = Sequence[str | Path]

_ROOT = Path(__file__).parent.parent
_SHORTEST_LAP = 0.05


def featurelang(*arguments: str | Path) -> Command:
    return [sys.executable, "-m", "featurelang", *arguments]


def call(function: str, *arguments: Any) -> Command:
    """Runs `module.function` of benchmarks.sides, and prints its results."""
    module, name = function.rsplit(".", 1)
    listed = ", ".join(repr(str(x) if isinstance(x, Path) else x) for x in arguments)
    code = f"import json; from benchmarks.sides.{module} import {name}; print(json.dumps({name}({listed})))"
    return [sys.executable, "-c", code]


@dataclass(frozen=True)
class Run:
    seconds: float
    megabytes: float
    results: dict[str, Any]


def run(command: Command) -> Run:
    """Times a process. Its results are what it prints, if that is one JSON object.

    A side that times only a part of its work reports that as `lap`.
    """
    with tempfile.TemporaryFile() as output, tempfile.TemporaryFile() as messages:
        began = time.perf_counter()
        process = subprocess.Popen(
            command, stdin=subprocess.DEVNULL, stdout=output, stderr=messages, cwd=_ROOT
        )
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - began
        process.returncode = os.waitstatus_to_exitcode(status)
        if process.returncode:
            messages.seek(0)
            raise RuntimeError(f"{' '.join(map(str, command))} failed:\n{messages.read().decode()[-2000:]}")
        output.seek(0)
        try:
            results = dict(json.loads(output.read(1 << 20)))
        except (ValueError, TypeError):
            results = {}
    kilobytes = usage.ru_maxrss / (1024 if sys.platform == "darwin" else 1)
    return Run(results.get("lap", seconds), kilobytes / 1024, results)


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

    def trained(self, name: str, spec: Path, *data: Path) -> Path:
        run(featurelang("train", spec, *data, "-o", self.work / f"{name}.flm"))
        return self.work / f"{name}.flm"


@dataclass(frozen=True)
class Side:
    timed: Command
    scoring: Command | None = None
    """Run once afterwards, off the clock, for further results such as accuracy."""
    warm_up: Command | None = None
    """Something shorter than `timed` that compiles the same kernels."""


class Calls:
    """Sides too short for a process each: the `Race` that `module.function` of benchmarks.sides prepares."""

    def __init__(self, function: str, *arguments: Any) -> None:
        self.function, self.arguments = function, arguments

    def prepare(self) -> Race:
        module, name = self.function.rsplit(".", 1)
        race: Race = getattr(import_module(f"benchmarks.sides.{module}"), name)(*self.arguments)
        return race


@dataclass(frozen=True)
class Job:
    name: str
    peer: str
    sides: Callable[[], tuple[Side, Side]] | Calls
    """Ours and the peer's. It prepares their inputs."""
    programs: Sequence[str] = ()
    """What must be on PATH."""
    modules: Sequence[str] = ()
    """What must be importable."""

    @property
    def lacking(self) -> list[str]:
        from importlib.util import find_spec

        return [x for x in self.programs if not shutil.which(x)] + [
            x for x in self.modules if not find_spec(x)
        ]


@dataclass
class Measurement:
    runs: list[Run] = field(default_factory=list)
    results: dict[str, Any] = field(default_factory=dict)

    @property
    def seconds(self) -> float:
        return statistics.median(one.seconds for one in self.runs)

    @property
    def megabytes(self) -> float:
        return max(one.megabytes for one in self.runs)


@cache
def _racetrack() -> ProcessPoolExecutor:
    """One process for all races. A child of this one would report our memory as its own."""
    return ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), _use_one_blas_thread)


def _use_one_blas_thread() -> None:
    """At these sizes scikit-learn is faster so, and steadier."""
    for name in ("OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS"):
        os.environ.setdefault(name, "1")


def _lap(work: Callable[[], Any]) -> tuple[Run, Any]:
    """Short work is repeated, and its median counts."""
    gc.collect()
    seconds, result = timed(work)
    times = [seconds]
    while sum(times) < _SHORTEST_LAP:
        times.append(timed(work)[0])
    return Run(statistics.median(times), 0, {}), result


def _race(calls: Calls, repeats: int) -> tuple[Measurement, Measurement]:
    warnings.simplefilter("ignore")
    race, ours, theirs = calls.prepare(), Measurement(), Measurement()
    race.ours()  # Loads the kernels, as the peer has loaded its libraries.
    for _ in range(repeats):
        (our_run, our_result), (their_run, their_result) = _lap(race.ours), _lap(race.theirs)
        ours.runs.append(our_run)
        theirs.runs.append(their_run)
    ours.results["agrees"] = bool(race.agree(our_result, their_result))
    return ours, theirs


def measure(job: Job, repeats: int) -> tuple[Measurement, Measurement]:
    if isinstance(job.sides, Calls):
        return _racetrack().submit(_race, job.sides, repeats).result()
    sides, measurements = job.sides(), (Measurement(), Measurement())
    run(sides[0].warm_up or sides[0].timed)  # Compiles the kernels.
    for _ in range(repeats):
        for side, measurement in zip(sides, measurements, strict=True):
            measurement.runs.append(run(side.timed))
    for side, measurement in zip(sides, measurements, strict=True):
        measurement.results = measurement.runs[-1].results | (
            run(side.scoring).results if side.scoring else {}
        )
    return measurements
