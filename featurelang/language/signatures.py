"""What the checker knows about a function."""

from dataclasses import dataclass
from enum import Enum


class Kind(Enum):
    """The type of a value. Whether an example has one value or a bag of them depends on the data."""

    TEXT = "text"
    NUMBER = "number"
    TEST = "test"
    SET = "set"
    TUPLE = "conjunction"
    """The paired values of `a & b`."""


@dataclass(frozen=True)
class Parameter:
    """An expression of `kind` (None: any but a set) or, when `option` is given, a constant of that type."""

    name: str
    kind: Kind | None = None
    option: type | None = None
    """str, int, float, bool, `re.Pattern` (a string that must compile) or `Path` (a file beside the spec)."""
    required: bool = True
    default: str | float | bool | None = None
    variadic: bool = False
    """It takes all remaining positional arguments. Later parameters are given by keyword."""
    keeps_amounts: bool = False
    """A real-valued argument is passed as it is. Anything else is converted to `kind`."""
    keyword_only: bool = False
    """An option that its Python function takes only by keyword."""


@dataclass(frozen=True)
class Signature:
    name: str
    parameters: tuple[Parameter, ...]
    result: Kind | None
    """None: the kind of the first argument."""
    valued: bool = False
    """The result has real amounts. With a result of None, its values are those of the first argument."""
    sequential: bool = False
    """It reads the whole sequence, so it needs sequence data and is shifted as a whole."""
    learnt: bool = False
    """It learns from its first argument in training, so that argument may not read the label."""
    summary: str = ""
