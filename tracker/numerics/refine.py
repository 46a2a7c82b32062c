"""Better optima for each k, built from the best ones at k - 1, k and k + 1.

Random starts misplace whole centers: two share one cluster while another straddles two. Splitting
a cluster of k - 1 or dropping a center of k + 1 mends exactly that. Shaking the centers of k
itself finds the better ways to cut one cloud, and Hartigan's moves settle the borders. A k without
neighbours breathes instead.
"""

import time
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.spatial.distance import cdist

from tracker.core.arrays import Floats, Labels, sample_rows
from tracker.core.fit import Fit
from tracker.core.run import REFINED, FitSettings, Start
from tracker.numerics import kernels
from tracker.numerics.kmeans import (
    Partition,
    Points,
    greedy_pick,
    inertia_of,
    lloyd,
    means_of,
    nearest,
    summarise,
)
from tracker.system.threads import in_parallel

# Part of a refined run's key. Raise it when a change here alters what is found.
VERSION = 2
SEARCH_ROWS, _FEWEST_ROWS, _SEARCH_CELLS = 10_000, 3_000, 100_000
_SETTINGS = FitSettings(tol=1e-5)
# The search may try this many candidates per k, or as many as `_SPARE_WORK` pays for if that is
# more. Work is counted as rows × (columns + 8) × k per candidate, never in seconds, so that the
# result does not depend on the machine.
_CANDIDATES_PER_K = 10
_SPARE_WORK = 1.5e8
_SHAKES, _SMALL_K = 20, 8
_DEEPEST_BREATH = 6
# A search for few values of k can afford more rows.
_ROWS_PER_CLUSTER = 1_000
# A candidate that is going to win shows it early.
_TRIAL = replace(_SETTINGS, max_iter=40)
_ROUGH = FitSettings(tol=1e-3)


class _Optimum(NamedTuple):
    inertia: float
    centers: Floats


