"""What the workbench's commands return."""

from collections.abc import Sequence
from dataclasses import dataclass

from featurelang.labels import Entity
from featurelang.model.evaluation.diagnosis import Mistake
from featurelang.model.joint_model import JointModel
from featurelang.runtime import SpecError
from featurelang.workbench.profiles import Profile


@dataclass(frozen=True)
class Edit:
    """What a change to the spec did."""

    removed: Sequence[str] = ()
    """The statements that were replaced or dropped."""
    profiles: Sequence[Profile] = ()
    """Of the templates that were typed or changed."""
    unprofiled: int = 0
    """How many more of those there are."""
    obstacle: SpecError | None = None
    """Why the spec cannot be trained as it now stands."""
    model: JointModel | None = None
    """A joint model that needs no data is fitted at once."""


@dataclass(frozen=True)
class Loaded:
    examples: int
    sequences: int | None
    fields: Sequence[str]


@dataclass(frozen=True)
class Mistakes:
    worst: Sequence[Mistake]
    total: int | None
    """None for a language model, which is not right or wrong."""
    confusions: Sequence[tuple[str, str, int]]
    """The commonest pairs of a true label and a wrong one."""
    kinds: Sequence[tuple[str, int]] = ()
    """Where labels mark spans: how many are missed, spurious, and have wrong edges or the wrong type."""


@dataclass(frozen=True)
class Guess:
    """The prediction for one example that the user typed."""

    text: str
    label: str
    probability: float
    others: Sequence[tuple[str, float]]
    """The likeliest of the other labels."""


@dataclass(frozen=True)
class Entities:
    """Those of a text that the user typed."""

    found: Sequence[Entity]


@dataclass(frozen=True)
class Continuation:
    """A language model's view of some text."""

    log_probability: float | None
    """Of the text as a whole sentence."""
    next_words: Sequence[tuple[str, float]]


@dataclass(frozen=True)
class Answer:
    """From a joint model: the probability of a test, or of each value of an expression."""

    query: str
    probability: float | dict[str, float]


@dataclass(frozen=True)
class Point:
    examples: int
    score: float
    log_loss: float
    unknown: int
    """Held-out words or labels that this much training data lacks."""


@dataclass(frozen=True)
class Curve:
    metric: str
    points: Sequence[Point]
