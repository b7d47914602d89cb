"""Names of a package that are imported on first use, as most commands need few of them."""

from collections.abc import Callable
from importlib import import_module
from typing import Any


def on_first_use(
    scope: dict[str, Any], names: dict[str, str]
) -> tuple[Callable[[str], Any], Callable[[], list[str]]]:
    """`__getattr__` and `__dir__` for the package of `scope`. `names` lists those of each module."""
    package = scope["__name__"]
    homes = {name: module for module, listed in names.items() for name in listed.split()}

    def find(name: str) -> Any:
        if name not in homes:
            raise AttributeError(f"module {package!r} has no attribute {name!r}")
        scope[name] = getattr(import_module(f"{package}.{homes[name]}"), name)
        return scope[name]

    return find, lambda: sorted({*scope, *homes})
