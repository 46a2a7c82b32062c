"""Fits on the sample of a big table, where speed counts for more than equalling scikit-learn."""

import time
from operator import methodcaller

import numpy as np

from tracker.core.arrays import Floats, Labels, sample_rows
from tracker.core.axes import principal_axes
from tracker.core.fit import Fit
from tracker.core.run import FitSettings, Start
from tracker.numerics import kmeans, passes
from tracker.numerics.kmeans import Partition, Points
from tracker.system.threads import in_parallel

_MOST_AXES = 63  # the widest rows that the kernels' quicker way takes
_AXES_ROWS = 4_000
# A fit is shared among threads in a block for every so many centers.
_CENTERS_PER_BLOCK, _MOST_BLOCKS = 16, 16
# Past this, a fit only follows the sample's noise, which grows with the number of centers.
_TOLERANCE = 5e-5


class Sketch:
    """Groups are sought along the sample's principal axes, and their means taken in full."""

    def __init__(self, full: Points) -> None:
        self.full, self.axes, self.points = full, None, full
        if full.width > _MOST_AXES:
            self.axes = principal_axes(full.matrix[sample_rows(full.n, _AXES_ROWS)], _MOST_AXES)
            self.points = Points(self.projected(full.matrix), full.weights)
        self.block = passes.Block.of(self.points.matrix, full.weights, self.points.origin)

    def projected(self, centers: Floats) -> Floats:
        return centers if self.axes is None else centers @ self.axes

    def lifted(self, centers: Floats) -> Floats:
        if self.axes is None:
            return centers
        labels = kmeans.nearest(self.points.matrix, centers).labels
        return kmeans.means_of(self.full, labels, len(centers))[0]

    def fit(self, start: Start, settings: FitSettings, threads: int) -> tuple[Fit, Labels]:
        kmeans.compile_kernels()
        passes.compile_kernel()
        centers, seeding = kmeans.first_centers(self.points, start)
        began = time.perf_counter() - seeding
        partition = self._in_passes(centers, settings, threads)
        if self.axes is not None:
            means = kmeans.means_of(self.full, partition.labels, start.k)[0]
            partition = partition._replace(centers=means)
        seconds = time.perf_counter() - began
        return kmeans.summarise(self.full, start, partition, seconds), partition.labels

    def _in_passes(self, centers: Floats, settings: FitSettings, threads: int) -> Partition:
        count, labels = min(1 + len(centers) // _CENTERS_PER_BLOCK, _MOST_BLOCKS), list[Labels]()
        blocks = self.block.split(count)

        def one_pass(runs: list[Floats]) -> Floats:
            tally = methodcaller("tally", runs)
            found = list(in_parallel(tally, blocks, threads) if threads > 1 else map(tally, blocks))
            labels[:] = [own[0] for _, own in found]
            return np.asarray(np.sum([sums for sums, _ in found], axis=0))

        (done,) = passes.settle(
            [centers],
            one_pass,
            settings.max_iter,
            _TOLERANCE * max(len(centers) / _CENTERS_PER_BLOCK, 1),
        )
        return Partition(done.centers, np.concatenate(labels), done.passes, done.converged)
