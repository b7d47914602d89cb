"""Each function, through `Vectorizer`, beside a plain Python loop that fills the same sparse matrix."""

import math
import re
from bisect import bisect_left
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from itertools import pairwise
from statistics import fmean, quantiles
from typing import Any

from benchmarks.harness import Place
from benchmarks.sides import Race, inputs

Rows = Iterable[dict[Any, float]]
Loop = Callable[[list[Any]], Callable[[list[Any]], Rows]]
"""From the training data to a function that gives each example's features."""

_words, _digits, _repeats = re.compile(r"\w+").findall, re.compile(r"\d+").search, re.compile(r"(.)\1+").sub
_SHAPES = {
    x: "X" if chr(x).isupper() else "x" if chr(x).islower() else "d" for x in range(128) if chr(x).isalnum()
}
_PHRASES = {("New", "York"), ("San", "Francisco"), ("Wall", "Street")}


def _each(function: Callable[[Any], Any]) -> Loop:
    return lambda _: lambda xs: ({} if y is None else {y: 1} for y in map(function, xs))


def _bag(function: Callable[[Any], Iterable[Any]]) -> Loop:
    return lambda _: lambda xs: (dict.fromkeys(function(x), 1) for x in xs)


def _valued(function: Callable[[Any], Any]) -> Loop:
    return lambda _: lambda xs: map(function, xs)


def _tokens(function: Callable[[list[str], int], Iterable[Any]]) -> Loop:
    return lambda _: lambda xs: (dict.fromkeys(function(x, at), 1) for x in xs for at in range(len(x)))


def _shares(text: str) -> dict[str, float]:
    words = _words(text)
    return {word: count / len(words) for word, count in Counter(words).items()}


def _tfidf(training: list[str]) -> Callable[[list[str]], Rows]:
    counts = Counter(word for text in training for word in set(_words(text)))
    idf = {word: math.log((1 + len(training)) / (1 + count)) + 1 for word, count in counts.items()}

    def rows(texts: list[str]) -> Iterator[dict[str, float]]:
        for text in texts:
            row = {word: count * idf[word] for word, count in Counter(_words(text)).items() if word in idf}
            length = math.hypot(*row.values())
            yield {word: value / length for word, value in row.items()}

    return rows


def _frequency(training: list[str]) -> Callable[[list[str]], Rows]:
    return _each(Counter(training).__getitem__)(training)


def _standard(training: list[float]) -> Callable[[list[float]], Rows]:
    mean = fmean(training)
    deviation = math.sqrt(fmean([(x - mean) ** 2 for x in training]))
    return lambda xs: ({0: (x - mean) / deviation} for x in xs)


def _bins(training: list[float]) -> Callable[[list[float]], Rows]:
    edges = quantiles(training, n=10)
    return _each(lambda x: bisect_left(edges, x))(training)


def _phrase(x: list[str], at: int) -> str:
    return "B" if tuple(x[at : at + 2]) in _PHRASES else "I" if tuple(x[at - 1 : at + 1]) in _PHRASES else "O"


def _from_file(place: Place, name: str) -> tuple[str, Loop]:
    known = sorted({token[0] for sentence in inputs.tagged(place) for token in sentence})[::2]
    text = "".join(
        f"{x} " + " ".join(str((at + y) % 9 + 1) for y in range(10)) + "\n" for at, x in enumerate(known)
    )
    path = place.written("vectors.txt", text)

    def loop(training: list[str]) -> Callable[[list[str]], Rows]:
        rows = [line.split() for line in path.read_text("utf-8").splitlines()]
        if name == "lookup":
            return _each({row[0]: row[1] for row in rows}.get)(training)
        vectors = {row[0]: dict(enumerate(map(float, row[1:]))) for row in rows}
        return lambda xs: (vectors.get(x, {}) for x in xs)

    return f'{name}(x, "{path.as_posix()}")', loop


