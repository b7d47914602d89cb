"""The online trainers, against loops that score every labelling from the layout's definition."""

import math
import random
from itertools import product
from pathlib import Path

import numpy as np
import pytest

import featurelang
from featurelang import testing
from featurelang.model import Corpus, Recipe
from featurelang.plugin import PenaltyTerms, Solution, default_registry
from featurelang.runtime import FeaturelangError, SpecError
from featurelang.sklearn import Tagger
from featurelang.sparse import Dataset, chain_objective, classifier_objective

CHUNKS = Path(__file__).parents[2] / "examples/chunking"
TAGGER = "data: columns(word, pos, chunk)\nlabel: chunk\nword[-1..1]\npos[-1..1]\n"
TRAINERS = ["perceptron", "passive_aggressive", "arow"]
STATES = "label: tag\nweight: often\nword\nreal(size)\nprefix(tag, 1) & word\n"
SPECS = {
    "classifier": STATES,
    "memm": STATES + "model: maxent(pairs=all)\ntag[-1]\ntag[-2] & tag[-1]\n",
    "crf": STATES + "model: crf\nreal(size) & tag=Na\ntag[-1]\ntag[-1] & word\ntag = tag[-1] & real(size)\n",
}


class Problem:
    """A CRF's labels are partly unknown."""

    def __init__(self, kind):
        chance, self.chain = random.Random(1), kind == "crf"
        data = [
            [
                {
                    "word": chance.choice("aaabbcdefgh"),
                    "size": chance.uniform(-2, 2),
                    "tag": None
                    if self.chain and chance.random() < 0.15
                    else chance.choice(["Na", "Nb", "V"]),
                    "often": often,
                }
                for _ in range(chance.randint(1, 4))
            ]
            for often in chance.choices([0, 0.5, 1, 3], k=30)
        ]
        corpus = Corpus.read(Recipe.of(SPECS[kind]), data)
        task, found = corpus.task, corpus.recipe.estimator.candidates(corpus.task)
        self.matrix, self.layout, self.starts = found.matrix, found.features.layout, task.examples.starts
        self.labels, self.weights = task.labels.codes, task.example_weights
        dataset = Dataset(self.matrix, self.layout, self.labels, self.starts, self.weights)
        self.objective = (chain_objective if self.chain else classifier_objective)(dataset, online=True)
        bounds = self.starts if self.chain else range(len(self.labels) + 1)
        runs = map(range, bounds[:-1], bounds[1:])
        self.examples = [rows for rows in runs if self.weights[rows[0]] and self.labels[rows].max() >= 0]
        self.start = np.random.default_rng(0).normal(size=self.layout.weight_count).astype(np.float32)
        self.vectors = [
            {path: self.features(rows, path) for path in product(range(3), repeat=len(rows))}
            for rows in self.examples
        ]

    def features(self, rows, path):
        layout, labels, vector = self.layout, self.labels.copy(), np.zeros(self.layout.weight_count)
        labels[rows] = path
        for row in rows:
            first = self.starts[self.starts.searchsorted(row, "right") - 1]
            history = [labels[at] if at >= first else 2 + first - at for at in (row - 1, row - 2)]
            for entry in range(self.matrix.offsets[row], self.matrix.offsets[row + 1]):
                attribute = self.matrix.attributes[entry]
                codes = layout.context_codes[layout.schemes[attribute]]
                context = sum(codes[back, history[back]] for back in range(layout.depth))
                for cell in range(layout.starts[attribute], layout.starts[attribute + 1]):
                    if layout.labels[cell] == labels[row] and (
                        not layout.depth or layout.contexts[cell] == context
                    ):
                        vector[layout.weights[cell]] += self.matrix.values[entry]
        return vector

    def labellings(self, example, weights):
        """The true one, the best one, and how many known labels that gets wrong."""
        known, vectors = self.labels[self.examples[example]], self.vectors[example]
        wrong = {path: int(((known >= 0) & (known != path)).sum()) for path in vectors}
        ranked = sorted(vectors, key=lambda path: -vectors[path] @ weights)
        return next(path for path in ranked if not wrong[path]), ranked[0], wrong[ranked[0]]


