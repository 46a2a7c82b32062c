"""For the best run of each k: the evidence that the verdict weighs, and its segments."""

from collections import Counter
from statistics import fmean
from typing import NamedTuple

import numpy as np

from tracker.arrays import Floats, Ints, Labels
from tracker.numerics import silhouette
from tracker.numerics.kmeans import nearest
from tracker.numerics.resampling import Resampler
from tracker.numerics.shape import segments_among
from tracker.numerics.threads import in_parallel
from tracker.planning import Job
from tracker.selection.agreement import adjusted_rand
from tracker.specs import Row
from tracker.store import reads, writes
from tracker.store.database import Store

OUTLIER_SHARE = 0.01
# A smaller segment has too few rows to tell where its own farthest 1% begin.
_ROWS_FOR_OWN_THRESHOLD = 200
_QUANTILES = np.linspace(0, 1, 21)


class _Found(NamedTuple):
    evidence: Row
    segments: list[Row]
    profiles: list[Row]


def gather(job: Job, store: Store, sweep_id: int) -> None:
    done = reads.described_ks(store, sweep_id)
    runs = [run for k, run in reads.best_runs(store, sweep_id).items() if k not in done][::-1]
    if not runs:
        return
    resampler = None if job.options.quick else Resampler(job.points, job.ks[-1])
    clusterings = [reads.clusters(store, run["id"]) for run in runs]
    plotted = job.points.sample(job.plot_rows)
    labels = [nearest(plotted.matrix, clusters.centroids).labels for clusters in clusterings]
    row_silhouettes = silhouette.of_rows(plotted, labels, job.workers)

    def examine(position: int) -> _Found:
        return _examine(job, resampler, clusterings[position], row_silhouettes[position])

    with job.progress.bar("Weighing the evidence", len(runs)) as advance:
        for found in in_parallel(examine, range(len(runs)), job.workers):
            writes.add_evidence(store, sweep_id, *found)
            advance()


def _examine(
    job: Job, resampler: Resampler | None, clusters: reads.Clusters, plotted: Floats
) -> _Found:
    centers, k, n = clusters.centroids, len(clusters.centroids), job.points.n
    labels, distances, _ = nearest(job.points.matrix, centers)
    sizes = np.bincount(labels, minlength=k)
    real = segments_among(sizes)
    numbers = _numbers(centers, real, labels, job.earlier)

    shape = job.shapes.of(centers, real)
    gap = resampler.gap(centers) if resampler else None
    stability = resampler.stability(centers) if resampler and k > 1 else [None] * k
    measured = [value for cluster in real if (value := stability[cluster]) is not None]
    agreement, crosstab = _against_truth(job.truth, labels, k)
    plot_labels = labels[job.plot_rows]
    evidence = {
        "k": k,
        "n_segments": len(real),
        "separation": min(shape.valleys, default=None),
        "valley_depth": shape.depth,
        "valleys": shape.valleys,
        "icl": shape.icl,
        "gap": gap and gap[0],
        "gap_se": gap and gap[1],
        "stability": fmean(measured) if measured else None,
        "resampled_rows": resampler.points.n if resampler else None,
        "adjusted_rand": agreement,
        "sample_labels": plot_labels.tolist(),
    }

    thresholds, places = _thresholds(labels, distances, sizes, real), job.projection(centers)
    segments, profiles = [], []
    for c, (description, rows) in enumerate(job.profiler.describe(labels, k)):
        own = plotted[plot_labels == c]
        segments.append({
            "cluster": c,
            "segment": numbers.get(c),
            "size": int(sizes[c]),
            "share": float(sizes[c] / n),
            "description": description,
            "silhouette": clusters.silhouettes[c],
            "stability": stability[c],
            "outlier_distance": thresholds[c],
            "x": float(places[c, 0]),
            "y": float(places[c, 1]),
            "silhouettes": np.quantile(own, _QUANTILES).round(3).tolist() if len(own) else [],
            "truth": crosstab[c],
        })  # fmt: skip
        # The profile of a few outliers would be their own data.
        profiles += [row | {"segment": numbers[c]} for row in rows if c in numbers]
    return _Found(evidence, segments, profiles)


def _numbers(
    centers: Floats, real: Ints, labels: Labels, earlier: tuple[Ints, int] | None
) -> dict[int, int]:
    """Cluster → segment number.

    Numbered along a fixed direction, which survives a refit better than an order by size, where
    near ties are common. When aligning, a segment takes the number of the earlier one that it
    shares most rows with, and a new segment a number not used before.
    """
    along = centers[real] @ (np.arange(1, centers.shape[1] + 1) ** -1.5)
    ordered = real[np.argsort(along, kind="stable")]
    numbers: dict[int, int] = {}
    if earlier is not None:
        from scipy.optimize import linear_sum_assignment

        width = earlier[1] + 1
        pairs = labels.astype(np.int64) * width + earlier[0]
        cells = np.bincount(pairs, minlength=len(centers) * width)
        shared = cells.reshape(-1, width)[ordered, 1:]
        matches = zip(*linear_sum_assignment(shared, maximize=True), strict=True)
        numbers = {int(ordered[new]): int(old) + 1 for new, old in matches if shared[new, old]}
    unmatched = (int(cluster) for cluster in ordered if cluster not in numbers)
    first_free = 1 if earlier is None else earlier[1] + 1
    return numbers | {cluster: number for number, cluster in enumerate(unmatched, first_free)}


def _thresholds(labels: Labels, distances: Floats, sizes: Ints, real: Ints) -> list[float]:
    def far(rows: Floats) -> float:
        return float(np.quantile(rows, 1 - OUTLIER_SHARE))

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


def _against_truth(
    truth: tuple[list[str], Ints] | None, labels: Labels, k: int
) -> tuple[float | None, list[Row | None]]:
    if truth is None:
        return None, [None] * k
    values, codes = truth
    known, shown = codes >= 0, [*values, "(other)"]
    cells = labels[known].astype(np.int64) * len(shown) + np.minimum(codes[known], len(values))
    table = np.bincount(cells, minlength=k * len(shown)).reshape(k, -1)
    rows = [{shown[j]: int(row[j]) for j in np.flatnonzero(table.any(axis=0))} for row in table]
    pairs = Counter(zip(codes[known].tolist(), labels[known].tolist(), strict=True))
    return adjusted_rand(pairs), [*rows]
