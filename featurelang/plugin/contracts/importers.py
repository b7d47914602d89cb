"""The contract of an estimator that can open or write other tools' model files."""

from pathlib import Path
from typing import BinaryIO, Protocol, runtime_checkable

from featurelang.language import Spec
from featurelang.plugin.contracts.estimators import Decoding, Predictor


@runtime_checkable
class Importer(Protocol):
    """Both methods may be static, so that they can be called on the registered class."""

    extension: str
    """Of the names that ask for its format, such as `.arpa`."""

    def recognises(self, path: Path) -> bool:
        """Whether the start of the file is in its format. False for a file that cannot be read."""

    def import_model(self, path: Path) -> tuple[str, Predictor]:
        """The text of an equivalent spec, and the model. A damaged file raises a ModelFileError."""


@runtime_checkable
class Converter(Importer, Protocol):
    """An importer that also writes its format, which holds only some of its models."""

    def check_export(self, spec: Spec) -> None:
        """Raises a SpecError, before any training, if the format cannot hold a model of this spec."""

    def export_model(self, predictor: Predictor, decoding: Decoding, file: BinaryIO) -> None:
        """The file should give the answers that the predictor gives under `decoding`."""
