"""What makes clusters segments: their numbers, their reach, and how they meet known labels."""

from collections import Counter

import numpy as np

from tracker.core.arrays import Floats, Ints, Labels
from tracker.core.detector import OUTLIER_RATE
from tracker.selection.agreement import adjusted_rand

# A smaller segment has too few rows to tell where its own farthest 1% begin.
_ROWS_FOR_OWN_THRESHOLD = 200


def in_order(centers: Floats, real: Ints) -> list[int]:
    """Along a fixed direction, which survives a refit better than an order by size, where near
    ties are common."""
    along = centers[real] @ (np.arange(1, centers.shape[1] + 1) ** -1.5)
    return list(real[np.argsort(along, kind="stable")].tolist())


def thresholds(labels: Labels, distances: Floats, sizes: Ints, real: Ints) -> list[float]:
    def far(rows: Floats) -> float:
        return float(np.quantile(rows, 1 - OUTLIER_RATE))

    small = sizes < _ROWS_FOR_OWN_THRESHOLD
    # Small segments pool their rows, each scaled by its own spread, so that a wide one is not
    # flagged wholesale by the standard of a tight one.
    spreads = np.bincount(labels, distances, len(sizes)) / np.maximum(sizes, 1)
    pooled = np.isin(labels, real[spreads[real] > 0]) if small.any() else np.zeros(0, bool)
    reach = far(distances[pooled] / spreads[labels[pooled]]) if pooled.any() else 0.0
    # A centroid sits closer to the few rows that made it than to new ones.
    spreads *= (sizes + 1) / np.maximum(sizes - 1, 1)
    return [
        float(reach * spreads[c]) if small[c] else far(distances[labels == c])
        for c in range(len(sizes))
    ]


def against_truth(
    truth: tuple[list[str], Ints] | None, labels: Labels, k: int
) -> tuple[float | None, list[dict[str, int] | None]]:
    if truth is None:
        return None, [None] * k
    values, codes = truth
    known, shown = codes >= 0, [*values, "(other)"]
    cells = labels[known].astype(np.int64) * len(shown) + np.minimum(codes[known], len(values))
    table = np.bincount(cells, minlength=k * len(shown)).reshape(k, -1)
    rows = [{shown[j]: int(row[j]) for j in np.flatnonzero(table.any(axis=0))} for row in table]
    pairs = Counter(zip(codes[known].tolist(), labels[known].tolist(), strict=True))
    return adjusted_rand(pairs), [*rows]
