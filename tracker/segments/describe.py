"""What makes clusters segments: their numbers and their reach."""

import numpy as np

from tracker.core.arrays import Flags, Floats, Ints, Labels
from tracker.core.detector import OUTLIER_RATE

# A smaller segment has too few rows to tell where its own farthest 1% begin.
_ROWS_FOR_OWN_THRESHOLD = 200


def in_order(centers: Floats, real: Ints) -> list[int]:
    """Along a fixed direction, which survives a refit better than an order by size, where near
    ties are common."""
    along = centers[real] @ (np.arange(1, centers.shape[1] + 1) ** -1.5)
    return list(real[np.argsort(along, kind="stable")].tolist())


def thresholds(
    labels: Labels, distances: Floats, stands_for: Floats | None, k: int, real: Ints
) -> list[float]:
    def far(values: Floats, rows: Flags) -> float:
        if stands_for is None:
            return float(np.quantile(values, 1 - OUTLIER_RATE))
        return float(
            np.quantile(values, 1 - OUTLIER_RATE, weights=stands_for[rows], method="inverted_cdf")
        )

    sizes = np.bincount(labels, minlength=k)
    small = sizes < _ROWS_FOR_OWN_THRESHOLD
    # Small segments pool their rows, each scaled by its own spread, so that a wide one is not
    # flagged wholesale by the standard of a tight one.
    spreads = np.bincount(labels, distances, len(sizes)) / np.maximum(sizes, 1)
    pooled = np.isin(labels, real[spreads[real] > 0]) if small.any() else np.zeros(0, bool)
    reach = far(distances[pooled] / spreads[labels[pooled]], pooled) if pooled.any() else 0.0
    # A centroid sits closer to the few rows that made it than to new ones.
    spreads *= (sizes + 1) / np.maximum(sizes - 1, 1)
    return [
        float(reach * spreads[c]) if small[c] else far(distances[labels == c], labels == c)
        for c in range(len(sizes))
    ]
