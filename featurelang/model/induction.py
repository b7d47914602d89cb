"""What feature induction found, in the language of specs."""

import os
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol, runtime_checkable

import numpy as np

from featurelang.extract import FeatureSet, group_templates
from featurelang.language import (
    Expr,
    Label,
    TemplateStatement,
    conjunction_of,
    operands_of,
    render,
    render_field,
    render_literal,
)
from featurelang.model.recipe import Recipe
from featurelang.model.spec_files import write_spec
from featurelang.plugin import JointPredictor, Weighted
from featurelang.runtime import Floats


@runtime_checkable
class LogLinear(Weighted, Protocol):
    @property
    def features(self) -> FeatureSet: ...


class InducedFeature(NamedTuple):
    feature: str
    gain: float
    """How far it lowered the loss when it was added."""
    weight: float


class InducedTemplate(NamedTuple):
    template: str
    features: int
    gain: float
    """The sum of its features' gains."""
    new: bool
    """The spec does not have it."""


@dataclass(frozen=True, eq=False)
class Induction:
    recipe: Recipe
    predictor: LogLinear
    gains: Floats

    def features(self, count: int | None = None) -> list[InducedFeature]:
        """Highest gain first: all of them, or the first `count`."""
        order = np.argsort(-self.gains, kind="stable")[:count]
        figures = self.gains[order].tolist(), self.predictor.weights[order].tolist()
        return list(map(InducedFeature, self.predictor.feature_names(order), *figures))

    def templates(self) -> list[InducedTemplate]:
        """The features without their values, highest gain first."""
        spec, features = self.recipe.spec, self.predictor.features
        stated = {x.family for x in group_templates([x.expression for x in spec.templates], spec.label)}
        found = [
            InducedTemplate(
                render(_as_template(block.form)),
                len(block),
                float(self.gains[first : first + len(block)].sum()),
                group_templates([block.form], spec.label)[0].family not in stated,
            )
            for block, first in zip(features.blocks, features.first_weights, strict=False)
        ]
        return sorted(found, key=lambda one: -one.gain)

    def spec(self) -> str:
        """The model's spec with a line for each feature, in place of its templates and its selector."""
        document = self.recipe.document
        replaced = [document.settings.get("select")]
        added = []
        if isinstance(self.predictor, JointPredictor):
            # The features may leave a field out, and then they would not imply the same cells.
            fields = self.predictor.domain.values.items()
            sets = [
                f"{render_field(name)} in {{{', '.join(map(render_literal, own))}}}" for name, own in fields
            ]
            replaced.append(document.settings.get("domain"))
            added.append(f"domain: {' & '.join(sets)}")
        kept = [x for x in document.statements if not isinstance(x, TemplateStatement) and x not in replaced]
        lines = [f"{one.feature}  # gain {one.gain:.6g}" for one in self.features()]
        return "\n".join([*(statement.span.text for statement in kept), *added, "", *lines, ""])

    def save_spec(self, path: str | os.PathLike[str]) -> None:
        write_spec(self.spec(), self.recipe.spec, path)

    def as_json(self, count: int | None = None) -> dict[str, Any]:
        return {
            "templates": [one._asdict() for one in self.templates()],
            "features": [one._asdict() for one in self.features(count)],
        }


def _as_template(form: Expr) -> Expr:
    """Without the label, where a template would be conjoined with it anyway."""
    rest = tuple(operand for operand in operands_of(form) if operand != Label(0, operand))
    if not rest or any(0 in operand.label_offsets for operand in rest):
        return form
    return conjunction_of(rest)
