"""Reading an ARPA file into a back-off model."""

import math
import re
import unicodedata
from itertools import pairwise
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from featurelang.plugin import END_OF_TEXT, UNKNOWN_WORD
from featurelang.runtime import (
    Array,
    Codes,
    DataError,
    ModelFileError,
    Offsets,
    Singles,
    binary_kind,
    parallel_map,
    progress,
    warn,
)
from featurelang.sparse import MOST_ORDER, BackoffModel, Trie, join_orders
from featurelang.table import Source
from featurelang.table.text import Lexicon
from featurelang_estimators.ngram.arpa_lines import Fault, parse_lines
from featurelang_estimators.ngram.arpa_writing import LOG_ZERO, START_OF_TEXT

_HEAD = 2**16
_PART = 2**22
_GRAMS_AT_ONCE = 2**16
_ABSENT = -100 * math.log(10)
_DATA = re.compile(rb"(?m)^(?:\xef\xbb\xbf)?[ \t]*\\data\\[ \t\r]*$")
_IRSTLM = re.compile(rb"(?:\xef\xbb\xbf)?\s*([iq]ARPA)\b")
_COUNT = re.compile(rb"\s*ngram[ \t]+(\d{1,9})[ \t]*=[ \t]*(\d{1,18})[ \t\r]*$", re.MULTILINE)
_SECOND_FIELD = re.compile(rb"[^ \t\r]+[ \t\r]+([^ \t\r\n]+)")
_BLANK = re.compile(rb"\s*")
_FAULTS = {
    Fault.PROBABILITY: "the line does not start with a log probability",
    Fault.POSITIVE: "a log probability cannot be above 0",
    Fault.FEW_WORDS: "the line has too few words for its section",
    Fault.NO_UNIGRAM: "the line has a word that is not among the 1-grams",
    Fault.BACKOFF: "the line has too many words, or a back-off that is not a finite number",
    Fault.EXTRA: "the line goes on after its back-off",
}


class _Section(NamedTuple):
    grams: Codes
    log_probs: Singles
    backoffs: Singles
    places: Offsets
    """Where each line starts in the file."""

    @staticmethod
    def blank(grams: Codes, log_prob: float) -> "_Section":
        zeros = np.zeros(len(grams), np.float32)
        return _Section(grams, zeros + np.float32(log_prob), zeros, np.zeros(len(grams), np.int64))

    @staticmethod
    def join(parts: list["_Section"]) -> "_Section":
        return _Section(*map(np.concatenate, zip(*parts, strict=True)))

    def take(self, rows: Array) -> "_Section":
        return _Section._make(array[rows] for array in self)


def _content(path: Path, size: int = -1) -> bytes:
    with Source.of_path(path).open() as file:
        return file.read(size)


def is_arpa(path: Path) -> bool:
    """By its name too, so that a file with a damaged start is still told what it lacks."""
    try:
        head = _content(path, _HEAD)
    except DataError:
        head = b""
    return bool(_DATA.search(head) or _IRSTLM.match(head)) or ".arpa" in path.suffixes


def read_arpa(path: Path) -> tuple[BackoffModel, list[str]]:
    """The model and its vocabulary."""
    try:
        file = _File(_content(path), str(path))
    except DataError as error:
        raise ModelFileError(error.message, error.where, error.hint) from None
    sections, words = file.read()
    vocabulary, numbers = _number_words(words)
    absent = np.setdiff1d(np.arange(len(vocabulary) + 1), numbers).astype(np.int32)
    parallel_map(lambda section: numbers.take(section.grams, out=section.grams, mode="clip"), sections)
    for k, section in enumerate(sections[1:], 1):
        # IRSTLM and the CMU toolkit list n-grams with <s> after the first word. No sentence reaches them.
        if section.grams[:, 1:].max(initial=0) == len(vocabulary):
            sections[k] = section.take(section.grams[:, 1:].max(axis=1) < len(vocabulary))
    sections[0] = _Section.join([sections[0], _Section.blank(absent[:, None], _ABSENT)])
    return _build(sections, len(vocabulary), file), vocabulary


