"""The built-in selectors."""

from featurelang.plugin import Named, hookimpl
from featurelang_selectors.cutoff import Cutoff


@hookimpl
def featurelang_selectors() -> Named:
    return {"cutoff": Cutoff}
