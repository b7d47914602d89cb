"""Checked templates to a feature matrix, and features back to their names."""

from featurelang.extract.examples import Examples
from featurelang.extract.functions import Function, Mode, Tally
