"""Estimators for scikit-learn, which is an optional dependency."""

from importlib.util import find_spec

if find_spec("sklearn") is None:
    raise ModuleNotFoundError(
        "featurelang.sklearn needs scikit-learn. Install it with: pip install 'featurelang[sklearn]'",
        name="sklearn",
    )

from featurelang.sklearn import metrics, scorers
from featurelang.sklearn.classifier import Classifier
from featurelang.sklearn.inputs import InputError
from featurelang.sklearn.tagger import Tagger
from featurelang.sklearn.vectorizer import Vectorizer

CRF = Tagger
"""Its name in sklearn-crfsuite."""
