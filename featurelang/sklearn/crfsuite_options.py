"""sklearn-crfsuite's training arguments as the settings of a spec."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from featurelang.runtime import SpecError

_DESCENT = {"max_iterations": "iterations", "epsilon": "tolerance", "delta": "tolerance"}
_ONLINE = {"max_iterations": "iterations", "averaging": "averaged"}
ALGORITHMS = {
    "lbfgs": ("lbfgs", _DESCENT | {"num_memories": "memory"}),
    "l2sgd": ("sgd", _DESCENT),
    "ap": ("perceptron", _ONLINE),
    "pa": (
        "passive_aggressive",
        _ONLINE | {"c": "c", "pa_type": "variant", "error_sensitive": "error_sensitive"},
    ),
    "arow": ("arow", _ONLINE | {"variance": "variance", "gamma": "gamma"}),
}
"""Each one's optimizer, and the option that each of its arguments sets."""
_ARGUMENTS = sorted({name for _, options in ALGORITHMS.values() for name in options})


def settings_of(parameters: Mapping[str, Any]) -> list[str]:
    """The statements that a tagger's parameters stand for."""
    given = {name: value for name, value in parameters.items() if value is not None}
    optimizing = ["algorithm", *_ARGUMENTS]
    for key, names in {"penalty": ["c1", "c2"], "select": ["min_freq"], "optimizer": optimizing}.items():
        if key in given and (clashing := [name for name in names if name in given]):
            raise SpecError(f"give {key} or {' and '.join(clashing)}, not both")
    settings = []
    if given.keys() & {"c1", "c2"}:
        settings.append(f"penalty: l1({float(given.get('c1', 0))!r}) + l2({float(given.get('c2', 1))!r})")
    if given.get("min_freq", 0) > 0:
        settings.append(f"select: cutoff({math.ceil(given['min_freq'])})")
    if given.keys() & optimizing:
        settings.append(f"optimizer: {_optimizer(given)}")
    return settings


def _optimizer(given: dict[str, Any]) -> str:
    algorithm = given.get("algorithm", "lbfgs")
    if algorithm not in ALGORITHMS:
        raise SpecError(f"there is no algorithm {algorithm!r}", hint=f"Give one of {', '.join(ALGORITHMS)}.")
    optimizer, takes = ALGORITHMS[algorithm]
    options: dict[str, Any] = {}
    for name in filter(given.__contains__, _ARGUMENTS):
        if name not in takes:
            raise SpecError(f"{algorithm} would ignore {name}", hint=f"It takes {', '.join(takes)}.")
        value = np.asarray(given[name]).item()  # A search draws NumPy's numbers.
        if name in ("averaging", "error_sensitive"):
            value = bool(value)
        elif (algorithm, name, value) == ("lbfgs", "max_iterations", 0):  # To CRFsuite that is no limit.
            continue
        options[takes[name]] = min(value, options.get(takes[name], value))
    return f"{optimizer}({', '.join(f'{name}={value!r}'.lower() for name, value in options.items())})"
