"""Finding brand names in raw text, with the features of examples/entities/brands.fl.

The peer gives no probabilities, and its features of a word are worked out once for each distinct word.
"""

import gzip
import json
from collections.abc import Callable
from functools import cache
from itertools import groupby
from typing import Any

from benchmarks.sides import Results, timed

_COPIES = 20
_FOLDS = 5
Spans = list[tuple[int, int]]
Lexicon = tuple[set[str], set[str]]
"""The words seen in brands, and those seen outside them."""


def _documents(data: str) -> list[tuple[str, Spans]]:
    with gzip.open(data, "rt", encoding="utf-8") as lines:
        records = [x for x in map(json.loads, lines) if x["answer"] == "accept"]
    return [(x["text"], [(span["start"], span["end"]) for span in x.get("spans", ())]) for x in records]


def _measured(find: Callable[[list[str]], list[Spans]], data: str) -> Results:
    """A word is what whitespace parts. There are more tokens."""
    texts, true = zip(*_documents(data), strict=True)
    found = find(list(texts))
    right = sum(len(set(a) & set(b)) for a, b in zip(found, true, strict=True))
    seconds, _ = timed(lambda: find(list(texts) * _COPIES))
    rate = _COPIES * sum(len(text.split()) for text in texts) / seconds
    return {
        "lap": seconds,
        "f1": 2 * right / sum(map(len, [*found, *true])),
        "note": f"{rate:,.0f} words a second",
    }


def ours(saved: str, data: str) -> Results:
    import featurelang

    model: Any = featurelang.load(saved)
    return _measured(lambda texts: [[(x.start, x.end) for x in own] for own in model.entities(texts)], data)


@cache
def _pattern() -> Any:
    import regex

    return regex.compile(r"\w+|(?!\s)\X")


def _tokens(text: str) -> Spans:
    return [match.span() for match in _pattern().finditer(text, concurrent=False)]


@cache
def _spelling(word: str) -> tuple[str, str, list[str]]:
    lower = word.lower()
    shape = "".join("X" if c.isupper() else "x" if c.islower() else "d" if c.isdigit() else c for c in word)
    affixes = [x for n in (2, 3, 4) if len(lower) >= n for x in (f"p{lower[:n]}", f"s{lower[-n:]}")]
    return lower, "".join(c for c, _ in groupby(shape)), ["bias", f"W{word}", f"H{shape}", *affixes]


def _features(text: str, tokens: Spans, lexicon: Lexicon) -> list[list[str]]:
    spelt = [_spelling(text[begin:end]) for begin, end in tokens]
    w, o = (["<2", "<1", *(x[part] for x in spelt), ">1", ">2"] for part in (0, 1))
    seen = [2 * (x in lexicon[0]) + (x in lexicon[1]) for x in w]
    space = [None, None, *(text[end : end + 1].isspace() for _, end in tokens)]
    return [
        [
            *own, f"a{w[i - 2]}", f"c{w[i - 1]}", f"d{w[i]}", f"e{w[i + 1]}", f"f{w[i + 2]}",
            f"g{w[i - 1]} {w[i]}", f"h{w[i]} {w[i + 1]}", f"i{o[i - 1]}", f"j{o[i]}", f"k{o[i + 1]}",
            f"l{o[i - 1]} {o[i]}", f"m{o[i]} {o[i + 1]}", f"n{o[i]} {space[i - 1]} {space[i]}",
            f"o{seen[i - 1]}", f"q{seen[i]}", f"r{seen[i + 1]}", f"t{seen[i]} {o[i]}",
        ]
        for i, (_, _, own) in enumerate(spelt, 2)
    ]  # fmt: skip


def _labels(tokens: Spans, spans: Spans) -> list[str]:
    return [next(("B" if at == a else "I" for a, b in spans if a <= at < b), "O") for at, _ in tokens]


def _lexicon(documents: list[tuple[str, Spans]]) -> Lexicon:
    lexicon: Lexicon = set(), set()
    for text, spans in documents:
        for (begin, end), label in zip(tokens := _tokens(text), _labels(tokens, spans), strict=True):
            lexicon[label == "O"].add(text[begin:end].lower())
    return lexicon


def train_peer(data: str, saved: str) -> Results:
    """As in ours, a document sees a lexicon that was learnt from others."""
    import pycrfsuite

    documents, trainer = _documents(data), pycrfsuite.Trainer(verbose=False)
    trainer.set_params({"c2": 0.1, "feature.possible_transitions": True, "feature.possible_states": True})
    for fold in range(_FOLDS):
        lexicon = _lexicon([x for number, x in enumerate(documents) if number % _FOLDS != fold])
        for text, spans in documents[fold::_FOLDS]:
            trainer.append(_features(text, tokens := _tokens(text), lexicon), _labels(tokens, spans))
    trainer.train(saved)
    return {}


def peer(saved: str, train: str, data: str) -> Results:
    import pycrfsuite

    tagger, lexicon = pycrfsuite.Tagger(), _lexicon(_documents(train))
    tagger.open(saved)

    def find(text: str) -> Spans:
        found: Spans = []
        tokens, before = _tokens(text), "O"
        for (begin, end), label in zip(tokens, tagger.tag(_features(text, tokens, lexicon)), strict=True):
            if label != "O":
                found.append((found.pop()[0] if label == "I" and before != "O" else begin, end))
            before = label
        return found

    return _measured(lambda texts: list(map(find, texts)), data)
