"""The plugin under test, and how its faults are told."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np

from featurelang.model import Model, Recipe
from featurelang.plugin import Registry, default_registry
from featurelang.plugin.loading.options import NOUNS
from featurelang.runtime import listening
from featurelang.runtime.events import Silence
from featurelang.training import train


class ContractError(AssertionError):
    """A plugin breaks its contract."""


@dataclass(frozen=True)
class Subject:
    kind: str
    name: str
    setting: str
    """What names it in a spec."""
    registry: Registry

    @staticmethod
    def of(kind: str, plugin: Any, members: tuple[str, ...]) -> "Subject":
        registry = default_registry().copy()
        if isinstance(plugin, str):
            return Subject(kind, plugin, plugin, registry)
        if isinstance(plugin, type):
            raise TypeError(f"give an instance, such as {plugin.__name__}(), and not the class")
        subject = Subject(kind, type(plugin).__name__, "under_test", registry)
        for member in members:
            subject.require(hasattr(plugin, member), f"it has no member {member}")
        registry.add(kind, subject.setting, lambda: plugin)
        return subject

    def built(self) -> Any:
        return self.registry.build_text(self.kind, self.setting)

    def recipe(self, spec: str, *settings: str) -> Recipe:
        """The spec, with this plugin in it."""
        return Recipe.of(spec, [f"{self.kind}: {self.setting}", *settings], self.registry)

    def train(self, spec: str, data: Any, *settings: str) -> Model:
        return train(self.recipe(spec, *settings), data)

    def require(self, condition: Any, fault: str, hint: str | None = None) -> None:
        __tracebackhide__ = True
        if not condition:
            message = f"the {NOUNS[self.kind]} {self.name} breaks its contract: {fault}"
            raise ContractError(f"{message}\n  {hint}" if hint else message)

    @contextmanager
    def doing(self, what: str) -> Iterator[None]:
        """Whatever goes wrong in here is the plugin's fault."""
        __tracebackhide__ = True
        try:
            with listening(Silence()):  # The checks use tiny and odd data on purpose.
                yield
        except ContractError:
            raise
        except Exception as error:
            fault = f"the {NOUNS[self.kind]} {self.name} failed {what}: {type(error).__name__}: {error}"
            raise ContractError(fault) from error


def close(first: Any, second: Any, tolerance: float = 1e-5) -> bool:
    return np.shape(first) == np.shape(second) and np.allclose(first, second, tolerance, tolerance)
