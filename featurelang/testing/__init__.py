"""Checks that a plugin keeps its contract, for its author's tests.

Each takes the plugin's object, or the text that names it in a spec, and raises a `ContractError`.
"""

from featurelang.testing.estimators import check_estimator
from featurelang.testing.functions import check_function
from featurelang.testing.optimizers import check_optimizer
from featurelang.testing.penalties import check_penalty
from featurelang.testing.readers import check_reader
from featurelang.testing.selectors import check_selector
from featurelang.testing.smoothers import check_smoother
from featurelang.testing.subject import ContractError
