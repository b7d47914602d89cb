"""A spec against variants of it."""

from collections.abc import Iterable, Sequence
from contextlib import nullcontext
from dataclasses import replace
from typing import Any

import numpy as np

from featurelang.cluster import ClusterLike
from featurelang.comparison.corpora import Corpora
from featurelang.comparison.jobs import Job, Mapper, run_job
from featurelang.comparison.metrics import check_metric
from featurelang.comparison.repeats import input_fields
from featurelang.comparison.results import Comparison, Contender, Outcome
from featurelang.comparison.splits import Units
from featurelang.comparison.spreading import cluster_mapper
from featurelang.comparison.thresholds import threshold_path
from featurelang.comparison.variants import Variant, ablations, attempt, penalty_path
from featurelang.model.corpus import read_labelled
from featurelang.model.recipe import Recipe, SpecLike
from featurelang.model.training import takes_threshold
from featurelang.runtime import FeaturelangError, each_message_once, using_threads, warn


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
        table = read_labelled(recipe, data, training=True, every_field=True)
        whole, units = Corpora(table).units(recipe, variants)
        if search_threshold and not takes_threshold(whole):
            raise FeaturelangError("only a tagger whose labels mark spans among O has a threshold to search")
        held_out: list[Any]
        if folds is None:
            scored = read_labelled(recipe, dev, training=False, every_field=True)
            held_out = [Units.of(scored, units.sequences)]
        else:
            if group is None:
                documents = [recipe.document, *(variant.document for variant in variants)]
                recipes = [replace(recipe, document=document).knowing(table) for document in documents]
                groups = units.copies({name for one in recipes for name in input_fields(one)}, folds)
            else:
                groups = units.grouped_by(group, folds)
            dealt = units.folds(folds, whole, seed, groups)
            held_out = [dealt == fold for fold in range(folds)]
        shared = (recipe.document, recipe.folder, recipe.implied_reader, recipe.registry, variants, units)
        scoring = whole.task.labels.values, whole.scheme, score
        jobs = [
            Job(*shared, part, *scoring, f"fold {number}" if folds else None)
            for number, part in enumerate(held_out, 1)
        ]
        base, *others = map(Outcome.pooled, zip(*map_jobs(run_job, jobs), strict=True))
    if folds is not None:
        in_order = np.concatenate([groups[part] for part in held_out])
        base, *others = (outcome.by_group(in_order) for outcome in (base, *others))
    return summarise(base, variants, others, folds, seed)


def summarise(
    base: Outcome, variants: Sequence[Variant], outcomes: Sequence[Outcome], folds: int | None, seed: int
) -> Comparison:
    def contender(kind: Any, statement: str, outcome: Outcome) -> Contender:
        score, log_loss = outcome.figures.tolist()
        features, cost = round(outcome.features), outcome.call_seconds
        return Contender(kind, statement, score, log_loss, features, outcome.seconds, call_seconds=cost)

    contenders = []
    for variant, outcome in zip(variants, outcomes, strict=True):
        own = replace(contender(variant.kind, variant.statement, outcome), quick=outcome.quick)
        if _is_comparable(own.name, outcome, base):
            change, log_loss_change = outcome.changes_from(base, seed)
            own = replace(own, change=change, log_loss_change=log_loss_change)
        contenders.append(own)
    path = [place for place, variant in enumerate(variants) if variant.kind == "penalty"]
    # The path was walked outwards, and is listed from the strongest penalty to the weakest.
    if turns := [place for place in path if not variants[place].follows]:
        contenders[turns[0] : turns[1]] = reversed(contenders[turns[0] : turns[1]])
    return Comparison(
        base.metric, base.examples, folds, contender("spec", "", base), contenders, base.repeated
    )


def _is_comparable(name: str, outcome: Outcome, base: Outcome) -> bool:
    """Warns if not. Fewer fields or words lower a perplexity without making the model better."""
    if outcome.metric != base.metric:
        message = f"{name} is scored by {outcome.metric}, and the spec by {base.metric}"
        raise FeaturelangError(message, hint="Train and score each on its own.")
    if outcome.is_generative != base.is_generative:
        raise FeaturelangError(f"{name} and the spec give probabilities to different things")
    if not outcome.is_generative:
        return True
    if odd := sorted(outcome.fields ^ base.fields):
        message = f"only one of the spec and the variant ({name}) has {', '.join(odd)} in its domain"
        warn(message, hint="Their perplexities do not compare. List every field under domain:.")
    elif outcome.unknown != base.unknown:
        message = f"{name} has {outcome.unknown:,} unknown words, the spec {base.unknown:,}"
        warn(message, hint="Perplexities over different vocabularies do not measure the same thing.")
    return not odd and outcome.unknown == base.unknown
