"""A joint model's cells: which there are, which one each example is, and their features' values."""

from collections.abc import Iterable, Mapping, Sequence
from itertools import chain
from math import prod

import numpy as np

from featurelang.extract import Examples, FeatureSet, Learnt, codes_by_value, recoded
from featurelang.language import Expr, Field, Spec, fields_of, render, render_field, render_literal
from featurelang.plugin import Domain, Task
from featurelang.runtime import Array, Codes, DataError, Floats, LimitError, Span, SpecError, nearest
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
    for name in chain.from_iterable(map(fields_of, [*(x.expression for x in spec.templates), spec.label])):
        if name not in values:
            values[name] = _occurring(_field(task.examples, name))
    if not values:
        raise SpecError("the spec reads no field, so it has no domain", spec.source.name)
    require_enumerable(values, task.plan.spans.get("domain") or task.plan.spans.get("model"))
    return Domain(values)


def places_in(domain: Domain, examples: Examples, names: Sequence[str]) -> Codes:
    """Fields by examples: the number of each value in the domain, or -1."""
    places = [recoded(_field(examples, name), codes_by_value(domain.values[name])) for name in names]
    return np.array(places, np.int32).reshape(len(names), examples.table.size)


def training_places(domain: Domain, examples: Examples) -> Codes:
    """As `places_in`, for examples that must each be a cell."""
    names = list(domain.values)
    places = places_in(domain, examples, names)
    if places.min(initial=0) < 0:
        row, field = np.argwhere(places.T < 0)[0].tolist()
        name, where = names[field], examples.table.locate(row)
        (value,) = _field(examples, name).take(np.array([row])).decode()
        if value is None:
            raise DataError(f"{render_field(name)} is missing, and a joint model needs every field", where)
        message = f"{render_field(name)} is {render_literal(value)}, which is not in the domain"
        raise DataError(message, where, nearest(str(value), domain.values[name]))
    return places


def count_cells(domain: Domain, places: Codes, weights: Floats | None, fields: Iterable[int]) -> Floats:
    """How many examples each cell of the margin of these fields has."""
    cells, size = np.zeros(places.shape[1], np.int32), 1
    for field in fields:
        cells *= domain.shape[field]
        cells += places[field]
        size *= domain.shape[field]
    if weights is None:
        return np.bincount(cells, None, size).astype(np.float64)
    # Margins that drift apart by rounding have no distribution. Weights rounded at the total add up exactly.
    total = weights.sum(dtype=np.float64)
    rounded = weights + total - total
    return np.add(np.bincount(cells, rounded, size), np.bincount(cells, weights - rounded, size), dtype=float)


def margin_of(domain: Domain, template: Expr, spec: Spec) -> tuple[int, ...]:
    """The numbers of the fields that a template reads, together with the label."""
    read = {*fields_of(template), *fields_of(spec.label)}
    return tuple(field for field, name in enumerate(domain.values) if name in read)


def cell_labels(cells: Examples) -> Column:
    """Sorted, as any model's labels are."""
    if (label := cells.learnt.spec.label) is None:
        return Column(np.zeros(cells.table.size, np.int32), NO_LABEL)
    column = cells.column(label)
    if column.offsets is not None or column.codes.min() < 0:
        raise SpecError(f"{render(label)} must have one value in every cell of the domain", label.span)
    labels = _occurring(column)
    return Column(recoded(column, codes_by_value(labels)), labels)


def feature_values(features: FeatureSet, cells: Examples) -> Sparse:
    """Cells by weights."""
    labels = cell_labels(cells).codes
    return feature_vectors(Dataset(features.matrix(cells), features.layout, labels), labels)


def constraint_values(domain: Domain, learnt: Learnt, training: bool = False) -> Sparse:
    """Cells by constraints."""
    from scipy.sparse import csr_array, vstack

    terms = ([domain.measure(term, learnt, training) for term in x.terms] for x in learnt.spec.constraints)
    rows = [csr_array(np.sum(own, axis=0)[None]) for own in terms]
    return vstack([csr_array((0, domain.size)), *rows], format="csr").T.tocsr()


def mean_squares(values: Sparse, groups: Array) -> Floats:
    """For each feature, the mean square of the non-zero values in its group."""
    owners, size = groups[values.indices], int(groups.max(initial=-1)) + 1
    sums, counts = (np.bincount(owners, x, size) for x in (values.data**2, values.data != 0))
    return np.where(counts, sums / np.maximum(counts, 1), 1.0)[groups]


def constraint_names(spec: Spec) -> list[str]:
    return [" + ".join(map(render, constraint.terms)) for constraint in spec.constraints]


def _occurring(column: Column) -> list[str]:
    counts = np.bincount(column.codes[column.codes >= 0])
    return sorted(column.values[code] for code in np.flatnonzero(counts).tolist())


def _field(examples: Examples, name: str) -> Column:
    column = examples.column(Field(name))
    if column.offsets is not None:
        message = f"{render_field(name)} is a list, and a joint model needs one value for each field"
        raise DataError(message, examples.table.locate(0))
    return column
