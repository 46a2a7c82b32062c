"""Evidence from refitting: the gap statistic, and stability under the bootstrap."""

import numpy as np

from tracker.core.arrays import Floats, Labels, sample_rows
from tracker.core.run import NO_INERTIA, FitSettings
from tracker.numerics.kmeans import (
    Partition,
    Points,
    best_of,
    inertia_of,
    lloyd,
    nearest,
)

REFERENCES = 10
RESAMPLES = 20
_STARTS = 2


class Resampler:
    def __init__(self, points: Points, largest_k: int) -> None:
        rows = max(20 * largest_k, min(2_000, max(300, 60_000 // points.width)))
        self.points = points.sample(sample_rows(points.n, rows))
        random, n = np.random.default_rng(0), self.points.n
        # Uniform noise in the box on the principal axes. Turning it back would change no inertia.
        centered = self.points.matrix - self.points.origin
        turned = centered @ np.linalg.svd(centered, full_matrices=False)[2].T
        low, high = turned.min(axis=0), turned.max(axis=0)
        self.references = [
            Points(random.uniform(low, high, turned.shape), self.points.weights)
            for _ in range(REFERENCES)
        ]
        self.draws = [np.asarray(random.integers(n, size=n)) for _ in range(RESAMPLES)]
        self.resamples = [self.points.sample(rows) for rows in self.draws]

    def gap(self, centers: Floats) -> tuple[float, float] | None:
        """The gap at these centers' k and its standard error, unless an inertia is zero."""
        observed = inertia_of(self.points, lloyd(self.points, centers, FitSettings()))
        if observed <= NO_INERTIA * self.points.total or len(centers) >= self.points.n:
            return None
        references = [
            inertia_of(points, _best_fit(points, len(centers), seed))
            for seed, points in enumerate(self.references)
        ]
        return gap_statistic(observed, np.array(references))

    def stability(self, centers: Floats) -> list[float | None]:
        """Per cluster, its mean Jaccard similarity to the most alike cluster of a resampled fit.

        This is Hennig's (2007) measure; rows drawn twice count once. None if it was never drawn.
        """
        k = len(centers)
        labels = nearest(self.points.matrix, centers).labels
        totals, counts = np.zeros(k), np.zeros(k)
        for seed, (rows, resample) in enumerate(zip(self.draws, self.resamples, strict=True)):
            drawn, firsts = np.unique(rows, return_index=True)
            refitted = _best_fit(resample, k, seed).labels[firsts]
            totals += best_jaccard(labels[drawn], refitted, k)
            counts += np.bincount(labels[drawn], minlength=k) > 0
        return [float(t / c) if c else None for t, c in zip(totals, counts, strict=True)]


def gap_statistic(inertia: float, references: Floats) -> tuple[float, float]:
    """As in Tibshirani, Walther and Hastie (2001): the mean of logs, not the log of a mean."""
    logs = np.log(references)
    return float(logs.mean() - np.log(inertia)), float(logs.std() * np.sqrt(1 + 1 / len(logs)))


def best_jaccard(labels: Labels, others: Labels, k: int) -> Floats:
    shared = np.bincount(labels.astype(np.int64) * k + others, minlength=k * k).reshape(k, k)
    either = shared.sum(axis=1)[:, None] + shared.sum(axis=0) - shared
    best: Floats = (shared / np.maximum(either, 1)).max(axis=1)
    return best


def _best_fit(points: Points, k: int, number: int) -> Partition:
    return best_of(points, k, range(number * _STARTS, (number + 1) * _STARTS), FitSettings())
