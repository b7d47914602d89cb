"""Compiled extraction equals a naive reading. FEATURELANG_CASES=5000 tries more random specs."""

import os
import random
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from itertools import product
from unittest import mock

import numpy as np
import pytest

from featurelang.extract import (
    Examples,
    Learnt,
    TrainingExamples,
    discover_features,
    features_state,
    restore_features,
)
from featurelang.extract.evaluate import memo
from featurelang.extract.match.features import FeatureSet
from featurelang.language import check, parse
from featurelang.model.file.container import read_state, write_state
from featurelang.plugin import default_registry
from featurelang.runtime import SourceText, cached_property
from featurelang.table import Column, table_from_python
from naive_language import Edge, Reading, Template
from random_specs import LABELS, WORDS, Writer, random_sequences, write_files

CASES = int(os.environ.get("FEATURELANG_CASES", "150"))
FIELDS = ("w", "p", "x", "t", "tags", "y")


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("spec")
    write_files(folder)
    return folder


class Case:
    """A feature is known by its values: an array over the examples, the label and each earlier label."""

    def __init__(self, seed, folder):
        self.rng = rng = random.Random(seed)
        self.folder = folder
        self.depth = rng.choice([0, 0, 0, 1, 1, 1, 2, 2, 3])
        self.labels = rng.sample(LABELS, 2 if self.depth > 1 else 3)
        self.pairs = rng.choice(["all", "seen"])
        writer = Writer(rng, self.labels, self.depth)
        statements = writer.statements()
        self.text = "\n".join(["label: y", *writer.definitions, *(text for text, _ in statements)])
        nodes = [node for _, own in statements for node in own]
        self.templates = list(map(Template, nodes))
        sequential = any(
            x.offset or x.op in ("position", "window", "phrases") for node in nodes for x in node.walk()
        )
        data = random_sequences(rng, self.labels, 7, WORDS[:-2]), random_sequences(rng, self.labels, 3, WORDS)
        self.data = data
        self.seen = Reading(data[0], sequential)
        self.fresh = Reading(data[1], sequential, self.seen)
        self.tables = [table_from_python(own, None, FIELDS, "y", sequences=True) for own in data]
        self.symbols = [
            [*self.labels, *(Edge(-n) for n in range(1, back + 1))] for back in range(self.depth + 1)
        ]
        self.shape = (len(self.seen) + len(self.fresh), *map(len, self.symbols))
        self.true = [
            tuple(map(list.index, self.symbols, self.seen.true_labels(row))) for row in range(len(self.seen))
        ]

    def learnt(self, states=None):
        registry = default_registry()
        document = parse(SourceText("<spec>", self.text))
        spec = check(
            document, registry.signatures, folder=self.folder, fields=FIELDS, label_values=self.labels
        )
        return Learnt(spec, registry.functions, states)

    @cached_property
    def examples(self):
        return TrainingExamples(self.tables[0], self.learnt())

    @cached_property
    def candidates(self):
        return self.discover_features(
            [template.expression for template in self.examples.learnt.spec.templates]
        )

    def discover_features(self, templates, labels=None):
        labels = labels or self.labels
        codes = np.array([labels.index(self.labels[own[0]]) for own in self.true], np.int32)
        return discover_features(self.examples, templates, Column(codes, labels), self.pairs)

    def compiled(self, features, matrix=None):
        """The values of every weight's feature, as the matrices and the layout give them."""
        fresh = features.matrix(Examples(self.tables[1], self.examples.learnt))
        return self.through(
            features.layout, [features.matrix(self.examples) if matrix is None else matrix, fresh]
        )

    def through(self, layout, matrices):
        contexts = np.zeros((len(layout.context_codes), *self.shape[2:]), np.int64)
        for back, symbols in enumerate(np.indices(self.shape[2:])[: layout.depth]):
            contexts += layout.context_codes[:, back, symbols]
        values = np.zeros((layout.weight_count, sum(map(len, matrices)), *self.shape[1:]))
        rows = [(matrix, row) for matrix in matrices for row in range(len(matrix))]
        for number, (matrix, row) in enumerate(rows):
            for entry in range(matrix.offsets[row], matrix.offsets[row + 1]):
                attribute = matrix.attributes[entry]
                amount = 1.0 if matrix.values is None else matrix.values[entry]
                for cell in range(layout.starts[attribute], layout.starts[attribute + 1]):
                    own = 0 if layout.contexts is None else layout.contexts[cell]
                    active = contexts[layout.schemes[attribute]] == own
                    values[layout.weights[cell], number, layout.labels[cell]] += amount * active
        return values

    def naive(self, template):
        found = {}
        read = [-back in template.label_offsets for back in range(self.depth + 1)]
        choices = [
            range(len(own)) if used else [slice(None)] for own, used in zip(self.symbols, read, strict=True)
        ]
        rows = [(reading, row) for reading in (self.seen, self.fresh) for row in range(len(reading))]
        for choice in product(*choices):
            labels = [own[at] for own, at in zip(self.symbols, choice, strict=True)]
            for number, (reading, row) in enumerate(rows):
                for feature, value in template.features(reading, row, labels).items():
                    if feature not in found:
                        found[feature] = np.zeros(self.shape)
                    found[feature][number, *choice] = value
        return found

    def at_truth(self, values, any_label=False):
        return np.array(
            [values[row, slice(None) if any_label else own[0], *own[1:]] for row, own in enumerate(self.true)]
        )

    def expected(self):
        """The features that must have weights, and those that may. They differ in which histories count."""
        must, may = {}, {}
        for template in self.templates:
            fixed = {part for part, _ in template.pinned}
            names_label = all(part in fixed for part in template.parts if 0 in part.label_offsets)
            is_transition = template.label_offsets == {0, -1} and not template.reads_input
            every_label = self.pairs == "all" or names_label or is_transition
            # Each value of such a factor is paired with every label, even one under which training lacks it.
            is_mixed = any(x.label_offsets and x.input_offsets for x in template.factors)
            for feature, values in self.naive(template).items():
                possible = values[: len(self.seen)].any()
                if possible if is_transition else self.at_truth(values, every_label).any():
                    must[feature] = may[feature] = values
                elif (possible or is_mixed) and every_label and not has_plain_history(template):
                    may[feature] = values
        return list(must.values()), list(may.values())


