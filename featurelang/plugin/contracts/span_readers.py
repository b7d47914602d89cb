"""Readers of raw text whose predictions mark stretches of it."""

from typing import Protocol, runtime_checkable

from featurelang.labels import Entity
from featurelang.plugin.contracts.readers import Predictions
from featurelang.table import Table

UNMARKED = "unmarked"
"""A note where BIO labels were made from offsets: the types of the true spans that they could not mark."""


@runtime_checkable
class EntityFinder(Protocol):
    def entities(self, table: Table, predictions: Predictions) -> list[list[Entity]]:
        """Those of each document."""


@runtime_checkable
class WordSplitter(Protocol):
    def words(self, table: Table, predictions: Predictions) -> list[list[str]]:
        """Those of each line."""
