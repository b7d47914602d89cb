"""A fitted n-gram model, seen through its words."""

from collections.abc import Iterator, Sequence
from itertools import repeat
from typing import BinaryIO

import numpy as np

from featurelang.extract import Examples
from featurelang.plugin import (
    END_OF_TEXT,
    UNKNOWN_WORD,
    Decoding,
    Evidence,
    Predictions,
    TextScores,
    evidence_by_name,
)
from featurelang.runtime import (
    Array,
    Codes,
    DataError,
    FeaturelangError,
    Floats,
    LimitError,
    Singles,
    State,
    cached_property,
    checked_array,
    require,
)
from featurelang.sparse import END_WORD, Automaton, BackoffModel, pad_sequences
from featurelang.table import Column, Table
from featurelang.table.text import Lexicon
from featurelang_estimators.ngram.arpa_writing import START_OF_TEXT, write_arpa
from featurelang_estimators.ngram.line_scoring import LineScorer
from featurelang_estimators.ngram.steps import backoff_steps
from featurelang_estimators.ngram.word_scoring import NgramWordScorer, Words

_MOST_PROBABILITIES = 2**28


def refuse_markers(tokens: Column, table: Table) -> None:
    for marker in (START_OF_TEXT, END_OF_TEXT):
        if marker in tokens.values:
            for row in np.flatnonzero(tokens.codes == tokens.values.index(marker))[:1]:
                message = f"{marker} marks an edge of a sequence, so it cannot be a token"
                raise DataError(message, table.locate(int(row)), "Rename or remove it.")


def check_decoding(decoding: Decoding, tokens: int, words: int) -> None:
    """Refuses what a model of words cannot give."""
    if decoding.fixed is not None or decoding.forbidden is not None:
        raise FeaturelangError("a language model takes no fixed labels or forbidden pairs")
    if decoding.probabilities and tokens * words > _MOST_PROBABILITIES:
        message = f"{tokens:,} tokens by {words:,} words are too many probabilities to hold"
        raise LimitError(message, hint="Ask for fewer lines at a time.")


def _positions(examples: Examples) -> Array:
    """Where each row is in the stream."""
    lengths = np.diff(examples.starts)
    return np.arange(examples.table.size) + np.repeat(2 * np.arange(len(lengths)) + 1, lengths)