class _File:
    def __init__(self, content: bytes, name: str) -> None:
        self._content = content
        self._bytes = np.frombuffer(content, np.uint8)
        self._name = name

    def place(self, at: int) -> str:
        line = self._content.count(b"\n", 0, min(at, len(self._content) - 1)) + 1
        return f"{self._name}:{line}"

    def error(self, message: str, at: int) -> ModelFileError:
        return ModelFileError(f"the ARPA file is damaged: {message}", self.place(at))

    def read(self) -> tuple[list[_Section], list[str]]:
        """Each order's lines, with words numbered by their place among the 1-grams, and those words."""
        declared, at = self._header()
        sections: list[_Section] = []
        lexicon = Lexicon.of([], np.empty(0, np.int32))
        for order, count in enumerate(declared, 1):
            at = self._expect(f"\\{order}-grams:", at)
            end = self._section_end(at)
            sections.append(self._section(order, at, end, lexicon))
            if (found := len(sections[-1].grams)) != count:
                raise self.error(f"the header promises {count:,} {order}-grams, and there are {found:,}", end)
            if order == 1:
                words = self._words(sections[0])
                lexicon = Lexicon.of(words, sections[0].grams[:, 0])
                sections[0] = self._with_one_end(sections[0], words.index(END_OF_TEXT))
            at = end
            progress("Reading", order, len(declared))
        self._expect("\\end\\", at)
        return sections, words

    def _header(self) -> tuple[list[int], int]:
        if found := _IRSTLM.match(self._content):
            message = (
                f"this is IRSTLM's {found[1].decode()} format, whose numbers are not ARPA's probabilities"
            )
            raise ModelFileError(message, self._name, "Convert it with IRSTLM: compile-lm --text=yes IN OUT.")
        if not (found := _DATA.search(self._content)):
            if kind := binary_kind(self._content[:_HEAD]):
                raise ModelFileError(f"this is {kind[0]}, not an ARPA file", self._name, kind[1])
            raise self.error("it has no \\data\\ line", 0)
        declared: list[int] = []
        at = found.end()
        while (found := _COUNT.match(self._content, at)) and int(found[1]) == len(declared) + 1:
            declared.append(int(found[2]))
            at = found.end()
        if found or not declared:
            raise self.error(f"expected ngram {len(declared) + 1}=COUNT", self._skip_blanks(at))
        if len(declared) > MOST_ORDER:
            raise self.error(f"the order is above {MOST_ORDER}", at)
        return declared, at

    def _skip_blanks(self, at: int) -> int:
        blanks = _BLANK.match(self._content, at)
        assert blanks is not None
        return blanks.end()

    def _expect(self, heading: str, at: int) -> int:
        at = self._skip_blanks(at)
        if not self._content.startswith(heading.encode(), at):
            raise self.error(
                f"expected {heading}" if at < len(self._content) else f"it ends before {heading}", at
            )
        return at + len(heading)

    def _section_end(self, at: int) -> int:
        """The next backslash that starts a line."""
        while (at := self._content.find(b"\\", at + 1)) >= 0:
            before = at - 1
            while self._content[before] in b" \t":
                before -= 1
            if self._content[before] in b"\n":
                return at
        return len(self._content)

    def _section(self, order: int, at: int, end: int, lexicon: Lexicon) -> _Section:
        def parse(part: tuple[int, int]) -> tuple[_Section, int | None, int]:
            room = int(np.count_nonzero(self._bytes[part[0] : part[1]] == ord("\n"))) + 1
            lines: Any = _Section.blank(np.empty((room, order), np.int32), 0)
            count, fault = parse_lines(self._bytes, *part, lexicon, LOG_ZERO, *lines)
            return (
                _Section(*(array[:count] for array in lines)),
                int(lines.places[count]) if fault else None,
                fault,
            )

        marks = range(at + _PART, end, _PART)
        cuts = [at, *(self._content.find(b"\n", mark, end) + 1 or end for mark in marks), end]
        parts = parallel_map(parse, pairwise(cuts))
        for _, place, fault in parts:
            if place is not None:
                raise self.error(_FAULTS[Fault(fault)], place)
        return _Section.join([lines for lines, _, _ in parts])

    def _words(self, unigrams: _Section) -> list[str]:
        """The word of each line. It also numbers each, by the first line that has it."""
        words, firsts = [], dict[str, int]()
        for row, place in enumerate(unigrams.places.tolist()):
            try:
                word = _SECOND_FIELD.match(self._content, place)[1].decode()  # type: ignore[index]
            except UnicodeDecodeError:
                raise self.error("the word is not UTF-8 text", place) from None
            if firsts.setdefault(word, row) != row and word != END_OF_TEXT:
                raise self.error("this 1-gram is listed twice", place)
            words.append(word)
        unigrams.grams[:, 0] = [firsts[word] for word in words]
        if END_OF_TEXT not in words:
            raise self.error(f"{END_OF_TEXT} is not among the 1-grams", int(unigrams.places.max(initial=0)))
        return words

    def _with_one_end(self, unigrams: _Section, end: int) -> _Section:
        """Some recipes add a </s> by copying the line of <s>. Such a file is in use with KenLM's scores."""
        first, *others = np.flatnonzero(unigrams.grams[:, 0] == end)
        if not others:
            return unigrams
        message = f"the 1-gram {END_OF_TEXT} is repeated, and only this line of it is used, as in KenLM"
        hint = f"If it is a copy of the line of {START_OF_TEXT}, its number is no probability: remove it."
        warn(message, self.place(unigrams.places[first]), hint)
        return unigrams.take(np.delete(np.arange(len(unigrams.grams)), others))


