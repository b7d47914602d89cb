"""From a spec and data to a model, in this process or on a cluster."""

import os
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

from featurelang.model import Corpus, Model, Recipe, fit, load
from featurelang.model.compiling import expect
from featurelang.model.recipe import SpecLike
from featurelang.runtime import using_threads

if TYPE_CHECKING:
    from featurelang.cluster import ClusterLike


def train(
    spec: SpecLike | Recipe,
    data: Any = None,
    *,
    settings: Iterable[str] = (),
    start: Model | os.PathLike[str] | None = None,
    threads: int | None = None,
    cluster: "ClusterLike" = None,
) -> Model:
    """Fits a model. As a spec or as data, a str is always text and a Path is always a file.

    Data may also be several Paths, records, lists of sequences, or a pandas, Polars or Arrow table.
    `settings` are statements that amend the spec. `start` is a model to take the first weights from.
    `cluster` is a `distributed.Client` or a scheduler's address. Its workers read the data's files.
    """
    recipe = Recipe.of(spec, settings)
    first = start if start is None or isinstance(start, Model) else load(start, recipe.registry)
    with using_threads(threads):
        if cluster is None:
            expect(recipe, "train")
            return fit(Corpus.read(recipe, data), first)
        from featurelang.cluster import sharded_corpus

        with sharded_corpus(recipe, data, cluster) as corpus:
            return fit(corpus, first)
