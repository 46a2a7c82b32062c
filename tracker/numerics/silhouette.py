"""Silhouettes of many runs from one pass over the distances, in memory linear in the rows."""

from collections.abc import Iterator, Sequence

import numpy as np

from tracker.core.arrays import Floats, Ints, Labels, sample_rows
from tracker.core.fit import Silhouette
from tracker.numerics import kernels
from tracker.numerics.kmeans import Points
from tracker.system.threads import in_parallel

EXACT_ROWS = 20_000
SAMPLE_ROWS = 10_000
# Row silhouettes are added up as integers of this size, so that their order cannot matter.
_FIXED_POINT = 2.0**-44


def scored_rows(n: int) -> Ints:
    """The rows that a table's silhouettes are computed on."""
    return sample_rows(n, n if n <= EXACT_ROWS else SAMPLE_ROWS)


def score(
    points: Points, labelings: Sequence[Labels], population: int, workers: int
) -> list[Silhouette | None]:
    """Each labelling's silhouette, or None where it is undefined.

    `points` are the scored rows out of `population`. Equal partitions are scored once.
    """
    renumbered = [_by_first_row(labels) for labels in labelings]
    partitions = {labels.tobytes(): labels for labels, _ in renumbered}
    partitions = {key: ls for key, ls in partitions.items() if 0 < ls.max() < points.n - 1}
    if not partitions:
        return [None] * len(labelings)
    labels = np.array(sorted(partitions.values(), key=np.max))
    count, k = len(labels), int(labels.max()) + 1
    sums, squares = np.zeros((count, k), np.int64), np.zeros(count, np.int64)
    for rows, values in _tiles(points, labels, workers):
        groups = labels[:, rows] + k * np.arange(count)[:, None]
        np.add.at(sums.reshape(-1), groups.ravel(), _fixed(values).ravel())
        squares += _fixed(values**2).sum(axis=1)

    def finish(run: int, clusters: Ints) -> Silhouette:
        mean = float(sums[run].sum() * _FIXED_POINT / points.n)
        variance = max(float(squares[run] * _FIXED_POINT / points.n) - mean**2, 0.0)
        # Twice the error of a plain mean, as for any statistic of pairs: a sampled row counts once
        # when it is scored and again when the others are scored against it.
        error = 2 * (variance / points.n * (1 - points.n / population)) ** 0.5
        sizes = np.bincount(labels[run])
        each = [None if c < 0 else float(sums[run, c] * _FIXED_POINT / sizes[c]) for c in clusters]
        return Silhouette(mean, error if points.n < population else None, points.n, each)

    position = {row.tobytes(): run for run, row in enumerate(labels)}
    found = [(position.get(labels.tobytes()), clusters) for labels, clusters in renumbered]
    return [None if run is None else finish(run, clusters) for run, clusters in found]


def of_rows(points: Points, labelings: Sequence[Labels], workers: int) -> Floats:
    """(labellings, rows) silhouettes."""
    values = np.empty((len(labelings), points.n))
    for rows, tile in _tiles(points, np.array(labelings), workers):
        values[:, rows] = tile
    return values


def _fixed(values: Floats) -> Ints:
    return np.rint(values / _FIXED_POINT).astype(np.int64)


def _by_first_row(labels: Labels) -> tuple[Labels, Ints]:
    """Number clusters in order of appearance; also each old number's new one, or -1 if unused."""
    present, first_rows = np.unique(labels, return_index=True)
    numbers = np.full(int(present[-1]) + 1, -1)
    numbers[present[np.argsort(first_rows)]] = np.arange(len(present))
    return numbers.astype(np.uint16)[labels], numbers


def _tiles(points: Points, labels: Labels, workers: int) -> Iterator[tuple[Ints, Floats]]:
    """Yield (rows, their silhouettes in each run) until all rows are done."""
    # Sorted by their labels across runs, the rows of any one cluster fall into few spans.
    order = np.lexsort(labels[::-1])
    matrix, labels = points.matrix[order], np.ascontiguousarray(labels[:, order])
    sizes_by_run = [np.bincount(run) for run in labels]
    sizes, offsets = np.concatenate(sizes_by_run), np.cumsum([0, *map(len, sizes_by_run)])
    spans, chunk_ends = _spans(labels, offsets)
    # The finest unit in which a row's distances to all others add up without overflow.
    diameter = float(np.linalg.norm(np.ptp(matrix, axis=0))) or 1.0
    unit = diameter * points.n / 2.0**62

    def tile(start: int) -> tuple[Ints, Floats]:
        rows = points.rows[start : start + kernels.TILE]
        sums = np.zeros((len(sizes), kernels.STRIDE), np.int64)
        kernels.distance_sums(matrix, points.rows, start, unit, spans, chunk_ends, sums)
        values = np.empty((len(labels), len(rows)))
        kernels.silhouettes(sums, sizes, offsets, np.ascontiguousarray(labels[:, rows]), values)
        return order[rows], values

    return in_parallel(tile, range(0, points.n, kernels.TILE), workers)


def _spans(labels: Labels, offsets: Ints) -> tuple[Ints, Ints]:
    """Spans of equal labels as (first, end, group), and where each chunk's spans end."""
    chunks = []
    for start in range(0, labels.shape[1], kernels.CHUNK):
        chunk = labels[:, start : start + kernels.CHUNK]
        edges = np.ones((len(chunk), chunk.shape[1] + 1), bool)
        edges[:, 1:-1] = chunk[:, 1:] != chunk[:, :-1]
        runs, firsts = np.nonzero(edges[:, :-1])
        ends = np.nonzero(edges[:, 1:])[1] + 1
        chunks.append(np.column_stack([firsts, ends, offsets[runs] + chunk[runs, firsts]]))
    return np.concatenate(chunks), np.cumsum([len(chunk) for chunk in chunks])
