"""Fits on the sample of a big table, where speed counts for more than equalling scikit-learn."""

import time

import numpy as np

from tracker.core.arrays import Floats, Labels, sample_rows
from tracker.core.fit import Fit
from tracker.core.run import FitSettings, Start
from tracker.numerics import kmeans, lenses, passes
from tracker.numerics.kmeans import Partition, Points
from tracker.system.threads import in_parallel

MOST_AXES = 63  # the widest rows that the kernels' quicker way takes
_AXES_ROWS = 4_000
# From this many centers on, products in single precision beat Hamerly's bounds.
_MANY_CENTERS = 48
_BLOCKS = 8
# Past this, a fit only follows the sample's noise.
_TOLERANCE = 1e-3


class Sketch:
    """Groups are sought along the sample's principal axes, and their means taken in full."""

    def __init__(self, full: Points) -> None:
        self.full, self.axes, self.points = full, None, full
        if full.width > MOST_AXES:
            self.axes = lenses.principal_axes(
                full.matrix[sample_rows(full.n, _AXES_ROWS)], MOST_AXES
            )
            self.points = Points(self.projected(full.matrix), full.weights)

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
        if start.k < _MANY_CENTERS:
            partition = kmeans.lloyd(self.points, centers, settings)
        else:
            partition = self._in_passes(centers, settings, threads)
        if self.axes is not None:
            means = kmeans.means_of(self.full, partition.labels, start.k)[0]
            partition = partition._replace(centers=means)
        seconds = time.perf_counter() - began
        return kmeans.summarise(self.full, start, partition, seconds), partition.labels

    def _in_passes(self, centers: Floats, settings: FitSettings, threads: int) -> Partition:
        points, labels = self.points, list[Labels]()
        parts = (np.array_split(each, _BLOCKS) for each in (points.matrix, points.weights))
        blocks = [passes.Block(rows, w, points.origin) for rows, w in zip(*parts, strict=True)]

        def one_pass(runs: list[Floats]) -> Floats:
            found = list(in_parallel(lambda block: block.tally(runs), blocks, threads))
            labels[:] = [own[0] for _, own in found]
            return np.asarray(np.sum([sums for sums, _ in found], axis=0))

        (done,) = passes.settle([centers], one_pass, settings.max_iter, _TOLERANCE)
        return Partition(done.centers, np.concatenate(labels), done.passes, done.converged)