def _number_words(words: list[str]) -> tuple[list[str], Codes]:
    """The vocabulary, spelt as text is read where that makes no two words one, and each word's number."""
    taken = set(words)
    for i, word in enumerate(words):
        usual = UNKNOWN_WORD if word == "<UNK>" else unicodedata.normalize("NFC", word)
        if usual not in taken:
            taken.add(usual)
            words[i] = usual
    vocabulary = [
        word for word in dict.fromkeys([END_OF_TEXT, UNKNOWN_WORD, *words]) if word != START_OF_TEXT
    ]
    numbers = {word: number for number, word in enumerate([*vocabulary, START_OF_TEXT])}
    return vocabulary, np.array([numbers[word] for word in words], np.int32)


def _build(sections: list[_Section], bins: int, file: _File) -> BackoffModel:
    """Sorts each order under the one before. A history that a pruned file lacks is put back."""
    words: list[Codes] = []
    starts: list[Codes] = []
    rankings: list[Array] = []
    while (k := len(words)) < len(sections):
        grams = sections[k].grams
        parents = np.zeros(len(grams), np.int32)
        if k:
            trie = join_orders(words, starts, bins)
            parents = _nodes(trie, grams[:, :-1]) - trie.bounds[-2]
        if (parents < 0).any():
            missing = _Section.blank(np.unique(grams[parents < 0, :-1], axis=0), np.nan)
            sections[k - 1] = _Section.join([sections[k - 1], missing])
            del words[-1], starts[-1], rankings[-1]
            continue
        keys = parents.astype(np.int64) * (bins + 1) + grams[:, -1]
        ranking = np.arange(len(keys)) if (keys[1:] > keys[:-1]).all() else np.argsort(keys)
        for twice in np.flatnonzero(np.diff(keys[ranking]) == 0)[:1]:
            place = sections[k].places[ranking[twice : twice + 2]].max()
            raise file.error(f"this {k + 1}-gram is listed twice", int(place))
        if k:
            starts.append(np.bincount(parents + 1, minlength=len(words[-1]) + 1).cumsum(dtype=np.int32))
        words.append(grams[ranking, -1])
        rankings.append(ranking)
    ranked = list(zip(sections, rankings, strict=True))
    log_probs = np.concatenate([section.log_probs[ranking] for section, ranking in ranked])
    backoffs = np.concatenate(
        [log_probs[:0], *(section.backoffs[ranking] for section, ranking in ranked[:-1])]
    )
    model = BackoffModel(join_orders(words, starts, bins), log_probs, backoffs)
    for section in sections[1:]:
        _score_restored(model, section.grams[np.isnan(section.log_probs)])
    return model


def _nodes(trie: Trie, grams: Codes) -> Codes:
    """The node of each n-gram, or -1."""

    def walk(part: Codes) -> Codes:
        nodes, *rest = np.ascontiguousarray(part.T)
        for words in rest:
            nodes = trie.children(nodes, words)
        return np.asarray(nodes)

    return np.concatenate(parallel_map(walk, np.array_split(grams, len(grams) // _GRAMS_AT_ONCE + 1)))


def _score_restored(model: BackoffModel, grams: Codes) -> None:
    """Gives histories that were put back the probability that they had by backing off."""
    if len(grams):
        shorter = grams.copy()
        shorter[:, 0] = -1
        scores = model.score(shorter.ravel()).reshape(grams.shape)[:, -1]
        model.log_probs[_nodes(model.trie, grams)] = (
            scores + model.backoffs[_nodes(model.trie, grams[:, :-1])]
        )
