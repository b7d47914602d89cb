"""What a model remembers of its training."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any


@dataclass(frozen=True)
class Summary:
    """How training went."""

    examples: int = 0
    features: int = 0
    loss: float | None = None
    iterations: int = 0
    converged: bool = True
    details: Mapping[str, Any] = field(default_factory=dict)
