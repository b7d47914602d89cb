"""A corpus whose files the workers read and keep."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from stat import S_ISREG
from typing import Any

import numpy as np

from featurelang.cluster.connection import Cluster, ClusterLike, connected
from featurelang.cluster.futures import ClusterShards, Place
from featurelang.cluster.shipping import SentRecipe
from featurelang.extract import Shards, joined
from featurelang.model.corpus import Corpus, read_labelled, unlabelled_task
from featurelang.model.recipe import Recipe
from featurelang.plugin import ShardedObjective, Task
from featurelang.plugin.contracts.capabilities import is_shardable
from featurelang.runtime import DataError, SpecError, notice, progress
from featurelang.table import Source, Table, missing_column

_SAME_PATH = "Every worker must find the same files under the same paths."


@contextmanager
def sharded_corpus(recipe: Recipe, data: Any, cluster: ClusterLike) -> Iterator[Corpus]:
    """A corpus that has no rows here. It can be fitted until the block ends."""
    sources = _files(data)
    recipe = recipe.reading(sources)
    _require_shardable(recipe)
    with connected(cluster) as reached:
        sent = SentRecipe.of(recipe)
        progress("Reading", 0, len(sources), "files")
        tables = _dealt(reached, sources).map(partial(_read, sent))
        outline = tables.reduce(_outline, Table.concatenate)
        yield Corpus.of(recipe, outline, shards=tables.map(partial(_task, sent, outline)))


def _files(data: Any) -> list[Source]:
    sources = []
    for item in data if isinstance(data, list | tuple) and data else [data]:
        source = Source.of_path(item) if isinstance(item, os.PathLike) else item
        if not isinstance(source, Source) or source.path is None:
            hint = "Name files that the workers can read, in Python as a list of Paths."
            raise DataError("a cluster trains only from files", hint=hint)
        sources.append(replace(source, path=source.path.absolute()))
    return sources


def _require_shardable(recipe: Recipe) -> None:
    plan = recipe.plan()
    for key, part in (("model", recipe.estimator), ("select", plan.selector)):
        if part is not None and not is_shardable(part):
            able = [x.name for x in recipe.registry.entries(key) if is_shardable(x.factory)]
            message = (
                f"{recipe.name_of(key)} needs all the examples in one process, so it cannot use a cluster"
            )
            raise SpecError(message, plan.spans.get(key), f"These can: {', '.join(able)}.")
    if plan.optimizer is not None and (lacking := plan.optimizer.requires - ShardedObjective.offers):
        needs = " and ".join(sorted(lacking))
        message = f"{recipe.name_of('optimizer')} needs {needs}, which a cluster cannot give"
        raise SpecError(message, plan.spans.get("optimizer"), "Write optimizer: lbfgs.")


def _dealt(cluster: Cluster, sources: Sequence[Source]) -> Shards:
    """A run of files for each worker, sized by its threads. Runs keep the order that fixes a set's folds."""
    places = [Place(*worker) for worker in cluster.workers().items()]
    sizes = ClusterShards.of(cluster, [replace(places[0])], [sources]).reduce(_sizes, joined)
    loads, shares = np.array(sizes) + 1.0, np.cumsum([place.threads for place in places])
    middles = (np.cumsum(loads) - loads / 2) / loads.sum()
    owners = (
        np.searchsorted(shares / shares[-1], middles) if len(sources) > len(places) else range(len(sources))
    )
    runs: dict[int, list[tuple[Source, int]]] = {}
    for owner, source, size in zip(owners, sources, sizes, strict=True):
        runs.setdefault(owner, []).append((source, size))
    if len(runs) < len(places):
        notice(
            f"Only {len(runs)} of {len(places)} workers have data. Split it into more files to use them all."
        )
    return ClusterShards.of(cluster, [places[owner] for owner in runs], list(runs.values()))


def _sizes(sources: Sequence[Source]) -> list[int]:
    sizes = []
    for source in sources:
        try:
            status = os.stat(source.path or source.name)
        except OSError as error:
            raise DataError(f"cannot read the file: {error.strerror}", source.name, _SAME_PATH) from None
        sizes.append(status.st_size if S_ISREG(status.st_mode) else 0)
    return sizes


def _read(sent: SentRecipe, files: Sequence[tuple[Source, int]]) -> Table:
    for source, size in files:
        if _sizes([source]) != [size]:
            raise DataError("the file is not the size it was when training began", source.name, _SAME_PATH)
    return read_labelled(sent.recipe(), [source for source, _ in files], training=True)


def _outline(table: Table) -> Table:
    """Its fields, without any rows or values."""
    starts = None if table.starts is None else np.zeros(1, np.int64)
    columns = {name: missing_column(0) for name in table.columns}
    return Table(
        columns, 0, starts, fields=table.fields, decimal_marks=table.decimal_marks, tag_names=table.tag_names
    )


def _task(sent: SentRecipe, outline: Table, table: Table) -> Task:
    """A shard also gets the fields, and the sequences, that only other shards have."""
    if table.columns.keys() != outline.columns.keys() or (table.starts is None) != (outline.starts is None):
        table = Table.concatenate([table, outline])
    return unlabelled_task(sent.recipe().knowing(outline).prediction_plan(), table)