def has_plain_history(template):
    """Whether it reads earlier labels just as they are, and the label apart from the input."""
    reading = [factor for factor in template.factors if factor.label_offsets]
    return all(factor.op == "label" for factor in reading) and not template.pinned


def unmatched(wanted, offered):
    """How many of the wanted arrays are left when each offered one may stand for one that equals it."""
    pools = {}
    for values in offered:
        pools.setdefault((np.abs(values) > 1e-9).tobytes(), []).append(values)
    left = 0
    for values in wanted:
        pool = pools.get((np.abs(values) > 1e-9).tobytes(), [])
        twin = next((at for at, x in enumerate(pool) if np.allclose(x, values, 1e-5, 1e-9)), None)
        if twin is not None:
            del pool[twin]
        left += twin is None and np.abs(values).max() > 1e-9
    return left


def check_values(case, values):
    must, may = case.expected()
    assert unmatched(must, values) == 0, "features lack weights, or have wrong values"
    assert unmatched(values, may) == 0, "there are weights that the spec does not ask for"
    np.testing.assert_array_equal(case.compiled(case.candidates.features), values)


def check_occurrences(case, values):
    candidates = case.candidates
    by_pair, by_value = candidates.features.occurrences(case.examples, candidates.labels.codes)
    assert by_pair.tolist() == [np.count_nonzero(case.at_truth(own)) for own in values]
    assert (by_value >= by_pair).all()
    if all(map(has_plain_history, case.templates)):
        assert by_value.tolist() == [case.at_truth(own, True).any(axis=1).sum() for own in values]


