"""A finished k-means fit, as the numerics hand it on."""

import math
from dataclasses import dataclass
from typing import NamedTuple

from tracker.core.arrays import Floats, Ints
from tracker.core.run import Start


class Silhouette(NamedTuple):
    mean: float
    standard_error: float | None  # None when every row was scored
    rows: int
    per_cluster: list[float | None]


@dataclass(frozen=True)
class Fit:
    """Arrays have one entry per cluster.

    As in scikit-learn, the last step of a fit assigns rows to the `centroids`. A fit that stopped
    at its tolerance therefore has `means` that differ slightly from them.
    """

    start: Start
    centroids: Floats
    means: Floats
    sizes: Ints
    masses: Floats  # sum of the rows' weights, which count in the three sums below
    squares: Floats  # sum of squared distances to the centroid
    distances: Floats  # sum of distances to the centroid
    distances_to_mean: Floats
    total: float  # the table's sum of squares around its grand mean
    iterations: int
    converged: bool
    seconds: float
    silhouette: Silhouette | None = None
    fitted_rows: int | None = None  # if those were fewer than it was scored on

    @property
    def inertia(self) -> float:
        return math.fsum(self.squares.tolist())
