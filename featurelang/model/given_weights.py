"""Weights that a user gives by the names of their features, for training to start from."""

import re
from collections.abc import Mapping
from numbers import Real
from pathlib import Path

import numpy as np

from featurelang.language import render
from featurelang.model.corpus import Corpus
from featurelang.plugin import Featured, LinearModel, Registry, Request, read_all
from featurelang.runtime import DataError, FeaturelangError, nearest

_LARGEST = 1e30
_MOST_SUGGESTED = 5000
_PART = re.compile(r'(?:"(?:[^"\\]|\\.)*"|`[^`]*`|[^"`&])+')


def with_weights(corpus: Corpus, given: Mapping[str, float]) -> LinearModel:
    """A model of the spec's features in this corpus. Those that are not named have the weight 0."""
    estimator, spec = corpus.recipe.estimator, corpus.task.plan.spec
    if not isinstance(estimator, Featured) or "domain" in estimator.settings:
        message = f"{corpus.recipe.name_of('model')} cannot start from weights by name"
        raise FeaturelangError(message, hint="maxent, crf and multilabel can.")
    features = estimator.candidates(corpus.task).features
    names = features.names(np.arange(len(features)))
    places = {_parts(name): place for place, name in enumerate(names)}
    weights = np.zeros(len(names), np.float32)
    named: dict[int, str] = {}
    for name, weight in given.items():
        if not isinstance(name, str) or not isinstance(weight, Real) or not abs(float(weight)) < _LARGEST:
            raise DataError(f"start needs a feature's name and a finite number, not {name!r} and {weight!r}")
        # Only a name that is spelt in the user's own way needs parsing.
        for spelt in [name] if _parts(name) in places else map(render, spec.expressions(name)):
            if (place := places.get(_parts(spelt))) is None:
                hint = nearest(spelt, names[:_MOST_SUGGESTED])
                raise DataError(f"the spec and the data give no feature {name}", hint=hint)
            if given[earlier := named.setdefault(place, name)] != weight:
                raise DataError(f"{earlier} and {name} give one feature two weights")
            weights[place] = weight
    return LinearModel(features, weights)


def _parts(name: str) -> tuple[str, ...]:
    """The same for any order of a conjunction."""
    return tuple(sorted(part.strip() for part in _PART.findall(name)))


def read_weights(path: Path, registry: Registry) -> dict[str, float]:
    """A table of features and weights, as `export` writes it."""
    weights: dict[str, float] = {}
    request = Request(("feature", "weight"), numbers=frozenset(["weight"]))
    for table in read_all(registry.build_text("data", "csv"), path, request):
        if not {"feature", "weight"} <= table.columns.keys():
            raise DataError("a table of weights has the columns feature and weight", str(path))
        columns = table.columns["feature"].decode(), table.columns["weight"].decode()
        for row, (name, weight) in enumerate(zip(*columns, strict=True)):
            try:
                number = float(str(weight))
            except ValueError:
                fault = "is missing" if weight is None else f"{weight} is not a number"
                raise DataError(f"the weight {fault}", table.locate(row)) from None
            if str(name) in weights and weights[str(name)] != number:
                raise DataError(f"an earlier row gives {name} another weight", table.locate(row))
            weights[str(name)] = number
    return weights