def check_keeping_and_saving(case, values):
    features = case.candidates.features
    kept = np.array([case.rng.random() < 0.5 for _ in values], bool)
    smaller = features.keep(kept)
    np.testing.assert_array_equal(case.compiled(smaller), values[kept])
    assert smaller.positions_in(features).tolist() == np.flatnonzero(kept).tolist()
    assert features.positions_in(smaller).tolist() == np.where(kept, np.cumsum(kept) - 1, -1).tolist()

    path = case.folder / f"{case.rng.random()}.model"
    with path.open("wb") as file:
        write_state({"features": features_state(smaller), "learnt": case.examples.learnt.used_states()}, file)
    state = read_state(path)
    learnt = case.learnt(state["learnt"])
    learnt.replay()
    restored = restore_features(learnt, state["features"])
    found = case.through(restored.layout, [restored.matrix(Examples(case.tables[1], learnt))])
    np.testing.assert_array_equal(found, values[kept, len(case.seen) :])
    assert restored.names(np.arange(len(restored))) == features.names(np.flatnonzero(kept))


def check_names(case, values):
    features, spec = case.candidates.features, case.examples.learnt.spec
    names = features.names(np.arange(len(features)))
    assert max(Counter(names).values(), default=1) == 1
    for weight in case.rng.sample(range(len(names)), min(len(names), 4)):
        alone = case.discover_features(spec.expressions(names[weight]))
        assert alone.features.positions_in(features).tolist() == [weight], names[weight]
        np.testing.assert_allclose(case.compiled(alone.features, alone.matrix)[0], values[weight], 1e-5)

    relabelled = case.discover_features(case.candidates.templates, ["new", *case.labels[::-1]]).features
    positions = features.positions_in(relabelled)
    assert (positions >= 0).all() and relabelled.names(positions) == names


def check_scales(case, values):
    for number, template in enumerate(case.templates):
        scales = case.candidates.scales[case.candidates.template_of == number]
        if not template.amounts:
            assert (scales == 1).all()
        elif len(scales) and template.label_offsets == {0} and has_plain_history(template):
            amounts = np.concatenate([x[: len(case.seen)].ravel() for x in case.naive(template).values()])
            np.testing.assert_allclose(scales, np.mean(amounts[amounts != 0] ** 2), 1e-4, 1e-12)


def check_one_sequence_at_a_time(case, values):
    """Tokens that earlier calls have left in memory give what they gave in one batch."""
    features, learnt = case.candidates.features, case.examples.learnt
    expected = values[:, len(case.seen) :]
    features.matrix(Examples(case.tables[0], learnt))
    tables = [table_from_python([own], None, FIELDS, "y", sequences=True) for own in case.data[1]]
    matrices = [features.matrix(Examples(table, learnt)) for table in tables]
    np.testing.assert_array_equal(case.through(features.layout, matrices), expected)

    forgetful = FeatureSet(features.labels, features.blocks)
    with mock.patch.object(memo, "MOST_BYTES", 700), ThreadPoolExecutor(3) as threads:
        matrices = threads.map(lambda table: forgetful.matrix(Examples(table, learnt)), tables * 2)
        np.testing.assert_array_equal(
            case.through(features.layout, list(matrices)), np.concatenate([expected] * 2, axis=1)
        )


def check_case(case):
    values = case.compiled(case.candidates.features, case.candidates.matrix)
    for aspect in check_values, check_occurrences, check_keeping_and_saving, check_names, check_scales:
        aspect(case, values)
    check_one_sequence_at_a_time(case, values)


@pytest.mark.parametrize("seed", range(CASES))
def test_a_random_spec(seed, folder):
    case = Case(seed, folder)
    print(case.pairs, case.labels, case.text, sep="\n")
    check_case(case)
