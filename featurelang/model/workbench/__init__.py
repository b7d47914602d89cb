"""Developing a spec step by step: what the REPL does, without the terminal."""

from featurelang.model.workbench.counting import Counts
from featurelang.model.workbench.profiles import Profile, Telling
from featurelang.model.workbench.results import (
    Answer,
    Continuation,
    Curve,
    Edit,
    Guess,
    Loaded,
    Mistakes,
    Point,
)
from featurelang.model.workbench.session import Workbench
