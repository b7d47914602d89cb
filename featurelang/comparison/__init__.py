"""Scoring a spec and its variants on held-out data."""

from featurelang.comparison.comparing import compare
from featurelang.comparison.results import Change, Comparison, Contender
