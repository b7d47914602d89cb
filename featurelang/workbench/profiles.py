"""What one template finds in the training data, without fitting anything."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from featurelang.extract import Block, Candidates, FeatureSet, Learnt
from featurelang.language import Template, render
from featurelang.model.checking import candidates_of
from featurelang.model.corpus import Corpus
from featurelang.model.evaluation.judgement import spelled
from featurelang.runtime import Array, Floats

_VALUES_SHOWN = 5
_LABELS_SHOWN = 3


@dataclass(frozen=True)
class Telling:
    """A value that says much about the label."""

    value: str
    examples: int
    labels: Sequence[tuple[str, int]]
    """The commonest labels of those examples."""
    information: float
    """The log-likelihood gained, in nats, by giving these examples label shares of their own."""


@dataclass(frozen=True)
class Profile:
    template: str
    features: int
    coverage: float
    """The share of the examples where it fires for some label."""
    telling: Sequence[Telling]


def profile(corpus: Corpus, template: Template) -> Profile:
    candidates = _candidates(corpus, template)
    features, name = candidates.features.keep(candidates.template_of == 0), render(template.expression)
    if not len(features):
        return Profile(name, 0, 0.0, [])
    examples, (block,) = candidates.examples, features.blocks
    by_pair, by_value = features.occurrences(examples, candidates.labels.codes, candidates.labels.offsets)
    totals = by_value[block.row_starts[:-1]]
    covered = int(totals.sum())
    if any(
        examples.column(part).offsets is not None for part in block.family.inputs if not part.label_offsets
    ):
        sizes = [np.bincount(x.rows, x.ids >= 0, examples.table.size) for x in features.hits(0, examples)]
        covered = int(np.count_nonzero(sum(sizes)))
    information = _information(block, by_pair, totals, candidates.labels.offsets is not None)
    rows = np.lexsort((-totals, -information))[:_VALUES_SHOWN].tolist()
    telling = [_telling(features, row, by_pair, int(totals[row]), float(information[row])) for row in rows]
    return Profile(name, len(features), min(covered / examples.table.size, 1.0), telling)


def _candidates(corpus: Corpus, template: Template) -> Candidates:
    """Beside the template go one that always fires, and one with history, which decides the default pairs."""
    task, recipe = corpus.task, corpus.recipe
    spec = task.plan.spec
    history = [x for x in spec.templates if min(x.expression.label_offsets, default=0) < 0]
    bias = [Template(x, template.span) for x in spec.expressions("bias") if spec.label is not None]
    learnt = Learnt(replace(spec, templates=(template, *history[:1], *bias)), recipe.registry.functions)
    learnt.share(task.plan.learnt)
    task = replace(task, plan=replace(task.plan, learnt=learnt), examples=task.examples.under(learnt))
    return candidates_of(recipe.estimator, task)


def _information(block: Block, by_pair: Array, totals: Array, label_lists: bool) -> Floats:
    """Half of each value's G statistic, against the label shares of all the template's examples."""
    rows = np.repeat(np.arange(len(totals)), block.row_sizes)
    expected = totals[rows] * (np.bincount(block.outcomes, by_pair) / max(totals.sum(), 1))[block.outcomes]
    if label_lists:  # Each label is a yes or no of its own.
        return np.bincount(
            rows, _surprise(by_pair, expected) + _surprise(totals[rows] - by_pair, totals[rows] - expected)
        ).astype(np.float64)
    rest, expected_rest = (totals - np.bincount(rows, counts) for counts in (by_pair, expected))
    return np.asarray(np.bincount(rows, _surprise(by_pair, expected)) + _surprise(rest, expected_rest))


def _surprise(counts: Array, expected: Array) -> Array:
    return np.asarray(counts * np.log(np.maximum(counts, 1e-9) / np.maximum(expected, 1e-9)))


def _telling(features: FeatureSet, row: int, by_pair: Array, total: int, information: float) -> Telling:
    block = features.blocks[0]
    weights = np.arange(*block.row_starts[row : row + 2])
    name = features.names(weights[:1], with_label=False)[0]
    weights = weights[np.argsort(-by_pair[weights], kind="stable")[:_LABELS_SHOWN]]
    weights = weights[by_pair[weights] > 0]
    outcomes = [
        [render(part) if value is True else spelled(value, part) for value in column.decode()]
        for part, column in block.side.outcomes.columns(block.outcomes[weights]).items()
    ]
    labels = map(" & ".join, zip(*outcomes, strict=True))
    return Telling(name, total, list(zip(labels, map(int, by_pair[weights]), strict=False)), information)
