"""Fits on the sample of a big table, where speed counts for more than equalling scikit-learn."""

import time
from operator import methodcaller

import numpy as np

from tracker.core.arrays import Floats, Labels, sample_rows
from tracker.core.axes import principal_axes
from tracker.core.fit import Fit
from tracker.core.run import FitSettings, Start
from tracker.numerics import kmeans, passes
from tracker.numerics.kmeans import Points
from tracker.system.threads import in_parallel

_MOST_AXES = 63  # the widest rows that the kernels' quicker way takes
_AXES_ROWS = 4_000
# A fit is shared among threads in a block for every so many centers.
_CENTERS_PER_BLOCK, _MOST_BLOCKS = 16, 16
# A sample's own noise is about k / rows of the inertia. A fit ends when a move gains far less.
_SHARE_OF_NOISE = 0.1


class Sketch:
    """Groups are sought along the sample's principal axes, and their means taken in full."""

    def __init__(self, full: Points) -> None:
        self.full, self.axes, self.points = full, None, full
        self.flat = self.whole = passes.Block.of(full.matrix, full.weights, full.origin)
        if full.width > _MOST_AXES:
            self.axes = principal_axes(full.matrix[sample_rows(full.n, _AXES_ROWS)], _MOST_AXES)
            self.points = Points(self.projected(full.matrix), full.weights)
            self.flat = passes.Block.of(self.points.matrix, full.weights, self.points.origin)

    def projected(self, centers: Floats) -> Floats:
        return centers if self.axes is None else centers @ self.axes

    def lifted(self, centers: Floats) -> Floats:
        if self.axes is None:
            return centers
        labels = kmeans.nearest(self.points.matrix, centers).labels
        return kmeans.means_of(self.full, labels, len(centers))[0]

    def fit(self, start: Start, settings: FitSettings, threads: int) -> tuple[Fit, Labels]:
        kmeans.compile_kernels()
        centers, seeding = kmeans.first_centers(self.points, start)
        blocks = self.flat.split(min(1 + start.k // _CENTERS_PER_BLOCK, _MOST_BLOCKS))
        labels: list[Labels] = []

        def one_pass(runs: list[Floats]) -> Floats:
            tally = methodcaller("tally", runs)
            found = list(in_parallel(tally, blocks, threads) if threads > 1 else map(tally, blocks))
            labels[:] = [own[0] for _, own in found]
            return np.asarray(np.sum([sums for sums, _ in found], axis=0))

        tolerance = _SHARE_OF_NOISE * start.k / self.points.n
        (done,) = passes.settle([centers], one_pass, settings.max_iter, tolerance)
        began = time.perf_counter()
        if self.axes is not None:
            means = kmeans.means_of(self.full, np.concatenate(labels), start.k)[0]
            blocks = self.whole.split(len(blocks))
            done = done._replace(centers=means, sums=one_pass([means]))
        done = done._replace(seconds=seeding + done.seconds + time.perf_counter() - began)
        return done.fit(start, self.full.total), np.concatenate(labels)
