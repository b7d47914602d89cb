"""scikit-learn's metrics over the tokens of sequences, under sklearn-crfsuite's names."""

from collections.abc import Callable
from itertools import chain
from typing import Any

from sklearn import metrics


def _over_tokens(name: str, option: str | None = None) -> Callable[..., Any]:
    """`option` may be given third, without its name."""

    def flat(y_true: Any, y_pred: Any, *third: Any, **options: Any) -> Any:
        named = dict(zip([option] if option else [], third, strict=True)) if third else {}
        return getattr(metrics, name)(list(chain(*y_true)), list(chain(*y_pred)), **named, **options)

    flat.__name__ = flat.__qualname__ = f"flat_{name}"  # For pickle.
    flat.__doc__ = f"`sklearn.metrics.{name}` over all the tokens."
    return flat


flat_accuracy_score = _over_tokens("accuracy_score")
flat_precision_score = _over_tokens("precision_score")
flat_recall_score = _over_tokens("recall_score")
flat_f1_score = _over_tokens("f1_score")
flat_fbeta_score = _over_tokens("fbeta_score", "beta")
flat_classification_report = _over_tokens("classification_report", "labels")


def sequence_accuracy_score(y_true: Any, y_pred: Any) -> float:
    """The share of sequences whose labels are all right."""
    right = [list(truth) == list(guess) for truth, guess in zip(y_true, y_pred, strict=True)]
    return sum(right) / max(len(right), 1)
