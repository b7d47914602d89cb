"""Statistical language models built from features.

The names load on first use, so that `featurelang --help` starts at once.
"""

from typing import TYPE_CHECKING

from featurelang.lazy import on_first_use

if TYPE_CHECKING:
    from featurelang.model import (
        Comparison,
        Evaluation,
        Explanation,
        Interrupted,
        JointModel,
        LabelModel,
        Model,
        TextModel,
        check,
        compare,
        load,
        train,
    )
    from featurelang.model.workbench import Workbench
    from featurelang.plugin import register_function
    from featurelang.runtime import FeaturelangError, FeaturelangWarning

__getattr__, __dir__ = on_first_use(
    globals(),
    {
        "model": "Comparison Evaluation Explanation Interrupted JointModel LabelModel Model TextModel "
        "check compare load train",
        "model.workbench": "Workbench",
        "plugin": "register_function",
        "runtime": "FeaturelangError FeaturelangWarning",
    },
)
