"""The scores of a model on labelled data."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from typing import Any

from featurelang.labels import precision_recall_f1
from featurelang.model import markup
from featurelang.model.abstaining import Coverage
from featurelang.runtime import Array


@dataclass(frozen=True)
class Scores:
    precision: float
    recall: float
    f1: float
    support: int
    """How many true ones there are."""

    @staticmethod
    def of(counts: Array) -> "Scores":
        """From the numbers of correct, predicted and true ones."""
        precision, recall, f1 = precision_recall_f1(counts).tolist()
        return Scores(precision, recall, f1, int(counts[2]))


@dataclass(frozen=True)
class Evaluation:
    """Shares run from 0 to 1. What does not apply to the model is None or empty."""

    examples: int
    """For a language model, the events: every token and every end."""
    accuracy: float | None = None
    log_loss: float | None = None
    """In nats for each example."""
    precision: float | None = None
    """This, `recall` and `f1` are over spans or, where labels are lists, over all the labels together."""
    recall: float | None = None
    f1: float | None = None
    f1_of: str | None = None
    """What those three are over, if not spans."""
    macro_f1: float | None = None
    """The mean F1 of the span types, or else of the labels."""
    perplexity: float | None = None
    perplexity_known: float | None = None
    """Without the unknown words."""
    unknown: int | None = None
    unlabelled: int = 0
    """Examples left out because they have no label."""
    unseen_labels: dict[str, int] = field(default_factory=dict)
    """Labels that training never saw. They count as errors, and stay out of the log loss."""
    labels: dict[str, Scores] = field(default_factory=dict)
    span_types: dict[str, Scores] = field(default_factory=dict)
    coverage: list[Coverage] | None = None
    """For a classifier, what abstaining below each of several probabilities would give."""
    by: dict[str, "Evaluation"] = field(default_factory=dict)
    hamming_loss: float | None = None
    """Where labels are lists, the share of wrong pairs of an example and a label."""
    spans: int | None = None
    """In one of `by`, the true spans that begin there."""

    def _repr_html_(self) -> str:
        return markup.for_notebook(self.as_html())

    def as_json(self) -> dict[str, Any]:
        found = {name: value for name, value in asdict(self).items() if value is not None and value != {}}
        found.setdefault("accuracy", None)
        return found | ({"by": {value: own.as_json() for value, own in self.by.items()}} if self.by else {})

    def coverage_table(self) -> tuple[list[str], list[list[str]]]:
        """Its headers and rows, as they are shown."""
        rows = [
            [f"{x.min_probability:.2f}", f"{x.coverage:.2%}", f"{x.precision:.2%}"]
            for x in self.coverage or ()
            if x.precision is not None
        ]
        return ["min probability", "coverage", "precision"], rows

    def as_html(self, by: str = "value") -> str:
        figures = markup.figures(
            [
                (f"{self.f1_of or 'span'} F1", self.f1, ".2%"),
                ("precision", self.precision, ".2%"),
                ("recall", self.recall, ".2%"),
                ("accuracy", self.accuracy, ".2%"),
                ("macro F1", self.macro_f1, ".2%"),
                ("perplexity", self.perplexity, ",.2f"),
                ("without unknown words", self.perplexity_known if self.unknown else None, ",.2f"),
                ("unknown words", self.unknown, ","),
                ("log loss", self.log_loss, ".4f"),
                ("examples" if self.perplexity is None else "events", self.examples, ","),
                ("unseen labels", sum(self.unseen_labels.values()) or None, ","),
            ]
        )
        has_f1 = any(x.f1 is not None for x in self.by.values())
        groups = [
            (
                markup.text(value),
                f"{x.examples:,}",
                f"{x.accuracy or 0:.2%}" if x.perplexity is None else f"{x.perplexity:,.2f}",
                *["" if x.f1 is None else f"{x.f1:.2%}"] * has_f1,
            )
            for value, x in self.by.items()
        ]
        score = "accuracy" if self.perplexity is None else "perplexity"
        tables = [
            _scores("label", self.labels),
            _scores("span", self.span_types),
            markup.table(*self.coverage_table()),
            markup.table([markup.text(by), "examples", score, *["F1"] * has_f1], groups),
        ]
        return f'{figures}<div class="beside">{"".join(tables)}</div>'


def _scores(heading: str, scores: Mapping[str, Scores]) -> str:
    rows = (
        (markup.text(name), f"{own.precision:.2%}", f"{own.recall:.2%}", f"{own.f1:.2%}", f"{own.support:,}")
        for name, own in scores.items()
    )
    return markup.table((heading, "precision", "recall", "F1", "support"), rows)
