"""The contract of a function of the language. Its annotations are its signature.

A plain function runs once for each distinct value. Its parameters are `str`, `float` or `bool`
(expressions), `frozenset[str]` (a set), or constants: `int`, `Path`, `re.Pattern[str]`, or any
`Option[...]`. It returns `str`, `float`, `int`, `bool`, a list of them (a bag), or None (missing).
It never sees a missing value or a marker. The decorators here change how much it sees at once.

A learnt function is a class with a static `learn(tally, **options) -> State`, a constructor that
takes that state, and a `__call__` of any of these forms. One that only reads a file omits `tally`.
Its parameters in the language are those of `__call__`, then those of `learn`.
"""

from collections.abc import Callable
from typing import Annotated, Any, TypeVar

from featurelang.extract.evaluate.functions import Mode
from featurelang.language.signatures import Kind
from featurelang.table import Column

Function = TypeVar("Function", bound=Callable[..., Any])
Item = TypeVar("Item")

Option = Annotated[Item, "option"]
"""`Option[str]` is a constant, where a bare `str` would be an expression."""

# Whole columns. A function that takes or returns one of these runs once for a table. It meets missing
# values and markers as negative codes. A result with the `offsets` object of its arguments has their
# elements; other offsets make a new bag. It may also take `table: Table`, which users do not pass.
Texts = Annotated[Column, Kind.TEXT]
Numbers = Annotated[Column, Kind.NUMBER]
Tests = Annotated[Column, Kind.TEST]
Values = Annotated[Column, None]
"""Of any kind. As a result, of the first argument's kind."""
Amounts = Annotated[Column, None, "valued"]
"""As a result: the first argument's codes with `amounts`. As a parameter: a real-valued expression,
or a number, which arrives as the one value True with the number as its amount."""
RealNumbers = Annotated[Column, Kind.NUMBER, "valued"]
"""A result with numbers of its own for values, and `amounts`."""
Real = Annotated[Column, Kind.TEST, "valued"]
"""A result that has only `amounts`: its one value is True."""


def _marking(mode: Mode) -> Callable[[Function], Function]:
    def mark(function: Function) -> Function:
        function.__dict__["featurelang_mode"] = mode
        return function

    return mark


vectorised = _marking(Mode.BATCH)
"""Takes a list of values for each expression (`list[str]`), and returns a list or a Column as long."""

per_sequence = _marking(Mode.SEQUENCE)
"""Takes each expression's values over one sequence (`list[str | None]`), and returns a list as long."""

sequential = _marking(Mode.SEQUENCE_COLUMNS)
"""A function of whole columns that reads across a sequence, using `table.starts`."""


def telling_bags(function: Function) -> Function:
    """A function of whole columns to which a text differs from a bag of that one text.

    A field may mix lists and plain text. The training data then settles which of the two the first
    argument is, so that an example's result never depends on the others in its batch.
    """
    function.__dict__["featurelang_tells_bags"] = True
    return function


def seeing_missing(function: Function) -> Function:
    """A vectorised function that gets None for a missing argument, so that it can use the others.

    It is still passed over where only constants have a value, or where any argument is a marker.
    """
    function.__dict__["featurelang_sees_missing"] = True
    return function
