"""A Gaussian mixture started from k-means' clusters, which shows their shapes.

scikit-learn's mixtures have one shape for all components or a free one for each, and no room for
stray rows. Here each shape is drawn towards the common one, since a few dozen rows cannot fix their
own, and an even background takes the strays.
"""

import math
from typing import NamedTuple

import numpy as np

from tracker.core.arrays import Floats, Labels

# The common shape counts in each component as this many rows per axis.
_PRIOR_ROWS = 10
# Added along every axis, as a share of the clusters' mean variance.
_LEAST_VARIANCE = 0.01
_FIRST_BACKGROUND = 0.02
_STEPS, _SETTLED = 15, 3e-4


class Ellipsoids(NamedTuple):
    means: Floats  # (k, axes)
    shapes: Floats  # (k, axes, axes): covariances
    labels: Labels
    # Per row: BIC less the uncertainty of membership (Biernacki, Celeux and Govaert 2000).
    icl: float


def fit(table: Floats, labels: Labels, k: int) -> Ellipsoids | None:
    """table: (axes, rows), of about unit variance. None if the clusters have no spread."""
    width, n = table.shape
    shares, background = 1.0 * (labels == np.arange(k)[:, None]), _FIRST_BACKGROUND
    within = np.trace(_moments(table, shares)[2].sum(axis=0)) / table.size
    if within < 1e-16:
        return None
    floor, prior = _LEAST_VARIANCE * within, _PRIOR_ROWS * width
    log_volume = np.log(np.ptp(table, axis=1) ** 2 + 2 * math.pi * floor).sum() / 2
    logs, likelihood = np.empty((k + 1, n)), -math.inf
    for _ in range(_STEPS):
        sizes, means, scatters = _moments(table, shares)
        shapes = scatters + prior * scatters.sum(axis=0) / sizes.sum()
        shapes = shapes / (sizes + prior)[:, None, None] + floor * np.eye(width)

        heights = np.log(sizes / n) - np.linalg.slogdet(2 * math.pi * shapes)[1] / 2
        for c, whitener in enumerate(whiteners(shapes)):
            logs[c] = heights[c] - squares(table, means[c], whitener) / 2
        logs[k] = math.log(background) - log_volume
        best = logs.max(axis=0)
        odds = np.exp(np.maximum(logs - best, -30))
        totals = odds.sum(axis=0)
        shares, background = odds[:k] / totals, np.mean(odds[k] / totals)

        before, likelihood = likelihood, np.mean(best + np.log(totals))
        if abs(likelihood - before) < _SETTLED:
            break
    # The shapes are mostly shared, so a component is charged for its mean and its size.
    icl = best.mean() - k * (width + 1) * math.log(n) / (2 * n)
    return Ellipsoids(means, shapes, logs[:k].argmax(axis=0).astype(np.uint16), float(icl))


def whiteners(shapes: Floats) -> Floats:
    """For each covariance, the linear map that makes it round."""
    return np.linalg.inv(np.linalg.cholesky(shapes))


def squares(table: Floats, mean: Floats, whitener: Floats) -> Floats:
    """Squared Mahalanobis distances from the mean to each column of `table`."""
    offsets = whitener @ (table - mean[:, None])
    found: Floats = np.einsum("ij,ij->j", offsets, offsets)
    return found


def _moments(table: Floats, shares: Floats) -> tuple[Floats, Floats, Floats]:
    """Each component's size, mean and scatter matrix."""
    sizes = shares.sum(axis=1) + 1e-9
    means = shares @ table.T / sizes[:, None]
    scatters = []
    for mean, own in zip(means, shares, strict=True):
        rows = np.flatnonzero(own > 1e-4)  # most rows have next to no share in most components
        offsets = table.take(rows, axis=1) - mean[:, None]
        scatters.append(offsets * own[rows] @ offsets.T)
    return sizes, means, np.array(scatters)
