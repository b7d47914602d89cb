"""The built-in smoothers."""

from featurelang.plugin import Named, hookimpl
from featurelang_smoothers.backoff import Backoff, WittenBell
from featurelang_smoothers.discounts import Absolute, Laplace, Lidstone, Linear, MaximumLikelihood
from featurelang_smoothers.good_turing import GoodTuring
from featurelang_smoothers.interpolation import interpolate
from featurelang_smoothers.kneser_ney import KneserNey


@hookimpl
def featurelang_smoothers() -> Named:
    return {
        "mle": MaximumLikelihood,
        "laplace": Laplace,
        "lidstone": Lidstone,
        "absolute": Absolute,
        "linear": Linear,
        "good_turing": GoodTuring,
        "interpolate": interpolate,
        "backoff": Backoff,
        "witten_bell": WittenBell,
        "kneser_ney": KneserNey,
    }
