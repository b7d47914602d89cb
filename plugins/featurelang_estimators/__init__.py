"""The built-in estimators."""

from featurelang.plugin import Named, hookimpl
from featurelang_estimators.generative import Hmm, NaiveBayes
from featurelang_estimators.loglinear import Crf, Maxent
from featurelang_estimators.ngram import Ngram


@hookimpl
def featurelang_estimators() -> Named:
    return {
        "crf": Crf,
        "hmm": Hmm,
        "maxent": Maxent,
        "naive_bayes": NaiveBayes,
        "ngram": Ngram,
    }
