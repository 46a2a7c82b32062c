"""The arrays that cross layers, and how their rows are sampled and their columns picked."""

import numpy as np
from numpy.typing import NDArray

type Floats = NDArray[np.float64]
type Singles = NDArray[np.float32]
type Ints = NDArray[np.int64]
type Flags = NDArray[np.bool_]
# Cluster numbers. Narrow, because every run holds one per row.
type Labels = NDArray[np.uint16]


def sample_rows(n: int, limit: int, seed: int = 0, weights: Floats | None = None) -> Ints:
    """All of 0..n-1 if that is within the limit, else a seeded sample, in order."""
    if n <= limit:
        return np.arange(n)
    chances = None if weights is None else weights / weights.sum()
    return np.sort(np.random.default_rng(seed).choice(n, limit, replace=False, p=chances))


def most_telling(effects: Floats, count: int) -> Ints:
    """Of (groups, columns) effects, the columns to show, largest first. The groups take turns to
    pick, so that a small one's mark is never crowded out."""
    sizes = np.abs(effects)
    turn = np.argsort(np.argsort(-sizes, axis=1, kind="stable"), axis=1).min(axis=0)
    largest = sizes.max(axis=0)
    picked = np.lexsort((-largest, turn))[:count]
    return picked[np.argsort(-largest[picked], kind="stable")]
