import json
import random
from collections import Counter

import numpy as np
import pytest
from sklearn.feature_extraction.text import TfidfVectorizer

from featurelang.language import Marker
from featurelang.plugin import Tally
from featurelang.runtime import ModelFileError, offsets_of
from featurelang.table import Column
from featurelang_functions import amounts
from featurelang_functions.learnt import Bins, Frequency, Standard, Tfidf


def bag(rows):
    return Column.of([item for row in rows for item in row], offsets_of(np.array([len(r) for r in rows])))


def learnt(function, rows, **options):
    """The function as it comes back from a model file."""
    counts = Counter(item for row in rows for item in row)
    spread = [sum(value in row for row in rows) for value in counts]
    tally = Tally(list(counts), np.array(list(counts.values()), int), np.array(spread, int), len(rows))
    state = function.learn(tally, **options)
    return function(
        {k: v if isinstance(v, np.ndarray) else json.loads(json.dumps(v)) for k, v in state.items()}
    )


def test_count_and_share():
    x = bag([["a", "b", None, "a"], [], ["a"], [None]])
    assert amounts.count(x).amounts.tolist() == [2, 1, 0, 2, 1, 0]
    assert amounts.share(x).amounts.tolist() == [0.5, 0.25, 0, 0.5, 1, 0]
    assert amounts.share(x).offsets is x.offsets
    assert amounts.share(Column.of(["a", None, "a"])).amounts.tolist() == [1, 0, 1]


def test_log_and_real():
    x = Column(np.array([0, 0, 0, -1, -2], np.int32), [True], None, np.array([3.0, 0, -1, 0, 0]))
    assert amounts.log(x).codes.tolist() == [0, -1, -1, -1, -2]
    assert amounts.log(x, plus=1).codes.tolist() == [0, 0, -1, -1, -2]
    assert amounts.log(x, plus=1).amounts == pytest.approx([np.log(4), 0, 0, 0, 0])
    assert amounts.real(x).amounts.tolist() == [3, 0, -1, 0, 0]


@pytest.mark.parametrize("sublinear", [False, True])
def test_tfidf_equals_scikit_learn(sublinear):
    rng = random.Random(0)
    train = [rng.choices("abcdefg", k=rng.randrange(9)) for _ in range(30)]
    test = [rng.choices([*"abcxy", None], k=rng.randrange(9)) for _ in range(30)]
    peer = TfidfVectorizer(analyzer=list, sublinear_tf=sublinear).fit(train)
    matrix, columns = peer.transform(test).toarray(), peer.vocabulary_
    expected = [matrix[i, columns[w]] if w in columns else 0 for i, row in enumerate(test) for w in row]
    assert learnt(Tfidf, train)(bag(test), sublinear).amounts == pytest.approx(expected)
    assert learnt(Tfidf, train)(Column.of(["a", "x"]), sublinear).amounts == pytest.approx([1, 0])


@pytest.mark.parametrize(
    ("often", "once", "never"),
    [("a", "b", "c"), (1.0, 2.5, 3.0), (("a", Marker(-1)), ("a", 2.0), ("a", Marker(1)))],
)
def test_frequency_of_any_kind(often, once, never):
    frequency = learnt(Frequency, [[often, once], [often]])
    assert frequency(Column.of([never, often, None, once])).decode() == [0, 2, None, 1]


@pytest.mark.parametrize("unit", [1, 1e200, 1e-200])
def test_standard(unit):
    numbers = np.array([1.0, 1, 2, 8])
    standard = learnt(Standard, [[x * unit] for x in numbers.tolist()])
    result = standard(Column.of([5.0 * unit, None]))
    assert result.decode() == [True, None]
    assert result.amounts == pytest.approx([(5 - numbers.mean()) / numbers.std(), 0])


def test_standard_of_a_constant_is_centred_only():
    assert learnt(Standard, [[3.0], [3.0]])(Column.of([3.0, 5.0])).amounts.tolist() == [0, 2]
    assert learnt(Standard, [[]])(Column.of([None])).amounts.tolist() == [0]


def test_bins_are_equally_full():
    numbers = np.random.default_rng(0).lognormal(size=100).tolist()
    bins = learnt(Bins, [numbers], n=4)
    assert bins(sorted(numbers)) == [1] * 25 + [2] * 25 + [3] * 25 + [4] * 25
    assert bins([-1.0, 1e9]) == [1, 4]
    assert learnt(Bins, [[0.0] + [1.0] * 99], n=4)([0.0, 1.0]) == [1, 2]
    assert learnt(Bins, [[]])([0.0]) == [1]
    with pytest.raises(ValueError, match="2 or more"):
        learnt(Bins, [[1.0]], n=1)


@pytest.mark.parametrize(
    ("function", "state"),
    [
        (Frequency, {"values": ["a"], "counts": np.array([1, 2])}),
        (Frequency, {"values": "a", "counts": np.array([1])}),
        (Tfidf, {"values": ["a"], "idf": np.array([np.nan])}),
        (Standard, {"moments": np.zeros(2)}),
        (Bins, {"edges": [1.0]}),
    ],
)
def test_damaged_state_is_refused(function, state):
    with pytest.raises(ModelFileError):
        function(state)
