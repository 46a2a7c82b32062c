"""Samples of a table that is never seen whole. Whether a row is drawn depends on its number
alone, so not on how the table is cut into pieces, nor on who reads which."""

import numpy as np

from tracker.core.arrays import Floats, Ints, sample_rows
from tracker.core.run import FitSettings
from tracker.numerics.kmeans import Points, best_of, nearest

_PROBED_ROWS, _PROBES = 10_000, 16
# A row's chance rises only once it matters this many times as much as the average row.
_ORDINARY = 4


def tickets(row_numbers: Ints) -> Floats:
    """Uniform from 0 to 1, by SplitMix64. A row is drawn if its ticket is under its chance."""
    bits = row_numbers.astype(np.uint64) * np.uint64(0x9E3779B97F4A7C15)
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return np.asarray((bits ^ (bits >> np.uint64(31))) / 2.0**64)


class Importance:
    """How much a row could matter to k-means (its sensitivity, as in Bachem, Lucic and Krause,
    2017): much if it lies far from all centers of a rough fit, or in a small cluster of it. So a
    rare group is drawn whether or not the rough fit saw it."""

    def __init__(self, uniform: Points) -> None:
        probed = uniform.sample(sample_rows(uniform.n, _PROBED_ROWS))
        k = min(_PROBES, probed.n)
        self.centers = best_of(probed, k, range(1), FitSettings(max_iter=10)).centers
        labels, distances, _ = nearest(uniform.matrix, self.centers)
        self.weight = float(uniform.weights.mean())
        self.square = float(np.average(distances**2, weights=uniform.weights)) or 1e-300
        masses = np.maximum(np.bincount(labels, uniform.weights, k), self.weight)
        self.rarity = uniform.weights.sum() / (k * masses)

    def __call__(self, matrix: Floats, weights: Floats | None) -> Floats:
        """By how much to raise each row's chance."""
        labels, distances, _ = nearest(matrix, self.centers)
        with np.errstate(over="ignore"):
            sensitivity = distances**2 / self.square + self.rarity[labels]
        sensitivity *= 1 if weights is None else weights / self.weight
        return np.asarray(np.maximum(sensitivity / _ORDINARY, 1))