@pytest.fixture(scope="module", params=SPECS)
def problem(request):
    return Problem(request.param)


def test_labellings_and_their_features_follow_the_weights(problem):
    model, weights = problem.objective.online_model(problem.start), problem.start.astype(float)
    for example, vectors in enumerate(problem.vectors):
        true, best, _ = problem.labellings(example, weights)
        assert (tuple(model.true_labelling(example)), tuple(model.best_labelling(example))) == (true, best)
        for path, vector in vectors.items():
            indices, values = model.features(example, path)
            assert indices.tolist() == list(dict.fromkeys(indices.tolist()))
            assert np.bincount(indices, values, len(vector)) == pytest.approx(vector)
        model.add(*model.features(example, true))
        weights += vectors[true]
    assert model.weights == pytest.approx(weights, abs=1e-4)


@pytest.mark.parametrize("trainer", TRAINERS)
def test_each_takes_the_steps_of_its_formula(problem, trainer):
    weights, visited, losses = problem.start.astype(float), [], []
    variances, chance = np.full(len(weights), 2.0), np.random.default_rng(7)
    counts = np.array([problem.weights[rows[0]] for rows in problem.examples])
    for _ in range(3):
        losses.append(0)
        for example in chance.permutation(len(counts)):
            true, best, wrong = problem.labellings(example, weights)
            d = problem.vectors[example][true] - problem.vectors[example][best]
            share = counts[example] / counts.mean()
            losses[-1] += counts[example] * wrong
            if wrong and trainer == "perceptron":
                weights = weights + share * d
            elif wrong and trainer == "passive_aggressive":
                weights = weights + share * min(0.3, (math.sqrt(wrong) - weights @ d) / (d @ d)) * d
            elif wrong:
                weights = weights + (wrong - weights @ d) / (0.5 / share + variances @ d**2) * variances * d
                variances = 1 / (1 / variances + d**2 * share / 0.5)
            visited.append(weights)
    options = {
        "perceptron": "",
        "passive_aggressive": "c=0.3, ",
        "arow": "variance=2, gamma=0.5, averaged=false, ",
    }[trainer]
    built, told = default_registry().build_text("optimizer", f"{trainer}({options}iterations=3, seed=7)"), []
    found = built.minimize(
        problem.objective, PenaltyTerms(), problem.start, lambda loss, _: told.append(loss)
    )
    assert found.weights == pytest.approx(
        weights if trainer == "arow" else np.mean(visited, axis=0), abs=1e-3
    )
    assert (told, found.loss, found.converged) == (losses, losses[-1], False)


def test_indices_are_checked_before_a_kernel_sees_them(problem):
    model = problem.objective.online_model(problem.start)
    size, rows = len(problem.start), len(problem.examples[0])
    for call in (
        lambda: model.best_labelling(-1),
        lambda: next(model.mistakes([0, len(problem.examples)])),
        lambda: model.features(0, [3] * rows),
        lambda: model.features(0, [0] * (rows + 1)),
        lambda: model.add([0, size], [1, 1]),
        lambda: model.add([0, 1], [1]),
        lambda: model.weights.fill(0),
    ):
        with pytest.raises((IndexError, ValueError)):
            call()
    assert np.array_equal(model.weights, problem.start)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("trainer", TRAINERS)
@pytest.mark.parametrize("more", ["", "chunk[-1]", "model: crf\nchunk[-1]\nselect: cutoff(2)"])
def test_its_model_is_nearly_as_good_as_maximum_likelihood_and_can_do_as_much(trainer, more, tmp_path):
    usual = featurelang.train(TAGGER + more, CHUNKS / "train.txt")
    spec = f"{TAGGER}{more}\noptimizer: {trainer}(iterations=8)"
    featurelang.train(spec, CHUNKS / "train.txt").save(tmp_path / "online.flm")
    model = featurelang.load(tmp_path / "online.flm")
    assert model.evaluate(CHUNKS / "test.txt").accuracy > usual.evaluate(CHUNKS / "test.txt").accuracy - 0.05
    sentence = [("the", "DT"), ("dog", "NN"), ("sleeps", "VBZ")]
    assert list(model.best_paths(sentence, 3)[0].labels) == model.predict(sentence)
    assert model.predict(sentence, fixed=[None, "O", None])[1] == "O"
    assert "pos" in str(model.explain(sentence))


