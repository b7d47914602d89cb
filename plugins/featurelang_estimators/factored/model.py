"""The fitted model."""

from collections.abc import Iterator, Sequence
from typing import cast

import numpy as np

from featurelang.extract import Examples, FeatureSet, Learnt, features_state, restore_features
from featurelang.language import Expr, render
from featurelang.plugin import (
    DOCUMENT,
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
    Floats,
    Offsets,
    State,
    checked_array,
    offsets_of,
    require,
    take_runs,
)
from featurelang.sparse import FeatureMatrix, shift_codes
from featurelang.table import Column, Table
from featurelang_estimators.factored import passes
from featurelang_estimators.factored.history import as_input, event_table, split_templates
from featurelang_estimators.factored.passes import MOST_OFTEN, Factors, Text
from featurelang_estimators.factored.vocabulary import ClassedWords
from featurelang_estimators.ngram.model import check_decoding

_NOTHING = np.empty(0, np.float32)
_CELLS_AT_ONCE = 1 << 22
_TOPICAL_SHARE = 0.001
"""A commoner word says nothing about its class by being in the cache."""
_TIMES = ("once", "twice", "3+ times")


class FactoredModel:
    """Features of the history, with a weight for each class and each word that they were seen before."""

    def __init__(self, learnt: Learnt, vocabulary: ClassedWords, features: FeatureSet, cache: int) -> None:
        """Its weights are 0 until training or `restore` sets them."""
        self._learnt, self._vocabulary, self._features = learnt, vocabulary, features
        self._copies = split_templates(learnt.spec)[1]
        self._first_word = classes = len(vocabulary.sizes)
        self._first_cached = len(features) + 2 * len(self._copies)
        self._cache_row = cache.bit_length() * MOST_OFTEN
        counts, padding = vocabulary.counts, np.zeros(classes, np.int32)
        rows = np.append(np.arange(classes), classes + np.frexp(counts)[1])
        self.factors = Factors(
            features.layout.starts,
            features.layout.labels,
            offsets_of(np.append(classes, vocabulary.sizes)),
            np.append(padding, vocabulary.classes),
            self._first_cached + rows * self._cache_row,
            np.append(padding, counts < _TOPICAL_SHARE * counts.sum()),
            np.frexp(np.arange(1, cache + 1))[1] - 1,
        )
        self.weights = np.zeros(self._first_cached + (int(rows.max()) + 1) * self._cache_row, np.float32)

    @staticmethod
    def restore(learnt: Learnt, state: State, cache: int) -> "FactoredModel":
        features = restore_features(learnt, state["features"], as_input)
        require(all(x.side.is_direct and not x.side.depth for x in features.blocks), "templates")
        model = FactoredModel(learnt, ClassedWords.restore(features.labels, state), features, cache)
        model.weights = checked_array(state, "weights", np.float32, model.weights.shape, (-1e30, 1e30))
        return model

    def state(self) -> State:
        return {
            "features": features_state(self._features),
            "weights": self.weights,
            **self._vocabulary.state(),
        }

    @property
    def labels(self) -> Sequence[str]:
        return self._vocabulary.words

    def text(self, events: Table, matrix: FeatureMatrix, lines: Table | None) -> Text:
        """`lines` has the same sequences without their ends, and may know their documents."""
        (tokens,), starts = events.columns.values(), cast(Offsets, events.starts)
        words = tokens.codes + np.int32(self._first_word)
        copies = np.empty((events.size, len(self._copies)), np.int32)
        for number, template in enumerate(self._copies):
            copies[:, number] = shift_codes(words, starts, min(template.label_offsets))
        values = _NOTHING if matrix.values is None else matrix.values
        return Text(matrix.offsets, matrix.attributes, values, words, _openings(starts, lines), copies)

    def _text(self, tokens: Column, starts: Offsets, lines: Table | None = None) -> Text:
        events = event_table(self._learnt.spec, self._vocabulary.events(tokens, starts), starts)
        return self.text(events, self._features.matrix(Examples(events, self._learnt)), lines)

    def _visit(self, text: Text, events: Offsets) -> Floats:
        return passes.visit(self.factors, self.weights, text, events, _NOTHING, 0.0)

    def score_text(self, examples: Examples, tokens: Column) -> TextScores:
        text = self._text(tokens, examples.starts, examples.table)
        unknown = self._first_word + self._vocabulary.codes[UNKNOWN_WORD]
        return TextScores(self._visit(text, np.arange(len(text.words))), text.words == unknown)

    def log_prob(self, examples: Examples, labels: Codes) -> Floats:
        text = self._text(Column(labels, self.labels), examples.starts, examples.table)
        events = _token_events(examples.starts, np.arange(len(labels)))
        return np.where(labels < 0, 0.0, self._visit(text, events))

    def next_tokens(self, history: Sequence[str]) -> tuple[Sequence[str], Floats]:
        text = self._text(Column.of(history), np.array([0, len(history)]))
        found = passes.distributions(self.factors, self.weights, text, np.array([len(history)]))
        return self.labels, found[0].astype(np.float64)

    def predict(self, examples: Examples, decoding: Decoding) -> Predictions:
        """The likeliest event at each row, given the true text before it."""
        rows, words = np.arange(examples.size), len(self.labels)
        check_decoding(decoding, len(rows), words)
        if decoding.probabilities:
            return self.predict_rows(examples, rows)
        kept = Examples(examples.table, self._learnt, retain=True)
        parts = np.array_split(rows, len(rows) * words // _CELLS_AT_ONCE + 1)
        return Predictions(self.labels, np.concatenate([self.predict_rows(kept, x).best for x in parts]))

    def predict_rows(self, examples: Examples, rows: Array) -> Predictions:
        events = _token_events(examples.starts, rows)
        found = passes.distributions(self.factors, self.weights, self._own_text(examples), events)
        return Predictions(self.labels, found.argmax(axis=1).astype(np.int32), found)

    def _own_text(self, examples: Examples) -> Text:
        tokens = examples.column(cast(Expr, self._learnt.spec.label))
        return examples.remember(self, lambda: self._text(tokens, examples.starts, examples.table))

    def explain(self, examples: Examples, path: Codes, rows: Array) -> Iterator[Sequence[Evidence]]:
        every = np.arange(len(self.labels), dtype=np.int32)
        return self.explain_labels(examples, path, rows, np.broadcast_to(every, (len(rows), len(every))))

    def explain_labels(
        self, examples: Examples, path: Codes, rows: Array, wanted: Codes
    ) -> Iterator[Sequence[Evidence]]:
        """A feature gives a word its own weight and that of its class."""
        text = self._own_text(examples)
        places, room = passes.repeat_room(self.factors, text)
        for event, words in zip(_token_events(examples.starts, rows).tolist(), wanted, strict=True):
            repeats = room[: passes.find_repeats(self.factors, text, event, places, room)]
            yield self._evidence(text, event, repeats, np.unique(words[words >= 0]) + self._first_word)

    def _evidence(self, text: Text, event: int, repeats: Array, words: Array) -> list[Evidence]:
        factors, entries = self.factors, slice(*text.offsets[event : event + 2])
        cells, offsets = take_runs(factors.starts, text.attributes[entries])
        values = text.values[entries].repeat(np.diff(offsets)) if len(text.values) else np.ones(len(cells))
        labels, weights = np.append(factors.labels[cells], repeats[:, 0]), np.append(cells, repeats[:, 1])
        scores = self.weights[weights] * np.append(values, np.ones(len(repeats)))
        totals = np.bincount(labels, scores, len(factors.classes))
        names, owners, amounts = [], [], []
        for word, own_class in zip(words.tolist(), factors.classes[words].tolist(), strict=True):
            own = np.flatnonzero((labels == word) | (labels == own_class))
            rivals = totals[factors.bounds[own_class + 1] : factors.bounds[own_class + 2]]
            names += [
                *self.feature_names(weights[own], with_label=False),
                "sharing its class with other words",
            ]
            owners += [self._features.labels[word]] * (len(own) + 1)
            amounts += [*scores[own].tolist(), -float(np.logaddexp.reduce(rivals))]
        return evidence_by_name(names, owners, amounts)

    def feature_names(self, indices: Array, with_label: bool = True) -> list[str]:
        names, is_cell = np.empty(len(indices), object), indices < len(self._features)
        names[is_cell] = self._features.names(indices[is_cell], with_label)
        names[~is_cell] = [self._repeat_name(index) for index in indices[~is_cell].tolist()]
        return names.tolist()

    def _repeat_name(self, index: int) -> str:
        if index < self._first_cached:
            template, is_word = divmod(index - len(self._features), 2)
            return render(self._copies[template]) + ("" if is_word else ", for its class")
        row, cell = divmod(index - self._first_cached, self._cache_row)
        power, times = divmod(cell, MOST_OFTEN)
        band = row - self._first_word
        subject = self._features.labels[row] if band < 0 else f"a word of count {_doubling(band - 1)}"
        return f"cache: {subject}, {_TIMES[times]}, last {_doubling(power)} back"


def _doubling(power: int) -> str:
    """The whole numbers from a power of two up to the next."""
    return f"{2**power}-{2 ** (power + 1) - 1}" if power > 0 else str(power + 1)


def _token_events(starts: Offsets, rows: Array) -> Offsets:
    """Each earlier sequence has one more event than rows."""
    events: Offsets = rows + starts.searchsorted(rows, side="right") - 1
    return events


def _openings(starts: Offsets, lines: Table | None) -> Offsets:
    """For each event, the first event of its document. An empty line is a document of its own."""
    documents, is_filled = np.zeros(len(starts) - 1, np.int32), np.diff(starts) > 1
    if lines is not None and DOCUMENT in lines.columns:
        documents[is_filled] = lines.columns[DOCUMENT].codes[cast(Offsets, lines.starts)[:-1][is_filled]]
    opens = (np.diff(np.where(is_filled, documents, -1), prepend=-1) != 0) | ~is_filled
    return np.maximum.accumulate(starts[:-1] * opens).repeat(np.diff(starts))
