import itertools

import numpy as np
import pytest
from scipy.special import log_softmax, logsumexp

from featurelang.runtime import LimitError, offsets_of, using_threads
from featurelang.sparse import Constraints, Decoder, FeatureMatrix, Layout, ScoreDecoder, Scorer
from featurelang.sparse.chain.constraints import NoPathError


class Problem:
    """A random model and data, with scores worked out from dense weights."""

    def __init__(self, seed, labels, depth, lengths, local=False, scale=1.0):
        rng = self.rng = np.random.default_rng(seed)
        self.labels, self.depth, self.local = labels, depth, local
        self.starts = offsets_of(np.array(lengths, np.int64))
        base = labels + depth
        # Scheme d + 1 reads the label d + 1 places back, and the last scheme reads them all.
        self.codes = np.zeros((depth + 2, depth, base), np.int64)
        for back in range(depth):
            self.codes[back + 1, back] = np.arange(base)
            self.codes[-1, back] = np.arange(base) * base**back
        self.schemes = np.array([0, 0, 0] + (list(range(1, depth + 2)) if depth else []), np.int32)
        sizes = [self.codes[scheme].max(axis=1, initial=0).sum() + 1 for scheme in self.schemes]
        self.dense = [(rng.normal(size=(size, labels)) * scale).astype(np.float32) for size in sizes]
        weights = np.concatenate(self.dense).ravel()
        layout = Layout(
            labels,
            len(weights),
            offsets_of(np.array(sizes) * labels),
            np.tile(np.arange(labels, dtype=np.int32), sum(sizes)),
            np.arange(len(weights), dtype=np.int32),
            np.concatenate([np.arange(size).repeat(labels) for size in sizes]) if depth else None,
            self.schemes,
            self.codes,
        )
        self.scorer = Scorer(layout, weights)
        shape = (self.starts[-1], len(sizes))
        self.values = (rng.normal(size=shape) * (rng.random(shape) < 0.8)).astype(np.float32)
        self.matrix = self.part(0, shape[0])

    def part(self, first, last):
        values = self.values[first:last]
        attributes = np.nonzero(values)[1].astype(np.int32)
        return FeatureMatrix(offsets_of((values != 0).sum(axis=1)), attributes, values[values != 0])

    def step(self, row, before):
        history = [*reversed(before), *range(self.labels, self.labels + self.depth)][: self.depth]
        contexts = self.codes[:, np.arange(self.depth), np.array(history, int)].sum(axis=1)[self.schemes]
        scores = self.values[row].astype(float) @ [w[c] for w, c in zip(self.dense, contexts, strict=True)]
        return log_softmax(scores) if self.local else scores

    def paths(self, first, last, constraints):
        """Every allowed path with its score."""
        paths = {(): 0.0}
        for row in range(first, last):
            paths = {
                (*path, label): score + step
                for path, score in paths.items()
                for label, step in enumerate(self.step(row, path))
            }
        return {path: score for path, score in paths.items() if obeys(path, first, constraints)}

    def constraints(self):
        """Random ones, which a random path obeys."""
        rows, rng = len(self.values), self.rng
        path = rng.integers(self.labels, size=rows).astype(np.int32)
        forbidden = rng.random((self.labels + 1,) * 2) < 0.7
        for first, last in itertools.pairwise(self.starts):
            forbidden[[-1, *path[first:last]], [*path[first:last], -1]] = False
        fixed = np.where(rng.random(rows) < 0.2, path, -1).astype(np.int32)
        allowed = rng.random((rows, self.labels)) < 0.7
        allowed[np.arange(rows), path] |= fixed < 0
        return Constraints(fixed, allowed, forbidden)


def obeys(path, first, constraints):
    if constraints.forbidden is None or not len(path):
        return True
    for row, label in enumerate(path, first):
        if constraints.fixed[row] != label and (
            constraints.fixed[row] >= 0 or not constraints.allowed[row, label]
        ):
            return False
    return not constraints.forbidden[[-1, *path], [*path, -1]].any()


