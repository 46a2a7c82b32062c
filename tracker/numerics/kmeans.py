"""One k-means run, equal to scikit-learn's `KMeans(k, init=init, n_init=1, random_state=seed)`."""

import time
from collections.abc import Iterator
from dataclasses import replace
from functools import cache
from typing import NamedTuple

import numpy as np

from tracker.core.arrays import Floats, Ints, Labels, sample_rows
from tracker.core.fit import Fit
from tracker.core.run import FitSettings, Start
from tracker.numerics import kernels

# scikit-learn spends time in proportion to all rows on drawing each mini-batch, and stops after
# a few hundred of them. So on longer tables they are drawn from a sample of this size.
MINIBATCH_ROWS = 200_000


class Points:
    """A matrix, (rows, columns), with what every fit on it needs."""

    def __init__(self, matrix: Floats, weights: Floats | None = None) -> None:
        # numba compiles once per layout, and takes a read-only array for another one.
        self.matrix: Floats = np.require(matrix, np.float64, ["C", "W"])
        self.n, self.width = matrix.shape
        self.rows: Ints = np.arange(self.n)
        self.weights = np.ones(self.n) if weights is None else _summable(weights)
        self.origin: Floats = self.matrix[0]
        together = np.zeros(self.n, np.uint16)
        means, (mass,) = means_of(self, together, 1)
        self.origin = means[0]
        self.total = float(spreads_of(self, together, means, means)[0, 0])
        self.variance = float(self.total / (mass * self.width))
        self.picks: dict[tuple[str, int, int], list[tuple[int, float]]] = {}  # see first_centers

    def sample(self, rows: Ints) -> Points:
        return (
            self
            if np.array_equal(rows, self.rows)
            else Points(self.matrix[rows], self.weights[rows])
        )


def _summable(weights: Floats) -> Floats:
    """Rounded so that they add up exactly: a cluster that loses its last row must weigh nothing."""
    unit = 2.0 ** np.floor(np.log2(weights.sum()) - 51)
    return np.asarray(np.maximum(np.rint(weights / unit), 1) * unit)


class Partition(NamedTuple):
    centers: Floats
    labels: Labels
    iterations: int
    converged: bool


class Nearest(NamedTuple):
    labels: Labels
    distance: Floats
    next_distance: Floats


def nearest(matrix: Floats, centers: Floats) -> Nearest:
    n = len(matrix)
    found = Nearest(np.empty(n, np.uint16), np.empty(n), np.empty(n))
    kernels.two_nearest(matrix, np.arange(n), np.ascontiguousarray(centers), *found)
    return found


def means_of(points: Points, labels: Labels, k: int) -> tuple[Floats, Floats]:
    """Each cluster's mean and weight. An empty cluster's mean is the origin."""
    sums, masses = np.zeros((k, points.width)), np.zeros(k)
    kernels.cluster_sums(points.matrix, points.weights, points.origin, labels, sums, masses)
    return points.origin + sums / np.where(masses, masses, 1)[:, None], masses


def spreads_of(points: Points, labels: Labels, centers: Floats, means: Floats) -> Floats:
    """(3, k) sums: of squared distances to the center, of distances to it, and to the mean."""
    spreads = np.zeros((len(centers), 3))
    kernels.cluster_spreads(points.matrix, points.weights, labels, centers, means, spreads)
    return spreads.T


def inertia_of(points: Points, partition: Partition) -> float:
    centers = partition.centers
    return float(spreads_of(points, partition.labels, centers, centers)[0].sum())


def first_centers(points: Points, start: Start) -> tuple[Floats, float]:
    """The starting centers, from the same random draws as scikit-learn makes, and their cost in
    seconds.

    With one seed and as many trials per step, k-means++ picks the same first centers for every k.
    Those are kept, so a sweep that goes from large k to small seeds only a few times.
    """
    trials = 2 + int(np.log(start.k))
    key = start.init, start.seed, trials if start.init == "k-means++" else start.k
    picks = points.picks.get(key, [])
    if len(picks) < start.k:
        began = time.perf_counter()
        rows = _pick(points, start, trials)
        picks = points.picks[key] = [(row, time.perf_counter() - began) for row in rows]
    return points.matrix[[row for row, _ in picks[: start.k]]], picks[start.k - 1][1]


