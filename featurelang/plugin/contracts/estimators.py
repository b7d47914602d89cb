"""The contracts of an estimator and of what it fits."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, BinaryIO, NamedTuple, Protocol, runtime_checkable

from featurelang.extract import Candidates, Examples, Learnt
from featurelang.labels import Scheme
from featurelang.language.spec import Spec
from featurelang.plugin.contracts.optimizers import Optimizer, Penalty
from featurelang.plugin.contracts.readers import Predictions, Schema
from featurelang.plugin.contracts.selectors import Selector
from featurelang.plugin.contracts.smoothers import Smoother
from featurelang.runtime import Array, Bools, Codes, Floats, Span, State
from featurelang.table import Column


@dataclass(frozen=True, eq=False)
class Plan:
    """A checked spec with its plugins built. Those that the estimator does not use are None."""

    learnt: Learnt
    """The spec, with what its sets and functions have learnt so far."""
    schema: Schema
    penalty: Penalty | None = None
    optimizer: Optimizer | None = None
    selector: Selector | None = None
    smoother: Smoother | None = None
    spans: Mapping[str, Span] = field(default_factory=dict)
    """Where each setting that the spec gives stands."""

    @property
    def spec(self) -> Spec:
        return self.learnt.spec


@dataclass(frozen=True, eq=False)
class Task:
    """What an estimator learns from."""

    plan: Plan
    examples: Examples
    labels: Column
    """Every value occurs. They are sorted, except for a language model."""
    example_weights: Floats | None = None
    start: "Predictor | None" = None
    """A fitted model to start from."""


@dataclass(frozen=True, eq=False)
class Decoding:
    """How to predict. An estimator ignores nothing here silently: it honours it or refuses."""

    probabilities: bool = False
    fixed: Codes | None = None
    """For each row, the label that it must get, or -1."""
    forbidden: Bools | None = None
    """`[a, b]` says that b may not follow a. A last row is the start, and a last column the end."""
    scheme: Scheme | None = None
    """How the labels mark spans, if they do. It asks for nothing by itself."""
    spans: bool = False
    """Asks for `Predictions.spans`. A predictor that knows no span's probability may leave them out."""


class Predictor(Protocol):
    """A fitted model. It never changes, so threads may share it."""

    @property
    def labels(self) -> Sequence[str]: ...

    def predict(self, examples: Examples, decoding: Decoding) -> Predictions: ...

    def log_prob(self, examples: Examples, labels: Codes) -> Floats:
        """Terms, one a row, that sum to the log-probability of the labels. Rows with -1 add nothing."""

    def state(self) -> State:
        """All that `Estimator.restore` needs."""


@dataclass(frozen=True, eq=False)
class Fit:
    predictor: Predictor
    loss: float | None = None
    features: int = 0
    """The number of parameters."""
    iterations: int = 0
    converged: bool = True
    interrupted: bool = False
    """Ctrl-C stopped it, and the predictor has the weights so far."""
    trace: Sequence[tuple[float, float]] = ()
    """Seconds and loss after each iteration."""
    details: Mapping[str, Any] = field(default_factory=dict)
    """Further JSON values worth showing, such as discounts."""
    gains: Floats | None = None
    """For each of the predictor's weights, its gain, if the features were induced."""


class Estimator(Protocol):
    """A kind of model: it fits a predictor to a task, and restores one from a file."""

    @property
    def settings(self) -> Mapping[str, str | None]:
        """Which of weight, penalty, optimizer, select, smoother and domain it uses, with any default."""

    def check(self, plan: Plan) -> None:
        """Raises a SpecError, before any data is read, for what it cannot fit."""

    def fit(self, task: Task) -> Fit: ...

    def restore(self, plan: Plan, state: State) -> Predictor:
        """The state is from a file: check every index before a kernel sees it."""


@runtime_checkable
class Featured(Protocol):
    """An estimator that can list its features without fitting them."""

    def candidates(self, task: Task) -> Candidates: ...


@runtime_checkable
class FeatureCounter(Protocol):
    """An estimator whose weights are not one for each candidate."""

    def count_features(self, task: Task) -> tuple[list[int], int]:
        """How many weights each template gets, and the whole model."""


# What some predictors can also do.


class Evidence(NamedTuple):
    """One reason for a prediction: a feature, or a neighbouring example."""

    name: str
    scores: Mapping[str, float]
    """What it adds to the score of each label that it touches."""


@runtime_checkable
class Explainer(Protocol):
    def explain(self, examples: Examples, path: Codes, rows: Array) -> Iterator[Sequence[Evidence]]:
        """The evidence at each of `rows`, when all the rows have the labels `path`."""


@runtime_checkable
class SparingExplainer(Explainer, Protocol):
    def explain_labels(
        self, examples: Examples, path: Codes, rows: Array, wanted: Codes
    ) -> Iterator[Sequence[Evidence]]:
        """As `explain`, but `rows[i]` needs scores only for the labels `wanted[i]`, where -1 is none."""


@runtime_checkable
class MultilabelPredictor(Predictor, Protocol):
    """It gives each example any number of labels, as `ListPredictions`."""

    def log_odds(self, examples: Examples) -> Array:
        """Rows by labels: those of the row's having the label."""


@runtime_checkable
class Weighted(Protocol):
    @property
    def weights(self) -> Array: ...

    def feature_names(self, indices: Array) -> list[str]: ...


@runtime_checkable
class Ranked(Protocol):
    """For weights whose size does not say how much they matter, such as log-probabilities."""

    def strengths(self) -> Array:
        """For each weight, a number by which it is listed, the greatest first."""


@runtime_checkable
class Expecting(Weighted, Protocol):
    def expectations(self, examples: Examples, labels: Codes, weights: Floats | None) -> tuple[Array, Array]:
        """Each feature's value summed over weighted examples: as observed, and as the model expects it."""


@dataclass(frozen=True, eq=False)
class Labelling:
    """One labelling of one sequence."""

    labels: Codes
    probability: float


@runtime_checkable
class PathRanker(Protocol):
    def best_paths(self, examples: Examples, decoding: Decoding, count: int) -> list[list[Labelling]]:
        """For each sequence, its likeliest labellings, best first."""


@runtime_checkable
class Exporter(Protocol):
    def export(self, file: BinaryIO) -> None:
        """Writes the model in its field's exchange format, in place of a weight table."""
