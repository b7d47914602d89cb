"""The shared numerical core. It knows attributes, labels and counts, never text."""

from featurelang.sparse.assembly import Hits, assemble
from featurelang.sparse.chain.constraints import Constraints
from featurelang.sparse.chain.spans import ScoredSpans, SpanRules
from featurelang.sparse.counts.automaton import NO_HISTORY, STEP_ROWS, Automaton, step_states
from featurelang.sparse.counts.backoff import MOST_ORDER, BackoffModel, score_stream
from featurelang.sparse.counts.counting import count_ngrams, count_windows, join_orders
from featurelang.sparse.counts.mixing import Component, fit_mixture, mix_models
from featurelang.sparse.counts.pruning import prune_model
from featurelang.sparse.counts.tables import Counts, CountTable, Estimate, HeldOut, SummedCounts, count_pairs
from featurelang.sparse.counts.trie import END_WORD, SEARCH_BLOCK, Trie, pad_sequences
from featurelang.sparse.counts.trie_writer import Rows, TrieWriter
from featurelang.sparse.counts.word_classes import MOST_CLASSES, Neighbours, exchange_classes
from featurelang.sparse.decoding.decoders import WIDEST_BEAM, Decoder, ScoreDecoder
from featurelang.sparse.decoding.posteriors import Events, firing, joint_events, labelling_events
from featurelang.sparse.decoding.scorer import Scorer
from featurelang.sparse.keys import index_rows, join_rows
from featurelang.sparse.loglinear.explicit import Sparse, column_sizes, equal_rows, feature_vectors
from featurelang.sparse.loglinear.levels import choose_levels, place_on_levels, require_non_negative
from featurelang.sparse.loglinear.merging import merge_attributes
from featurelang.sparse.loglinear.objectives import (
    chain_objective,
    classifier_objective,
    multilabel_objective,
)
from featurelang.sparse.loglinear.online import Mistake, OnlineModel
from featurelang.sparse.loglinear.support import at_extremes, contradiction, find_support, reachable
from featurelang.sparse.matrix import Dataset, FeatureMatrix, Layout
from featurelang.sparse.shifts import history_symbols, shift_codes
from featurelang.sparse.vectors import borrowed, prefetch

# The stable plugin API, which docs/reference.md describes. The other names are internal.
__all__ = ["CountTable", "Estimate", "FeatureMatrix", "Layout", "firing"]
