"""Statistical language models built from features.

The names load on first use, so that `featurelang --help` starts at once.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from featurelang.model import (
        Comparison,
        Evaluation,
        Explanation,
        Interrupted,
        Model,
        check,
        compare,
        load,
        train,
    )
    from featurelang.model.workbench import Workbench
    from featurelang.plugin import register_function
    from featurelang.runtime import FeaturelangError, FeaturelangWarning

_HOMES = {
    "Comparison": "model",
    "Evaluation": "model",
    "Explanation": "model",
    "FeaturelangError": "runtime",
    "FeaturelangWarning": "runtime",
    "Interrupted": "model",
    "Model": "model",
    "Workbench": "model.workbench",
    "check": "model",
    "compare": "model",
    "load": "model",
    "register_function": "plugin",
    "train": "model",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'featurelang' has no attribute {name!r}")
    return getattr(import_module(f"featurelang.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return sorted([*globals(), *_HOMES])
