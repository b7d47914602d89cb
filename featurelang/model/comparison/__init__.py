"""Scoring a spec and its variants on held-out data."""

from featurelang.model.comparison.comparing import compare
from featurelang.model.comparison.jobs import Mapper
from featurelang.model.comparison.results import Change, Comparison, Contender
