"""The built-in estimators."""

from featurelang.plugin import Named, hookimpl
from featurelang_estimators.factored.estimator import Loglinear
from featurelang_estimators.generative.estimators import Hmm, NaiveBayes
from featurelang_estimators.joint.estimator import Joint
from featurelang_estimators.loglinear.estimators import Crf, Maxent
from featurelang_estimators.loglinear.multilabel import Multilabel
from featurelang_estimators.neighbours.estimator import Knn
from featurelang_estimators.ngram.estimator import Ngram


@hookimpl
def featurelang_estimators() -> Named:
    return {
        "crf": Crf,
        "hmm": Hmm,
        "joint": Joint,
        "knn": Knn,
        "loglinear": Loglinear,
        "maxent": Maxent,
        "multilabel": Multilabel,
        "naive_bayes": NaiveBayes,
        "ngram": Ngram,
    }
