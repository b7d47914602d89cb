"""Developing a spec step by step: what the REPL does, without the terminal."""

from featurelang.workbench.counting import Counts
from featurelang.workbench.profiles import Profile
from featurelang.workbench.results import Answer, Continuation, Curve, Edit, Entities, Guess, Loaded, Mistakes
from featurelang.workbench.session import Workbench
