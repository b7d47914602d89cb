import numpy as np
import pytest

from count_helpers import S, after, fit, random_lines
from featurelang.plugin import Smoother, TableKind, check_smoother, smooth_counts
from featurelang.runtime import PluginError, SpecError
from featurelang.sparse import CountTable, count_pairs
from featurelang_smoothers.good_turing import revised_counts
from featurelang_smoothers.interpolation import fit_shares

AFTER_A, AFTER_B, JOINT = [0, 3, 1], [2, 1, 1], [0, 3, 1, 2, 1, 1, 0, 0, 0]
UNIGRAM = [1 / 4, 1 / 2, 1 / 4]


def smoothed(smoother, row, lower=None):
    row = np.array(row)
    lower = np.array(lower or [1 / len(row)] * len(row))
    seen = row > 0
    table = CountTable(2, len(row), np.array([0, seen.sum()]), row[seen], row[seen])
    estimate = smoother.smooth(table, lower[seen])
    probabilities = estimate.weights[0] * lower
    probabilities[seen] = estimate.probabilities
    return probabilities


@pytest.mark.parametrize(
    ("smoother", "joint", "conditional"),
    [
        (S.mle(), [0, 3 / 8], [0, 3 / 4, 1 / 4]),
        (S.laplace(), [1 / 17, 4 / 17], [1 / 7, 4 / 7, 2 / 7]),
        (S.lidstone(0.5), [1 / 25, 7 / 25], [1 / 11, 7 / 11, 3 / 11]),
        (S.absolute(0.5), [5 / 64, 5 / 16], [1 / 4, 5 / 8, 1 / 8]),
        (S.linear(0.1), [1 / 40, 27 / 80], [1 / 10, 27 / 40, 9 / 40]),
    ],
)
def test_worked_values(smoother, joint, conditional):
    assert smoothed(smoother, JOINT)[:2] == pytest.approx(joint)
    assert smoothed(smoother, AFTER_A) == pytest.approx(conditional)


def test_lidstone_mixes_frequencies_with_the_uniform():
    share = 4 / (4 + 3 * 0.2)
    assert smoothed(S.lidstone(0.2), AFTER_A) == pytest.approx(
        share * np.array(AFTER_A) / 4 + (1 - share) / 3
    )


@pytest.mark.parametrize("smoother", [S.absolute(0.5), S.linear(0.1), S.backoff(S.linear(0.1))])
def test_a_row_with_no_empty_bin_is_not_discounted(smoother):
    assert smoothed(smoother, AFTER_B) == pytest.approx([1 / 2, 1 / 4, 1 / 4])


@pytest.mark.parametrize("smoother", [S.mle(), S.laplace(), S.absolute(), S.linear(), S.good_turing()])
def test_an_unseen_history_is_uniform(smoother):
    model = fit(["a b", "b a"], 2, smoother).predictor
    assert list(after(model, ["c"]).values()) == pytest.approx([1 / 4] * 4)


@pytest.mark.parametrize(
    ("k", "beta", "wanted"), [(0, 0.4, [0.1, 0.675, 0.225]), (1, 0.65, [0.1625, 0.675, 0.1625])]
)
def test_katz_back_off(k, beta, wanted):
    found = smoothed(S.backoff(S.linear(0.1), k), AFTER_A, UNIGRAM)
    assert found == pytest.approx(wanted)
    assert found[0] / UNIGRAM[0] == pytest.approx(beta)


def test_witten_bell():
    assert smoothed(S.witten_bell(), AFTER_A, UNIGRAM) == pytest.approx([1 / 12, 2 / 3, 1 / 4])


def test_em_steps():
    # Held out: aa once, ab twice, ba twice.
    estimates, amounts = np.array([[1 / 4, 0], [1 / 2, 3 / 4], [1 / 4, 1 / 2]]), np.array([1.0, 2, 2])
    assert 1 - fit_shares(estimates, amounts, 1)[1] == pytest.approx(0.493333, abs=1e-6)
    assert 1 - fit_shares(estimates, amounts, 1000)[1] == pytest.approx(0.475305, abs=1e-6)


