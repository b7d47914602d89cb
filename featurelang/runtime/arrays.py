"""Names for the array types that cross layers."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
Bools = NDArray[np.bool_]
Codes = NDArray[np.int32]
Offsets = NDArray[np.int64]
Singles = NDArray[np.float32]
Floats = NDArray[np.float64]
