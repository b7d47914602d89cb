"""The built-in estimators."""

from featurelang.plugin import Named, hookimpl
from featurelang_estimators.ngram import Ngram


@hookimpl
def featurelang_estimators() -> Named:
    return {
        "ngram": Ngram,
    }
