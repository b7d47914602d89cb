"""The inputs of the example taggers' templates, as a user of CRFsuite builds them: a list of strings a token.

An input that a spec pairs with several functions of the label, or with the label before, is given once.
Each function here takes the training sentences, to learn its word lists from, and returns the builder.
Only their time compares: lists that read the labels are not learnt from other folds, which costs accuracy.
"""

import re
from collections import Counter
from collections.abc import Callable
from itertools import groupby
from typing import Any

from benchmarks.sides.inputs import Sentence

Builder = Callable[[Sentence], list[list[str]]]

PATTERNS = (
    r"^\d+$", r"^\d{4}$", r"\d", r"^\d+[.,]\d+$", r"^[A-Z]$", r"^[A-Z]\.$", r"^[A-Z]+$", r"^[A-Z][a-z]+$",
    r"-", r"\.$", r"^\W+$", r"[aeiou]",
)  # fmt: skip
SETS = (
    ("el", "la", "los", "las", "un", "una"),
    ("de", "del", "en", "a", "por", "con", "para"),
    ("enero", "febrero", "marzo", "abril", "mayo", "junio", "julio"),
    ("don", "presidente", "ministro", "alcalde", "director"),
)


def padded(values: list[str]) -> list[str]:
    return ["<2", "<1", *values, ">1 ", ">2 "]


class _Shapes(dict[int, str]):
    def __missing__(self, point: int) -> str:
        sign = chr(point)
        self[point] = "X" if sign.isupper() else "x" if sign.islower() else "d" if sign.isdigit() else sign
        return self[point]


_SHAPES = _Shapes()


def _spellings(sentence: Sentence) -> tuple[list[str], list[str], list[str], list[str]]:
    """The words, in lower case, as shapes and as squeezed shapes."""
    words = [token[0] for token in sentence]
    shapes = [word.translate(_SHAPES) for word in words]
    outlines = ["".join([sign for sign, _ in groupby(shape)]) for shape in shapes]
    return padded(words), padded([word.lower() for word in words]), padded(shapes), padded(outlines)


def _affixes(word: str, prefixes: tuple[int, ...], suffixes: tuple[int, ...], name: str = "") -> list[str]:
    size = len(word)
    return [f"^{name}{word[:n]}" for n in prefixes if n <= size] + [
        f"${name}{word[-n:]}" for n in suffixes if n <= size
    ]


def _near(w: list[str], i: int) -> list[str]:
    return [
        "bias", f"a{w[i - 2]}", f"B{w[i - 1]}", f"c{w[i]}", f"d{w[i + 1]}", f"e{w[i + 2]}",
        f"f{w[i - 1]} {w[i]}", f"g{w[i]} {w[i + 1]}",
    ]  # fmt: skip


def _roles(training: list[Sentence], endings: tuple[str, ...]) -> dict[str, str]:
    """For each word, which of the labels with these endings it had."""
    had = {(token[0].lower(), token[-1]) for sentence in training for token in sentence}
    sets = [{word for word, label in had if label.endswith(ending)} for ending in endings]
    return {word: "".join("ny"[word in one] for one in sets) for word, _ in had}


def chunks(training: list[Sentence]) -> Builder:
    def build(sentence: Sentence) -> list[list[str]]:
        (_, w, _, o), p = _spellings(sentence), padded([token[1] for token in sentence])
        return [
            [
                *_near(w, i),
                f"h{p[i - 2]}", f"i{p[i - 1]}", f"j{p[i]}", f"k{p[i + 1]}", f"l{p[i + 2]}",
                f"m{p[i - 2]} {p[i - 1]}", f"n{p[i - 1]} {p[i]}",
                f"o{p[i]} {p[i + 1]}", f"p{p[i + 1]} {p[i + 2]}",
                f"q{p[i - 2]} {p[i - 1]} {p[i]}", f"r{p[i - 1]} {p[i]} {p[i + 1]}",
                f"s{p[i]} {p[i + 1]} {p[i + 2]}",
                f"t{w[i - 1]} {p[i - 1]}", f"u{w[i]} {p[i]}", f"v{w[i + 1]} {p[i + 1]}",
                f"w{w[i]} {p[i - 1]}", f"x{w[i]} {p[i + 1]}", f"y{p[i]} {w[i - 1]}", f"z{p[i]} {w[i + 1]}",
                f"A{o[i - 1]}", f"C{o[i]}", f"D{o[i + 1]}",
                *_affixes(w[i], (2, 3, 4), (1, 2, 3, 4)),
                *_affixes(w[i - 1], (), (2, 3), "< "), *_affixes(w[i + 1], (), (2, 3), "> "),
            ]
            for i in range(2, len(w) - 2)
        ]  # fmt: skip

    return build


def _outlines(o: list[str], i: int) -> list[str]:
    return [f"A{o[i - 1]}", f"C{o[i]}", f"D{o[i + 1]}", f"E{o[i - 1]} {o[i]}", f"F{o[i]} {o[i + 1]}"]


def plain_names(training: list[Sentence]) -> Builder:
    def build(sentence: Sentence) -> list[list[str]]:
        (words, w, shapes, o), p = _spellings(sentence), padded([token[1] for token in sentence])
        return [
            [
                *_near(w, i), *_outlines(o, i), *_affixes(w[i], (1, 2, 3, 4), (1, 2, 3, 4)),
                f"G{o[i - 2]}", f"H{o[i + 2]}", f"I{words[i]}", f"J{shapes[i]}",
                f"h{p[i - 2]}", f"i{p[i - 1]}", f"j{p[i]}", f"k{p[i + 1]}", f"l{p[i + 2]}",
            ]
            for i in range(2, len(w) - 2)
        ]  # fmt: skip

    return build


