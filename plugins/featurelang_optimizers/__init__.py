"""The built-in optimizers."""

from featurelang.plugin import Named, hookimpl
from featurelang_optimizers.descent import Gradient, Sgd
from featurelang_optimizers.lbfgs import Lbfgs
from featurelang_optimizers.scaling import Gis, Iis


@hookimpl
def featurelang_optimizers() -> Named:
    return {"gis": Gis, "gradient": Gradient, "iis": Iis, "lbfgs": Lbfgs, "sgd": Sgd}
