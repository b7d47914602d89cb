"""One thing that a spec can name, with its options."""

import inspect
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from featurelang.extract import Function
from featurelang.language import Parameter, render_field
from featurelang.language.syntax import RESERVED
from featurelang.plugin.loading.annotations import describe_function
from featurelang.plugin.loading.introspection import InvalidPluginError, summary_of
from featurelang.plugin.loading.options import (
    TYPE_NAMES,
    OptionInfo,
    describe_option,
    options_of,
    written,
)


@dataclass(frozen=True, eq=False)
class Entry:
    """One registered thing."""

    kind: str
    name: str
    factory: Callable[..., Any]
    provider: str
    """The distribution, file or module that it comes from."""
    summary: str
    parameters: tuple[inspect.Parameter, ...] = ()
    function: Function | None = None

    @property
    def options(self) -> tuple[OptionInfo, ...]:
        if self.function:
            return tuple(map(_describe_parameter, self.function.signature.parameters))
        return tuple(map(describe_option, self.parameters))

    def with_defaults(self, values: Mapping[str, Any]) -> "Entry":
        if self.function is None:
            return replace(self, factory=partial(self.factory, **values))
        old = self.function.signature
        parameters = tuple(replace(x, default=values.get(x.name, x.default)) for x in old.parameters)
        return replace(self, function=replace(self.function, signature=replace(old, parameters=parameters)))


def _describe_parameter(parameter: Parameter) -> OptionInfo:
    if parameter.option:
        type_name = "pattern" if parameter.option is re.Pattern else TYPE_NAMES[parameter.option]
    else:
        type_name = parameter.kind.value if parameter.kind else "value"
    default = None if parameter.required else written(parameter.default)
    return OptionInfo(parameter.name, type_name, default, parameter.variadic)


def origin_of(entry: Entry) -> tuple[Any, ...]:
    factory = entry.factory
    return entry.provider, getattr(factory, "__module__", None), getattr(factory, "__qualname__", id(factory))


def entry_of(kind: str, name: str, factory: Callable[..., Any], provider: str) -> Entry:
    if not isinstance(name, str) or render_field(name) != name or name in RESERVED:
        raise InvalidPluginError("a spec cannot use that name")
    if kind == "function":
        function = describe_function(name, factory)
        return Entry(kind, name, factory, provider, function.signature.summary, function=function)
    return Entry(kind, name, factory, provider, summary_of(factory), tuple(options_of(factory)))
