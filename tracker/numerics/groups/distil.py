"""A linear space in which k-means finds given groups."""

import numpy as np
from scipy.linalg import eigh

from tracker.core.arrays import Floats, Labels
from tracker.core.axes import oriented, principal_axes
from tracker.numerics.groups.propose import AXES
from tracker.numerics.kmeans import Points, means_of

# Towards round groups, so that no direction counts for being all but constant within them.
_SHRINKAGE = 0.05
# With fewer rows for each axis, some direction would part any groups.
_ROWS_PER_AXIS = 10
# The widest of the other directions, beside a group's own spread of 1.
_REST = 0.7


def projection(matrix: Floats, labels: Labels) -> Floats:
    """(features, axes): Fisher's discriminants, then what they leave over.

    That rest is too narrow to draw k-means away from the groups, but it is there for finer cuts,
    and for noticing outliers.
    """
    axes = principal_axes(
        matrix, min(AXES, max(len(matrix) // _ROWS_PER_AXIS, int(labels.max()) + 2))
    )
    rows, k = (matrix - matrix.mean(axis=0)) @ axes, int(labels.max()) + 1
    n, width = rows.shape
    between = means_of(Points(rows), labels, k)[0][labels]
    within = (rows - between).T @ (rows - between) / n
    floor = _SHRINKAGE * np.trace(within) / width + 1e-6 * rows.var()
    shrunk = (1 - _SHRINKAGE) * within + floor * np.eye(width)
    parting = oriented(eigh(between.T @ between / n, shrunk)[1][:, ::-1][:, : k - 1])
    if width > k - 1:
        rest = np.eye(width) - parting @ np.linalg.lstsq(rows @ parting, rows)[0]
        rest = rest @ principal_axes(rows @ rest, width - k + 1)
        parting = np.hstack([parting, rest * _REST / (rows @ rest[:, 0]).std()])
    return np.asarray(axes @ parting)
