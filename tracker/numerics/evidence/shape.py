"""Are these clusters real? Density valleys between neighbours, and how well ellipsoids fit."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.sparse.csgraph import minimum_spanning_tree
from scipy.spatial.distance import cdist

from tracker.core.arrays import Flags, Floats, Ints, Labels
from tracker.core.limits import WIDEST_DEFAULT_K, smallest_segment
from tracker.core.run import FitSettings
from tracker.numerics.evidence import ellipsoids, valleys
from tracker.numerics.evidence.blur import blurred, redrawn
from tracker.numerics.kmeans import Points, best_of, nearest

ROWS = 10_000
_MOST_AXES = 8
_NEIGHBOURS = 4


class Shape(NamedTuple):
    # The strengths of k - 1 valleys, weakest first: joining across each leaves one peak fewer.
    valleys: list[float]
    depth: float | None  # of the shallowest valley between neighbouring k-means centers
    icl: float | None


class Shapes:
    """A sample of the table, with its discrete columns blurred.

    Unblurred, the empty space between a rating of 3 and one of 4 would count as a valley.
    """

    def __init__(self, scaled: Floats, filled: Flags, place: Callable[[Floats], Floats]) -> None:
        """`place` turns scaled features into the points that are clustered."""
        rows = _without_copies(scaled)
        scaled, filled = scaled[rows], filled[rows]
        self.points = Points(place(scaled))
        self.blurred = place(blurred(redrawn(scaled, filled))) - self.points.origin
        self.mixtures = ellipsoids.Mixtures(self.blurred, _MOST_AXES)

    def of(self, centers: Floats, segments: Ints) -> Shape:
        """The valleys are those between the clusters listed in `segments`."""
        labels = nearest(self.points.matrix, centers).labels
        fitted = self.mixtures.fit(labels, len(centers))
        icl = fitted.icl if fitted else None
        if len(segments) < 2:
            return Shape([], None, icl)
        pairs = _neighbours(centers[segments])
        strengths, depths = self._between_centers(centers, labels, segments[pairs])
        if fitted:  # ellipsoids find the valleys beside long or tilted clusters
            strengths = np.maximum(strengths, self._between_ellipsoids(fitted, segments[pairs]))
        return Shape(_merges(pairs, strengths), float(depths.min()), icl)

    def probe(self, k: int) -> list[float]:
        """The valleys of a quick fit, to see whether there are more peaks than searched for."""
        best = best_of(self.points, k, range(2), FitSettings(max_iter=30))
        sizes = np.bincount(best.labels, minlength=k)
        return self.of(best.centers, segments_among(sizes)).valleys

    def _between_centers(self, centers: Floats, labels: Labels, pairs: Ints) -> valleys.Valleys:
        squares = cdist(centers - self.points.origin, self.blurred, "sqeuclidean")
        each = [valleys.cluster(np.flatnonzero(labels == c), own) for c, own in enumerate(squares)]
        apart = cdist(centers, centers, "sqeuclidean")

        def histograms(a: int, b: int) -> Ints:
            centers_off = valleys.place(apart[a], apart[b], apart[a, b])[1]
            return valleys.histograms(each[a], each[b], apart[a, b], centers_off[labels])

        return valleys.measure([histograms(a, b) for a, b in pairs])

    def _between_ellipsoids(self, fitted: ellipsoids.Ellipsoids, pairs: Ints) -> Floats:
        """Each pair is measured in the units in which its mean shape is round."""
        members = [np.flatnonzero(fitted.labels == c) for c in range(len(fitted.means))]

        def histograms(pair: Ints) -> Ints:
            whitener = ellipsoids.whiteners(fitted.shapes[pair].mean(axis=0))
            a, b = (
                valleys.cluster(members[c], ellipsoids.squares(self.mixtures.table, mean, whitener))
                for c, mean in zip(pair, fitted.means[pair], strict=True)
            )
            return valleys.histograms(
                a, b, np.sum((whitener @ np.subtract(*fitted.means[pair])) ** 2)
            )

        return valleys.measure([histograms(pair) for pair in pairs]).strengths


def segments_among(sizes: Ints) -> Ints:
    """The clusters that are more than a few outliers."""
    return np.flatnonzero(sizes >= min(smallest_segment(int(sizes.sum())), int(sizes.max())))


def _without_copies(matrix: Floats) -> Ints:
    """If most rows were copied, as a join does, divide the copies out: each row would be a peak.

    Whole numbers repeat by chance, but two columns that differ in nearly every row do not.
    """
    matrix = np.ascontiguousarray(matrix)
    rows = matrix.view(f"V{matrix.strides[0]}").ravel()
    _, firsts, counts = np.unique(rows, return_index=True, return_counts=True)
    copies = int(np.median(counts))
    if copies == 1 or len(firsts) <= WIDEST_DEFAULT_K:
        return np.arange(len(matrix))
    varied = sum(len(np.unique(column)) > len(firsts) / 2 for column in matrix[firsts].T)
    return np.repeat(firsts, -(-counts // copies)) if varied > 1 else np.arange(len(matrix))


def _neighbours(centers: Floats) -> Ints:
    """Each center with its nearest few, and whatever more it takes to connect them all."""
    apart = cdist(centers, centers, "sqeuclidean")
    linked = minimum_spanning_tree(apart / apart.max() + 1).toarray() > 0
    nearest_few = np.argsort(apart, axis=1, kind="stable")[:, 1 : _NEIGHBOURS + 1]
    np.put_along_axis(linked, nearest_few, True, axis=1)
    return np.argwhere(np.triu(linked | linked.T, 1))


def _merges(pairs: Ints, strengths: Floats) -> list[float]:
    """Single linkage on the valleys. The offset is there because scipy reads 0 as "no edge"."""
    graph = np.zeros((pairs.max() + 1,) * 2)
    graph[pairs[:, 0], pairs[:, 1]] = strengths + 1
    return sorted((minimum_spanning_tree(graph).data - 1).tolist())
