"""What a model file can hold, and checks for reading it back from an untrusted file."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from featurelang.runtime.arrays import Array
from featurelang.runtime.errors import ModelFileError

State = Mapping[str, Any]
"""A tree of dicts and lists whose leaves are JSON values or NumPy arrays of numbers."""


def require(condition: object, what: str) -> None:
    """Refuses a model file whose `what` is inconsistent."""
    if not condition:
        raise ModelFileError(f"the model file is damaged: bad {what}")


def checked_array(
    state: State,
    name: str,
    dtype: DTypeLike,
    shape: tuple[int | None, ...] = (None,),
    within: tuple[float, float] | None = None,
) -> Array:
    """`state[name]`, once it has this type and shape (None is any length) and `low <= x < high`."""
    array = state[name]
    require(isinstance(array, np.ndarray) and array.dtype == dtype and array.ndim == len(shape), name)
    require(all(wanted in (None, found) for wanted, found in zip(shape, array.shape, strict=True)), name)
    if within is not None and array.size:
        require(within[0] <= array.min() and array.max() < within[1], name)
    return np.asarray(array)
