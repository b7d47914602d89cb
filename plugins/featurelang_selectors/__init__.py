"""The built-in selectors."""

from featurelang.plugin import Named, hookimpl
from featurelang_selectors.cutoff import Cutoff
from featurelang_selectors.gain import Gain


@hookimpl
def featurelang_selectors() -> Named:
    return {"cutoff": Cutoff, "gain": Gain}
