"""A joint model's cells: which there are, which one each example is, and their features' values."""

from collections.abc import Mapping, Sequence
from math import prod

import numpy as np

from featurelang.extract import Examples, FeatureSet, Learnt, codes_by_value, recoded
from featurelang.language import Field, Spec, render, render_field, render_literal
from featurelang.plugin import Domain, Task
from featurelang.runtime import Array, Codes, DataError, LimitError, Span, SpecError, nearest
from featurelang.sparse import Dataset, Sparse, feature_vectors
from featurelang.table import Column

MOST_CELLS = 5_000_000
MOST_FIELDS = 32
NO_LABEL = ("",)


def require_enumerable(values: Mapping[str, Sequence[str]], where: Span | None) -> None:
    size = prod(map(len, values.values()))
    if size > MOST_CELLS or len(values) > MOST_FIELDS:
        factors = " × ".join(f"{len(own):,} {render_field(name)}" for name, own in values.items())
        limit = f"{MOST_CELLS:,} cells and {MOST_FIELDS} fields"
        hint = "Use fewer fields or values, or model: maxent, which lists only the labels."
        raise LimitError(f"the domain has {size:,} cells ({factors}), and the limit is {limit}", where, hint)


def domain_of(task: Task) -> Domain:
    """The declared fields, and with their values in the data any others that the spec reads."""
    spec = task.plan.spec
    values: dict[str, Sequence[str]] = dict(spec.domain or {})
    roots = [*(template.expression for template in spec.templates), *([spec.label] if spec.label else [])]
    for name in (node.name for root in roots for node in root.walk() if isinstance(node, Field)):
        if name not in values:
            column = _field(task.examples, name)
            values[name] = sorted(column.values[code] for code in np.unique(column.codes) if code >= 0)
    if not values:
        raise SpecError("the spec reads no field, so it has no domain", spec.source.name)
    require_enumerable(values, task.plan.spans.get("domain") or task.plan.spans.get("model"))
    return Domain(values)


def places_in(domain: Domain, examples: Examples, names: Sequence[str]) -> Codes:
    """Fields by examples: the number of each value in the domain, or -1."""
    places = [recoded(_field(examples, name), codes_by_value(domain.values[name])) for name in names]
    return np.array(places, np.int32).reshape(len(names), examples.table.size)


def training_cells(domain: Domain, examples: Examples) -> Array:
    names = list(domain.values)
    places = places_in(domain, examples, names)
    for row, field in np.argwhere(places.T < 0)[:1].tolist():
        name, where = names[field], examples.table.locate(row)
        (value,) = _field(examples, name).take(np.array([row])).decode()
        if value is None:
            raise DataError(f"{render_field(name)} is missing, and a joint model needs every field", where)
        message = f"{render_field(name)} is {render_literal(value)}, which is not in the domain"
        raise DataError(message, where, nearest(str(value), domain.values[name]))
    return np.asarray(np.ravel_multi_index(tuple(places), domain.shape))


def cell_labels(domain: Domain, learnt: Learnt) -> Column:
    """Sorted, as any model's labels are."""
    if (label := learnt.spec.label) is None:
        return Column(np.zeros(domain.size, np.int32), NO_LABEL)
    column = Examples(domain.table, learnt).column(label)
    if column.offsets is not None or column.codes.min() < 0:
        raise SpecError(f"{render(label)} must have one value in every cell of the domain", label.span)
    labels = sorted(column.values[code] for code in np.unique(column.codes))
    return Column(recoded(column, codes_by_value(labels)), labels)


def feature_values(features: FeatureSet, cells: Examples, labels: Codes) -> Sparse:
    """Cells by weights."""
    return feature_vectors(Dataset(features.matrix(cells), features.layout, labels), labels)


def constraint_values(domain: Domain, learnt: Learnt, training: bool = False) -> Sparse:
    """Cells by constraints."""
    from scipy.sparse import csr_array, vstack

    rows = [csr_array(domain.measure(x.expression, learnt, training)[None]) for x in learnt.spec.constraints]
    return vstack([csr_array((0, domain.size)), *rows], format="csr").T.tocsr()


def constraint_names(spec: Spec) -> list[str]:
    return [render(constraint.expression) for constraint in spec.constraints]


def _field(examples: Examples, name: str) -> Column:
    column = examples.column(Field(name))
    if column.offsets is not None:
        message = f"{render_field(name)} is a list, and a joint model needs one value for each field"
        raise DataError(message, examples.table.locate(0))
    return column