class NgramModel:
    backs_off = True

    def __init__(self, model: BackoffModel, vocabulary: list[str], masses: Singles | None = None) -> None:
        """A joint model's `masses` are log p(history): the empty one's, each node's, then any other's."""
        self._model = model
        self._vocabulary = vocabulary
        self._masses = masses
        self._start = model.trie.bins

    @property
    def labels(self) -> Sequence[str]:
        return self._vocabulary

    @property
    def backoff_model(self) -> BackoffModel:
        return self._model

    def remade(self, model: BackoffModel, vocabulary: list[str]) -> "NgramModel":
        return NgramModel(model, vocabulary)

    @cached_property
    def _index(self) -> Words:
        return Words(self._vocabulary, self._unknown)

    @cached_property
    def _unknown(self) -> int:
        """-1 in a closed vocabulary."""
        return self._vocabulary.index(UNKNOWN_WORD) if UNKNOWN_WORD in self._vocabulary else -1

    def _words(self, values: Sequence[str]) -> Codes:
        """The word for each value, and last the word for a missing one."""
        found = map(self._index.get, (*values, UNKNOWN_WORD), repeat(self._unknown))
        return np.fromiter(found, np.int32, len(values) + 1)

    def _stream(self, tokens: Column, examples: Examples) -> Codes:
        refuse_markers(tokens, examples.table)
        return pad_sequences(tokens.codes, self._words(tokens.values), examples.starts, self._start)

    def score_text(self, examples: Examples, tokens: Column) -> TextScores:
        stream = self._stream(tokens, examples)
        events = stream != self._start
        unknown = stream[events] == self._unknown
        if self._unknown < 0 and unknown.any():
            row = int(np.argmax(stream[events & (stream != END_WORD)] < 0))
            token = tokens.take(np.array([row])).decode()[0]
            message = (
                "the token is missing" if token is None else f"{token!r} is not in the closed vocabulary"
            )
            raise DataError(message, examples.table.locate(row), "Train without closed=true to allow for it.")
        return TextScores(self._model.score(stream)[events], unknown)

    def line_scorer(self) -> LineScorer:
        """It leaves a line with an edge mark to the reader."""
        return LineScorer(self._model, self._lexicon(END_WORD, self._start), self._unknown)

    def word_scorer(self) -> NgramWordScorer:
        return NgramWordScorer(Automaton.of(self._model), self._index, self._lexicon(self._start))

    def _lexicon(self, *refused: int) -> Lexicon:
        codes = np.arange(self._start + 1, dtype=np.int32)
        codes[list(refused)] = -1
        return Lexicon.of([*self._vocabulary, START_OF_TEXT], codes)

    def next_tokens(self, history: Sequence[str]) -> tuple[Sequence[str], Floats]:
        recent = history[max(len(history) - self._model.trie.order, 0) :]
        stream = np.append(np.int32(self._start), self._words(recent)[:-1])
        return self._vocabulary, self._model.distributions(self._model.histories(stream)[-1:])[0]

    def joint_probability(self, gram: Sequence[str]) -> float:
        """Under `joint=true`, the probability of n tokens, or of fewer that begin with `<s>`."""
        if self._masses is None:
            raise FeaturelangError(
                "only a joint model has joint probabilities", hint="Train with joint=true."
            )
        order, opens = self._model.trie.order, START_OF_TEXT in gram[:1]
        if not (len(gram) == order or (opens and 1 < len(gram) < order)):
            raise DataError(f"an n-gram of this model has {order} tokens, or fewer after {START_OF_TEXT}")
        stream = self._words(gram)[:-1]
        if opens:
            stream[0] = self._start
        if START_OF_TEXT in gram[1:] or END_OF_TEXT in gram[:-1] or stream.min() < 0:
            return 0.0
        history = self._model.trie.find(stream)[len(gram) - 2, -2] if order > 1 else None
        mass = self._masses[0 if history is None else min(history + 1, len(self._masses) - 1) or -1]
        return float(np.exp(mass + self._model.score(stream)[-1]))

    def predict(self, examples: Examples, decoding: Decoding) -> Predictions:
        """The likeliest token at each row, given the true tokens before it."""
        check_decoding(decoding, examples.table.size, self._start)
        stream, positions = self._text(examples)
        histories = self._model.histories(stream)[positions - 1]
        probabilities = self._model.distributions(histories) if decoding.probabilities else None
        return Predictions(self._vocabulary, self._model.likeliest(histories), probabilities)

    def _text(self, examples: Examples) -> tuple[Codes, Array]:
        """The stream of the examples' own tokens, and where each row is in it."""
        label = examples.learnt.spec.label
        assert label is not None
        return self._stream(examples.column(label), examples), _positions(examples)

    def _contexts(self, examples: Examples, rows: Array) -> list[Codes]:
        """The words that the model reads before each row."""
        stream, positions = examples.remember(self, lambda: self._text(examples))
        opens = examples.starts[examples.starts.searchsorted(rows, side="right") - 1]
        lengths = np.minimum(rows - opens + 1, self._model.trie.order - 1)
        return [stream[end - length : end] for end, length in zip(positions[rows], lengths, strict=True)]

    def predict_rows(self, examples: Examples, rows: Array) -> Predictions:
        streams = (np.append(np.int32(self._start), words) for words in self._contexts(examples, rows))
        found = self._model.distributions(np.array([self._model.histories(x)[-1] for x in streams]))
        return Predictions(self._vocabulary, found.argmax(axis=1).astype(np.int32), found)

    def explain(self, examples: Examples, path: Codes, rows: Array) -> Iterator[Sequence[Evidence]]:
        every = np.arange(self._start, dtype=np.int32)
        return self.explain_labels(examples, path, rows, np.broadcast_to(every, (len(rows), len(every))))

    def explain_labels(
        self, examples: Examples, path: Codes, rows: Array, wanted: Codes
    ) -> Iterator[Sequence[Evidence]]:
        for context, words in zip(self._contexts(examples, rows), wanted, strict=True):
            known = np.unique(words[words >= 0])
            steps = (x for word in known for x in backoff_steps(self._model, self._vocabulary, context, word))
            yield evidence_by_name(*map(list, zip(*steps, strict=True)))

    def log_prob(self, examples: Examples, labels: Codes) -> Floats:
        """A sequence's last row also bears the probability of its end."""
        words = np.append(np.arange(self._start), self._unknown).astype(np.int32)
        stream = pad_sequences(labels, words, examples.starts, self._start)
        positions = _positions(examples)
        scores = self._model.score(stream)
        ends = np.where(stream[positions + 1] == END_WORD, scores[positions + 1], 0)
        return np.where(labels >= 0, scores[positions] + ends, 0)

    def export(self, file: BinaryIO) -> None:
        write_arpa(self._model, self._vocabulary, file)

    def state(self) -> State:
        return {**self._model.state(), "vocabulary": self._vocabulary, "masses": self._masses}

    @staticmethod
    def restore(state: State) -> "NgramModel":
        model, vocabulary, masses = BackoffModel.restore(state), state["vocabulary"], state["masses"]
        require(isinstance(vocabulary, list) and set(map(type, vocabulary)) == {str}, "vocabulary")
        require(len(vocabulary) == model.trie.bins and vocabulary[END_WORD] == END_OF_TEXT, "vocabulary")
        if masses is not None:
            masses = checked_array(state, "masses", np.float32, (len(model.backoffs) + 2,))
        return NgramModel(model, vocabulary, masses)