def test_the_weights_do_not_depend_on_the_threads():
    spec = f"{TAGGER}model: crf\nchunk[-1]\noptimizer: perceptron(iterations=2)"
    one, many = (featurelang.train(spec, CHUNKS / "train.txt", threads=count) for count in (1, 3))
    assert one.weights() == many.weights()


@pytest.mark.parametrize("trainer", TRAINERS)
def test_it_stops_after_a_pass_with_no_mistake(trainer):
    rows = [{"x": x, "y": y} for x, y in zip("abcd", "pqrq", strict=True)]
    model = featurelang.train(f"label: y\nbias\nx\noptimizer: {trainer}", rows)
    assert (model.summary.loss, model.summary.converged, model.predict(rows)) == (0, True, list("pqrq"))
    assert model.summary.iterations < 10


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        (TAGGER + "penalty: l2(1)", "takes no penalty: remove that line"),
        (TAGGER + "select: gain", "fitted probabilities"),
        ("data: tokens\nmodel: maxent\nbias", "language model needs fitted probabilities"),
        ("data: columns(word, pos, chunk)\nmodel: joint\npos", "needs labellings, which joint cannot give"),
    ],
)
def test_what_it_cannot_do_is_refused(spec, message):
    with pytest.raises(SpecError, match=message):
        featurelang.train(spec + "\noptimizer: perceptron", CHUNKS / "train.txt")


def test_a_tagger_of_feature_dicts_drops_its_default_penalty():
    x, y = [[{"w": "a"}, {"w": "b"}], [{"w": "b"}]], [["p", "q"], ["q"]]
    assert Tagger(optimizer="perceptron").fit(x, y).predict(x) == y
    with pytest.raises(FeaturelangError, match="no penalty"):
        Tagger(optimizer="perceptron", c2=1).fit(x, y)


class PlainPerceptron:
    """On the calls for single labellings, with a choice of faults."""

    handles, requires = frozenset(), frozenset({"labellings"})

    def __init__(self, fault=None):
        self.fault = fault

    def minimize(self, objective, penalty, start, report):
        model = objective.online_model(start)
        done, loss = 0, 1.0
        while loss and done < 30:
            done, loss = done + 1, 0.0
            for example, weight in enumerate(model.example_weights):
                true, best = model.true_labelling(example), model.best_labelling(example)
                step = {"sign": -weight, "weights": 1}.get(self.fault, weight)
                for labelling, sign in [(true, 1), (best, -1)] * bool((true != best).any()):
                    indices, values = model.features(example, labelling)
                    model.add(indices, sign * step * values)
                loss += weight * (true != best).sum()
            report(loss, model.weights)
        return Solution(model.weights.copy(), loss, done, not loss or self.fault == "boasts")


@pytest.mark.parametrize("trainer", [*TRAINERS, PlainPerceptron()])
def test_sound_trainers_pass_the_check(trainer):
    testing.check_optimizer(trainer)


@pytest.mark.parametrize(
    ("fault", "message"), [("sign", "labels wrong"), ("weights", "example weights"), ("boasts", "converged")]
)
def test_faulty_trainers_fail_it(fault, message):
    with pytest.raises(testing.ContractError, match=message):
        testing.check_optimizer(PlainPerceptron(fault))


@pytest.mark.parametrize(
    ("trainer", "least"), [("perceptron", 0.932), ("passive_aggressive", 0.932), ("arow", 0.915)]
)
def test_on_conll2000(corpora, trainer, least):
    templates = "word[-2..2]\n(word & word[1])[-1..0]\npos[-2..2]\n(pos & pos[1])[-2..1]\n"
    spec = f"data: columns(word, pos, chunk)\nlabel: chunk\nmodel: crf\nchunk[-1]\n{templates}"
    spec += f"(pos & pos[1] & pos[2])[-2..0]\noptimizer: {trainer}(iterations=20)"
    model = featurelang.train(spec, corpora / "conll2000/train.txt")
    assert model.evaluate(corpora / "conll2000/test.txt").f1 >= least
