"""A spec against variants of it."""

from collections.abc import Iterable, Sequence
from contextlib import nullcontext
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from featurelang.cluster import ClusterLike
from featurelang.comparison.corpora import Corpora
from featurelang.comparison.division import Division
from featurelang.comparison.jobs import Job, Mapper, run_job
from featurelang.comparison.metrics import check_metric
from featurelang.comparison.repeats import input_fields
from featurelang.comparison.results import Comparison, Outcome
from featurelang.comparison.spreading import cluster_mapper
from featurelang.comparison.summary import summarise
from featurelang.comparison.thresholds import threshold_path
from featurelang.comparison.variants import ablations, attempt, number_fields, penalty_path
from featurelang.model.corpus import read_labelled
from featurelang.model.recipe import Recipe, SpecLike
from featurelang.model.training import takes_threshold
from featurelang.runtime import FeaturelangError, each_message_once, using_threads


def compare(
    spec: SpecLike | Recipe,
    data: Any,
    *,
    dev: Any = None,
    folds: int | None = None,
    group: str | None = None,
    tries: Iterable[str] = (),
    ablate: bool = False,
    search_penalty: bool = False,
    search_threshold: bool = False,
    score: str | None = None,
    settings: Iterable[str] = (),
    seed: int = 0,
    threads: int | None = None,
    cluster: ClusterLike = None,
    map_jobs: Mapper = map,
) -> Comparison:
    """Scores a spec and its variants on `dev`, or by cross-validation over `folds` folds.

    Examples with one value of the field `group` share a fold. Without it, copies of an example do.
    Each of `tries` is one variant: statements that amend the spec. `ablate` adds the spec without each line
    of templates, and `search_penalty` its penalty at other strengths. `search_threshold` adds a tagger's span
    threshold at other values, with no further fit. `seed` fixes folds and intervals.
    `score` names what to judge by, such as `macro_f1` or `log_loss`, in place of the model's usual score.
    `cluster`, a `distributed.Client` or a scheduler's address, fits the folds and variants.
    """
    if (dev is None) == (folds is None):
        raise FeaturelangError("a comparison needs either development data or a number of folds")
    if folds is not None and folds < 2:
        raise FeaturelangError("cross-validation needs at least 2 folds")
    if group is not None and folds is None:
        raise FeaturelangError("a group field divides the data into folds, so it needs a number of them")
    check_metric(score)
    recipe = Recipe.of(spec, settings).reading(data)
    recipe.plan()
    variants = [attempt(recipe, statements) for statements in ([tries] if isinstance(tries, str) else tries)]
    variants += ablations(recipe) if ablate else []
    variants += penalty_path(recipe) if search_penalty else []
    variants += threshold_path(recipe) if search_threshold else []
    mapper = nullcontext(map_jobs) if cluster is None else cluster_mapper(cluster, recipe, variants)
    with using_threads(threads), each_message_once(), mapper as map_jobs:
        read = partial(read_labelled, recipe, every_field=True, numbers=number_fields(recipe, variants))
        table = read(data, training=True)
        whole, units = Corpora(table).units(recipe, variants)
        if search_threshold and not takes_threshold(whole):
            raise FeaturelangError("only a tagger whose labels mark spans among O has a threshold to search")
        if folds is None:
            division = Division.by_dev(whole, units, read(dev, training=False))
        else:
            documents = [recipe.document, *(variant.document for variant in variants)]
            recipes = [replace(recipe, document=document).knowing(table) for document in documents]
            inputs = {name for one in recipes for name in input_fields(one)}
            division = Division.by_folds(whole, units, folds, inputs, group, seed)
        held_out: Sequence[Any] = division.folds if division.dev is None else [division.dev]
        shared = (recipe.document, recipe.folder, recipe.implied_reader, recipe.registry, variants, units)
        scoring = whole.task.labels.values, whole.scheme, score
        jobs = [
            Job(*shared, part, *scoring, f"fold {number}" if folds else None)
            for number, part in enumerate(held_out, 1)
        ]
        by_spec = list(zip(*map_jobs(run_job, jobs), strict=True))
    groups = division.groups
    in_order = None if groups is None else np.concatenate([groups[part] for part in division.folds])
    base, *others = (Outcome.pooled(outcomes, in_order) for outcomes in by_spec)
    return summarise(base, variants, others, folds, seed)
