"""A Python function's annotations to its signature in the language, as `functions` lays down."""

import inspect
import re
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any, get_args, get_origin

from featurelang.extract import Function, Mode
from featurelang.language import Kind, Parameter, Signature
from featurelang.plugin.loading.introspection import (
    EMPTY,
    InvalidPluginError,
    parameters_of,
    result_of,
    summary_of,
    without_none,
)
from featurelang.table import Column

_KINDS: dict[Any, Kind] = {str: Kind.TEXT, float: Kind.NUMBER, bool: Kind.TEST}
_RESULTS = {**_KINDS, int: Kind.NUMBER}
_ALWAYS_OPTIONS = (int, Path, re.Pattern)
_LIST_MODES = (Mode.BATCH, Mode.SEQUENCE)
_COLUMN_MODES = (Mode.COLUMNS, Mode.SEQUENCE_COLUMNS)


def describe_function(name: str, implementation: Callable[..., Any]) -> Function:
    is_class = isinstance(implementation, type)
    target = implementation.__call__ if is_class else implementation  # type: ignore[operator]
    if is_class and not (hasattr(implementation, "learn") and inspect.isfunction(target)):
        raise InvalidPluginError("a class needs a static method learn and a method __call__")
    declared, result = parameters_of(target)[is_class:], result_of(target)
    given = [parameter for parameter in declared if parameter.name != "table"]
    positional = [parameter.name for parameter in declared if parameter.kind is not parameter.KEYWORD_ONLY]
    if "table" in positional[:-1]:
        raise InvalidPluginError("its parameter table must come last")

    of_columns = any(_column(annotation) for annotation in (result, *(one.annotation for one in given)))
    mode = getattr(target, "featurelang_mode", Mode.COLUMNS if of_columns else Mode.VALUE)
    parameters = [_parameter(parameter, mode) for parameter in given]
    learning = parameters_of(implementation.learn) if is_class else []  # type: ignore[attr-defined]
    options = [_learning_option(parameter) for parameter in learning if parameter.name != "tally"]
    if repeated := {one.name for one in parameters} & {one.name for one in options}:
        raise InvalidPluginError(f"learn and __call__ both have a parameter {min(repeated)}")

    kind, valued, returns_bag = _result(result, mode)
    learnt = len(options) < len(learning)
    first = parameters[0] if parameters else None
    if (kind is None or learnt) and (
        not first or first.option or first.kind is Kind.SET or not first.required
    ):
        raise InvalidPluginError("its first parameter must be an expression with no default")
    signature = Signature(
        name,
        (*parameters, *options),
        kind,
        valued=valued,
        sequential=mode in (Mode.SEQUENCE, Mode.SEQUENCE_COLUMNS),
        learnt=learnt,
        summary=summary_of(implementation),
    )
    learning_options = tuple(option.name for option in options) if is_class else None
    takes_table, returns_column = len(given) < len(declared), _column(result) is not None
    tells_bags = getattr(target, "featurelang_tells_bags", False)
    return Function(
        signature,
        implementation,
        mode,
        returns_bag,
        takes_table,
        learning_options,
        returns_column,
        tells_bags,
        getattr(target, "featurelang_sees_missing", False),
    )


def _column(annotation: Any) -> tuple[Kind | None, bool] | None:
    """For one of the aliases of a whole column: its kind, and whether it has amounts."""
    annotation = without_none(annotation)
    if get_origin(annotation) is not Annotated or get_args(annotation)[0] is not Column:
        return None
    _, kind, *marks = get_args(annotation)
    return kind, "valued" in marks


def _item(annotation: Any) -> Any:
    """`X` for `list[X]` or `list[X | None]`, and None for what is no list."""
    annotation = without_none(annotation)
    if get_origin(annotation) not in (list, Sequence) or not get_args(annotation):
        return None
    return without_none(get_args(annotation)[0])


def _option_type(annotation: Any, *, is_option: bool = False) -> type | None:
    annotation = without_none(annotation)
    if get_origin(annotation) is Annotated and "option" in get_args(annotation)[1:]:
        annotation, is_option = without_none(get_args(annotation)[0]), True
    plain: type = get_origin(annotation) or annotation
    return plain if plain in _ALWAYS_OPTIONS or (is_option and plain in _KINDS) else None


def _bare(parameter: inspect.Parameter) -> Parameter:
    """All but its type."""
    default = parameter.default
    if isinstance(default, re.Pattern):
        default = default.pattern
    elif isinstance(default, Path):
        default = str(default)
    elif not (default is EMPTY or default is None or isinstance(default, str | int | float)):
        raise InvalidPluginError(f"the default of {parameter.name} must be text, a number, a bool or None")
    return Parameter(
        parameter.name,
        required=default is EMPTY,
        default=None if default is EMPTY else default,
        variadic=parameter.kind is parameter.VAR_POSITIONAL,
        keyword_only=parameter.kind is parameter.KEYWORD_ONLY,
    )


def _learning_option(parameter: inspect.Parameter) -> Parameter:
    option = _option_type(parameter.annotation, is_option=True)
    if option is None:
        wanted = "one str, int, float, bool, Path or re.Pattern"
        raise InvalidPluginError(f"the parameter {parameter.name} of learn must be {wanted}")
    bare = _bare(parameter)
    return replace(bare, option=option, required=bare.required and not bare.variadic)


def _parameter(parameter: inspect.Parameter, mode: Mode) -> Parameter:
    bare, annotation = _bare(parameter), without_none(parameter.annotation)
    if option := _option_type(annotation):
        return replace(bare, option=option)
    if bare.keyword_only:
        raise InvalidPluginError(f"its keyword-only parameter {bare.name} must be an Option[...]")
    if (get_origin(annotation) or annotation) is frozenset:
        return replace(bare, kind=Kind.SET)
    if mode in _COLUMN_MODES:
        if column := _column(annotation):
            kind, valued = column
            return replace(bare, kind=Kind.NUMBER if valued else kind, keeps_amounts=valued)
        wanted = "Texts, Numbers, Tests, Values, Amounts"
    else:
        if kind := _KINDS.get(_item(annotation) if mode in _LIST_MODES else annotation):
            return replace(bare, kind=kind)
        wanted = "list[str], list[float], list[bool]" if mode in _LIST_MODES else "str, float, bool"
    wanted += ", frozenset[str], int, Path, re.Pattern or Option[...]"
    raise InvalidPluginError(f"its parameter {bare.name} must be annotated as {wanted}")


def _result(annotation: Any, mode: Mode) -> tuple[Kind | None, bool, bool]:
    """Its kind, whether it has amounts, and whether each result is a list."""
    if (column := _column(annotation)) and mode is not Mode.SEQUENCE:
        return *column, False
    if mode in _COLUMN_MODES:
        raise InvalidPluginError("its result must be annotated as a whole column, such as Texts or Numbers")
    one = _item(annotation) if mode in _LIST_MODES else without_none(annotation)
    if kind := _RESULTS.get(_item(one) or one):
        return kind, False, _item(one) is not None
    wanted = "a list of str, float, int or bool" if mode in _LIST_MODES else "str, float, int or bool"
    raise InvalidPluginError(f"its result must be annotated as {wanted}, or a list of those")
