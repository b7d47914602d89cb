"""The reasons for one prediction, and how they are shown."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from featurelang.model import markup

_MOST_SHOWN = 20
_REASONS_SHOWN = 8


class Reason(NamedTuple):
    feature: str
    score: float
    """What it adds to the predicted label."""
    margin: float
    """That, less what it adds to the rival."""


@dataclass(frozen=True)
class Explanation:
    where: str
    fields: dict[str, str]
    """The example's own values of the fields that the spec reads."""
    label: str
    probability: float
    rival: str
    """The true label if the prediction is wrong, and otherwise the runner-up."""
    rival_probability: float
    true: str | None
    reasons: Sequence[Reason]
    """The largest margins first, whichever their sign."""
    scores: Mapping[str, float] | None = None
    """Of every label, where its probability is exp(score - log_normaliser)."""
    log_normaliser: float | None = None
    steps: Mapping[str, Mapping[str, float]] | None = None
    """Under an n-gram model, the logs of the factors of the label's and of the rival's probability."""

    def workings(self, top: int) -> tuple[tuple[str, ...], list[tuple[str, ...]]]:
        """How the probabilities come about, as a table's headers and rows. Of scores it has the `top`."""
        if self.steps is not None:
            steps = [(word, *step) for word, own in self.steps.items() for step in own.items()]
            return ("word", "step", "factor"), [(word, step, _exp(log)) for word, step, log in steps]
        rows: list[tuple[str, ...]] = []
        if self.scores is not None and (total := self.log_normaliser) is not None:
            ranked = sorted(self.scores.items(), key=lambda pair: -pair[1])
            if rest := [score for _, score in ranked[top:]]:
                ranked[top:] = [(f"{len(rest):,} more", np.logaddexp.reduce(rest))]
            ranked.append(("normaliser", total))
            rows = [(name, f"{x:.4f}", _exp(x), f"{np.exp(x - total):.4f}") for name, x in ranked]
        return ("label", "score", "exp(score)", "probability"), rows

    def _repr_html_(self) -> str:
        return markup.for_notebook(self.as_html())

    def as_html(self) -> str:
        wrong = self.true not in (None, self.label)
        margins = [(reason.feature, reason.margin) for reason in self.reasons[:_REASONS_SHOWN]]
        if rest := self.reasons[_REASONS_SHOWN:]:
            margins.append((f"{len(rest):,} more", sum(reason.margin for reason in rest)))
        fields = " ".join(
            f"<code>{markup.text(name)}={markup.text(value)}</code>" for name, value in self.fields.items()
        )
        headers, workings = self.workings(_REASONS_SHOWN)
        relation = "but the truth is" if wrong else "ahead of"
        return (
            f"<p><b>{markup.text(self.label)}</b> ({self.probability:.1%}), {relation} "
            f"<b>{markup.text(self.rival)}</b> ({self.rival_probability:.1%}) "
            f'<span class="faint">{markup.text(self.where)}</span><br>{fields}</p>'
            + ("" if self.steps else markup.signed_table(("evidence", "margin"), margins))
            + markup.table(headers, (list(map(markup.text, row)) for row in workings))
        )


def _exp(log: float) -> str:
    """A long sequence's normaliser is beyond any float."""
    return f"exp({log:.2f})" if 700 < abs(log) < np.inf else f"{np.exp(log):.5g}"


class Explanations(list[Explanation]):
    """A list that a notebook shows as its explanations."""

    def _repr_html_(self) -> str:
        more = f"<p>… and {len(self) - _MOST_SHOWN:,} more.</p>" if len(self) > _MOST_SHOWN else ""
        return markup.for_notebook("".join(map(Explanation.as_html, self[:_MOST_SHOWN])) + more)
