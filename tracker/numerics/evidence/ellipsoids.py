"""A Gaussian mixture started from k-means' clusters, which shows their shapes.

scikit-learn's mixtures have one shape for all components or a free one for each, and no room for
stray rows. Here each shape is drawn towards the common one, since a few dozen rows cannot fix their
own, and an even background takes the strays.
"""

import math
from typing import NamedTuple

import numpy as np

from tracker.core.arrays import Floats, Labels
from tracker.numerics import lenses

# With fewer rows for each axis, ellipsoids find valleys in noise.
_ROWS_PER_AXIS = 20
# The common shape counts in each component as this many rows per axis.
_PRIOR_ROWS = 10
# Added along every axis, as a share of a variance.
_LEAST_VARIANCE = 0.01
_FIRST_BACKGROUND = 0.02
_STEPS, _SETTLED = 15, 3e-4


class Ellipsoids(NamedTuple):
    means: Floats  # (k, axes)
    shapes: Floats  # (k, axes, axes): covariances
    labels: Labels
    # Per row: BIC less the uncertainty of membership (Biernacki, Celeux and Govaert 2000).
    icl: float
    overlap: float  # that uncertainty
    shape_cost: float  # a further penalty, for as much of the shapes as is not shared


class Mixtures:
    """Fits on the leading principal axes of a matrix, (rows, columns)."""

    def __init__(self, matrix: Floats, most_axes: int) -> None:
        axes = min(max(len(matrix) // _ROWS_PER_AXIS, 2), most_axes)
        rows = (
            lenses.principal(matrix, axes)
            if matrix.shape[1] > axes
            else matrix - matrix.mean(axis=0)
        )
        self.table: Floats = np.ascontiguousarray(rows.T) / (rows.std() or 1)  # (axes, rows)
        self.pairs = first, second = np.triu_indices(len(self.table))
        # A log density is linear in these, so each half of an EM step is one matrix product.
        terms = [np.ones(len(rows)), self.table, self.table[first] * self.table[second]]
        self.terms = np.vstack(terms)

    def fit(self, labels: Labels, k: int, variance: float | None = None) -> Ellipsoids | None:
        """None if the clusters have no spread.

        variance: sets how narrow a component may be; by default it is the clusters' own.
        """
        width, n = self.table.shape
        shares, background = 1.0 * (labels == np.arange(k)[:, None]), _FIRST_BACKGROUND
        within = np.trace(self._moments(shares)[2].sum(axis=0)) / self.table.size
        if (variance := variance or within) < 1e-10:
            return None
        floor, prior = _LEAST_VARIANCE * variance, _PRIOR_ROWS * width
        log_volume = np.log(np.ptp(self.table, axis=1) ** 2 + 2 * math.pi * floor).sum() / 2
        logs, likelihood = np.empty((k + 1, n)), -math.inf
        for _ in range(_STEPS):
            sizes, means, scatters = self._moments(shares)
            shapes = scatters + prior * scatters.sum(axis=0) / sizes.sum()
            shapes = shapes / (sizes + prior)[:, None, None] + floor * np.eye(width)

            np.matmul(self._coefficients(sizes / n, means, shapes), self.terms, out=logs[:k])
            logs[k] = math.log(background) - log_volume
            best = logs.max(axis=0)
            odds = np.exp(np.maximum(logs - best, -30))
            totals = odds.sum(axis=0)
            shares, background = odds[:k] / totals, np.mean(odds[k] / totals)

            before, likelihood = likelihood, np.mean(best + np.log(totals))
            if abs(likelihood - before) < _SETTLED:
                break
        # The shapes are mostly shared, so a component is charged for its mean and its size.
        price = math.log(n) / (2 * n)
        icl = best.mean() - k * (width + 1) * price
        shape_cost = len(self.pairs[0]) * np.sum(sizes / (sizes + prior)) * price
        labels = logs[:k].argmax(axis=0).astype(np.uint16)
        return Ellipsoids(
            means, shapes, labels, float(icl), float(likelihood - best.mean()), float(shape_cost)
        )

    def _moments(self, shares: Floats) -> tuple[Floats, Floats, Floats]:
        """Each component's size, mean and scatter matrix."""
        (first, second), width, sums = self.pairs, len(self.table), shares @ self.terms.T
        sizes = sums[:, 0] + 1e-9
        means = sums[:, 1 : width + 1] / sizes[:, None]
        products = np.empty((len(shares), width, width))
        products[:, first, second] = products[:, second, first] = sums[:, width + 1 :]
        return sizes, means, products - np.einsum("c,ci,cj->cij", sizes, means, means)

    def _coefficients(self, shares: Floats, means: Floats, shapes: Floats) -> Floats:
        """Of `terms`, in each component's log density times its share."""
        (first, second), precisions = self.pairs, np.linalg.inv(shapes)
        pulls = np.einsum("cij,cj->ci", precisions, means)
        sizes = np.linalg.slogdet(2 * math.pi * shapes)[1] + (pulls * means).sum(axis=1)
        squares = -precisions[:, first, second] / (1 + (first == second))
        return np.column_stack([np.log(shares) - sizes / 2, pulls, squares])


def whiteners(shapes: Floats) -> Floats:
    """For each covariance, the linear map that makes it round."""
    return np.linalg.inv(np.linalg.cholesky(shapes))


def squares(table: Floats, mean: Floats, whitener: Floats) -> Floats:
    """Squared Mahalanobis distances from the mean to each column of `table`."""
    offsets = whitener @ (table - mean[:, None])
    found: Floats = np.einsum("ij,ij->j", offsets, offsets)
    return found
