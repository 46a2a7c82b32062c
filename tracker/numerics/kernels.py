"""The compiled inner loops.

They share one file because numba's cache does not notice a change in a function that another
file's function calls. Distances are taken by direct differences, so
large offsets cost no precision and no result depends on threads or on a BLAS build.
"""

from collections.abc import Callable
from contextlib import suppress
from typing import cast

import numba
import numpy as np

from tracker.core.arrays import Floats, Ints, Labels, Singles

# Rows are worked on a tile at a time, transposed, so that each inner loop runs along the rows in
# SIMD registers whatever the number of columns or clusters.
TILE = 128
# A row stride that is a power of two would crowd a tile into a few cache sets.
STRIDE = TILE + 8
# From this many columns on, transposing costs more than it gains.
_WIDE = 64
# Rows whose distances to a tile are held at once in the silhouette pass.
CHUNK = 128


def _compiled[F: Callable[..., object]](*liberties: str, inner: bool = False) -> Callable[[F], F]:
    def decorate(function: F) -> F:
        options = {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True}
        compiler = numba.njit(
            fastmath={"contract", *liberties}, no_cpython_wrapper=inner, **options
        )
        kernel = compiler(function)
        with suppress(RuntimeError):  # nowhere to write a cache: compile in every process
            kernel.enable_caching()
        return cast(F, kernel)

    return decorate


_kernel = _compiled()
# Only other kernels call these, which saves compiling a way in from Python.
_inner = _compiled(inner=True)
# May add along a row in SIMD lanes: another order than written, but always the same one.
_summing = _compiled("reassoc", inner=True)


@_inner
def _four(rows: Ints, at: int) -> tuple[np.uint64, np.uint64, np.uint64, np.uint64]:
    """Unsigned, which spares numba a check for negative indexes."""
    last = len(rows) - 1
    r0, r1 = np.uint64(rows[min(at, last)]), np.uint64(rows[min(at + 1, last)])
    return r0, r1, np.uint64(rows[min(at + 2, last)]), np.uint64(rows[min(at + 3, last)])


