"""The built-in optimizers."""

from featurelang.plugin import Named, hookimpl
from featurelang_optimizers.arow import Arow
from featurelang_optimizers.descent import Gradient, Sgd
from featurelang_optimizers.lbfgs import Lbfgs
from featurelang_optimizers.passive_aggressive import PassiveAggressive
from featurelang_optimizers.perceptron import Perceptron
from featurelang_optimizers.scaling import Gis, Iis


@hookimpl
def featurelang_optimizers() -> Named:
    return {
        "arow": Arow,
        "gis": Gis,
        "gradient": Gradient,
        "iis": Iis,
        "lbfgs": Lbfgs,
        "passive_aggressive": PassiveAggressive,
        "perceptron": Perceptron,
        "sgd": Sgd,
    }
