"""What sklearn-crfsuite's users read of a training, while it runs and afterwards."""

from dataclasses import dataclass
from typing import Any

from sklearn.metrics import precision_recall_fscore_support

from featurelang.model import Model
from featurelang.runtime import Listener
from featurelang.sklearn import metrics
from featurelang.sklearn.inputs import flattened


class Printer(Listener):
    def notice(self, message: str) -> None:
        print(message)

    def progress(self, stage: str, done: int, total: int | None, detail: str) -> None:
        print(f"{stage.capitalize()} {done:,}  {detail}".rstrip())


@dataclass(frozen=True)
class TrainingLog:
    featgen_num_features: int
    iterations: list[dict[str, float]]
    """The `num`, `loss` and `time` of each. The last also has any scores on development data."""

    @staticmethod
    def of(model: Model) -> "TrainingLog":
        iterations, before = [], 0.0
        for number, (seconds, loss) in enumerate(model.trace, 1):
            iterations.append({"num": number, "loss": loss, "time": seconds - before})
            before = seconds
        return TrainingLog(model.summary.features, iterations or [{"num": 0}])

    @property
    def last_iteration(self) -> dict[str, float]:
        return self.iterations[-1]


def development_scores(y_true: Any, y_pred: Any) -> dict[str, float]:
    """Under CRFsuite's names. The averages are over labels."""
    flat = flattened(y_true, "y_dev")[0], flattened(y_pred, "y")[0]
    averages = precision_recall_fscore_support(*flat, average="macro", zero_division=0)
    return {
        "item_accuracy_float": metrics.flat_accuracy_score(y_true, y_pred),
        "instance_accuracy_float": metrics.sequence_accuracy_score(y_true, y_pred),
        **dict(zip(("avg_precision", "avg_recall", "avg_f1"), averages, strict=False)),
    }