@_inner
def _gather(matrix: Floats, rows: Ints, start: int, tile: Floats) -> None:
    """Transpose the listed rows from `start` on into the tile; the last one pads a short tile."""
    for quad in range(TILE // 4):
        b = 4 * quad
        r0, r1, r2, r3 = _four(rows, start + b)
        for j in range(matrix.shape[1]):
            tile[j, b], tile[j, b + 1] = matrix[r0, j], matrix[r1, j]
            tile[j, b + 2], tile[j, b + 3] = matrix[r2, j], matrix[r3, j]


@_inner
def _tile_squares(tile: Floats, points: Floats, out: Floats) -> None:
    """out[p, b] = squared distance from points[p] to column b of the tile."""
    count, width = points.shape
    for p in range(count):
        for b in range(TILE):
            out[p, b] = 0.0
    for quad in range(width // 4):
        j = 4 * quad
        for p in range(count):
            p0, p1, p2, p3 = points[p, j], points[p, j + 1], points[p, j + 2], points[p, j + 3]
            for b in range(TILE):
                d0, d1 = tile[j, b] - p0, tile[j + 1, b] - p1
                d2, d3 = tile[j + 2, b] - p2, tile[j + 3, b] - p3
                out[p, b] = out[p, b] + d0 * d0 + d1 * d1 + d2 * d2 + d3 * d3
    for j in range(width - width % 4, width):
        for p in range(count):
            p0 = points[p, j]
            for b in range(TILE):
                d0 = tile[j, b] - p0
                out[p, b] += d0 * d0


@_summing
def _row_squares(matrix: Floats, rows: Ints, start: int, points: Floats, out: Floats) -> None:
    """The same for wide rows, which fill SIMD registers as they lie: four rows by two points at
    a time, so that each value loaded is used several times."""
    for quad in range(TILE // 4):
        b = 4 * quad
        r0, r1, r2, r3 = _four(rows, start + b)
        for pair in range((len(points) + 1) // 2):
            p, q = np.uint64(2 * pair), np.uint64(min(2 * pair + 1, len(points) - 1))
            p0 = p1 = p2 = p3 = q0 = q1 = q2 = q3 = 0.0
            for j in range(matrix.shape[1]):
                x0, x1, x2, x3 = matrix[r0, j], matrix[r1, j], matrix[r2, j], matrix[r3, j]
                y, z = points[p, j], points[q, j]
                p0, q0 = p0 + (x0 - y) * (x0 - y), q0 + (x0 - z) * (x0 - z)
                p1, q1 = p1 + (x1 - y) * (x1 - y), q1 + (x1 - z) * (x1 - z)
                p2, q2 = p2 + (x2 - y) * (x2 - y), q2 + (x2 - z) * (x2 - z)
                p3, q3 = p3 + (x3 - y) * (x3 - y), q3 + (x3 - z) * (x3 - z)
            out[p, b], out[p, b + 1], out[p, b + 2], out[p, b + 3] = p0, p1, p2, p3
            out[q, b], out[q, b + 1], out[q, b + 2], out[q, b + 3] = q0, q1, q2, q3


@_inner
def _squares(
    matrix: Floats, rows: Ints, start: int, points: Floats, tile: Floats, out: Floats
) -> None:
    """out[p, b] = squared distance from points[p] to row rows[start + b]. `tile` is scratch."""
    if matrix.shape[1] >= _WIDE:
        _row_squares(matrix, rows, start, points, out)
    else:
        _gather(matrix, rows, start, tile)
        _tile_squares(tile, points, out)


@_kernel
def two_nearest(
    matrix: Floats, rows: Ints, centers: Floats, labels: Labels, first: Floats, second: Floats
) -> None:
    """For each listed row: its nearest center, the distance to it, and to the next nearest."""
    tile = np.empty((_WIDE, STRIDE))
    squares = np.empty((len(centers), STRIDE))
    best, runner_up, nearest = np.empty(TILE), np.empty(TILE), np.empty(TILE)
    for start in range(0, len(rows), TILE):
        count = min(TILE, len(rows) - start)
        _squares(matrix, rows, start, centers, tile, squares)
        for b in range(TILE):
            best[b], runner_up[b], nearest[b] = np.inf, np.inf, 0.0
        for c in range(len(centers)):
            for b in range(TILE):
                square, low, high = squares[c, b], best[b], runner_up[b]
                loser = low if square < low else square
                runner_up[b] = loser if loser < high else high
                nearest[b] = c if square < low else nearest[b]
                best[b] = square if square < low else low
        for b in range(count):
            at = np.uint64(start + b)
            labels[at], first[at], second[at] = nearest[b], np.sqrt(best[b]), np.sqrt(runner_up[b])


@_kernel
def greedy_pick(
    matrix: Floats, weights: Floats, rows: Ints, candidates: Floats, closest: Floats
) -> int:
    """One k-means++ step: the candidate that leaves the least inertia. Updates `closest`.

    closest: (rows,) squared distance to the nearest center so far. rows: 0..n-1.
    """
    n, trials = len(matrix), len(candidates)
    tile = np.empty((_WIDE, STRIDE))
    squares, totals = np.empty((trials, STRIDE)), np.zeros((trials, STRIDE))
    # One bit per candidate says whether it is nearer, so only the winner's rows are revisited.
    nearer = np.zeros(n, np.uint16)
    for start in range(0, n, TILE):
        _squares(matrix, rows, start, candidates, tile, squares)
        for t in range(trials):
            for b in range(min(TILE, n - start)):
                at = np.uint64(start + b)
                square, old = squares[t, b], closest[at]
                totals[t, b] += weights[at] * (square if square < old else old)
                nearer[at] |= np.uint16(square < old) << np.uint16(t)
    winner, least = 0, np.inf
    for t in range(trials):
        total = 0.0
        for b in range(TILE):
            total += totals[t, b]
        if total < least:
            winner, least = t, total
    won, count = np.empty(n + 1, np.int64), np.uint64(0)
    for i in range(n):
        won[count] = i
        count += np.uint64((nearer[i] >> winner) & 1)
    won = won[:count]
    for start in range(0, len(won), TILE):
        _squares(matrix, won, start, candidates[winner : winner + 1], tile, squares)
        for b in range(min(TILE, len(won) - start)):
            closest[won[start + b]] = squares[0, b]
    return int(winner)


@_inner
def _reassign(
    matrix: Floats,
    weights: Floats,
    origin: Floats,
    centers: Floats,
    drift: Floats,
    labels: Labels,
    margin: Floats,
    sums: Floats,
    masses: Floats,
) -> int:
    """Move each row to its nearest center, keeping `sums` and `masses` true; count the moves.

    Hamerly's bounds as one number per row: its margin is how much nearer its own center is than
    any other, and drift[c] is the most that a margin in cluster c can have shrunk. A row is looked
    at again only once the drift has used its margin up. Both count from the first iteration, so a
    row that is passed over needs no update. Label k means "not assigned yet".
    """
    n, block = len(matrix), 16 * TILE
    due = np.empty(2 * block, np.int64)
    nearest = np.empty(2 * block, np.uint16)
    first, second = np.empty(2 * block), np.empty(2 * block)
    moves, count = 0, np.uint64(0)
    for start in range(0, n, block):
        for b in range(min(block, n - start)):
            i = np.uint64(start + b)
            due[count] = i
            count += np.uint64(margin[i] <= drift[labels[i]])
        if count < block and start + block < n:
            continue
        two_nearest(matrix, due[:count], centers, nearest, first, second)
        for at in range(count):
            i = np.uint64(due[at])
            old, new = labels[i], nearest[at]
            # The factor keeps rounding in the bounds from hiding a near tie.
            margin[i] = (second[at] + drift[new]) * (1 - 1e-12) - first[at]
            if old != new:
                moves += 1
                labels[i] = new
                weight = weights[i]
                masses[old] -= weight
                masses[new] += weight
                for j in range(matrix.shape[1]):
                    sums[old, j] -= weight * (matrix[i, j] - origin[j])
                for j in range(matrix.shape[1]):
                    sums[new, j] += weight * (matrix[i, j] - origin[j])
        count = np.uint64(0)
    return moves


@_summing
def _square_to(matrix: Floats, row: int, centers: Floats, center: int) -> float:
    total = 0.0
    for j in range(matrix.shape[1]):
        difference = matrix[row, j] - centers[center, j]
        total += difference * difference
    return total


@_inner
def _fill_empty(
    matrix: Floats,
    weights: Floats,
    origin: Floats,
    centers: Floats,
    labels: Labels,
    sums: Floats,
    masses: Floats,
) -> None:
    """scikit-learn's rule: each empty cluster takes the next row farthest from its center."""
    squares = np.empty(len(matrix))
    for i in range(len(matrix)):
        squares[i] = _square_to(matrix, i, centers, labels[i])
    was_empty = masses.copy()
    for c in range(len(centers)):
        if was_empty[c] != 0:
            continue
        far = 0
        for i in range(len(matrix)):
            far = i if squares[i] >= squares[far] else far
        squares[far] = -1.0
        masses[labels[far]] -= weights[far]
        masses[c] = weights[far]
        for j in range(matrix.shape[1]):
            sums[c, j] = weights[far] * (matrix[far, j] - origin[j])
            sums[labels[far], j] -= sums[c, j]


@_kernel
def lloyd(
    matrix: Floats,
    weights: Floats,
    origin: Floats,
    centers: Floats,
    labels: Labels,
    max_iter: int,
    tol: float,
) -> tuple[int, bool]:
    """Lloyd's algorithm with scikit-learn's stopping rule. Returns (iterations, converged).

    centers: (k, columns), moved in place. labels: (rows,), filled. Sums are taken around
    `origin`, so that they keep their precision on data far from zero.
    """
    k, width = centers.shape
    sums, masses = np.zeros((k + 1, width)), np.zeros(k + 1)
    drift, shift, margin = np.zeros(k + 1), np.zeros(k), np.zeros(len(matrix))
    for i in range(len(matrix)):
        labels[i] = k
    iteration, settled = 0, False
    while True:
        moves = _reassign(matrix, weights, origin, centers, drift, labels, margin, sums, masses)
        if settled or iteration == max_iter:
            return iteration, settled or moves == 0
        iteration += 1
        if moves == 0:
            return iteration, True
        totals, held, biggest = sums, masses, 0
        for c in range(k):
            if held[c] == 0 and held is masses:
                totals, held = sums.copy(), masses.copy()
                _fill_empty(matrix, weights, origin, centers, labels, totals, held)
        for c in range(k):
            biggest = c if held[c] > held[biggest] else biggest
        travelled, most, next_most = 0.0, 0.0, 0.0
        for c in range(k):
            source, square = c if held[c] > 0 else biggest, 0.0
            for j in range(width):
                mean = origin[j] + totals[source, j] / held[source]
                square += (mean - centers[c, j]) * (mean - centers[c, j])
                centers[c, j] = mean
            travelled += square
            shift[c] = np.sqrt(square)
            most, next_most = max(most, shift[c]), max(next_most, min(most, shift[c]))
        for c in range(k):
            drift[c] += shift[c] + (next_most if shift[c] == most else most)
        settled = travelled <= tol


@_kernel
def cluster_sums(
    matrix: Floats, weights: Floats, origin: Floats, labels: Labels, sums: Floats, masses: Floats
) -> None:
    """Add up each cluster's rows around `origin`, and their weights."""
    for i in range(len(matrix)):
        c = labels[i]
        masses[c] += weights[i]
        for j in range(matrix.shape[1]):
            sums[c, j] += weights[i] * (matrix[i, j] - origin[j])


@_kernel
def cluster_spreads(
    matrix: Floats, weights: Floats, labels: Labels, centers: Floats, means: Floats, spreads: Floats
) -> None:
    """Add to spreads[c]: squared distances to the center, distances to it, and to the mean."""
    for i in range(len(matrix)):
        c = labels[i]
        square = _square_to(matrix, i, centers, c)
        spreads[c, 0] += weights[i] * square
        spreads[c, 1] += weights[i] * np.sqrt(square)
        spreads[c, 2] += weights[i] * np.sqrt(_square_to(matrix, i, means, c))


@_compiled("reassoc")
def tally(
    matrix: Floats,
    weights: Floats,
    centers: Floats,
    first: int,
    products: Singles,
    halves: Singles,
    doubts: Singles,
    labels: Labels,
    sums: Floats,
) -> None:
    """Give each row to the nearest of the centers from `first` on, and add to that one's sums:
    the rows' offsets from it, then their count, weight, squared distance and distance.

    halves[c] - products[c, i] ranks the centers for row i, in single precision. Where the best two
    are within doubts[i] of each other, exact distances decide.
    """
    (n, width), k = matrix.shape, len(halves)
    best, runner_up = np.empty(n, np.float32), np.empty(n, np.float32)
    nearest = np.empty(n, np.int32)
    for i in range(n):
        best[i], runner_up[i], nearest[i] = np.inf, np.inf, 0
    for c in range(k):
        half, number = halves[c], np.int32(c)
        for i in range(n):
            rank, low, high = half - products[c, i], best[i], runner_up[i]
            loser = low if rank < low else rank
            runner_up[i] = loser if loser < high else high
            nearest[i] = number if rank < low else nearest[i]
            best[i] = rank if rank < low else low
    for i in range(n):
        label = np.uint64(nearest[i])
        if not runner_up[i] - best[i] > doubts[i]:
            least = np.inf
            for c in range(k):
                exact = _square_to(matrix, i, centers, first + c)
                if exact < least:
                    label, least = np.uint64(c), exact
        labels[i] = label
        own, weight, square = np.uint64(first) + label, weights[i], 0.0
        for j in range(width):
            offset = matrix[i, j] - centers[own, j]
            square += offset * offset
            sums[own, j] += weight * offset
        sums[own, width] += 1
        sums[own, width + 1] += weight
        sums[own, width + 2] += weight * square
        sums[own, width + 3] += weight * np.sqrt(square)


@_kernel
def hartigan(
    matrix: Floats, weights: Floats, rows: Ints, labels: Labels, means: Floats, masses: Floats
) -> int:
    """Move each listed row to another cluster if that lowers the inertia; count the moves.

    Unlike Lloyd's step this counts the pull of the row on both means, so it leaves optima where
    Lloyd is stuck.
    """
    moves = 0
    for i in rows:
        old, w = int(labels[i]), weights[i]
        if masses[old] <= w:
            continue
        new = old
        least = _square_to(matrix, i, means, old) * masses[old] / (masses[old] - w) * (1 - 1e-12)
        for c in range(len(means)):
            cost = _square_to(matrix, i, means, c) * masses[c] / (masses[c] + w)
            if c != old and cost < least:
                new, least = c, cost
        if new != old:
            moves += 1
            labels[i] = new
            masses[old] -= w
            masses[new] += w
            for j in range(matrix.shape[1]):
                means[old, j] -= w * (matrix[i, j] - means[old, j]) / masses[old]
                means[new, j] += w * (matrix[i, j] - means[new, j]) / masses[new]
    return moves


@_kernel
def distance_sums(
    matrix: Floats, rows: Ints, start: int, unit: float, spans: Ints, chunk_ends: Ints, sums: Ints
) -> None:
    """sums[g, b] = the sum of distances from rows[start + b] to group g, in whole `unit`s.

    A group is a list of spans of consecutive rows, so its sum is a few differences of prefix sums,
    and one pass over the distances serves the clusters of many runs. Integers make the sums exact,
    hence the same however the runs are batched. spans: (first, end, group), chunk by chunk, with
    positions counted from the start of their chunk.
    """
    tile, squares = np.empty((_WIDE, STRIDE)), np.empty((CHUNK, STRIDE))
    prefix = np.zeros((CHUNK + 1, STRIDE), np.int64)
    per_unit, done = 1.0 / unit, 0
    for chunk in range(len(chunk_ends)):
        points = matrix[chunk * CHUNK : (chunk + 1) * CHUNK]
        _squares(matrix, rows, start, points, tile, squares)
        for p in range(len(points)):
            before, after = prefix[p], prefix[p + 1]
            for b in range(TILE):
                after[b] = before[b] + np.int64(np.sqrt(squares[p, b]) * per_unit + 0.5)
        for s in range(done, chunk_ends[chunk]):
            first, end = np.uint64(spans[s, 0]), np.uint64(spans[s, 1])
            group = np.uint64(spans[s, 2])
            for b in range(TILE):
                sums[group, b] += prefix[end, b] - prefix[first, b]
        done = chunk_ends[chunk]


@_kernel
def silhouettes(sums: Ints, sizes: Ints, offsets: Ints, labels: Labels, out: Floats) -> None:
    """out[r, b] = row b's silhouette in run r, whose clusters are groups offsets[r] onwards."""
    for r in range(len(labels)):
        for b in range(labels.shape[1]):
            own = offsets[r] + labels[r, b]
            between = np.inf
            for group in range(offsets[r], offsets[r + 1]):
                if group != own and sizes[group] > 0:
                    between = min(between, sums[group, b] / sizes[group])
            within = sums[own, b] / (sizes[own] - 1)
            defined = sizes[own] > 1 and 0 < max(within, between) < np.inf
            out[r, b] = (between - within) / max(within, between) if defined else 0.0
