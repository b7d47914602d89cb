"""The contracts of a predictor that gives running text a probability."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from typing import Any, Protocol, runtime_checkable

from featurelang.extract import Examples
from featurelang.plugin.contracts.estimators import Predictor
from featurelang.runtime import Array, Floats
from featurelang.sparse import BackoffModel
from featurelang.table import Column

END_OF_TEXT = "</s>"
UNKNOWN_WORD = "<unk>"


@dataclass(frozen=True, eq=False)
class TextScores:
    """A language model's view of some sequences. Each has an event a row, and then one for its end."""

    log_probs: Array
    """Natural logs."""
    unknown: Array
    """Whether each event is the unknown word."""


@runtime_checkable
class LanguageModel(Protocol):
    def score_text(self, examples: Examples, tokens: Column) -> TextScores: ...

    def next_tokens(self, history: Sequence[str]) -> tuple[Sequence[str], Floats]:
        """Every event that may follow the start of a sequence and `history`, and its probability."""


class LineScorer(Protocol):
    """Gives lines of blank-separated tokens their log-probabilities, with no table made of them."""

    def one(self, line: str) -> float:
        """NaN leaves the line to the reader."""

    def each(self, lines: Sequence[str]) -> list[float] | None:
        """None leaves them all to the reader."""


@runtime_checkable
class ScoresLines(Protocol):
    def line_scorer(self) -> LineScorer: ...


class WordScorer(Protocol):
    """Scores a token from a state, which is all that the model needs of the history."""

    def start(self, marker: bool) -> Hashable:
        """The state after the start marker, or else that of no history."""

    def one(self, state: Any, token: str) -> tuple[float, Hashable]:
        """The token's log-probability, and the next state."""

    def each(self, states: Any, tokens: Sequence[str]) -> tuple[Floats, Any]: ...

    def orders(self, states: Sequence[Any], tokens: Sequence[str]) -> Sequence[int | None]:
        """The length of the n-gram that scores each token."""


@runtime_checkable
class ScoresWords(Protocol):
    def word_scorer(self) -> WordScorer: ...


@runtime_checkable
class BackingOff(Protocol):
    """A language model that is a back-off model of its labels, so that it can be mixed and pruned."""

    @property
    def backoff_model(self) -> BackoffModel: ...

    def remade(self, model: BackoffModel, vocabulary: list[str]) -> Predictor: ...
