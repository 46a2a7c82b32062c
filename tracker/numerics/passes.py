"""Lloyd's algorithm as passes over blocks of rows, for many runs at once.

A block gives sums, and sums add up, so it does not matter where the blocks are or who reads them.
"""

import time
from collections.abc import Callable, Sequence
from functools import cache
from itertools import pairwise, starmap
from typing import Any, NamedTuple

import numpy as np

from tracker.core.arrays import Floats, Labels, Singles
from tracker.core.fit import Fit
from tracker.core.run import Start
from tracker.numerics import kernels

# Products of rows and centers that are computed at once, and still fit in the processor's cache.
_PRODUCTS = 200_000
# Going this many times the way to the mean never raises the inertia, and gets further in each
# pass where borders creep.
_STRIDE = 1.7


class Block(NamedTuple):
    matrix: Floats
    weights: Floats
    singles: Singles  # the rows' offsets from the origin
    squares: Singles  # and their squared lengths
    origin: Floats

    @classmethod
    def of(cls, matrix: Floats, weights: Floats | None, origin: Floats) -> Block:
        """`origin` lies amid the rows, where single precision is at its best."""
        singles = np.empty(matrix.shape, np.float32)
        with np.errstate(over="ignore"):  # the kernel then takes exact distances
            np.subtract(matrix, origin, out=singles, casting="same_kind")
            squares = np.einsum("ij,ij->i", singles, singles)
        weights = np.ones(len(matrix)) if weights is None else np.array(weights)
        return cls(np.require(matrix, np.float64, ["C", "W"]), weights, singles, squares, origin)

    def split(self, count: int) -> list[Block]:
        parts: Any = (np.array_split(each, count) for each in self[:4])
        return [Block._make([*part, self.origin]) for part in zip(*parts, strict=True)]

    def tally(self, runs: Sequence[Floats]) -> tuple[Floats, Labels]:
        """For the centers of all runs, one under the other, `kernels.tally`'s sums; and the
        labels, (runs, rows)."""
        centers, (n, width) = np.vstack(runs), self.matrix.shape
        sums, labels = np.zeros((len(centers), width + 4)), np.empty((len(runs), n), np.uint16)
        ends = np.cumsum([0, *map(len, runs)]).tolist()
        with np.errstate(over="ignore", invalid="ignore"):
            singles = (centers - self.origin).astype(np.float32)
            halves = np.einsum("ij,ij->i", singles, singles) / 2
            # Several times what rounding is likely to add up to.
            doubts = (self.squares + 2 * halves.max()) * 4e-7 * (width**0.5 + 8) + 1e-30
            step = min(max(_PRODUCTS // len(centers), 256), 8_192)
            for rows in (slice(start, start + step) for start in range(0, n, step)):
                products = singles @ self.singles[rows].T
                for run, own in enumerate(starmap(slice, pairwise(ends))):
                    kernels.tally(
                        self.matrix[rows], self.weights[rows], centers, own.start,
                        products[own], halves[own], doubts[rows], labels[run, rows], sums,
                    )  # fmt: skip
        return sums, labels


class Settled(NamedTuple):
    centers: Floats
    sums: Floats  # of the pass that was made with these centers
    passes: int
    converged: bool
    seconds: float

    def fit(self, start: Start, total: float) -> Fit:
        sizes, masses, squares, distances = self.sums[:, -4:].T
        means = self.centers + _pull(self.sums)
        return Fit(
            start, self.centers, means, sizes.astype(np.int64), masses, squares, distances,
            distances, total, self.passes, self.converged, self.seconds,
        )  # fmt: skip


def settle(
    starts: Sequence[Floats], one_pass: Callable[[list[Floats]], Floats], most: int, tol: float
) -> list[Settled]:
    """Move the centers, at most `most` times, until that gains under `tol` of the inertia.
    `one_pass` adds up `Block.tally` over all rows."""
    compile_kernel()
    moving, seconds = dict(enumerate(starts)), np.zeros(len(starts))
    settled: dict[int, Settled] = {}
    for moves in range(most + 1):
        began, sizes = time.perf_counter(), np.array(list(map(len, moving.values())))
        parts = np.split(one_pass(list(moving.values())), np.cumsum(sizes)[:-1])
        seconds[list(moving)] += (time.perf_counter() - began) * sizes / sizes.sum()
        for (run, centers), sums in zip(list(moving.items()), parts, strict=True):
            pull = _pull(sums)
            converged = moves > 0 and sums[:, -3] @ (pull**2).sum(axis=1) <= tol * sums[:, -2].sum()
            if converged or moves == most:
                settled[run] = Settled(centers, sums, moves, bool(converged), float(seconds[run]))
                del moving[run]
            else:
                moving[run] = centers + pull * (_STRIDE if 0 < moves < most - 1 else 1)
        if not moving:
            break
    return [settled[run] for run in range(len(starts))]


def _pull(sums: Floats) -> Floats:
    """From each center to the mean of its rows."""
    return np.asarray(sums[:, :-4] / np.where(sums[:, -3] > 0, sums[:, -3], 1)[:, None])


@cache
def compile_kernel() -> None:
    """Before any clock starts."""
    Block.of(np.eye(2), None, np.zeros(2)).tally([np.eye(2)])
