"""Hooks, contracts, base classes and the registry of plugins."""

from featurelang.extract import Tally
from featurelang.plugin.bases.attribute_weights import AttributeWeights
from featurelang.plugin.bases.candidates import find_candidates
from featurelang.plugin.bases.infinite_weights import report_infinite
from featurelang.plugin.bases.json_lines import write_records
from featurelang.plugin.bases.linear_explainer import evidence_by_name
from featurelang.plugin.bases.linear_fitter import LinearFitter, fit_of, negative_feature
from featurelang.plugin.bases.linear_model import LinearModel
from featurelang.plugin.bases.lines import Example, LineReader
from featurelang.plugin.bases.map_reduce import ShardedObjective, map_task, reduce_task
from featurelang.plugin.bases.minimizing import Trained, minimize_objective
from featurelang.plugin.bases.reader import BaseReader, chunk_size
from featurelang.plugin.bases.records import Batch, RecordReader, result_name
from featurelang.plugin.bases.refitter import Refitter
from featurelang.plugin.bases.smoothing import Smoothed, apply_smoother, smooth_counts
from featurelang.plugin.bases.tag_dictionary import TagDictionary
from featurelang.plugin.bases.tasks import history_depth, require_classes, require_templates
from featurelang.plugin.bases.user_data import python_table, read_all
from featurelang.plugin.contracts.estimators import (
    Decoding,
    Estimator,
    Evidence,
    Expecting,
    Explainer,
    Exporter,
    FeatureCounter,
    Featured,
    Fit,
    Labelling,
    MultilabelPredictor,
    PathRanker,
    Plan,
    Predictor,
    Ranked,
    SparingExplainer,
    Task,
    Weighted,
)
from featurelang.plugin.contracts.functions import (
    Amounts,
    Numbers,
    Option,
    Real,
    RealNumbers,
    Tests,
    Texts,
    Values,
    per_sequence,
    seeing_missing,
    sequential,
    telling_bags,
    vectorised,
)
from featurelang.plugin.contracts.importers import Converter, Importer
from featurelang.plugin.contracts.joint import Domain, JointPredictor
from featurelang.plugin.contracts.label_lists import (
    LabelList,
    ListPredictions,
    distinct_lists,
    for_writing,
    label_as_json,
)
from featurelang.plugin.contracts.language_models import (
    END_OF_TEXT,
    UNKNOWN_WORD,
    LanguageModel,
    LineScorer,
    ScoresLines,
    ScoresWords,
    TextScores,
    WordScorer,
)
from featurelang.plugin.contracts.online import Decodable, is_online
from featurelang.plugin.contracts.optimizers import (
    Batched,
    Curved,
    FeatureSums,
    Objective,
    Optimizer,
    Penalty,
    PenaltyTerms,
    Report,
    Solution,
)
from featurelang.plugin.contracts.parts import FitsInParts, Resources
from featurelang.plugin.contracts.proposals import FieldOutline, Outline, Proposal
from featurelang.plugin.contracts.readers import (
    DOCUMENT,
    EndCounter,
    JsonWriter,
    LineKeeper,
    Predictions,
    Reader,
    Request,
    Schema,
    SentenceSplitter,
)
from featurelang.plugin.contracts.selectors import Refit, Selector
from featurelang.plugin.contracts.smoothers import Smoother, TableKind, check_smoother
from featurelang.plugin.contracts.span_readers import UNMARKED
from featurelang.plugin.loading.entries import Entry
from featurelang.plugin.loading.hooks import Named, hookimpl
from featurelang.plugin.loading.options import Templates
from featurelang.plugin.loading.registry import KINDS, Registry, default_registry, register_function
from featurelang.sparse import Mistake, OnlineModel

# The stable plugin API, which docs/reference.md describes. The other names are internal.
__all__ = [
    "Amounts", "BaseReader", "Batched", "Curved", "Decodable", "Decoding", "Estimator", "Evidence",
    "Explainer", "Exporter", "FeatureCounter", "FeatureSums", "Featured", "FieldOutline", "Fit", "Importer",
    "Labelling", "LanguageModel", "LineReader", "LinearFitter", "LinearModel", "Mistake", "Named", "Numbers",
    "Objective", "OnlineModel", "Optimizer", "Option", "Outline", "PathRanker", "Penalty", "PenaltyTerms",
    "Plan", "Predictions", "Predictor", "Proposal", "Ranked", "Reader", "Real", "Refit", "Registry", "Report",
    "Request", "Schema", "Selector", "ShardedObjective", "Smoother", "Solution", "SparingExplainer", "Tally",
    "Task", "Templates", "Tests", "TextScores", "Texts", "Values", "Weighted", "chunk_size",
    "default_registry", "find_candidates", "hookimpl", "map_task", "per_sequence", "reduce_task",
    "register_function", "require_classes", "sequential", "telling_bags", "vectorised",
]  # fmt: skip
