"""The contract of a function."""

import io
import math
from collections.abc import Callable
from copy import deepcopy
from dataclasses import replace
from functools import wraps
from itertools import pairwise
from numbers import Real
from typing import Any

import numpy as np

from featurelang.extract import Examples, Function, Learnt, Mode, TrainingExamples
from featurelang.language import Expr, Kind, Parameter
from featurelang.model import Recipe
from featurelang.model.file.container import state_of, write_state
from featurelang.plugin import Registry, default_registry
from featurelang.runtime import nearest
from featurelang.table import Column, Table, table_from_python
from featurelang.testing.subject import Subject

_TEXTS: list[list[str | None]] = [
    ["The", "cat", "sat", "on", "the", "mat", "."],
    ["", " ", "a", "the", None, "two words", "Ph.D."],
    ["Straße", "naïve", "İ", "日本語", "🙂", "02134", "x" * 300],
    ["cat"],
]
_NUMBERS = [0, 1, -1, 2.5, None, 1e6, 1, 3, -0.125]
_ARGUMENTS = {Kind.NUMBER: "number", Kind.TEST: 'text ~ "a"', Kind.SET: '{the, cat, "the mat"}'}


def check_function(function: Callable[..., Any] | str, call: str | None = None, data: Any = None) -> None:
    """Checks a function, a learnt function's class, or the function that is registered under a name.

    `call` is an expression that calls it. By default one is made from its signature. `data` is a list of
    sequences of dicts. By default it has awkward values in the fields `text` and `number`.
    """
    subject, described = _registered(function)
    calls = [call] if call else _calls(subject, described)
    table = table_from_python(_awkward() if data is None else data, None, None, sequences=True)
    for text in calls:
        recipe = replace(Recipe.of(text, registry=subject.registry), fields=table.field_names)
        for template in recipe.spec.templates:
            with subject.doing(f"in {text}"):
                _check_call(subject, recipe, template.expression, table)


def _registered(function: Callable[..., Any] | str) -> tuple[Subject, Function]:
    """In a registry of its own, where it takes the place of any function of its name."""
    name = function if isinstance(function, str) else function.__name__.lower()
    subject, given, watched = Subject("function", name, name, default_registry()), Registry(), Registry()
    if isinstance(function, str):
        given = subject.registry
        subject.require(name in given.functions, "it is not registered", nearest(name, given.functions))
    else:
        with subject.doing("to register"):
            given.add("function", name, function)
        subject.require(not given.problems, "; ".join(given.problems))
    watched.add("function", name, _watched(subject, given.functions[name]))
    registry = subject.registry.copy(watched.entries("function"))
    return replace(subject, registry=registry), given.functions[name]


def _watched(subject: Subject, function: Function) -> Callable[..., Any]:
    """Evaluation converts what a plain function returns, which would hide a wrong type."""
    target, kind = function.implementation, function.signature.result
    if function.mode is not Mode.VALUE or isinstance(target, type):
        return target
    types: Any = {Kind.TEXT: str, Kind.NUMBER: Real, Kind.TEST: bool | np.bool_}[kind or Kind.TEXT]

    @wraps(target)
    def watched(*arguments: Any, **keywords: Any) -> Any:
        result = target(*arguments, **keywords)
        items = result if function.returns_bag and isinstance(result, list | tuple) else [result]
        fits = result is None or (items is result) == function.returns_bag
        subject.require(
            fits and all(item is None or isinstance(item, types) for item in items),
            f"for {arguments!r} it returned {result!r}, which its annotation does not allow",
        )
        return result

    return watched


def _calls(subject: Subject, function: Function) -> list[str]:
    """The plain call, and one that meets the markers past the ends of a sequence."""

    def argument(parameter: Parameter, shift: str) -> str:
        if parameter.option is None:
            kind = Kind.NUMBER if parameter.keeps_amounts else parameter.kind or Kind.TEXT
            own = _ARGUMENTS.get(kind, "text")
            return own if kind is Kind.SET or not shift else f"({own}){shift}"
        if parameter.option not in (int, float):
            raise TypeError(f"{subject.name} needs a value for {parameter.name}, so give call= as well")
        return f"{parameter.name}=2"

    needed = [one for one in function.signature.parameters if one.required]
    return [f"{subject.name}({', '.join(argument(one, shift) for one in needed)})" for shift in ("", "[-1]")]