FUNCTIONS: dict[str, tuple[str, str, Loop | None]] = {
    "lower": ("words", "lower(x)", _each(str.lower)),
    "strip": ("words", 'strip(x, "s")', _each(lambda x: x.strip("s"))),
    "prefix": ("words", "prefix(x, 3)", _each(lambda x: x[:3] if len(x) > 2 else None)),
    "suffix": ("words", "suffix(x, 3)", _each(lambda x: x[-3:] if len(x) > 2 else None)),
    "shape": ("words", "shape(x)", _each(lambda x: x.translate(_SHAPES))),
    "squeeze": ("words", "squeeze(x)", _each(lambda x: _repeats(r"\1", x))),
    "concat": ("words", 'concat("<", x, ">")', _each(lambda x: f"<{x}>")),
    "extract": ("words", r'extract(x, "\d+")', _each(lambda x: (y := _digits(x)) and y[0])),
    "match": ("words", r'x ~ "\d+"', _each(lambda x: _digits(x) and True)),
    "length": ("words", "length(x)", _each(len)),
    "capitalized": ("words", "capitalized(x)", _each(lambda x: x[0].isupper() or None)),
    "text": ("words", "text(missing(x))", _each(lambda x: x is None)),
    "frequency": ("words", "frequency(x)", _frequency),
    "lookup": ("words", "", None),
    "vector": ("words", "", None),
    "words": ("texts", "words(x)", _bag(_words)),
    "chars": ("texts", "chars(x)", _bag(iter)),
    "word-ngrams": ("texts", "ngrams(words(x), 2)", _bag(lambda x: map(" ".join, pairwise(_words(x))))),
    "char-ngrams": ("texts", "ngrams(x, 3)", _bag(lambda x: [x[at : at + 3] for at in range(len(x) - 2)])),
    "count": ("texts", "count(words(x))", _valued(lambda x: Counter(_words(x)))),
    "share": ("texts", "share(words(x))", _valued(_shares)),
    "tfidf": ("texts", "tfidf(words(x))", _tfidf),
    "real": ("numbers", "real(x)", _valued(lambda x: {0: x})),
    "log": ("numbers", "log(x)", _valued(lambda x: {0: math.log(x)})),
    "standard": ("numbers", "standard(x)", _standard),
    "bins": ("numbers", "bins(x)", _bins),
    "position": ("sentences", "position", _tokens(lambda _, at: (at,))),
    "window": (
        "sentences",
        "window(x, 2)",
        _tokens(lambda x, at: x[max(at - 2, 0) : at] + x[at + 1 : at + 3]),
    ),
    "phrases": ("sentences", 'phrases(x, {"New York", "San Francisco", "Wall Street"})', _tokens(_phrase)),
}


def _data(place: Place, kind: str, part: str) -> list[Any]:
    import numpy as np

    if kind == "numbers":
        return list(np.random.default_rng(len(part)).lognormal(size=100_000).tolist())
    if kind == "texts":
        return [text for text in inputs.examples(place, "intents", part)[0] if text.isascii()]
    sentences = [[token[0] for token in sentence] for sentence in inputs.tagged(place, part)[:4000]]
    return sentences if kind == "sentences" else [word for sentence in sentences for word in sentence]


def _matrix(rows: Rows, columns: dict[Any, int], learning: bool) -> Any:
    from scipy.sparse import csr_array

    indices, values, starts = [], [], [0]
    for row in rows:
        for feature, value in row.items():
            if (
                column := columns.setdefault(feature, len(columns)) if learning else columns.get(feature)
            ) is not None:
                indices.append(column)
                values.append(value)
        starts.append(len(indices))
    return csr_array((values, indices, starts), (len(starts) - 1, len(columns)))


def _agree(*matrices: Any) -> bool:
    """The columns are in different orders."""
    import numpy as np

    return all(
        np.allclose(*(np.sort(np.ravel(abs(x).astype(float).sum(axis))) for x in matrices), 1e-3, 1e-4)
        for axis in (0, 1)
    )


def apply(place: Place, name: str, small: bool) -> Race:
    """Fitting on a large input, or transforming about 1,000 tokens of new data."""
    from featurelang.sklearn import Vectorizer

    kind, template, given = FUNCTIONS[name]
    template, loop = (template, given) if given else _from_file(place, name)
    training, fields = _data(place, kind, "train"), ["x"]
    if not small:
        return Race(
            lambda: Vectorizer(template, fields=fields).fit_transform(training),
            lambda: _matrix(loop(training)(training), {}, True),
            _agree,
        )
    new = _data(place, kind, "test")[: {"texts": 100, "sentences": 40}.get(kind, 1000)]
    vectorizer, rows, columns = (
        Vectorizer(template, fields=fields).fit(training),
        loop(training),
        dict[Any, int](),
    )
    _matrix(rows(training), columns, True)
    return Race(lambda: vectorizer.transform(new), lambda: _matrix(rows(new), columns, False), _agree)
