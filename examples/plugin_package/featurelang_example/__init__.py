"""The hooks. featurelang imports this module at every start, so nothing here is slow to import."""

from featurelang.plugin import Named, hookimpl
from featurelang_example.centroid import Centroid
from featurelang_example.dirichlet import Dirichlet
from featurelang_example.fista import Fista
from featurelang_example.soundex import soundex
from featurelang_example.strongest import Strongest


@hookimpl
def featurelang_functions() -> Named:
    return {"soundex": soundex}


@hookimpl
def featurelang_smoothers() -> Named:
    return {"dirichlet": Dirichlet}


@hookimpl
def featurelang_optimizers() -> Named:
    return {"fista": Fista}


@hookimpl
def featurelang_selectors() -> Named:
    return {"strongest": Strongest}


@hookimpl
def featurelang_estimators() -> Named:
    return {"centroid": Centroid}