def rich_names(training: list[Sentence]) -> Builder:
    roles = _roles(training, ("PER", "LOC", "ORG", "MISC", "O"))
    small = {token[0] for sentence in training for token in sentence if not token[0][0].isupper()}

    def build(sentence: Sentence) -> list[list[str]]:
        (words, w, shapes, o), p = _spellings(sentence), padded([token[1] for token in sentence])
        capital, end, tokens = [word[0].isupper() for word in words], len(w) - 2, []
        for i in range(2, end):
            own = [
                *_near(w, i), *_outlines(o, i), *_affixes(w[i], (2, 3, 4), (1, 2, 3, 4)),
                f"G{o[i - 2]}", f"H{o[i + 2]}", f"I{words[i]}", f"J{shapes[i]}",
                f"i{p[i - 1]}", f"j{p[i]}", f"k{p[i + 1]}", f"K{w[i] in small} {o[i]} {i == 2}",
                f"L{o[i - 1]} {o[i]} {o[i + 1]}", f"M{o[i]} {w[i - 1]}", f"N{o[i]} {w[i + 1]}",
            ]  # fmt: skip
            own += [f"O{by}{roles.get(w[i + by])}" for by in (-1, 0, 1) if capital[i + by]]
            if capital[i]:
                marked = f"^{w[i]}$"
                own += {f"P{marked[at : at + n]}" for n in (3, 4, 5) for at in range(len(marked) - n + 1)}
                own += f"Q{w[i - 2]} {w[i - 1]}", f"R{w[i - 1]} {w[i + 1]}", f"S{w[i + 1]} {w[i + 2]}"
                for n in (4, 10):
                    own += {f"T{n} {x}" for x in w[max(i - n, 2) : i] + w[i + 1 : min(i + n + 1, end)]}
            tokens.append(own)
        return tokens

    return build


def word_classes(training: list[Sentence]) -> Builder:
    known = _roles(training, ("VERB", "NOUN", "PROPN", "ADJ", "ADV"))

    def build(sentence: Sentence) -> list[list[str]]:
        words, w, shapes, o = _spellings(sentence)
        c = [known.get(word, "nnnnn") for word in w]
        return [
            [
                *_near(w, i), *_outlines(o, i), *_affixes(w[i], (1, 2, 3, 4), (1, 2, 3, 4, 5)),
                *_affixes(w[i - 1], (), (2, 3), "< "), *_affixes(w[i + 1], (), (2, 3), "> "),
                f"I{words[i]}", f"J{shapes[i]}", f"h{w[i - 1]} {w[i][-2:]}", f"i{w[i + 1]} {w[i][-2:]}",
                f"j{w[i]} {w[i + 1][-2:]}", f"k{w[i]} {o[i + 1]}",
                f"l{c[i - 1]}", f"m{c[i]}", f"n{c[i + 1]}", f"o{c[i + 2]}",
                f"p{c[i]} {o[i]}", f"q{c[i]} {c[i + 1]}", f"r{w[i]} {c[i + 1]}",
            ]
            for i in range(2, len(w) - 2)
        ]  # fmt: skip

    return build


def rare_words(training: list[Sentence]) -> Builder:
    counts = Counter(token[0] for sentence in training for token in sentence)

    def spelling(word: str) -> list[str]:
        tests = ("digit", any(map(str.isdigit, word))), ("upper", word != word.lower()), ("-", "-" in word)
        return _affixes(word, (1, 2, 3, 4), (1, 2, 3, 4)) + [name for name, passes in tests if passes]

    def build(sentence: Sentence) -> list[list[str]]:
        w = padded([token[0] for token in sentence])
        return [
            [f"a{w[i - 2]}", f"b{w[i - 1]}", f"d{w[i + 1]}", f"e{w[i + 2]}"]
            + (spelling(w[i]) if counts[w[i]] < 5 else [f"c{w[i]}"])
            for i in range(2, len(w) - 2)
        ]

    return build


def emissions(training: list[Sentence]) -> Builder:
    return lambda sentence: [
        [f"a{word.lower()}"] + [f"b{word[-2:]}"] * (len(word) > 1) + ["c"] * word[0].isupper()
        for word, *_ in sentence
    ]


def patterns(training: list[Sentence]) -> Builder:
    searches = [(f"p{number}", re.compile(pattern).search) for number, pattern in enumerate(PATTERNS)]
    sets = [
        (f"s{number} {by}", frozenset(one), by) for number, one in enumerate(SETS) for by in (-1, 0, 1)
    ]  # fmt: skip

    def build(sentence: Sentence) -> list[list[str]]:
        w, last = padded([token[0].lower() for token in sentence]), len(sentence) + 1
        return [
            ["bias", f"w{w[i]}"]
            + [name for name, search in searches if search(token[0])]
            + [name for name, members, by in sets if w[i + by] in members]
            + ["first"] * (i == 2) + ["second"] * (i == 3) + ["last"] * (i == last)
            + ["early"] * (i < 6) + ["late"] * (i > last - 3) + [f"f{w[i]}"] * (i == 2)
            for i, token in enumerate(sentence, 2)
        ]  # fmt: skip

    return build


def nested_dictionaries(sentence: Sentence) -> list[dict[str, Any]]:
    """A token's traits, and those of each neighbour under a key of its own."""
    traits = [
        {
            "lower": word.lower(), "suffix": word[-3:], "title": word.istitle(), "digit": word.isdigit(),
            "length": len(word) / 10, "pos": pos,
        }
        for word, pos, *_ in sentence
    ]  # fmt: skip
    before, after = [{"start": True}, *traits], [*traits[1:], {"end": True}]
    return [{"bias": 1.0, **own, "before": before[i], "after": after[i]} for i, own in enumerate(traits)]
