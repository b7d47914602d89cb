"""Hashing whole numbers."""

from typing import Any

import numpy as np


def split_mix(numbers: Any) -> Any:
    """One step of SplitMix64: of an array or, as an inline kernel, of one number."""
    bits = np.uint64(numbers) + np.uint64(0x9E3779B97F4A7C15)
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return bits ^ (bits >> np.uint64(31))
