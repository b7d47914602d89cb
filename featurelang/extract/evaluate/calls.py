"""Calling a plugin's function on whole columns, however little of them it looks at."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from itertools import chain, pairwise, repeat
from typing import Any

import numpy as np

from featurelang.extract.evaluate.bag_frames import Evaluated, Frame, align
from featurelang.extract.evaluate.functions import Function, Mode
from featurelang.extract.evaluate.operations import as_test, combined, numbers_as_amounts
from featurelang.language.expressions import Call, Constant, Expr, SetExpr
from featurelang.language.signatures import Kind, Parameter
from featurelang.runtime import (
    MISSING,
    FeaturelangError,
    LimitError,
    PluginError,
    SpecError,
    cached_property,
    offsets_of,
)
from featurelang.table import Column, Table, Value, bags_of

Target = Callable[..., Any]

_PYTHON_TYPES = {Kind.TEXT: str, Kind.NUMBER: float}


@contextmanager
def blaming(name: str, expression: Expr) -> Iterator[None]:
    """Points at `expression` for whatever a plugin's function raises."""
    try:
        yield
    except FeaturelangError as error:
        error.where = error.where or expression.span
        raise
    except TimeoutError:
        hint = "Nested repeats such as (a+)+ can take for ever. Write the pattern without them."
        raise LimitError("the pattern takes too long to match", expression.span, hint) from None
    except ValueError as error:
        raise SpecError(f"{name}: {error}", expression.span) from error
    except MemoryError:
        raise
    except Exception as error:
        message = f"the function {name} failed: {type(error).__name__}: {error}"
        raise PluginError(message, expression.span) from error


