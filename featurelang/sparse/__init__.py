"""The shared numerical core. It knows attributes, labels and counts, never text."""

from featurelang.sparse.matrix import Dataset, FeatureMatrix, Layout
