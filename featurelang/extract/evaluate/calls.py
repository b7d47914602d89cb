"""Calling a plugin's function on whole columns, however little of them it looks at."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import chain, pairwise, repeat
from types import NoneType
from typing import Any

import numpy as np

from featurelang.extract.evaluate.bag_frames import Evaluated, Frame, align
from featurelang.extract.evaluate.functions import Function, Mode
from featurelang.extract.evaluate.memo import Memo
from featurelang.extract.evaluate.operations import as_test, combined, missing_as_none, numbers_as_amounts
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
Members = Callable[[SetExpr], frozenset[Any]]

_PYTHON_TYPES = {Kind.TEXT: str, Kind.NUMBER: float, Kind.TEST: bool}


def blamed(error: Exception, name: str, expression: Expr) -> Exception:
    """What to raise for whatever a plugin's function raised: an error that points at `expression`."""
    if isinstance(error, FeaturelangError):
        error.where = error.where or expression.span
    if isinstance(error, FeaturelangError | MemoryError):
        return error
    if isinstance(error, TimeoutError):
        hint = "Nested repeats such as (a+)+ can take for ever. Write the pattern without them."
        return LimitError("the pattern takes too long to match", expression.span, hint)
    if isinstance(error, ValueError):
        found: Exception = SpecError(f"{name}: {error}", expression.span)
    else:
        found = PluginError(f"the function {name} failed: {type(error).__name__}: {error}", expression.span)
    found.__cause__ = error
    return found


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
        self, operands: Sequence[Evaluated], table: Table, members: Members, remembers: bool
    ) -> Evaluated:
        """If it `remembers`, a plain function of one value keeps its results for later tables."""
        columns, frame = align(operands)
        mode, target = self.function.mode, self._caller(members)
        if self.function.takes_table:
            target = partial(target, table=table)
        elif remembers and mode is Mode.VALUE and len(columns) == 1:
            memo = self._memos.get(target) or self._memos.setdefault(target, Memo(target))
            target = lambda values: list(memo(values))  # noqa: E731
        try:
            if mode is Mode.SEQUENCE:
                found = self._on_sequences(target, columns, table)
            elif mode is Mode.VALUE or mode is Mode.BATCH:
                found = self._on_values(target, columns, frame, table.size)
            else:
                found = self._on_columns(target, columns, frame, table.size)
        except Exception as error:
            raise blamed(error, self.call.function.name, self.call)  # noqa: B904
        if self._is_test:
            found.column = as_test(found.column)
        return found

    @property
    def maps_values(self) -> bool:
        """Whether it gives one value for each combination of its inputs' values, and needs no table."""
        function = self.function
        gives_more = function.returns_bag or function.returns_column
        takes_more = function.takes_table or self._sees_missing
        return function.mode in (Mode.VALUE, Mode.BATCH) and not (gives_more or takes_more)

    def value_map(self, members: Members, typed: bool) -> Target:
        """From a list of values for each input to the results, where it `maps_values`.

        Unless `typed`, a whole number may stand for the float that equals it.
        """
        caller, typed = self._caller(members), typed or self._is_test

        def results_for(*shares: list[Value]) -> Sequence[Value]:
            try:
                results = caller(*shares)
                if len(results) != len(shares[0]):
                    self._require(False, "a result per value")
                return self._typed(results) if typed else results
            except Exception as error:
                raise blamed(error, self.call.function.name, self.call)  # noqa: B904

        return results_for

    def _caller(self, members: Members) -> Target:
        """It takes the inputs alone. For a function of single values, those are lists of them."""
        sets = tuple(map(members, self._sets))
        return self._callers.get(sets) or self._callers.setdefault(sets, self._new_caller(members))

    def _new_caller(self, members: Members) -> Target:
        target = partial(self.target, **self.keywords) if self.keywords else self.target
        slots = [members(slot) if isinstance(slot, SetExpr) else slot for slot in self.positional]
        places = [place for place, slot in enumerate(slots) if isinstance(slot, Expr)]
        if self.function.mode is Mode.VALUE and places:
            slots, target = list(map(repeat, slots)), partial(_mapped, target)

        def call(*inputs: Any, **table: Table) -> Any:
            arguments = slots.copy()
            for number, place in enumerate(places):
                arguments[place] = inputs[number]
            return target(*arguments, **table)

        return target if len(places) == len(slots) else call

    @cached_property
    def _callers(self) -> dict[tuple[frozenset[Any], ...], Target]:
        return {}

    @cached_property
    def _memos(self) -> dict[Target, Memo]:
        return {}

    @cached_property
    def _sets(self) -> list[SetExpr]:
        return [slot for slot in self.positional if isinstance(slot, SetExpr)]

    @cached_property
    def _varying(self) -> list[int]:
        return [place for place, x in enumerate(self.inputs) if x.input_offsets or x.label_offsets]

    @cached_property
    def _sees_missing(self) -> bool:
        return self.function.sees_missing and len(self._varying) > 1

    @cached_property
    def _is_test(self) -> bool:
        return self.call.kind is Kind.TEST and not self.call.valued

    def _on_columns(self, target: Target, columns: list[Column], frame: Frame | None, size: int) -> Evaluated:
        if any(self.wants_amounts):
            wishes = zip(columns, self.wants_amounts, strict=True)
            columns = [numbers_as_amounts(x) if wanted else x for x, wanted in wishes]
        result = target(*columns)
        self._require(isinstance(result, Column) and len(result) == size, "a row per example")
        self._require(
            result.amounts is None or len(result.amounts) == len(result.codes), "an amount per code"
        )
        same_bag = frame is not None and result.offsets is frame.offsets
        return Evaluated(result, frame) if same_bag else Evaluated.fresh(result)

    def _on_values(self, target: Target, columns: list[Column], frame: Frame | None, size: int) -> Evaluated:
        """Runs the function on the distinct values only."""
        if not columns:
            return _composed(Column(np.zeros(size, np.int32), [0]), None, self._coded([target()], 1))
        distinct, shares = combined(
            missing_as_none(columns, self._varying) if self._sees_missing else columns
        )
        results = target(*[x if isinstance(x, list) else list(x) for x in shares])
        return _composed(distinct, frame, self._coded(results, len(distinct.values)))

    def _on_sequences(self, target: Target, columns: list[Column], table: Table) -> Evaluated:
        assert table.starts is not None
        if any(column.offsets is not None for column in columns):
            raise ValueError("it takes one value for each token, not a bag")
        decoded = [Column(np.maximum(column.codes, MISSING), column.values).decode() for column in columns]
        results: list[Any] = []
        for first, end in pairwise(table.starts.tolist()):
            if end > first:
                results += target(*[values[first:end] for values in decoded])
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
        typed = self._typed(column.values)
        return column if typed is column.values else column.with_values(typed)

    def _typed(self, results: Sequence[Any]) -> Sequence[Value]:
        """The same object, if they have the declared type already."""
        if self._types is None or self._types.issuperset(map(type, results)):
            return results
        wanted = _PYTHON_TYPES[self.call.kind]
        self._require(wanted is not str or all(isinstance(x, str | None) for x in results), "text")
        return [None if result is None else wanted(result) for result in results]

    @cached_property
    def _types(self) -> set[type] | None:
        return {_PYTHON_TYPES[self.call.kind], NoneType} if self.call.kind in _PYTHON_TYPES else None

    def _require(self, condition: bool, what: str) -> None:
        if not condition:
            raise PluginError(f"the function {self.call.function.name} did not return {what}")


def _mapped(function: Target, *arguments: Iterable[Any], **table: Table) -> list[Any]:
    return list(map(partial(function, **table) if table else function, *arguments))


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