def _awkward() -> list[list[dict[str, Any]]]:
    numbers = iter(_NUMBERS * 3)
    return [[{"text": text, "number": next(numbers)} for text in texts] for texts in _TEXTS]


def _rows(column: Column) -> list[Any]:
    values: list[Any] = column.decode()
    if column.amounts is not None:
        amounts = np.where(column.codes >= 0, column.amounts, 0).tolist()
        values = [(value, float(f"{amount:.6g}")) for value, amount in zip(values, amounts, strict=True)]
    return values if column.offsets is None else [values[a:b] for a, b in pairwise(column.offsets.tolist())]


def _check_call(subject: Subject, recipe: Recipe, call: Expr, table: Table) -> None:
    learnt = recipe.prediction_plan().learnt
    own = replace(table, columns=deepcopy(table.columns))
    column = TrainingExamples(own, learnt).column(call)
    subject.require(
        all(_rows(own.columns[name]) == _rows(given) for name, given in table.columns.items()),
        "it changed a column that it was given",
        "Other templates share it. Build new arrays and lists.",
    )
    _check_column(subject, column, call)

    def results(part: Table, learnt: Learnt = learnt) -> list[Any]:
        return _rows(Examples(part, learnt).column(call))

    whole = results(table)
    hint = "Results are reused, so it must be a pure function of its arguments."
    subject.require(results(table, learnt.copy()) == whole, "the same input gave different results", hint)
    assert table.starts is not None
    hint = (
        "Learn from the data in a class with learn(). To read neighbours, use @per_sequence or @sequential."
    )
    for first, end in pairwise(table.starts.tolist() if recipe.spec.sequential else range(table.size + 1)):
        alone = results(_recoded(table.take_rows(np.arange(first, end), np.array([0, end - first]))))
        fault = f"{table.locate(first)} gives {alone!r} alone, and {whole[first:end]!r} beside other data"
        subject.require(alone == whole[first:end], fault, hint)
    subject.require(not results(_recoded(table.take_rows(np.arange(0), np.array([0])))), "no rows gave some")
    if learnt.states:
        file = io.BytesIO()
        write_state(learnt.states, file)
        subject.require(
            results(table, recipe.prediction_plan(state_of(file.getvalue())).learnt) == whole,
            "its results change once its state has been saved and loaded",
            "A model file turns tuples into lists and a dict's keys into text.",
        )
        unseen = recipe.prediction_plan().learnt
        TrainingExamples(_recoded(table.take_sequences(np.arange(1))), unseen).column(call)
        with subject.doing("on values that it did not learn from"):
            _check_column(subject, Examples(table, unseen).column(call), call)


def _recoded(table: Table) -> Table:
    """As if these rows had been read on their own, with no values of any others."""
    columns = {name: Column.of(column.decode(), column.offsets) for name, column in table.columns.items()}
    return replace(table, columns=columns)


def _check_column(subject: Subject, column: Column, call: Expr) -> None:
    codes, values = column.codes, column.values
    subject.require(codes.dtype == np.int32, f"its codes are {codes.dtype} and not int32")
    subject.require(codes.max(initial=-1) < len(values), "a code is past the end of its values")
    subject.require(len(set(values)) == len(values), "its column lists a value twice", "Use with_values().")
    used = [values[code] for code in np.unique(codes[codes >= 0])]
    if call.kind is Kind.TEXT:
        subject.require(all(isinstance(value, str) for value in used), "it gave a value that is not text")
    numbers = list(used) if call.kind is Kind.NUMBER else []
    numbers += [] if column.amounts is None else column.amounts[codes >= 0].tolist()
    subject.require(all(map(math.isfinite, numbers)), "it gave NaN or an infinity", "None is no value.")