def assert_matches(decoder, x, starts, constraints, enumerate_paths, count, tolerance=1e-4):
    best = decoder.best_path(x, starts, constraints)
    ranked = decoder.best_paths(x, starts, count, constraints)
    marginals, log_z = decoder.marginals(x, starts, constraints)
    for i, (first, last) in enumerate(itertools.pairwise(starts)):
        scores = enumerate_paths(first, last, constraints)
        order = sorted(scores.values(), reverse=True)
        total = logsumexp(order)
        found = [tuple(path) for path in ranked[i].labels.tolist()]
        assert len(set(found)) == len(found) == min(count, len(scores))
        assert tuple(best[first:last]) == found[0]
        assert [scores[path] for path in found] == pytest.approx(order[:count], abs=tolerance)
        assert ranked[i].log_probabilities == pytest.approx(np.array(order[:count]) - total, abs=tolerance)
        assert log_z[i] == pytest.approx(total, abs=tolerance)
        expected = np.zeros_like(marginals[first:last])
        for path, score in scores.items():
            expected[np.arange(len(path)), np.array(path, int)] += np.exp(score - total)
        assert marginals[first:last] == pytest.approx(expected, abs=tolerance)


@pytest.mark.parametrize("constrained", [False, True])
@pytest.mark.parametrize(
    ("depth", "local"), [(0, False), (1, False), (0, True), (1, True), (2, True), (3, True)]
)
def test_decoding_equals_enumeration(depth, local, constrained):
    for seed, (labels, count) in enumerate([(1, 2), (2, 100), (2, 3), (3, 1), (3, 7), (3, 500)]):
        problem = Problem(seed, labels, depth, [0, 5, 1, 0, 2, 3, 0], local)
        constraints = problem.constraints() if constrained else Constraints()
        decoder = Decoder(problem.scorer, local, beam=27)
        assert_matches(decoder, problem.matrix, problem.starts, constraints, problem.paths, count)


@pytest.mark.parametrize("local", [False, True])
@pytest.mark.parametrize("labels", [32, 35])
def test_many_labels(labels, local):
    problem = Problem(0, labels, 1, [2, 1, 2], local)
    decoder = Decoder(problem.scorer, local)
    for constraints in (Constraints(), problem.constraints()):
        assert_matches(decoder, problem.matrix, problem.starts, constraints, problem.paths, 9)


@pytest.mark.parametrize(("depth", "local"), [(1, False), (1, True), (2, True)])
def test_huge_scores(depth, local):
    problem = Problem(1, 2, depth, [6, 4], local, scale=1e4)
    decoder = Decoder(problem.scorer, local)
    assert_matches(decoder, problem.matrix, problem.starts, problem.constraints(), problem.paths, 5, 0.05)


@pytest.mark.parametrize("beam", [1, 2, 5])
def test_a_narrow_beam_equals_a_naive_one(beam):
    problem = Problem(beam, 4, 2, [30], local=True)
    kept = [(0.0, ())]
    for row in range(30):
        extended = [(s + step, (*p, y)) for s, p in kept for y, step in enumerate(problem.step(row, p))]
        kept = sorted({path[-2:]: (score, path) for score, path in sorted(extended)}.values())[-beam:]
    decoder = Decoder(problem.scorer, True, beam)
    (paths,) = decoder.best_paths(problem.matrix, problem.starts, 1)
    assert (paths.log_probabilities[0], tuple(paths.labels[0])) == (pytest.approx(kept[-1][0]), kept[-1][1])
    assert decoder.marginals(problem.matrix, problem.starts)[0].sum(axis=1) == pytest.approx(1, abs=1e-4)


def test_a_beam_avoids_dead_ends():
    for seed in range(20):
        problem = Problem(seed, 6, 2, [12], local=True)
        constraints = problem.constraints()
        assert obeys(
            Decoder(problem.scorer, True, 1).best_path(problem.matrix, problem.starts, constraints),
            0,
            constraints,
        )


@pytest.mark.parametrize(("depth", "local"), [(1, False), (1, True), (2, True)])
def test_a_threaded_batch_equals_its_sequences_alone(depth, local):
    problem = Problem(0, 3, depth, [0, 5000, 0, *[0, 40, 31] * 100, 4200, 0], local)
    decoder, whole = Decoder(problem.scorer, local, 4), problem.constraints()
    with using_threads(3):
        best = decoder.best_path(problem.matrix, problem.starts, whole)
        ranked = decoder.best_paths(problem.matrix, problem.starts, 2, whole)
        marginals, log_z = decoder.marginals(problem.matrix, problem.starts, whole)
    assert len(ranked) == len(log_z) == len(problem.starts) - 1
    for i, (first, last) in enumerate(itertools.pairwise(problem.starts)):
        x, starts = problem.part(first, last), np.array([0, last - first])
        own = Constraints(whole.fixed[first:last], whole.allowed[first:last], whole.forbidden)
        assert np.array_equal(best[first:last], decoder.best_path(x, starts, own))
        assert np.array_equal(ranked[i].labels, decoder.best_paths(x, starts, 2, own)[0].labels)
        np.testing.assert_allclose(marginals[first:last], decoder.marginals(x, starts, own)[0], atol=1e-4)


