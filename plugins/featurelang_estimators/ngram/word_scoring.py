"""Scoring a word at a time from a state, as a decoder does."""

from bisect import bisect_right
from collections.abc import Sequence
from contextlib import suppress
from typing import Any, cast

import numpy as np

from featurelang.runtime import Codes, DataError, Deferred, FeaturelangError, Floats, Offsets, kernel
from featurelang.sparse import NO_HISTORY, SEARCH_BLOCK, STEP_ROWS, Automaton, borrowed, step_states
from featurelang.table import compose
from featurelang.table.text import Lexicon, code_words
from featurelang_estimators.ngram.arpa_writing import START_OF_TEXT
from featurelang_estimators.ngram.line_scoring import SLACK, lexicon_at, spelt
from featurelang_estimators.ngram.packing import Packed, carray, pointer, unpacked

_SPACE = ord(" ")


class Words(dict[str, int]):
    """The number of any token. `unknown` is -1 in a closed vocabulary."""

    def __init__(self, vocabulary: Sequence[str], unknown: int) -> None:
        super().__init__(zip(vocabulary, range(len(vocabulary)), strict=True))
        self.unknown = unknown

    def __missing__(self, token: str) -> int:
        if not isinstance(token, str):
            raise DataError(f"a word is text, not {token!r}")
        if token == START_OF_TEXT:
            raise DataError(f"{token} is never predicted", hint="start_state() is the state after it.")
        word = self.unknown if token.isascii() else self.get(compose(token), self.unknown)
        if word < 0:
            raise DataError(f"{token!r} is not in the closed vocabulary")
        return word


class NgramWordScorer:
    def __init__(self, automaton: Automaton, words: Words, lexicon: Lexicon) -> None:
        model = automaton.model
        self._automaton, self._words, self._bounds = automaton, words, model.trie.bounds
        self._packed, self._state_count = (
            Packed(model, [automaton.links, *lexicon], words.unknown),
            len(model.backoffs),
        )
        # Loaded now and then called directly, as the usual detour would cost a tenth of a word.
        _step_one(self._packed.address, NO_HISTORY, 0)
        self._step = cast(Deferred, _step_one).resolve()

    def start(self, marker: bool) -> int:
        trie = self._automaton.model.trie
        return trie.bins if marker and trie.order > 1 else NO_HISTORY

    def one(self, state: Any, token: str) -> tuple[float, int]:
        if type(state) is not int and isinstance(state, np.integer):
            state = int(state)
        if type(state) is not int or not NO_HISTORY <= state < self._state_count:
            raise _no_state()
        return self._step(self._packed.address, state, self._words[token])  # type: ignore[no-any-return]

    def each(self, states: Any, tokens: Sequence[str]) -> tuple[Floats, Codes]:
        """Words are found from their joined bytes, as a dict would push the model out of the cache."""
        states = np.asarray(states)
        if states.ndim != 1 or (len(states) and states.dtype.kind not in "iu"):
            raise _no_state()
        scores, following = np.empty(len(states)), np.empty(len(states), np.int32)
        with suppress(TypeError):
            if _step_each(
                self._packed.address, states.astype(np.int64), spelt(" ".join(tokens)), scores, following
            ):
                return scores, following
        # Some word has a blank, or something is to be refused.
        for at, (state, token) in enumerate(zip(states.tolist(), tokens, strict=True)):
            scores[at], following[at] = self.one(state, token)
        return scores, following

    def orders(self, states: Sequence[Any], tokens: Sequence[str]) -> list[int]:
        words = np.array([self._words[token] for token in tokens], np.int32)
        nodes = self._automaton.step(np.array(states, np.int32), words).nodes
        return [bisect_right(self._bounds, node) for node in nodes.tolist()]


def _no_state() -> FeaturelangError:
    return FeaturelangError("this is no state of this model", hint="Begin with start_state().")


@kernel
def _step_one(packed: int, state: int, word: int) -> tuple[float, int]:
    (words, starts, bins, _, log_probs, backoffs), rest = unpacked(packed, 2)
    links, room = carray(pointer(rest[0]), rest[1], np.int32), np.empty((STEP_ROWS + 5, 2), np.int32)
    own = borrowed(room)
    own[0, 0], own[1, 0], score = state, word, own[2].view(np.float64)
    step_states(
        words, starts, bins, log_probs, backoffs, links, own[0, :1], own[1], score, own[3], own[4], own[5:]
    )
    return score[0], room[4, 0]


@kernel
def _step_each(packed: int, states: Offsets, data: bytes, scores: Floats, following: Codes) -> bool:
    """False unless each state is one, and `data` has a word of the model for each, with one blank between."""
    (words, starts, bins, _, log_probs, backoffs), rest = unpacked(packed, 7)
    links, (slots, spelling, unknown) = carray(pointer(rest[0]), rest[1], np.int32), lexicon_at(rest[2:])
    text, count, size = borrowed(np.frombuffer(data, np.uint8)), len(states), len(data) - len(SLACK)
    own, blanks = np.empty((3, max(count, size // 2 + 1)), np.int32), 0
    for at in range(size):
        blanks += text[at] <= _SPACE
    if blanks != count - 1 or code_words(slots, spelling, text, size, unknown, borrowed(own[0]), 0) != count:
        return False
    for i in range(count):
        if own[0, i] < 0 or not NO_HISTORY <= states[i] < len(backoffs):
            return False
        own[1, i] = states[i]
    room = np.empty((STEP_ROWS, min(count, SEARCH_BLOCK) + 1), np.int32)
    step_states(
        words,
        starts,
        bins,
        log_probs,
        backoffs,
        links,
        own[1, :count],
        own[0],
        scores,
        own[2],
        following,
        room,
    )
    room[0, 0] = 0  # Until here, it must not be freed.
    return True
