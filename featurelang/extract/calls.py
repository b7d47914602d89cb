"""Calling a plugin's function on whole columns, however little of them it looks at."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import chain, pairwise, repeat
from typing import Any

import numpy as np

from featurelang.extract.frames import Evaluated, Frame, align
from featurelang.extract.functions import Function, Mode
from featurelang.extract.operations import as_test, combined, numbers_as_amounts
from featurelang.language.expressions import Call, Constant, Expr, SetExpr
from featurelang.language.signatures import Kind, Parameter
from featurelang.runtime import FeaturelangError, LimitError, PluginError, SpecError
from featurelang.table import MISSING, Column, Table, offsets_of, take_runs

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
    target: Callable[..., Any]
    positional: Sequence[Any]
    """The constants, and the expression wherever a column or a set goes."""
    keywords: dict[str, Any]
    inputs: Sequence[Expr]
    wants_amounts: Sequence[bool]

    @staticmethod
    def bind(
        call: Call, function: Function, target: Callable[..., Any], option: Callable[[Parameter, Expr], Any]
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

        def arguments(inputs: Sequence[Any], constant: Callable[[Any], Any] = lambda same: same) -> list[Any]:
            remaining = iter(inputs)
            return [
                constant(members(argument))
                if isinstance(argument, SetExpr)
                else next(remaining)
                if isinstance(argument, Expr)
                else constant(argument)
                for argument in self.positional
            ]

        with blaming(self.call.function.name, self.call):
            mode = self.function.mode
            if mode in (Mode.COLUMNS, Mode.SEQUENCE_COLUMNS):
                given = [
                    numbers_as_amounts(c) if wanted else c
                    for c, wanted in zip(columns, self.wants_amounts, strict=True)
                ]
                result = self.target(*arguments(given), **keywords)
                self._require(isinstance(result, Column) and len(result) == table.size, "a row per example")
                same_bag = frame is not None and result.offsets is frame.offsets
                found = Evaluated(result, frame) if same_bag else Evaluated.fresh(result)
            elif mode is Mode.SEQUENCE:
                found = self._by_sequence(
                    columns, table, lambda part: self.target(*arguments(part), **keywords)
                )
            else:
                distinct, shares = (
                    combined(columns) if columns else (Column(np.zeros(table.size, np.int32), [0]), [])
                )
                if mode is Mode.BATCH:
                    results = self.target(
                        *arguments([s if isinstance(s, list) else list(s) for s in shares]), **keywords
                    )
                elif keywords or not shares:
                    rows = zip(distinct.values, *arguments(shares, repeat), strict=False)
                    results = [self.target(*row[1:], **keywords) for row in rows]
                else:
                    results = list(map(self.target, *arguments(shares, repeat)))
                found = _composed(distinct, frame, self._coded(results, len(distinct.values)))
        if self.call.kind is Kind.TEST and not self.call.valued:
            found.column = as_test(found.column)
        return found

    def _by_sequence(self, columns: list[Column], table: Table, run: Callable[[list[Any]], Any]) -> Evaluated:
        assert table.starts is not None
        if any(column.offsets is not None for column in columns):
            raise ValueError("it takes one value for each token, not a bag")
        decoded = [Column(np.maximum(column.codes, MISSING), column.values).decode() for column in columns]
        results: list[Any] = []
        for first, end in pairwise(table.starts.tolist()):
            results += run([values[first:end] for values in decoded]) if end > first else []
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


def _composed(distinct: Column, frame: Frame | None, results: Column) -> Evaluated:
    """Each element's result, given the result for each distinct value."""
    if results.offsets is None:
        amounts = None
        if results.amounts is not None:
            amounts = np.append(results.amounts, 0.0)[np.maximum(distinct.codes, -1)]
        return Evaluated(
            Column(distinct.translate(results.codes), results.values, distinct.offsets, amounts), frame
        )
    bags = _bags_of(distinct.codes, results)
    assert bags.offsets is not None
    nested = Frame(bags.offsets, {}) if frame is None else frame.nested(bags.offsets)
    return Evaluated(Column(bags.codes, bags.values, nested.offsets, bags.amounts), nested)


def _bags_of(codes: Any, bags: Column) -> Column:
    """The bag of each code. A missing value or a marker is a bag of itself."""
    assert bags.offsets is not None
    if len(codes) == len(bags) and (codes == np.arange(len(codes))).all():
        return bags
    lowest = min(int(codes.min(initial=0)), 0)
    itself = np.arange(lowest, 0, dtype=np.int32)
    positions, offsets = take_runs(
        np.concatenate([np.arange(-lowest), bags.offsets - lowest]), codes - lowest
    )
    amounts = None if bags.amounts is None else np.concatenate([np.zeros(-lowest), bags.amounts])[positions]
    return Column(np.concatenate([itself, bags.codes])[positions], bags.values, offsets, amounts)
