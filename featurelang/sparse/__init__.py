"""The shared numerical core. It knows attributes, labels and counts, never text."""

from featurelang.sparse.matrix import Dataset, FeatureMatrix, Layout
from featurelang.sparse.assembly import Hits, assemble
from featurelang.sparse.keys import KeyIndex, KeyTable, index_rows, join_rows, shift_codes
