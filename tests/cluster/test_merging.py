"""Random specs give the same problem from shards as from one table. FEATURELANG_CASES=2000 tries more."""

import json
import os
import pickle
import random
from functools import partial

import numpy as np
import pytest

from featurelang.extract import discover_features
from featurelang.model import Corpus, Recipe
from featurelang.model.corpus import unlabelled_task
from featurelang.plugin import ShardedObjective
from featurelang.runtime import Listener, listening
from featurelang.sparse import Dataset, classifier_objective
from featurelang.table import Table, missing_column, table_from_python
from random_specs import LABELS, WORDS, Writer, random_sequences, write_files

CASES = int(os.environ.get("FEATURELANG_CASES", "40"))
FIELDS = ("w", "p", "x", "t", "tags", "y")


def sent(value):
    return pickle.loads(pickle.dumps(value))


class ShardsHere:
    """Shards in this process. What would travel is pickled."""

    def __init__(self, values):
        self.values = values

    def map(self, change):
        return self.map_each([change] * len(self.values))

    def map_each(self, changes):
        return ShardsHere([sent(change)(value) for change, value in zip(changes, self.values, strict=True)])

    def reduce(self, look, merge):
        *earlier, last = (sent(sent(look)(value)) for value in self.values)
        return merge([sent(merge(earlier)), last])


class Deaf(Listener):
    def warning(self, message):
        pass


def objective(features, task):
    matrix = features.matrix(task.examples)
    return classifier_objective(Dataset(matrix, features.layout, task.labels.codes, task.examples.starts))


def learnt(task):
    """Without the order of a vocabulary, which a set that reads the label may change."""
    states = json.loads(json.dumps(task.plan.learnt.used_states(), default=lambda array: array.tolist()))
    return {
        name: sorted(map(repr, zip(*state.values(), strict=True))) if "values" in state else state
        for name, state in states.items()
    }


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("spec")
    write_files(folder)
    return folder


@pytest.mark.parametrize("seed", range(CASES))
def test_shards_give_the_problem_of_one_table(seed, folder):
    rng = random.Random(seed)
    labels, pairs = rng.sample(LABELS, 3), rng.choice(["all", "seen"])
    writer = Writer(rng, labels, rng.choice([0, 1, 2]))
    statements = [text for text, _ in writer.statements()]
    (folder / "spec.fl").write_text("\n".join(["label: y", *writer.definitions, *statements]), "utf-8")
    data = random_sequences(rng, labels, 9, WORDS)
    whole, *parts = (
        table_from_python(own, None, FIELDS, "y", sequences=True)
        for own in (data, data[:2], data[2:6], data[6:])
    )
    recipe = Recipe.of(folder / "spec.fl").knowing(whole)
    shards = ShardsHere([unlabelled_task(recipe.prediction_plan(), part) for part in parts])
    outline = Table({name: missing_column(0) for name in whole.columns}, 0, np.zeros(1, np.int64))
    with listening(Deaf()):
        alone = Corpus.of(recipe, whole, other_labels=labels).task
        spread = Corpus.of(recipe, outline, other_labels=labels, shards=shards).task
    templates = [template.expression for template in alone.plan.spec.templates]
    wanted, found = (
        discover_features(task.examples, templates, task.labels, pairs) for task in (alone, spread)
    )

    places = found.features.positions_in(wanted.features)
    assert sorted(places) == list(range(len(wanted.features)))
    assert found.template_sizes.tolist() == wanted.template_sizes.tolist()
    assert found.scales == pytest.approx(wanted.scales[places], rel=1e-5)
    assert np.array_equal(found.occurrences(), np.array(wanted.occurrences())[:, places])
    assert learnt(spread).keys() == learnt(alone).keys()
    for name, state in learnt(spread).items():
        own = learnt(alone)[name]
        assert state["moments"] == pytest.approx(own["moments"]) if "moments" in state else state == own

    weights = np.random.default_rng(seed).normal(0, 0.1, len(places)).astype(np.float32)
    ours, theirs = np.empty_like(weights), np.empty_like(weights)
    summed = ShardedObjective(spread.examples.shards.map(partial(objective, found.features)))
    value = objective(wanted.features, alone).value_and_gradient(weights, theirs)
    assert summed.value_and_gradient(weights[places], ours) == pytest.approx(value, rel=1e-4)
    assert ours == pytest.approx(theirs[places], abs=1e-4 * (1 + float(np.abs(theirs).max(initial=0))))
