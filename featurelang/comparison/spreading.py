"""Running a comparison's folds and variants on a cluster."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from itertools import cycle, islice, pairwise

from featurelang.cluster import Cluster, ClusterLike, ClusterShards, Place, SentRecipe, connected
from featurelang.comparison.jobs import Job, Mapper
from featurelang.comparison.results import Outcome
from featurelang.comparison.variants import Variant
from featurelang.extract import joined
from featurelang.model.recipe import Recipe

_Runner = Callable[[Job], list[Outcome]]


@contextmanager
def cluster_mapper(cluster: ClusterLike, recipe: Recipe, variants: Sequence[Variant]) -> Iterator[Mapper]:
    with connected(cluster) as reached:
        yield partial(_map, reached, SentRecipe.of(recipe, [variant.statement for variant in variants]))


def _map(cluster: Cluster, sent: SentRecipe, run: _Runner, jobs: list[Job]) -> list[list[Outcome]]:
    """Where workers outnumber folds, a fold's variants are shared out, and each share fits the spec too."""
    workers = cluster.workers()
    shares = _shares(jobs[0].variants, -(-len(workers) // len(jobs)))
    pieces = [(fold, share) for fold in range(len(jobs)) for share in shares]
    each = -(-len(pieces) // len(workers))
    homes = islice(cycle(workers), len(pieces))
    places = [Place(address, max(workers[address] // each, 1)) for address in homes]
    found = ClusterShards.of(cluster, places, pieces).reduce(partial(_run, sent, run, jobs), joined)
    outcomes: list[list[Outcome]] = [[] for _ in jobs]
    for (fold, _), own in zip(pieces, found, strict=True):
        outcomes[fold] += own[1:] if outcomes[fold] else own
    return outcomes


def _shares(variants: Sequence[Variant], most: int) -> list[slice]:
    """A variant that starts from the one before it stays with it."""
    firsts = [number for number, variant in enumerate(variants) if not variant.follows] or [0]
    cuts = sorted({firsts[share * len(firsts) // most] for share in range(most)})
    return [slice(*bounds) for bounds in pairwise([*cuts, len(variants)])]


def _run(sent: SentRecipe, run: _Runner, jobs: list[Job], piece: tuple[int, slice]) -> list[list[Outcome]]:
    job, recipe = jobs[piece[0]], sent.recipe()
    return [
        run(replace(job, folder=recipe.folder, registry=recipe.registry, variants=job.variants[piece[1]]))
    ]
