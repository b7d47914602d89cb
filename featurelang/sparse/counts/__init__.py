"""Count tables, and the back-off model that smoothing makes of them."""

from featurelang.sparse.counts.backoff import MOST_ORDER, BackoffModel
from featurelang.sparse.counts.counting import count_ngrams, join_orders
from featurelang.sparse.counts.lines import LineScorer
from featurelang.sparse.counts.tables import Counts, CountTable, Estimate, HeldOut, count_pairs
from featurelang.sparse.counts.trie import END_WORD, Trie, pad_sequences

__all__ = [
    "END_WORD",
    "MOST_ORDER",
    "BackoffModel",
    "CountTable",
    "Counts",
    "Estimate",
    "HeldOut",
    "LineScorer",
    "Trie",
    "count_ngrams",
    "count_pairs",
    "join_orders",
    "pad_sequences",
]