def test_given_weights_mix_the_orders():
    model = fit(["a b", "a a b"], 2, S.interpolate(0.1, 0.3, 0.6)).predictor
    assert after(model, ["a"])["b"] == pytest.approx(0.1 / 4 + 0.3 * 2 / 7 + 0.6 * 2 / 3)
    assert after(model, ["new"])["b"] == pytest.approx((0.1 / 4 + 0.3 * 2 / 7) / 0.4)
    model = fit(["a b", "a a b"], 2, S.interpolate(0.4, 0.6)).predictor
    assert after(model, ["a"])["b"] == pytest.approx(0.4 * 2 / 7 + 0.6 * 2 / 3, abs=1e-4)
    assert after(model, ["a"])["<unk>"] > 0


def test_fitted_weights_are_the_best_for_the_held_out_sequences():
    lines = [[*line, line[-1]] for line in random_lines(1, 400, 300)]
    weights = np.array(fit(lines, 2, S.interpolate(held_out=0.25)).details["weights"])
    rest, held = [line for i, line in enumerate(lines) if i % 4 != 3], lines[3::4]
    bins = len({word for line in lines for word in line}) + 2
    pairs = [pair for line in rest for pair in zip(["<s>", *line], [*line, "</s>"], strict=True)]
    histories, words = zip(*pairs, strict=True)

    def likelihood(weights):
        total = 0
        for line in held:
            for pair in zip(["<s>", *line], [*line, "</s>"], strict=True):
                parts = [1 / bins, words.count(pair[1]) / len(pairs)]
                if seen := histories.count(pair[0]):
                    parts.append(pairs.count(pair) / seen)
                total += np.log(np.average(parts, weights=weights[: len(parts)]))
        return total

    best = likelihood(weights)
    assert all(
        likelihood(weights * (1 + sign * 0.05 * step)) < best for step in np.eye(3) for sign in (-1, 1)
    )


def test_good_turing_gives_the_unseen_the_share_of_those_seen_once():
    row = np.repeat([1, 2, 3, 4, 6, 9], [1200, 200, 80, 30, 10, 2])
    words = np.arange(len(row))
    counts, _ = count_pairs(words * 0, words, row.astype(float), (1, 5000), words)
    weight = np.exp(smooth_counts(counts, S.good_turing()).log_weights[1])
    assert weight * (5000 - len(row)) / 5000 == pytest.approx(1200 / row.sum(), rel=1e-5)
    # Both raw estimates, (r + 1) N(r + 1) / N(r), before the fitted line takes over.
    revised = revised_counts(np.array([1.0, 2, 3, 4, 6, 9]), np.array([1200, 200, 80, 30, 10, 2]) * 100)
    assert revised[0] / revised[1] == pytest.approx((2 * 200 / 1200) / (3 * 80 / 200))
    assert (np.diff(revised_counts(np.array([1.0, 2, 3, 7]), np.array([20, 7, 3, 1]))) > 0).all()


class Halving(Smoother):
    backs_off = True

    def __init__(self, share=0.5):
        self.share = share

    def discount(self, table):
        return self.share * table.counts / table.totals[table.rows]


def test_a_smoother_of_one_method_works_alone_and_composed():
    lines = random_lines(2, 30, 20)
    wanted = after(fit(lines, 3, S.backoff(S.linear(0.5))).predictor, ["w1"])
    assert after(fit(lines, 3, Halving()).predictor, ["w1"]) == pytest.approx(wanted)
    assert after(fit(lines, 3, S.backoff(Halving())).predictor, ["w1"]) == pytest.approx(wanted)


def test_an_improper_smoother_is_refused():
    with pytest.raises(PluginError, match="Halving"):
        fit(["a b"], 2, Halving(1.5))


@pytest.mark.parametrize(
    ("smoother", "kind", "reason"),
    [
        (S.kneser_ney(), TableKind(1, joint=True), "joint"),
        (S.interpolate(0.5, 0.5), TableKind(3), "needs 3"),
        (S.backoff(S.good_turing()), TableKind(2, whole_counts=False), "whole counts"),
    ],
)
def test_objections(smoother, kind, reason):
    with pytest.raises(SpecError, match=reason):
        check_smoother(smoother, kind, None)


@pytest.mark.parametrize(
    "build",
    [
        lambda: S.absolute(1),
        lambda: S.linear(0),
        lambda: S.lidstone(-1),
        lambda: S.backoff(S.mle()),
        lambda: S.backoff(k=-1),
        lambda: S.interpolate(0.5, -0.6),
        lambda: S.interpolate(0, 1),
        lambda: S.interpolate(held_out=1),
    ],
)
def test_bad_options(build):
    with pytest.raises(ValueError, match=r"must|mle"):
        build()
