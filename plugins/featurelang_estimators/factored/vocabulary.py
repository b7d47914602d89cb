"""A language model's words, in their classes."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from featurelang.extract import codes_by_value, recoded
from featurelang.plugin import END_OF_TEXT, UNKNOWN_WORD
from featurelang.runtime import Codes, Offsets, State, cached_property, checked_array, offsets_of, require
from featurelang.sparse import MOST_CLASSES, Neighbours, exchange_classes
from featurelang.table import Column
from featurelang_estimators.ngram.vocabulary import Vocabulary


@dataclass(frozen=True, eq=False)
class ClassedWords:
    words: Sequence[str]
    """Class by class, and in each from the commonest."""
    counts: Offsets
    sizes: Offsets
    """How many words each class has."""

    @staticmethod
    def learn(tokens: Column, starts: Offsets, classes: int | None, vocabulary: Vocabulary) -> "ClassedWords":
        values = tokens.values
        words = sorted(vocabulary.choose(values, lambda: np.bincount(tokens.codes, minlength=len(values)))[0])
        events = _events(codes_by_value(words), tokens, starts)
        counts = np.bincount(events, minlength=len(words))
        order = np.argsort(-counts, kind="stable")
        neighbours = Neighbours.count(events, np.array([0, len(events)])).recoded(np.argsort(order))
        classes = min(classes or round(len(words) ** 0.5), len(words), MOST_CLASSES)
        assigned = exchange_classes(neighbours, len(words), classes)
        order, sizes = order[np.argsort(assigned, kind="stable")], np.bincount(assigned)
        return ClassedWords([words[code] for code in order.tolist()], counts[order], sizes[sizes > 0])

    @staticmethod
    def restore(labels: Sequence[str], state: State) -> "ClassedWords":
        sizes = checked_array(state, "class_sizes", np.int64, within=(1, len(labels)))
        words = labels[len(sizes) :]
        require(sizes.sum() == len(words) and {END_OF_TEXT, UNKNOWN_WORD} <= set(words), "classes")
        return ClassedWords(words, checked_array(state, "counts", np.int64, (len(words),), (0, 2**48)), sizes)

    def state(self) -> State:
        """The features have the labels."""
        return {"counts": self.counts, "class_sizes": self.sizes}

    @cached_property
    def labels(self) -> list[str]:
        """The classes, each named after its commonest word, and then the words."""
        firsts = offsets_of(self.sizes)[:-1].tolist()
        return [*(f"<class of {self.words[first]}>" for first in firsts), *self.words]

    @cached_property
    def classes(self) -> Codes:
        """The class of each word."""
        return np.arange(len(self.sizes), dtype=np.int32).repeat(self.sizes)

    @cached_property
    def codes(self) -> dict[str, int]:
        return codes_by_value(self.words)

    def events(self, tokens: Column, starts: Offsets) -> Column:
        """The tokens as its words, with an end after each sequence."""
        return Column(_events(self.codes, tokens, starts), self.words)


def _events(codes: dict[str, int], tokens: Column, starts: Offsets) -> Codes:
    known = recoded(tokens, codes)
    return np.insert(
        np.where(known < 0, np.int32(codes[UNKNOWN_WORD]), known), starts[1:], codes[END_OF_TEXT]
    )
