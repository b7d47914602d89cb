"""A joint model's distribution, and a model's expectations, as rich renderables."""

from collections.abc import Iterable, Mapping

import numpy as np
from rich.console import RenderableType

from featurelang.console.views.render import facts, plain, sections, signed, table
from featurelang.language.literals import quote
from featurelang.model import Distribution, Expectation
from featurelang.runtime import Array, Floats

_WHOLE_TABLE = 100


def probability(value: float) -> str:
    """An exact zero looks different from a tiny number."""
    return f"{value:.6f}" if value >= 1e-4 else f"{value:.3g}"


def distribution(found: Distribution, top: int = 20) -> RenderableType:
    """The table, each field's marginal and the entropy. A long list is cut to its `top` likeliest."""
    fields, cells = found.domain.values, _shown(found.probabilities, top)
    columns = [column.take(cells).decode() for column in found.domain.table.columns.values()]
    rows = zip(*columns, map(probability, found.probabilities[cells].tolist()), strict=True)
    parts = [table((*fields, "p"), rows, left=len(fields)), _omitted(len(cells), found.domain.size)]
    if len(fields) > 1:
        parts += [answer(name, own, top) for name, own in found.marginals().items()]
    nats = {"entropy": found.entropy()}
    if len(fields) == 2:
        (x, y), (first, second) = fields, (quote(name, "`") for name in fields)
        nats[f"H({x} | {y})"] = found.conditional_entropy(first, second)
        nats[f"H({y} | {x})"] = found.conditional_entropy(second, first)
        nats[f"I({x}; {y})"] = found.mutual_information(first, second)
    spelt = {name: f"{value:.6f} nats ({value / np.log(2):.6f} bits)" for name, value in nats.items()}
    return sections(*parts, facts(spelt))


def answer(query: str, found: float | Mapping[str, float], top: int = 20) -> RenderableType:
    """What `Distribution.query` gave."""
    if not isinstance(found, Mapping):
        return plain(probability(found))
    values = list(found)
    shown = [values[place] for place in _shown(np.array(list(found.values())), top).tolist()]
    rows = ((value, probability(found[value])) for value in shown)
    return sections(table((query, "p"), rows), _omitted(len(shown), len(values)))


def expectations(found: Iterable[Expectation]) -> RenderableType:
    rows = (
        (
            x.feature,
            signed(x.weight),
            f"{x.observed:,.4f}",
            f"{x.expected:,.4f}",
            f"{x.observed - x.expected:+,.4f}",
        )
        for x in found
    )
    return table(("feature", "weight", "observed", "expected", "gap"), rows)


def _shown(probabilities: Floats, top: int) -> Array:
    if len(probabilities) <= max(top, _WHOLE_TABLE):
        return np.arange(len(probabilities))
    return np.argsort(-probabilities, kind="stable")[:top]


def _omitted(shown: int, size: int) -> RenderableType | None:
    return plain(f"The likeliest {shown:,} of {size:,}.", "dim") if shown < size else None
