"""The contract of a selector."""

from typing import Protocol


class Selector(Protocol):
    pass
