"""The shared numerical core. It knows attributes, labels and counts, never text."""

from featurelang.sparse.assembly import Hits, assemble
from featurelang.sparse.counts import (
    END_WORD,
    MOST_ORDER,
    BackoffModel,
    Counts,
    CountTable,
    Estimate,
    HeldOut,
    LineScorer,
    Trie,
    count_ngrams,
    count_pairs,
    join_orders,
    pad_sequences,
)
from featurelang.sparse.decoding import WIDEST_BEAM, Constraints, Decoder, NoPathError, Paths, ScoreDecoder
from featurelang.sparse.events import Events, firing, joint_events, labelling_events
from featurelang.sparse.explicit import Sparse, column_sizes, equal_rows, feature_vectors
from featurelang.sparse.joint import JointObjective, MarginObjective
from featurelang.sparse.keys import index_rows, join_rows
from featurelang.sparse.lookup import KeyIndex, KeyTable, history_symbols, shift_codes, translate_rows
from featurelang.sparse.margins import MarginTree, Partition, ProportionalFit
from featurelang.sparse.matrix import Dataset, FeatureMatrix, Layout
from featurelang.sparse.merging import merge_attributes
from featurelang.sparse.objectives import chain_objective, classifier_objective
from featurelang.sparse.online import Mistake, OnlineModel
from featurelang.sparse.scorer import Scorer
from featurelang.sparse.support import at_extremes, contradiction, find_support, reachable
from featurelang.sparse.vectors import borrowed, prefetch
from featurelang.sparse.wiring import shares
