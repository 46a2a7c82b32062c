"""Names for the array types that cross layers."""

from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

Floats: TypeAlias = NDArray[np.float64]
Ints: TypeAlias = NDArray[np.int64]
Flags: TypeAlias = NDArray[np.bool_]
# Cluster numbers. Narrow, because every run holds one per row.
Labels: TypeAlias = NDArray[np.uint16]
