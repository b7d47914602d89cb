"""Statistical language models built from features.

The names load on first use, so that `featurelang --help` starts at once.
"""

from typing import TYPE_CHECKING

from featurelang.lazy import on_first_use

if TYPE_CHECKING:
    from featurelang.comparison import Comparison, compare
    from featurelang.model import (
        Evaluation,
        Explanation,
        Interrupted,
        JointModel,
        LabelModel,
        Model,
        TextModel,
        check,
        load,
    )
    from featurelang.plugin import register_function
    from featurelang.runtime import FeaturelangError, FeaturelangWarning
    from featurelang.training import train
    from featurelang.workbench import Workbench

__getattr__, __dir__ = on_first_use(
    globals(),
    {
        "model": "Evaluation Explanation Interrupted JointModel LabelModel Model TextModel check load",
        "training": "train",
        "comparison": "Comparison compare",
        "workbench": "Workbench",
        "plugin": "register_function",
        "runtime": "FeaturelangError FeaturelangWarning",
    },
)
