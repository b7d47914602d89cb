"""Developing a spec step by step: what the REPL does, without the terminal."""

from featurelang.workbench.counting import Counts
from featurelang.workbench.profiles import Profile, Telling
from featurelang.workbench.results import (
    Answer,
    Continuation,
    Curve,
    Edit,
    Entities,
    Guess,
    Loaded,
    Mistakes,
    Point,
)
from featurelang.workbench.session import Workbench
