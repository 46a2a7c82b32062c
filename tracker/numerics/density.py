"""How unlikely a row is among ellipsoids around many small groups of usual rows.

The k that makes good segments is too coarse for this, and a distance blind to correlations.
"""

from typing import NamedTuple

import numpy as np

from tracker.core.arrays import Floats, Ints, Singles
from tracker.core.limits import FEWEST_ROWS_KEPT
from tracker.core.run import FitSettings
from tracker.numerics.kmeans import Points, best_of

_MOST_GROUPS, _ROWS_PER_GROUP = 32, 15
# The shape that all groups share counts in each as this many rows per axis.
_PRIOR_ROWS = 0.3
# Added along every axis, whose variance over all rows is about 1.
LEAST_VARIANCE = 0.005
_NEAREST = 3
_FOLDS = 5
_FILLING_STEPS = 8


class Ellipsoids(NamedTuple):
    means: Singles  # (groups, axes)
    whiteners: Singles  # (groups, axes, axes)
    energies: Singles  # the negative log density at each mean


def fit(matrix: Floats) -> tuple[Ellipsoids, list[Ints]]:
    """Also the rows of each group."""
    (n, width), settings = matrix.shape, FitSettings(max_iter=20, tol=1e-3)
    k = min(
        max(n // _ROWS_PER_GROUP, 1), _MOST_GROUPS, len(np.unique(matrix @ np.cos(range(width))))
    )
    labels = best_of(Points(matrix), k, range(1), settings).labels
    groups = [
        rows for c in range(k) if len(rows := np.flatnonzero(labels == c)) >= FEWEST_ROWS_KEPT
    ]
    means = np.array([matrix[rows].mean(axis=0) for rows in groups])
    offsets = [matrix[rows] - mean for rows, mean in zip(groups, means, strict=True)]
    scatters, sizes = (
        np.array([each.T @ each for each in offsets]),
        np.array(list(map(len, groups))),
    )
    prior = _PRIOR_ROWS * width
    shapes = (scatters + prior * scatters.sum(axis=0) / n) / (sizes + prior)[:, None, None]
    roots = np.linalg.cholesky(shapes + LEAST_VARIANCE * np.eye(width))
    energies = np.log(roots.diagonal(axis1=1, axis2=2)).sum(axis=1) - np.log(sizes / n)
    parts = means, np.triu(np.linalg.inv(roots).transpose(0, 2, 1)), energies
    return Ellipsoids(*(part.astype(np.float32) for part in parts)), groups


def energy(fitted: Ellipsoids, matrix: Singles) -> tuple[Singles, Ints]:
    """Each row's negative log density in the likeliest of its nearest groups, and that group.
    A NaN counts as the value that is likeliest there."""
    gaps = np.isnan(matrix) if np.isnan(matrix.sum()) else None
    farness = (-2 * fitted.means) @ (matrix if gaps is None else np.nan_to_num(matrix)).T
    squares = fitted.means**2
    farness += squares.sum(axis=1, keepdims=True) if gaps is None else squares @ ~gaps.T
    cut = np.full(len(matrix), -np.inf, np.float32)
    for _ in range(min(_NEAREST, len(farness))):
        cut = np.where(farness > cut, farness, np.inf).min(axis=0)
    least, best = np.full(len(matrix), np.inf, np.float32), np.zeros(len(matrix), np.int64)
    for group, (mean, whitener, base) in enumerate(zip(*fitted, strict=True)):
        rows = np.flatnonzero(farness[group] <= cut)
        offsets = matrix.take(rows, axis=0) - mean
        if gaps is not None and (holed := gaps[rows].any(axis=1)).any():
            offsets[holed] = _likeliest(offsets[holed], whitener @ whitener.T)
        whitened = offsets @ whitener
        own = base + np.einsum("ij,ij->i", whitened, whitened) / 2
        better = own < least[rows]
        least[rows[better]], best[rows[better]] = own[better], group
    return least, best


def held_out(matrix: Floats, with_gaps: Singles) -> Singles:
    """The energy of each row under a fit that did not see it."""
    folds = np.random.default_rng(0).permutation(len(matrix)) % _FOLDS
    energies = np.empty(len(matrix), np.float32)
    for fold in range(_FOLDS):
        energies[folds == fold] = energy(fit(matrix[folds != fold])[0], with_gaps[folds == fold])[0]
    return energies


def _likeliest(offsets: Singles, precision: Singles) -> Singles:
    """Conjugate gradients on the missing values of all rows at once."""
    gaps, offsets = np.isnan(offsets), np.nan_to_num(offsets)
    direction = residual = -(offsets @ precision) * gaps
    for _ in range(min(_FILLING_STEPS, gaps.sum(axis=1).max())):
        pushed, left = direction @ precision * gaps, (residual**2).sum(axis=1, keepdims=True)
        step = left / ((direction * pushed).sum(axis=1, keepdims=True) + 1e-20)
        offsets, residual = offsets + step * direction, residual - step * pushed
        direction = residual + (residual**2).sum(axis=1, keepdims=True) / (left + 1e-20) * direction
    return offsets