@pytest.mark.parametrize(("depth", "local"), [(1, False), (1, True), (2, True)])
def test_no_path_names_the_sequence(depth, local):
    problem = Problem(0, 2, depth, [5000, 3], local)
    fixed = np.array([-1] * 5001 + [0, 1], np.int32)
    constraints = Constraints(fixed, None, np.eye(3, k=1, dtype=bool) & [0, 1, 0] > 0, lambda row: f"f:{row}")
    decoder, arguments = Decoder(problem.scorer, local), (problem.matrix, problem.starts)
    for method, count in ((decoder.best_path, ()), (decoder.marginals, ()), (decoder.best_paths, (2,))):
        with pytest.raises(NoPathError, match=r"f:500[012]: every labelling"):
            method(*arguments, *count, constraints)


@pytest.mark.parametrize("lengths", [[], [0, 0]])
@pytest.mark.parametrize(("depth", "local"), [(1, False), (2, True)])
def test_no_tokens(depth, local, lengths):
    problem = Problem(0, 2, depth, lengths, local)
    decoder = Decoder(problem.scorer, local)
    assert_matches(decoder, problem.matrix, problem.starts, problem.constraints(), problem.paths, 3)


def test_plain_scores_with_ties_and_impossible_steps():
    rng = np.random.default_rng(0)
    states, transitions, start, end = (rng.integers(3, size=s).astype(float) for s in [(9, 4), (4, 4), 4, 4])
    transitions[0, 1] = transitions[2, 2] = start[1] = end[3] = states[2, 0] = -np.inf

    def paths(first, last, _):
        scores = {
            p: start[p[0]]
            + states[range(first, last), p].sum()
            + transitions[p[:-1], p[1:]].sum()
            + end[p[-1]]
            for p in itertools.product(range(4), repeat=last - first)
        }
        return {path: score for path, score in scores.items() if score > -np.inf}

    ended = states.copy()
    ended[[4, 6, 8]] += end
    for count in (4, 30, 10**12):
        assert_matches(
            with_transitions(transitions, start), ended, np.array([0, 5, 7, 9]), Constraints(), paths, count
        )


def with_transitions(transitions, start):
    decoder = ScoreDecoder(len(start))
    decoder._tables[0, :, : len(start)] = np.vstack([transitions, start])
    return decoder


def test_a_textbook_hidden_markov_model():
    decoder = with_transitions(np.log([[0.7, 0.3], [0.4, 0.6]]), np.log([0.6, 0.4]))
    states, starts = np.log([[0.9, 0.2], [0.1, 0.8]]), np.array([0, 2])
    (paths,) = decoder.best_paths(states, starts, 1)
    assert paths.labels.tolist() == [[0, 1]]
    assert np.exp(paths.log_probabilities[0]) == pytest.approx(0.620096, abs=1e-5)
    assert np.exp(decoder.marginals(states, starts)[1][0]) == pytest.approx(0.209, abs=1e-6)


def test_small_differences_survive_a_million_tokens():
    rows = 1_000_000
    wanted = np.random.default_rng(0).integers(3, size=rows)
    states = np.full((rows, 3), 1000.0)
    states[np.arange(rows), wanted] += 0.5
    states[777_777, wanted[777_777] - 1] += 0.25
    decoder, starts = ScoreDecoder(3), np.array([0, rows])
    assert np.array_equal(decoder.best_path(states, starts), wanted)
    (paths,) = decoder.best_paths(states, starts, 3)
    assert np.flatnonzero(paths.labels[1] != wanted).tolist() == [777_777]
    assert paths.log_probabilities[0] == pytest.approx(-rows * np.log(1 + 2 * np.exp(-0.5)), rel=1e-5)
    assert np.diff(paths.log_probabilities) == pytest.approx([-0.25, -0.25], abs=1e-3)
    with pytest.raises(LimitError, match="too many"):
        decoder.best_paths(states, starts, 10**6)