def search(points: Points, best: Mapping[int, Floats], workers: int) -> dict[int, Floats]:
    """Better centers for each k of `best`, found on a sample if the table is large."""
    rows = min(max(_SEARCH_CELLS // points.width, _FEWEST_ROWS), SEARCH_ROWS)
    rows = max(rows, _ROWS_PER_CLUSTER * max(best) // len(best))
    sample = points.sample(sample_rows(points.n, rows))
    # Where the next k is there to learn from, splitting and dropping do the same for less.
    alone = [k for k in best if k + 1 not in best]
    breathed = in_parallel(lambda k: _breathed(sample, best[k]), alone, workers)
    starts = {**best, **dict(zip(alone, breathed, strict=True))}
    ladder = {k: _settled(sample, centers) for k, centers in starts.items()}
    ks = {k + step for k in best for step in (-1, 0, 1)} & set(range(2, sample.n + 1))
    cost = sample.n * (sample.width + 8) * sum(ks)
    # After breathing, single moves have the less to add the larger k is.
    worth = len(ks) - sum(
        min(3, len(ks)) * max(1 - _SMALL_K / k, 0) for k in alone if k - 1 not in best
    )
    budget = worth * min(max(_CANDIDATES_PER_K, _SPARE_WORK / max(cost, 1)), 400)
    # How many candidates each (source k, target k) has had since its source last improved.
    tried: dict[tuple[int, int], int] = {}

    def attempt(move: tuple[int, int]) -> _Optimum:
        source, k = move
        derive = {1: _split, 0: _shake, -1: _drop}[k - source]
        return _settled(sample, derive(sample, ladder[source].centers, tried.get(move, 0)))

    while budget > 0:
        moves = [(source, k) for source in sorted(ladder) for k in range(source - 1, source + 2)]
        moves = [move for move in moves if move[1] in ks and tried.get(move, 0) < _ways(*move)]
        if not moves:
            break
        budget -= len(moves)
        found = list(in_parallel(attempt, moves, workers))
        tried |= {move: tried.get(move, 0) + 1 for move in moves}
        for (_, k), optimum in zip(moves, found, strict=True):
            if k not in ladder or optimum.inertia < ladder[k].inertia * (1 - 1e-7):
                ladder[k] = optimum
                tried[k, k - 1] = tried[k, k] = tried[k, k + 1] = 0
    return {k: ladder[k].centers for k in best}


def polish(
    points: Points, starts: Sequence[Floats], max_iter: int, workers: int
) -> Iterator[tuple[Fit, Labels]]:
    """A `refined` run on all rows from each set of centers."""

    def run(centers: Floats) -> tuple[Fit, Labels]:
        began = time.perf_counter()
        partition = _hartigan(points, lloyd(points, centers, replace(_SETTINGS, max_iter=max_iter)))
        start = Start(len(centers), REFINED, 0)
        return summarise(points, start, partition, time.perf_counter() - began), partition.labels

    return in_parallel(run, starts, workers)


def grow(points: Points, centers: Floats, k: int) -> Floats:
    """Add the farthest rows as centers, which is sure to lower the inertia."""
    while len(centers) < k:
        farthest = nearest(points.matrix, centers).distance.argmax()
        centers = np.vstack([centers, points.matrix[farthest]])
    return centers


def _breathed(points: Points, centers: Floats) -> Floats:
    """Fritzke's (2020) breathing: add several centers where the error is largest, and take as many
    away where they are least missed; one fewer whenever that does not help."""
    k, depth = len(centers), min(len(centers) // 5, _DEEPEST_BREATH, points.n - len(centers))
    best = _Optimum(inertia_of(points, lloyd(points, centers, _ROUGH)), centers)
    random = np.random.default_rng(k)
    while depth > 0:
        labels, distance, _ = nearest(points.matrix, centers)
        squares = np.bincount(labels, points.weights * distance**2, k)
        largest = np.argsort(-squares, kind="stable")[:depth]
        nudges = (
            random.normal(size=(depth, points.width))
            * 0.01
            * (best.inertia / points.weights.sum()) ** 0.5
        )
        centers = lloyd(points, np.vstack([centers, centers[largest] + nudges]), _ROUGH).centers
        partition = lloyd(points, _thinned(points, centers, k), _ROUGH)
        found = _Optimum(inertia_of(points, partition), centers := partition.centers)
        depth -= found.inertia >= best.inertia * (1 - 1e-4)
        best = min(best, found, key=lambda each: each.inertia)
    return best.centers


def _thinned(points: Points, centers: Floats, k: int) -> Floats:
    """Without the centers that are least missed. Of two that lie close, each seems needless only
    while the other stays."""
    apart = cdist(centers, centers) + np.diag(np.full(len(centers), np.inf))
    dropped, spared = list[int](), set[int]()
    for c in np.argsort(_losses(points, centers), kind="stable").tolist():
        if c not in spared and len(centers) - len(dropped) > k:
            dropped.append(c)
            spared.add(int(apart[c].argmin()))
    return np.delete(centers, dropped, axis=0)


def _losses(points: Points, centers: Floats) -> Floats:
    """What the inertia would rise by without each center."""
    labels, distance, next_distance = nearest(points.matrix, centers)
    return np.bincount(labels, points.weights * (next_distance**2 - distance**2), len(centers))


def _ways(source: int, k: int) -> int:
    return {1: source * 4, 0: _SHAKES, -1: source}[k - source]


def _split(points: Points, centers: Floats, attempt: int) -> Floats:
    """Add a center to the cluster with the attempt-th largest sum of squares."""
    labels, distance, _ = nearest(points.matrix, centers)
    squares = np.bincount(labels, points.weights * distance**2, len(centers))
    cluster = np.argsort(-squares, kind="stable")[attempt % len(centers)]
    members = np.flatnonzero(labels == cluster)
    if squares[cluster] == 0:
        return grow(points, centers, len(centers) + 1)
    # The best of a few rows, drawn as k-means++ draws them; fewer on later rounds, for variety.
    random = np.random.default_rng([len(centers), attempt])
    closest = distance**2
    count = 8 if attempt < len(centers) else 1
    trials = random.choice(members, count, p=(closest * points.weights)[members] / squares[cluster])
    return np.vstack([centers, points.matrix[trials[greedy_pick(points, trials, closest)]]])


def _shake(points: Points, centers: Floats, attempt: int) -> Floats:
    """Move each center to the mean of about two of its rows."""
    rows = np.random.default_rng([len(centers), attempt]).integers(points.n, size=2 * len(centers))
    drawn = points.sample(rows)
    means, masses = means_of(drawn, nearest(drawn.matrix, centers).labels, len(centers))
    return np.where(masses[:, None] > 0, means, centers)


def _drop(points: Points, centers: Floats, attempt: int) -> Floats:
    """Remove the center that is attempt-th least missed."""
    return np.delete(centers, np.argsort(_losses(points, centers), kind="stable")[attempt], axis=0)


def _settled(points: Points, centers: Floats) -> _Optimum:
    partition = _hartigan(points, lloyd(points, centers, _TRIAL))
    return _Optimum(inertia_of(points, partition), partition.centers)


def _hartigan(points: Points, partition: Partition) -> Partition:
    """Single-row moves until none helps. They matter less the more rows a cluster has."""
    k, labels = len(partition.centers), partition.labels
    passes = min(30, 2_000 * k // points.n)
    if passes == 0:
        return partition
    (means, masses), weights = means_of(points, labels, k), points.weights
    for _ in range(passes):
        closest, distance, next_distance = nearest(points.matrix, means)
        # Only rows that could gain even from the most favourable cluster are worth trying.
        own, least = masses[labels], masses.min()
        leaving = distance**2 * own * (least + weights)
        joining = next_distance**2 * least * (own - weights)
        rows = np.flatnonzero((leaving > joining) | (closest != labels))
        if not kernels.hartigan(points.matrix, weights, rows, labels, means, masses):
            break
    final = lloyd(points, means, _SETTINGS)
    return final._replace(iterations=partition.iterations + final.iterations)
