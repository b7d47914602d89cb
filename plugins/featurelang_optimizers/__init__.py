"""The built-in optimizers."""

from featurelang.plugin import Named, hookimpl
from featurelang_optimizers.lbfgs import Lbfgs


@hookimpl
def featurelang_optimizers() -> Named:
    return {"lbfgs": Lbfgs}
