"""Finding the features that a list of templates has in the training data."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import accumulate, chain, pairwise
from typing import Any, Protocol

import numpy as np

from featurelang.extract.discover.census import Census, merge_censuses
from featurelang.extract.discover.choosing import Choice, Chooser, Pairs, TooManyWeightsError, most_weights
from featurelang.extract.evaluate.examples import Examples
from featurelang.extract.evaluate.shards import summed
from featurelang.extract.families import Group, group_templates, has_values
from featurelang.extract.match.factors import line_up, with_labels
from featurelang.extract.match.features import FeatureSet
from featurelang.extract.match.label_side import Axis, LabelSide, Truth, with_bags_as_inputs
from featurelang.language.expressions import Expr
from featurelang.runtime import Bools, Codes, Floats, Offsets, parallel_map, progress
from featurelang.sparse import FeatureMatrix, Hits, assemble, index_rows
from featurelang.table import Column, concatenate_columns

_MANY_KEYS, _MANY_AMOUNTS = 8000, 50_000


@dataclass(frozen=True, eq=False)
class Candidates:
    """Features, and where they fire in the training examples."""

    examples: Examples
    labels: Column
    templates: Sequence[Expr]
    features: FeatureSet
    matrix: FeatureMatrix
    scales: Floats
    """For each weight, the mean square of its template's non-zero values."""
    template_of: Codes
    """For each weight, the first template that asks for it."""
    template_sizes: Offsets
    """How many weights each template asked for."""
    pairs: Pairs
    gains: Floats | None = None
    """If a selector induced the features, how far each lowered the loss. The model keeps these."""
    details: Mapping[str, Any] = field(default_factory=dict)
    """JSON values that a selector adds to the summary of training."""

    def asked_by(self, templates: Sequence[Expr]) -> Bools:
        """For each weight, whether one of these templates has it, whichever asked for it first."""
        own = discover_features(self.examples, templates, self.labels, self.pairs).features
        return self.features.positions_in(own) >= 0

    def occurrences(self) -> tuple[Offsets, ...]:
        """For each weight, in how many examples its feature fires: with its own label, and with any."""
        shards = self.examples.shards
        count = partial(_occurrences, self.features)
        return count(self) if shards is None else shards.reduce(count, summed)

    def keep(self, kept: Bools) -> "Candidates":
        features = self.features.keep(kept)
        matrix = features.matrix(self.examples)
        return replace(
            self,
            features=features,
            matrix=matrix,
            scales=self.scales[kept],
            template_of=self.template_of[kept],
            gains=None if self.gains is None else self.gains[kept],
        )


@dataclass(frozen=True, eq=False)
class _Found:
    choice: Choice
    hits: list[Hits]
    scales: Floats | None


@dataclass(frozen=True, eq=False)
class _Job:
    group: Group
    side: LabelSide
    truth: Truth
    variants: list[list[Expr]]
    """The input factors as they read under each of the side's variants."""
    is_large: bool
    """Whether it is worth a thread. Small jobs are mostly Python, and only fight for the GIL."""
    census: Census | None = None
    """That of all the shards, where the examples are on a cluster."""


def discover_features(
    examples: Examples, templates: Sequence[Expr], labels: Column, pairs: Pairs
) -> Candidates:
    """The features of `templates`. A missing label is one that is not known."""
    groups = group_templates(templates, examples.learnt.spec.label)

    def find(job: _Job) -> _Found:
        key = (job.group.family, tuple(job.group.templates), labels, pairs)
        return examples.remember(key, lambda: _find(examples, job, pairs))

    jobs, shards = _jobs(examples, groups, labels), examples.shards
    if jobs and shards:
        censuses = shards.reduce(partial(_censuses, groups), merge_censuses)
        jobs = [replace(job, census=census) for job, census in zip(jobs, censuses, strict=True)]
    found = parallel_map(find, jobs) if any(job.is_large for job in jobs) or shards else list(map(find, jobs))
    features = FeatureSet(labels.values, [one.choice.block for one in found])
    if len(features) > most_weights():
        message = (
            f"the spec has {len(features):,} weights, and this machine's memory holds {most_weights():,}"
        )
        raise TooManyWeightsError(message, hint="Use templates with fewer values.")
    scales, template_of = np.ones(len(features)), np.empty(len(features), np.int32)
    sizes = np.zeros(len(templates), np.int64)
    for group, one, first, end in zip(
        groups, found, features.first_weights, features.first_weights[1:], strict=False
    ):
        owners = np.array([numbers[0] for numbers in group.templates.values()], np.int32)
        template_of[first:end] = owners if one.choice.patterns is None else owners[one.choice.patterns]
        if one.scales is not None:
            scales[first:end] = one.scales if one.choice.patterns is None else one.scales[one.choice.patterns]
        for numbers, size in zip(group.templates.values(), one.choice.sizes.tolist(), strict=True):
            sizes[numbers] = size
    matrix = _matrix(found, features, examples.table.size)
    return Candidates(examples, labels, templates, features, matrix, scales, template_of, sizes, pairs)


