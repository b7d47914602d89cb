"""Reading a plugin's Python signature."""

import inspect
import sys
from collections.abc import Callable
from types import NoneType, SimpleNamespace, UnionType
from typing import Any, Union, get_args, get_origin, get_type_hints

EMPTY = inspect.Parameter.empty


class InvalidPluginError(Exception):
    """Why something cannot be registered."""


def _resolved(annotation: Any, owner: Callable[..., Any]) -> Any:
    if annotation is EMPTY:
        return EMPTY
    module = sys.modules.get(getattr(owner, "__module__", ""))
    scope = getattr(inspect.unwrap(owner), "__globals__", getattr(module, "__dict__", {}))
    try:
        return get_type_hints(
            SimpleNamespace(__annotations__={"it": annotation}), scope, include_extras=True
        )["it"]
    except Exception as error:
        raise InvalidPluginError(f"the annotation {annotation!r} cannot be read: {error}") from None


def _signature(target: Callable[..., Any]) -> inspect.Signature:
    try:
        return inspect.signature(target)
    except (TypeError, ValueError):
        raise InvalidPluginError("it is not a function or class with a signature") from None


def parameters_of(target: Callable[..., Any]) -> list[inspect.Parameter]:
    """Its parameters, less any `**keywords`, with annotations that are no longer strings."""
    skipped = 0
    if isinstance(target, type) and inspect.isfunction(inspect.getattr_static(target, "__init__")):
        # A protocol lends its subclasses a constructor that takes anything.
        constructors = [vars(base).get("__init__") for base in target.__mro__]
        own = [one for one in constructors if inspect.isfunction(one) and one.__module__ != "typing"]
        if not own:
            return []
        target, skipped = own[0], 1
    return [
        parameter.replace(annotation=_resolved(parameter.annotation, target))
        for parameter in list(_signature(target).parameters.values())[skipped:]
        if parameter.kind is not parameter.VAR_KEYWORD
    ]


def result_of(target: Callable[..., Any]) -> Any:
    return _resolved(_signature(target).return_annotation, target)


def alternatives(annotation: Any) -> tuple[Any, ...]:
    return get_args(annotation) if get_origin(annotation) in (Union, UnionType) else (annotation,)


def without_none(annotation: Any) -> Any:
    """`X` for `X | None`."""
    others = [one for one in alternatives(annotation) if one is not NoneType]
    return others[0] if len(others) == 1 else annotation


def summary_of(target: Callable[..., Any]) -> str:
    """The first paragraph of its own docstring, on one line."""
    text = inspect.cleandoc(target.__doc__ or "")
    made_up = isinstance(target, type) and text.startswith(f"{target.__name__}(")  # By `dataclass`.
    return "" if made_up else " ".join(text.partition("\n\n")[0].split())
