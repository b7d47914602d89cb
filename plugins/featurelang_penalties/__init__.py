"""The built-in penalties."""

from featurelang.plugin import Named, hookimpl
from featurelang_penalties.penalties import exponential, gaussian, l1, l2, laplace, none, relaxed


@hookimpl
def featurelang_penalties() -> Named:
    return {build.__name__: build for build in (none, l1, l2, gaussian, laplace, exponential, relaxed)}
