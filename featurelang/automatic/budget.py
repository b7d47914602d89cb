"""How much searching is left, in seconds or in steps."""

import math
from dataclasses import dataclass, field
from time import monotonic

from featurelang.runtime import FeaturelangError
from featurelang.runtime.ahead import compiling_seconds
from featurelang.runtime.events import COMPILING, Relay

DEFAULT_SECONDS = 60.0


def _now() -> float:
    """The clock stands while kernels compile, or a first run would leave no time to search."""
    return monotonic() - compiling_seconds()


class Spent(Exception):
    """The search must end."""


@dataclass(eq=False)
class Budget:
    """With a number of steps the clock decides nothing, so that the result is the same every time."""

    seconds: float
    steps: int | None
    began: float = field(default_factory=_now)
    reserve: float = 0
    """The seconds that are kept for the last fit."""

    @staticmethod
    def of(seconds: float | None, steps: int | None) -> "Budget":
        if seconds is not None and steps is not None:
            raise FeaturelangError("a search is limited by seconds or by steps, not by both")
        if not (seconds is None or 0 < seconds < math.inf) or not (steps is None or steps >= 0):
            raise FeaturelangError("seconds must be above 0, and steps 0 or more")
        return Budget(seconds or DEFAULT_SECONDS, steps)

    @property
    def elapsed(self) -> float:
        return _now() - self.began

    @property
    def left(self) -> float:
        return self.seconds - self.reserve - self.elapsed if self.steps is None else math.inf


class Watch(Relay):
    """Shows the search's progress in place of a fit's, and stops a fit that runs out of time."""

    def __init__(self, budget: Budget, stop: type[BaseException], is_trial: bool) -> None:
        super().__init__()
        self._budget, self._stop, self._is_trial = budget, stop, is_trial
        self.status, self.done, self.has_stopped = "", 0, False

    def notice(self, message: str) -> None:
        if not self._is_trial:
            super().notice(message)

    def warning(self, message: str) -> None:
        if not self._is_trial:
            super().warning(message)

    def progress(self, stage: str, done: int, total: int | None, detail: str) -> None:
        budget = self._budget
        if stage == COMPILING:
            super().progress(stage, done, total, detail)
            return
        if budget.steps is None:
            place = int(min(budget.elapsed, budget.seconds)), math.ceil(budget.seconds)
        else:
            place = self.done, budget.steps
        super().progress("Searching" if self._is_trial else "Training the best spec", *place, self.status)
        if stage == "training" and budget.left < 0 and self.status:
            self.has_stopped = True
            raise self._stop
