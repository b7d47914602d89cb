"""The contract of a smoother."""

from typing import Protocol


class Smoother(Protocol):
    pass
