"""What a predictor may offer to show how it arrives at a probability."""

from typing import Protocol, runtime_checkable

from featurelang.extract import Examples
from featurelang.plugin.contracts.estimators import Decoding
from featurelang.runtime import Array, Codes, Floats


@runtime_checkable
class Normalising(Protocol):
    def normalisation(self, examples: Examples, decoding: Decoding) -> tuple[Array, Array] | None:
        """Rows by labels of scores, and each row's log Z, where p = exp(score) / Z. None if it has none."""


@runtime_checkable
class ExplainingBySteps(Protocol):
    backs_off: bool
    """Whether its evidence for a word is the steps that sum to the word's log-probability, in order."""


@runtime_checkable
class Generating(Protocol):
    def log_joint(self, examples: Examples, labels: Codes | None) -> Floats:
        """Of each sequence together with its labels. A label of -1 is summed out."""
