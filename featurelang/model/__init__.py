"""Training, the fitted model, its file and its scores."""

from featurelang.model.checking import SpecReport, check
from featurelang.model.compiling import compile_kernels
from featurelang.model.corpus import Corpus, read_labelled
from featurelang.model.distribution import Distribution
from featurelang.model.evaluation.expectations import Expectation
from featurelang.model.evaluation.explanation import Explanation
from featurelang.model.evaluation.scores import Evaluation, Scores
from featurelang.model.induction import Induction
from featurelang.model.joint_model import JointModel
from featurelang.model.label_model import LabelModel
from featurelang.model.loading import load, load_bytes
from featurelang.model.model import Model
from featurelang.model.multilabel_model import MultilabelModel
from featurelang.model.recipe import Recipe
from featurelang.model.reshaping import mix, prune
from featurelang.model.text_model import TextModel
from featurelang.model.training import Interrupted, fit