@dataclass(frozen=True, eq=False)
class BoundCall:
    """A call with its constants worked out and its learnt state in place."""

    call: Call
    function: Function
    target: Target
    positional: Sequence[Any]
    """The constants, and the expression wherever a column or a set goes."""
    keywords: dict[str, Any]
    inputs: Sequence[Expr]
    wants_amounts: Sequence[bool]

    @staticmethod
    def bind(
        call: Call, function: Function, target: Target, option: Callable[[Parameter, Expr], Any]
    ) -> "BoundCall":
        positional, keywords, inputs, wants_amounts = [], {}, [], []
        by_keyword = False
        for parameter, argument in call.bound_arguments:
            if parameter.name in (function.learning_options or ()):
                continue
            if parameter.option is None and not isinstance(argument, SetExpr) and argument != Constant(None):
                inputs.append(argument)
                wants_amounts.append(parameter.keeps_amounts and not argument.valued)
            is_constant = parameter.option is not None or argument == Constant(None)
            if is_constant and (by_keyword or parameter.keyword_only):
                keywords[parameter.name] = option(parameter, argument)
            else:
                positional.append(option(parameter, argument) if is_constant else argument)
            by_keyword |= parameter.variadic
        return BoundCall(call, function, target, positional, keywords, inputs, wants_amounts)

    def apply(
        self, operands: Sequence[Evaluated], table: Table, members: Callable[[SetExpr], frozenset[str]]
    ) -> Evaluated:
        columns, frame = align(operands)
        keywords = {**self.keywords, "table": table} if self.function.takes_table else self.keywords
        target = partial(self.target, **keywords) if keywords else self.target
        slots = [members(slot) if isinstance(slot, SetExpr) else slot for slot in self.positional]
        with blaming(self.call.function.name, self.call):
            match self.function.mode:
                case Mode.COLUMNS | Mode.SEQUENCE_COLUMNS:
                    found = self._on_columns(target, slots, columns, frame, table.size)
                case Mode.SEQUENCE:
                    found = self._on_sequences(target, slots, columns, table)
                case _:
                    found = self._on_values(target, slots, columns, frame, table.size)
        if self._is_test:
            found.column = as_test(found.column)
        return found

    @property
    def maps_values(self) -> bool:
        """Whether it gives one value for each value of at most one expression, and needs nothing else."""
        function = self.function
        needs_more = function.takes_table or any(isinstance(slot, SetExpr) for slot in self.positional)
        gives_more = function.returns_bag or function.returns_column
        by_value = function.mode in (Mode.VALUE, Mode.BATCH) and self.inputs == self.positional[:1]
        return by_value and not (needs_more or gives_more or self.keywords)

    def map_values(self, values: Sequence[Value]) -> Iterable[Value]:
        """The result for each value, where it `maps_values` and has an expression."""
        try:
            if self.function.mode is Mode.BATCH:
                results = self.target(list(values), *self.positional[1:])
                if len(results) != len(values):
                    self._require(False, "a result per value")
            else:
                results = list(map(self.target, values, *map(repeat, self.positional[1:])))
        except Exception:
            with blaming(self.call.function.name, self.call):  # Entered late, as it costs more than the call.
                raise
        return map(bool, results) if self._is_test else results

    @cached_property
    def _is_test(self) -> bool:
        return self.call.kind is Kind.TEST and not self.call.valued

    def _on_columns(
        self, target: Target, slots: list[Any], columns: list[Column], frame: Frame | None, size: int
    ) -> Evaluated:
        wishes = zip(columns, self.wants_amounts, strict=True)
        result = target(*_filled(slots, [numbers_as_amounts(x) if wanted else x for x, wanted in wishes]))
        self._require(isinstance(result, Column) and len(result) == size, "a row per example")
        self._require(
            result.amounts is None or len(result.amounts) == len(result.codes), "an amount per code"
        )
        same_bag = frame is not None and result.offsets is frame.offsets
        return Evaluated(result, frame) if same_bag else Evaluated.fresh(result)

    def _on_values(
        self, target: Target, slots: list[Any], columns: list[Column], frame: Frame | None, size: int
    ) -> Evaluated:
        """Runs the function on the distinct values only."""
        if not columns:
            return _composed(Column(np.zeros(size, np.int32), [0]), None, self._coded([target(*slots)], 1))
        distinct, shares = combined(columns)
        if self.function.mode is Mode.BATCH:
            results = target(*_filled(slots, [x if isinstance(x, list) else list(x) for x in shares]))
        else:
            repeated = [slot if isinstance(slot, Expr) else repeat(slot) for slot in slots]
            results = list(map(target, *_filled(repeated, shares)))
        return _composed(distinct, frame, self._coded(results, len(distinct.values)))

    def _on_sequences(
        self, target: Target, slots: list[Any], columns: list[Column], table: Table
    ) -> Evaluated:
        assert table.starts is not None
        if any(column.offsets is not None for column in columns):
            raise ValueError("it takes one value for each token, not a bag")
        decoded = [Column(np.maximum(column.codes, MISSING), column.values).decode() for column in columns]
        results: list[Any] = []
        for first, end in pairwise(table.starts.tolist()):
            if end > first:
                results += target(*_filled(slots, [values[first:end] for values in decoded]))
            self._require(len(results) == end, "a result per token")
        return Evaluated.fresh(self._coded(results, table.size))

    def _coded(self, results: Any, count: int) -> Column:
        """What the function returned, as a column of `count` rows with values of the declared type."""
        self._require(len(results) == count, "a result per value")
        if isinstance(results, Column):
            return results
        offsets = None
        if self.function.returns_bag:
            results = [[None] if bag is None else bag for bag in results]
            offsets = offsets_of(np.fromiter(map(len, results), np.int64, count))
            results = chain.from_iterable(results)
        column = Column.of(results, offsets)
        wanted = _PYTHON_TYPES.get(self.call.kind)
        if wanted is None or set(map(type, column.values)) <= {wanted}:
            return column
        self._require(wanted is float or all(isinstance(value, str) for value in column.values), "text")
        return column.with_values(map(wanted, column.values))

    def _require(self, condition: bool, what: str) -> None:
        if not condition:
            raise PluginError(f"the function {self.call.function.name} did not return {what}")


def _filled(slots: Sequence[Any], inputs: Sequence[Any]) -> list[Any]:
    """The slots, with the next input in place of each expression."""
    remaining = iter(inputs)
    return [next(remaining) if isinstance(slot, Expr) else slot for slot in slots]


def _composed(distinct: Column, frame: Frame | None, results: Column) -> Evaluated:
    """Each element's result, given the result for each distinct value."""
    if results.offsets is None:
        amounts = None
        if results.amounts is not None:
            amounts = np.append(results.amounts, 0.0)[np.maximum(distinct.codes, -1)]
        return Evaluated(
            Column(distinct.translate(results.codes), results.values, distinct.offsets, amounts), frame
        )
    bags = bags_of(distinct.codes, results)
    assert bags.offsets is not None
    nested = Frame(bags.offsets, {}) if frame is None else frame.nested(bags.offsets)
    return Evaluated(Column(bags.codes, bags.values, nested.offsets, bags.amounts), nested)
