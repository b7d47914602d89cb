"""Training, the fitted model, its file, metrics and comparison."""

from typing import TYPE_CHECKING

from featurelang.lazy import on_first_use

if TYPE_CHECKING:
    from featurelang.model.answers import LabelSpan, RankedPath
    from featurelang.model.comparison import Change, Comparison, Contender, compare
    from featurelang.model.corpus import Corpus, read_labelled
    from featurelang.model.distribution import Distribution
    from featurelang.model.evaluation import Evaluation, Judgement, Scores
    from featurelang.model.expectations import Expectation
    from featurelang.model.explanation import Explanation, Reason
    from featurelang.model.fitted import Model
    from featurelang.model.induction import InducedFeature, InducedTemplate, Induction
    from featurelang.model.loading import load, load_bytes
    from featurelang.model.recipe import Recipe
    from featurelang.model.summary import Summary
    from featurelang.model.training import Interrupted, SpecReport, check, fit, train

__getattr__, __dir__ = on_first_use(
    globals(),
    {
        "answers": "LabelSpan RankedPath",
        "comparison": "Change Comparison Contender compare",
        "corpus": "Corpus read_labelled",
        "distribution": "Distribution",
        "evaluation": "Evaluation Judgement Scores",
        "expectations": "Expectation",
        "explanation": "Explanation Reason",
        "fitted": "Model",
        "induction": "InducedFeature InducedTemplate Induction",
        "loading": "load load_bytes",
        "recipe": "Recipe",
        "summary": "Summary",
        "training": "Interrupted SpecReport check fit train",
    },
)
