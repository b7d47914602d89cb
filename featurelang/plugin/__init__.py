"""The public plugin API: hooks, protocols and the registry.

A plugin may also import the packages `featurelang.runtime`, `.language`, `.table`, `.sparse` and
`.extract`, but no module inside them.
"""

from featurelang.extract import Tally
from featurelang.plugin.estimators import (
    END_OF_TEXT,
    UNKNOWN_WORD,
    Decoding,
    Estimator,
    Evidence,
    Explainer,
    Exporter,
    Fit,
    Labelling,
    LanguageModel,
    PathRanker,
    Plan,
    Predictor,
    Task,
    TextScores,
    Weighted,
)
from featurelang.plugin.functions import (
    Amounts,
    Numbers,
    Option,
    RealNumbers,
    Tests,
    Texts,
    Values,
    per_sequence,
    sequential,
    vectorised,
)
from featurelang.plugin.hooks import Named, hookimpl
from featurelang.plugin.reading import Predictions, Reader, Request, Schema
from featurelang.plugin.selection import Selector
from featurelang.plugin.smoothing import Smoother
from featurelang.plugin.training import (
    Objective,
    Optimizer,
    Penalty,
    PenaltySum,
    PenaltyTerms,
    Report,
    Solution,
)
