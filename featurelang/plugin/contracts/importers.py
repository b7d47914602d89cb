"""The contract of an estimator that can open other tools' model files."""

from pathlib import Path
from typing import Protocol, runtime_checkable

from featurelang.plugin.contracts.estimators import Predictor


@runtime_checkable
class Importer(Protocol):
    """Both methods may be static, so that they can be called on the registered class."""

    def recognises(self, path: Path) -> bool:
        """Whether the start of the file is in its format. False for a file that cannot be read."""

    def import_model(self, path: Path) -> tuple[str, Predictor]:
        """The text of an equivalent spec, and the model. A damaged file raises a ModelFileError."""
