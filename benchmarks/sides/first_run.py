"""Whole jobs on a machine that has never run them."""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

from benchmarks.sides import Results, timed


def import_path(checkout: str | Path) -> str:
    """The PYTHONPATH that runs another checkout."""
    return os.pathsep.join(str(Path(checkout, name).resolve()) for name in ("", "plugins", "grammars"))


def ours(commands: list[list[str]], checkout: str | None = None) -> Results:
    """Runs the commands with one empty cache of kernels, here or in another checkout. The lap is the last."""
    with tempfile.TemporaryDirectory() as folder:
        environment = os.environ | {"NUMBA_CACHE_DIR": folder}
        if checkout is not None:
            environment["PYTHONPATH"] = import_path(checkout)

        def run(arguments: list[str]) -> None:
            command = [sys.executable, "-m", "featurelang", *arguments]
            subprocess.run(command, cwd=folder, env=environment, stdout=subprocess.DEVNULL, check=True)

        for arguments in commands[:-1]:
            run(arguments)
        return {"lap": timed(lambda: run(commands[-1]))[0]}


def crfsuite(features: str, training: str, test: str, saved: str, parameters: dict[str, float]) -> Results:
    """Trains, and tags the test data."""
    from benchmarks.sides.crfsuite import label, train

    train(features, training, saved, "lbfgs", parameters)
    return label(features, test, saved)
