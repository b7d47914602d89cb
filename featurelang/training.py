"""From a spec and data to a model, in this process or on a cluster."""

import os
from collections.abc import Iterable, Mapping
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from featurelang.model import Corpus, Model, Recipe, fit, load
from featurelang.model.chunked_training import bytes_in, fit_in_parts
from featurelang.model.compiling import expect
from featurelang.model.formats import reader_named_by
from featurelang.model.given_weights import read_weights
from featurelang.model.recipe import SpecLike
from featurelang.model.training import refuse_start
from featurelang.plugin import FitsInParts, Resources
from featurelang.runtime import using_threads

if TYPE_CHECKING:
    from featurelang.cluster import ClusterLike


def train(
    spec: SpecLike | Recipe,
    data: Any = None,
    *,
    settings: Iterable[str] = (),
    start: Model | Mapping[str, float] | os.PathLike[str] | None = None,
    threads: int | None = None,
    cluster: "ClusterLike" = None,
    memory: int | str | None = None,
) -> Model:
    """Fits a model. As a spec or as data, a str is always text and a Path is always a file.

    Data may also be several Paths, records, lists of sequences, or a pandas, Polars or Arrow table.
    `settings` are statements that amend the spec. `start` has the first weights: it is a model, a dict
    from feature to weight, or a file of either.
    `cluster` is a `distributed.Client` or a scheduler's address. Its workers read the data's files.
    `memory`, in bytes or such as "500M", makes an n-gram model be built in parts. So does a cluster.
    """
    recipe = Recipe.of(spec, settings)
    if isinstance(start, str | os.PathLike):
        is_table = reader_named_by(Path(start), recipe.registry) == "csv"
        start = (read_weights if is_table else load)(Path(start), recipe.registry)
    with using_threads(threads):
        if memory is not None or (cluster is not None and isinstance(recipe.estimator, FitsInParts)):
            refuse_start(recipe, start)
            return _train_in_parts(recipe, data, bytes_in(memory), cluster)
        if cluster is None:
            expect(recipe, "train")
            return fit(Corpus.read(recipe, data), start)
        from featurelang.cluster import sharded_corpus

        with sharded_corpus(recipe, data, cluster) as corpus:
            return fit(corpus, start)


def _train_in_parts(recipe: Recipe, data: Any, memory: int | None, cluster: "ClusterLike") -> Model:
    if cluster is None:
        return fit_in_parts(recipe, data, Resources(memory))
    from featurelang.cluster import SentRecipe, connected, in_turn

    with connected(cluster) as reached:
        run = partial(in_turn, reached, SentRecipe.of(recipe).recipe)
        return fit_in_parts(recipe, data, Resources(memory, len(reached.workers()), run))
