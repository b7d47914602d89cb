"""What a model costs at prediction."""

from dataclasses import replace
from statistics import median
from time import perf_counter

import numpy as np

from featurelang.comparison.splits import Units, with_own_values
from featurelang.extract import Examples
from featurelang.model.joint_model import JointModel
from featurelang.model.model import Model
from featurelang.model.text_model import TextModel
from featurelang.table import Table

_WARMING_UNITS = 200
_TIMED_UNITS = 25
_ENOUGH_SECONDS = 0.05


def call_seconds(model: Model, training: Units, held_out: Units) -> float | None:
    """The median time to label one held-out unit on its own, once the model has met some training data.

    It leaves out reading the input, which costs every variant the same.
    """
    if isinstance(model, TextModel | JointModel) or not len(held_out):
        return None

    def seconds(units: Units, first: int, end: int) -> float:
        table = model.values.respelt(_alone(units, first, end))
        began = perf_counter()
        model.predictor.predict(Examples(table, model.learnt), model.constrainer.default)
        return perf_counter() - began

    seconds(training, 0, min(len(training), _WARMING_UNITS))
    laps: list[float] = []
    for unit in range(0, len(held_out), -(-len(held_out) // _TIMED_UNITS)):
        laps.append(seconds(held_out, unit, unit + 1))
        if sum(laps[1:]) > _ENOUGH_SECONDS:
            break
    return median(laps)


def _alone(units: Units, first: int, end: int) -> Table:
    """These units with no values of any others, as a caller would give them."""
    take = units.table.take_sequences if units.sequences else units.table.take_rows
    table = take(np.arange(first, end))
    return replace(table, columns={name: with_own_values(x) for name, x in table.columns.items()})
