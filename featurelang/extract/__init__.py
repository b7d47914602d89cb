"""Checked templates to a feature matrix, and features back to their names."""

from featurelang.extract.discover.choosing import Pairs, TooManyWeightsError, most_weights
from featurelang.extract.discover.conjoining import Conjoiner
from featurelang.extract.discover.discovery import Candidates, discover_features, find_keys
from featurelang.extract.evaluate.examples import Examples
from featurelang.extract.evaluate.functions import Function, Mode, Tally
from featurelang.extract.evaluate.learning import Learnt
from featurelang.extract.evaluate.patterns import search_each
from featurelang.extract.evaluate.sharded_examples import ShardedExamples
from featurelang.extract.evaluate.shards import Shards, joined, summed
from featurelang.extract.evaluate.training_examples import TrainingExamples
from featurelang.extract.families import group_templates, has_values
from featurelang.extract.match.blocks import Block
from featurelang.extract.match.factors import codes_by_value, recoded
from featurelang.extract.match.features import FeatureSet
from featurelang.extract.match.storage import features_state, restore_features

# The stable plugin API, which docs/reference.md describes. The other names are internal.
__all__ = ["Candidates", "Conjoiner", "Examples", "FeatureSet", "features_state", "restore_features"]
