"""The steps by which an n-gram model backs off, by name."""

from collections.abc import Iterator, Sequence

import numpy as np

from featurelang.plugin import UNKNOWN_WORD
from featurelang.runtime import Codes
from featurelang.sparse import BackoffModel
from featurelang_estimators.ngram.arpa_writing import START_OF_TEXT


def backoff_steps(
    model: BackoffModel, vocabulary: Sequence[str], context: Codes, word: int
) -> Iterator[tuple[str, str, float]]:
    """The name, the word and the log of each factor of P(word | context), the longest history first."""
    nodes, token = model.trie.find(np.append(context, np.int32(word))), vocabulary[word]
    names = [
        START_OF_TEXT if x == model.trie.bins else UNKNOWN_WORD if x < 0 else vocabulary[x] for x in context
    ]
    for length in range(len(context), 0, -1):
        history = " ".join(names[-length:])
        if (node := nodes[length, -1]) >= 0:
            yield f"P({token} | {history})", token, float(model.log_probs[node])
            return
        node = nodes[length - 1, -2]
        yield f"back-off({history})", token, float(model.backoffs[node]) if node >= 0 else 0.0
    yield f"P({token})", token, float(model.log_probs[word])
