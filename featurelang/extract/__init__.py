"""Checked templates to a feature matrix, and features back to their names."""

from featurelang.extract.blocks import Block
from featurelang.extract.choosing import Pairs, TooManyWeightsError, most_weights
from featurelang.extract.conjoining import Conjoiner
from featurelang.extract.discovery import Candidates, discover, find_keys
from featurelang.extract.examples import Examples
from featurelang.extract.factors import codes_by_value, recoded
from featurelang.extract.families import group_templates, has_values
from featurelang.extract.features import FeatureSet
from featurelang.extract.functions import Function, Mode, Tally
from featurelang.extract.learning import Learnt
from featurelang.extract.patterns import search_each
from featurelang.extract.sharded_examples import ShardedExamples
from featurelang.extract.shards import Shards, joined, summed
from featurelang.extract.storage import features_state, restore_features
from featurelang.extract.training_examples import TrainingExamples
