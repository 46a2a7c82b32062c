"""Ways of looking at a matrix, (rows, features), in which groups may stand out better."""

import numpy as np

from tracker.core.arrays import Floats, Ints
from tracker.core.axes import principal_axes

# Ridge penalty, as a share of a feature's variance: enough to keep copied columns from counting.
_RIDGE = 0.1


def principal(matrix: Floats, most: int) -> Floats:
    return np.asarray((matrix - matrix.mean(axis=0)) @ principal_axes(matrix, most))


def shared(matrix: Floats, question: Ints) -> Floats:
    """Each feature as the other questions predict it: Guttman's image. Groups show in several
    columns at once, so this keeps them and drops what is one column's own."""
    offsets = matrix - matrix.mean(axis=0)
    n, width = offsets.shape
    ridge = max(_RIDGE, width / n) * (np.sum(offsets**2) / width or 1)
    if width > n:
        own = np.linalg.solve(offsets @ offsets.T + ridge * np.eye(n), offsets)
    else:
        own = offsets @ np.linalg.inv(offsets.T @ offsets + ridge * np.eye(width))
    for block in np.split(np.arange(width), np.flatnonzero(np.diff(question)) + 1):
        precision = (np.eye(len(block)) - offsets[:, block].T @ own[:, block]) / ridge
        offsets[:, block] -= own[:, block] @ np.linalg.inv(precision)
    return np.asarray(offsets)
