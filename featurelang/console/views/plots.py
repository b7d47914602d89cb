"""Line plots in the terminal, drawn in Braille dots."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from rich.console import Console, ConsoleOptions, RenderResult
from rich.text import Text

from featurelang.runtime import Array, Floats

_ROWS = 8
_MOST_COLUMNS = 60
_BLANK = 0x2800
_DOT_BITS = np.array([[0x01, 0x08], [0x02, 0x10], [0x04, 0x20], [0x40, 0x80]])


def _short(value: float) -> str:
    return f"{value:,.0f}" if abs(value) >= 1000 else f"{value:.4g}"


@dataclass(frozen=True, eq=False)
class Axis:
    name: str
    values: Sequence[float] | Array
    logarithmic: bool = False
    spelled: Callable[[float], str] = _short

    @property
    def title(self) -> str:
        return f"{self.name} (log scale)" if self.logarithmic else self.name

    @property
    def ends(self) -> tuple[str, str]:
        return self.spelled(float(np.min(self.values))), self.spelled(float(np.max(self.values)))

    def places(self, dots: int) -> Floats:
        """From 0 for the least value to `dots - 1` for the greatest."""
        values = np.log(self.values) if self.logarithmic else np.asarray(self.values, np.float64)
        return np.asarray((values - values.min()) / (np.ptp(values) or 1) * (dots - 1), np.float64)


@dataclass(frozen=True, eq=False)
class Plot:
    """A line through points in rising order of x."""

    x: Axis
    y: Axis

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        low, high = self.y.ends
        margin = max(len(low), len(high))
        columns = max(min(options.max_width - margin - 3, _MOST_COLUMNS), 4)
        yield Text(self.y.title, "dim")
        for row, cells in enumerate(self._cells(columns).tolist()):
            tick = {0: high, _ROWS - 1: low}.get(row, "")
            line = "".join(chr(_BLANK + cell) if cell else " " for cell in cells).rstrip()
            yield Text.assemble((f"{tick:>{margin}} {'┤' if tick else '│'}", "dim"), (line, "cyan"))
        first, last = self.x.ends
        yield Text(f"{'':{margin}} └{'─' * columns}", "dim")
        title = self.x.title.center(columns - len(first) - len(last) - 2)
        yield Text(f"{'':{margin}}  {first} {title} {last}", "dim")

    def _cells(self, columns: int) -> Array:
        xs, ys = self.x.places(2 * columns), self.y.places(4 * _ROWS)
        # Steps of under a dot along the line, so that a steep stretch has no gaps.
        distances = np.cumsum(np.hypot(np.diff(xs, prepend=xs[0]), np.diff(ys, prepend=ys[0])))
        steps = np.linspace(0, distances[-1], int(distances[-1]) + 2)
        across, up = (np.rint(np.interp(steps, distances, along)).astype(np.int64) for along in (xs, ys))
        down = 4 * _ROWS - 1 - up
        cells = np.zeros((_ROWS, columns), np.int64)
        np.bitwise_or.at(cells, (down // 4, across // 2), _DOT_BITS[down % 4, across % 2])
        return cells


def convergence(trace: Sequence[tuple[float, float]]) -> Plot | None:
    losses = np.array([loss for _, loss in trace])
    if len(losses) < 3 or not np.isfinite(losses).all():
        return None
    wide = bool(0 < 10 * losses.min() < losses.max())
    return Plot(Axis("iteration", np.arange(1, len(losses) + 1)), Axis("loss", losses, wide))


def learning_curve(examples: Sequence[int], scores: Axis) -> Plot | None:
    if len(examples) < 2 or not np.isfinite(scores.values).all():
        return None
    return Plot(Axis("training examples", examples, logarithmic=True), scores)


def zipf(frequencies: Array) -> Plot | None:
    """Zipf's law makes this a straight line."""
    if len(frequencies) < 3:
        return None
    ranks = np.arange(1, len(frequencies) + 1)
    return Plot(Axis("rank", ranks, logarithmic=True), Axis("frequency", frequencies, logarithmic=True))
