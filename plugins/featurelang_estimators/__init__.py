"""The built-in estimators."""

from featurelang.plugin import Named, hookimpl
from featurelang_estimators.generative import Hmm, NaiveBayes
from featurelang_estimators.joint import Joint
from featurelang_estimators.loglinear import Crf, Maxent
from featurelang_estimators.neighbours import Knn
from featurelang_estimators.ngram import Ngram


@hookimpl
def featurelang_estimators() -> Named:
    return {
        "crf": Crf,
        "hmm": Hmm,
        "joint": Joint,
        "knn": Knn,
        "maxent": Maxent,
        "naive_bayes": NaiveBayes,
        "ngram": Ngram,
    }