def _jobs(examples: Examples, groups: Sequence[Group], labels: Column) -> list[_Job]:
    """Evaluates every factor now, so that plugins' functions run, and learn, on this thread alone."""
    sides: dict[tuple[object, ...], tuple[LabelSide, Truth]] = {}
    jobs = []
    for done, group in enumerate(groups):
        progress("Extracting", done, len(groups))
        for part in group.family.outputs:
            examples.evaluate(part)
        family = with_bags_as_inputs(group.family, labels.values, examples.learnt)
        if family.side_key not in sides:
            side = LabelSide(family, labels.values, examples.learnt)
            sides[family.side_key] = side, side.truth(labels.codes, examples.starts, labels.offsets)
        side, truth = sides[family.side_key]
        variants = [[with_labels(part, known) for part in family.inputs] for known in side.variants]
        size = max((len(examples.column(part).codes) for part in chain.from_iterable(variants)), default=0)
        is_large = size >= (_MANY_KEYS if any(map(has_values, family.inputs)) else _MANY_AMOUNTS)
        jobs.append(_Job(Group(family, group.form, group.templates), side, truth, variants, is_large))
    return jobs


def find_keys(
    examples: Examples, parts: tuple[Expr, ...], variants: list[list[Expr]]
) -> tuple[Axis, list[Hits]]:
    """The distinct values that some factors take together, and where, for each variant of them."""
    lined = [line_up(variant, examples) for variant in variants]
    pooled = lined[0]
    if len(lined) > 1:
        flat = [[Column(column.codes, column.values) for column in one.columns] for one in lined]
        columns = [concatenate_columns(list(same)) for same in zip(*flat, strict=True)]
        pooled = replace(pooled, columns=columns, size=sum(one.size for one in lined))
    if len(lined) == len(parts) == 1 and not has_values(parts[0]):
        # A lone test or amount has the code of True or none, so there is nothing to tell apart.
        codes = pooled.columns[0].codes
        ids, keys = codes >> 1, np.ones((int(codes.max(initial=0)), 1), np.int32)
    else:
        ids, keys = index_rows(pooled.codes)
    runs = [ids[first:end] for first, end in pairwise(accumulate((one.size for one in lined), initial=0))]
    hits = [
        Hits(run, one.offsets, one.amounts).once_each(len(keys)) for run, one in zip(runs, lined, strict=True)
    ]
    return Axis(parts, tuple(column.values for column in pooled.columns), keys), hits


class _Labelled(Protocol):
    @property
    def examples(self) -> Examples: ...

    @property
    def labels(self) -> Column: ...


def _censuses(groups: Sequence[Group], shard: _Labelled) -> list[Census]:
    def census(job: _Job) -> Census:
        inputs, hits = find_keys(shard.examples, job.group.family.inputs, job.variants)
        return Census.of(inputs, hits, job.side, job.truth).detached(len(hits) > 1)

    return parallel_map(census, _jobs(shard.examples, groups, shard.labels))


def _occurrences(features: FeatureSet, shard: _Labelled) -> tuple[Offsets, ...]:
    return features.occurrences(shard.examples, shard.labels.codes, shard.labels.offsets)


def _find(examples: Examples, job: _Job, pairs: Pairs) -> _Found:
    inputs, hits = find_keys(examples, job.group.family.inputs, job.variants)
    census = job.census or Census.of(inputs, hits, job.side, job.truth)
    choice = Chooser(job.group, job.side, census.inputs, census.observe, pairs).choose()
    scales = None if census.squares is None else _mean_squares(choice, census.squares)
    block, numbers = choice.block.without_idle_keys()
    if block is not choice.block:
        renumbered = np.append(numbers, np.int32(-1))
        hits = [Hits(renumbered[own.ids], own.offsets, own.amounts) for own in hits]
    return _Found(replace(choice, block=block), hits, scales)


def _mean_squares(choice: Choice, squares: Floats) -> Floats:
    """For each choice of literals, the mean square of the values of the keys that it weights."""
    block = choice.block
    keys = np.arange(len(block.inputs))
    patterns = np.zeros_like(keys)
    if choice.patterns is not None:
        _, distinct = index_rows(np.array([choice.patterns, np.repeat(block.row_keys, block.row_sizes)]))
        patterns, keys = distinct.T
    totals, sizes = (np.bincount(patterns, x[keys], len(choice.sizes)) for x in squares)
    return np.where(totals > 0, totals / np.maximum(sizes, 1), 1.0)


def _matrix(found: list[_Found], features: FeatureSet, size: int) -> FeatureMatrix:
    """Empties `found` as it goes, to free each block's hits."""
    plain: list[tuple[Hits, int]] = []
    others: list[tuple[Hits, int]] = []
    for first in reversed(features.first_attributes[:-1].tolist()):
        one = found.pop()
        for variant, hits in enumerate(one.hits):
            placed = (hits, first + variant * len(one.choice.block.inputs))
            (plain if hits.offsets is None and hits.amounts is None else others).append(placed)
    grid = np.empty((len(plain), size), np.int32)
    for row in grid:
        hits, first = plain.pop()
        row[:] = np.where(hits.ids < 0, hits.ids, hits.ids + first)
    return assemble(grid, others[::-1])
