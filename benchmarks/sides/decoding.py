"""Words scored from states, as a decoder asks for them: by our model and by KenLM's."""

import math
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

from benchmarks.sides import Results, timed_warm

_BEAM = 500


def _result(work: Callable[[list[list[str]]], float], text: str, base: float) -> Results:
    """A word is one object wherever it occurs, as in a decoder's lexicon."""
    lines = [[*map(sys.intern, line.split()), "</s>"] for line in Path(text).read_text("utf-8").splitlines()]
    seconds, total = timed_warm(lambda: work(lines))
    return {"lap": seconds, "perplexity": base ** (-total / sum(map(len, lines)))}


def kenlm_words(saved: str, text: str) -> Results:
    """Its quickest form, which writes into two states in turn and keeps none."""
    import kenlm

    model = kenlm.Model(saved)

    def work(lines: list[list[str]]) -> float:
        total, score, state, after = 0.0, model.BaseScore, kenlm.State(), kenlm.State()
        for line in lines:
            model.BeginSentenceWrite(state)
            for word in line:
                total += score(state, word, after)
                state, after = after, state
        return total

    return _result(work, text, 10)


def our_words(saved: str, text: str, in_batches: bool) -> Results:
    """A batch has the next word of each of 500 streams of sentences, as a beam of that width would."""
    import numpy as np

    import featurelang

    model: Any = featurelang.load(saved)
    start, batches = model.start_state(), list[tuple[list[str], Any]]()

    def singly(lines: list[list[str]]) -> float:
        total, score = 0.0, model.score_word
        for line in lines:
            state = start
            for word in line:
                log_prob, state = score(state, word)
                total += log_prob
        return total

    def together(lines: list[list[str]]) -> float:
        if not batches:  # Laid out in the call that warms up.
            streams = [[word for line in lines[first::_BEAM] for word in line] for first in range(_BEAM)]
            streams.sort(key=len, reverse=True)
            for at in range(len(streams[0])):
                words = [stream[at] for stream in streams if at < len(stream)]
                batches.append((words, np.array([word == "</s>" for word in words])))
        total, states = 0.0, np.full(_BEAM, start)
        for words, ended in batches:
            log_probs, states = model.score_words(states[: len(words)], words)
            states[ended] = start
            total += float(log_probs.sum())
        return total

    return _result(together if in_batches else singly, text, math.e)
