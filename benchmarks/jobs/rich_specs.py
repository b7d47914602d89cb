"""Training the richest specs in examples/, with two threads beside one, and beside the first release.

The jobs beside the release are listed only if FEATURELANG_RELEASE names a checkout of it.
"""

import os
import sys
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from benchmarks.harness import ROOT, Job, Place, Side, Sides, featurelang, run
from benchmarks.sides.first_run import import_path

_SPECS = {
    "chunks": ("chunking/chunks.fl", "conll2000/train.txt"),
    "names": ("names/names.fl", "conll2002/esp.train"),
}


def _arguments(place: Place, name: str, threads: int) -> tuple[str | Path, ...]:
    spec, data = _SPECS[name]
    options = "-o", place.work / f"timed-{name}.flm", "--json", "--threads", str(threads)
    return "train", ROOT / "examples" / spec, place.corpora / data, *options


def _beside_one_thread(place: Place, name: str) -> Sides:
    return Side(featurelang(*_arguments(place, name, 2))), Side(featurelang(*_arguments(place, name, 1)))


def _beside_release(place: Place, name: str, release: Path) -> Sides:
    environment = f"PYTHONPATH={import_path(release)}", f"NUMBA_CACHE_DIR={place.work / 'release-kernels'}"
    theirs = "env", *environment, sys.executable, "-P", "-m", "featurelang", *_arguments(place, name, 2)
    place.found(f"release-{name}-compiled", lambda: run(theirs).seconds)
    return Side(featurelang(*_arguments(place, name, 2))), Side(theirs)


def jobs(place: Place) -> Iterator[Job]:
    for name, (spec, _) in _SPECS.items():
        what = f"Train {spec} on two threads"
        yield Job(f"rich-{name}-threads", what, "one thread", partial(_beside_one_thread, place, name))
        if release := os.environ.get("FEATURELANG_RELEASE"):
            sides = partial(_beside_release, place, name, Path(release))
            yield Job(f"rich-{name}-release", what, "0.1.0", sides)
