"""Scoring word by word under a language model that has no states of its own."""

from collections.abc import Hashable, Sequence
from typing import Any, NamedTuple

import numpy as np

from featurelang.plugin import UNKNOWN_WORD, LanguageModel
from featurelang.runtime import DataError, FeaturelangError, Floats
from featurelang.table import compose


class TokenScore(NamedTuple):
    token: str
    log_prob: float
    order: int | None
    """The length of the longest n-gram that matched. None for a model without n-grams."""
    unknown: bool


class HistoryScorer:
    """A state is the sentence so far, and a word costs the model's whole distribution after it."""

    def __init__(self, model: LanguageModel) -> None:
        self._model = model
        self._events = {event: number for number, event in enumerate(model.next_tokens(())[0])}

    def start(self, marker: bool) -> Hashable:
        if not marker:
            message = "this model scores only from the start of a sentence"
            raise FeaturelangError(message, hint="An n-gram model can do without the start marker.")
        return ()

    def one(self, state: Any, token: str) -> tuple[float, Hashable]:
        scores, states = self.each([state], [token])
        return float(scores[0]), states[0]

    def each(self, states: Any, tokens: Sequence[str]) -> tuple[Floats, list[Hashable]]:
        if not all(isinstance(state, tuple) for state in states):
            raise FeaturelangError("this is no state of this model", hint="Begin with start_state().")
        tokens = list(map(compose, tokens))
        after = {state: self._model.next_tokens(state)[1] for state in set(states)}
        pairs = list(zip(states, tokens, strict=True))
        with np.errstate(divide="ignore"):
            scores = np.log([after[state][self._event(token)] for state, token in pairs])
        return scores, [(*state, token) for state, token in pairs]

    def orders(self, states: Sequence[Any], tokens: Sequence[str]) -> Sequence[int | None]:
        return [None] * len(tokens)

    def _event(self, token: str) -> int:
        if (event := self._events.get(token, self._events.get(UNKNOWN_WORD))) is None:
            raise DataError(f"{token!r} is not in the closed vocabulary")
        return event