def _pick(points: Points, start: Start, trials: int) -> Iterator[int]:
    random = np.random.RandomState(start.seed)
    count = start.k if start.init == "random" else 1
    drawn = random.choice(points.n, count, replace=False, p=points.weights / points.weights.sum())
    yield from drawn
    if count < start.k:
        closest = np.full(points.n, np.inf)
        greedy_pick(points, drawn, closest)
    for _ in range(count, start.k):
        running = np.cumsum(closest * points.weights)
        draws = random.uniform(size=trials) * running[-1]
        rows = np.minimum(np.searchsorted(running, draws), points.n - 1)
        yield rows[greedy_pick(points, rows, closest)]


def greedy_pick(points: Points, rows: Ints, closest: Floats) -> int:
    matrix = points.matrix
    return kernels.greedy_pick(matrix, points.weights, points.rows, matrix[rows], closest)


def best_of(points: Points, k: int, seeds: range, settings: FitSettings) -> Partition:
    """The best of a few k-means++ starts."""
    starts = (first_centers(points, Start(k, "k-means++", seed))[0] for seed in seeds)
    fits = (lloyd(points, centers, settings) for centers in starts)
    return min(fits, key=lambda partition: inertia_of(points, partition))


def lloyd(points: Points, centers: Floats, settings: FitSettings) -> Partition:
    centers, labels = centers.copy(), np.empty(points.n, np.uint16)
    tolerance = settings.tol * points.variance
    outcome = kernels.lloyd(
        points.matrix, points.weights, points.origin, centers, labels, settings.max_iter, tolerance
    )
    return Partition(centers, labels, *outcome)


def minibatch(points: Points, start: Start, settings: FitSettings) -> Partition:
    from sklearn.cluster import MiniBatchKMeans
    from threadpoolctl import threadpool_limits

    model = MiniBatchKMeans(
        start.k,
        init=start.init,
        n_init=1,
        random_state=start.seed,
        max_iter=settings.max_iter,
        compute_labels=False,
    )
    rows = sample_rows(points.n, MINIBATCH_ROWS, start.seed)
    with threadpool_limits(1, "openmp"):  # this thread is one worker among several
        model.fit(points.matrix[rows], sample_weight=points.weights[rows])
    centers = model.cluster_centers_
    labels = nearest(points.matrix, centers).labels
    return Partition(centers, labels, int(model.n_iter_), model.n_iter_ < settings.max_iter)


def fit(points: Points, start: Start, settings: FitSettings) -> tuple[Fit, Labels]:
    compile_kernels()
    began = time.perf_counter()
    if is_mini := settings.algorithm == "minibatch" and start.k > 1:
        partition = minibatch(points, start, settings)
    else:
        centers, seeding = first_centers(points, start)
        began = time.perf_counter() - seeding  # a run pays for its seeding even if that was kept
        partition = lloyd(points, centers, settings)
    found = summarise(points, start, partition, time.perf_counter() - began)
    fitted = min(points.n, MINIBATCH_ROWS) if is_mini else None
    return replace(found, fitted_rows=fitted), partition.labels


@cache
def compile_kernels() -> None:
    """Or load them, before any clock starts."""
    best_of(Points(np.eye(3)), 2, range(1), FitSettings())


def summarise(points: Points, start: Start, partition: Partition, seconds: float) -> Fit:
    centers, labels, iterations, converged = partition
    means, masses = means_of(points, labels, start.k)
    sizes = np.bincount(labels, minlength=start.k)
    squares, distances, distances_to_mean = spreads_of(points, labels, centers, means)
    return Fit(
        start, centers, means, sizes, masses, squares, distances, distances_to_mean,
        points.total, iterations, converged, seconds,
    )  # fmt: skip
