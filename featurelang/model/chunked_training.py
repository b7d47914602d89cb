"""Fitting a model to data that is never in memory all at once."""

import re
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from featurelang.model.corpus import Corpus
from featurelang.model.fitted import Fitted, Summary
from featurelang.model.kinds import model_of
from featurelang.model.model import Model
from featurelang.model.recipe import Recipe
from featurelang.plugin import FitsInParts, Resources, Task, read_all
from featurelang.runtime import DataError, FeaturelangError, SpecError, progress

_SIZE = re.compile(r"(\d{1,15}(?:\.\d+)?) ?([KMGT])(?:i?B)?", re.IGNORECASE)


def bytes_in(size: int | str | None) -> int | None:
    """A number of bytes, or text such as 500M or 1.5G."""
    if not isinstance(size, str):
        return size
    if not (found := _SIZE.fullmatch(size.strip())):
        raise FeaturelangError(f"{size!r} is no amount of memory", hint="Write it as 500M or 2G.")
    return int(float(found[1]) * 1024 ** ("KMGT".index(found[2].upper()) + 1))


def fit_in_parts(recipe: Recipe, data: Any, resources: Resources) -> Model:
    recipe = recipe.reading(data)
    plan, estimator, size = recipe.plan(), recipe.estimator, 0
    if not isinstance(estimator, FitsInParts):
        message = f"{recipe.name_of('model')} needs all its examples in memory, so it takes no limit on that"
        raise SpecError(message, plan.spans.get("model"), "An n-gram model does.")
    if data is None:
        raise DataError("this model needs training data")
    known, values = recipe, None

    def chunks() -> Iterator[Task]:
        nonlocal known, values, size
        for table in read_all(recipe.reader, data, recipe.request(labelled=True, training=True)):
            if table.size:
                corpus = Corpus.of(recipe, replace(table, original=None))
                known, values, size = corpus.recipe, values or corpus.known_values, size + table.size
                progress("Reading", size, None, "examples")
                yield corpus.task

    fitted = estimator.fit_in_parts(plan, chunks(), resources)
    summary = Summary(size, fitted.features, details=fitted.details)
    return model_of(
        Fitted(known, known.prediction_plan().learnt, fitted.predictor, summary=summary, known_values=values)
    )
