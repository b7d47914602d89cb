"""Statistical language models built from features.

The names load on first use, so that `featurelang --help` starts at once.
"""

import sys
from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from featurelang.automatic import auto
    from featurelang.comparison import Comparison, compare
    from featurelang.model import (
        Evaluation,
        Explanation,
        Interrupted,
        JointModel,
        LabelModel,
        Model,
        MultilabelModel,
        TextModel,
        check,
        compile_kernels,
        load,
        mix,
        prune,
    )
    from featurelang.plugin import register_function
    from featurelang.runtime import FeaturelangError, FeaturelangWarning
    from featurelang.training import train
    from featurelang.workbench import Workbench

_NAMES = {
    "model": "Evaluation Explanation Interrupted JointModel LabelModel Model MultilabelModel TextModel"
    " check compile_kernels load mix prune",
    "training": "train",
    "automatic": "auto",
    "comparison": "Comparison compare",
    "workbench": "Workbench",
    "console.notebook.extension": "load_ipython_extension",
    "plugin": "register_function",
    "runtime": "FeaturelangError FeaturelangWarning",
}
_HOMES = {name: module for module, names in _NAMES.items() for name in names.split()}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'featurelang' has no attribute {name!r}")
    return globals().setdefault(name, getattr(import_module(f"featurelang.{_HOMES[name]}"), name))


def __dir__() -> list[str]:
    return sorted({*globals(), *_HOMES})


if "IPython" in sys.modules and (_shell := sys.modules["IPython"].get_ipython()):
    import_module("featurelang.console.notebook.extension").register(_shell)
