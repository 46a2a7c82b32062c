"""Are these clusters real? Density valleys between neighbours, and how well ellipsoids fit."""

import math
from typing import NamedTuple

import numpy as np
from scipy.sparse.csgraph import minimum_spanning_tree
from scipy.spatial.distance import cdist
from scipy.special import xlogy

from tracker.arrays import Floats, Ints, Labels
from tracker.numerics.kmeans import Points, best_of, nearest, sample_rows
from tracker.specs import FitSettings

VALLEY_ROWS = 10_000
_NEIGHBOURS = 4
# Along the line between two centers: bins per center distance, and bins per window.
_BINS, _WINDOW = 40, 12
# The share of a cluster's rows that the tube around that line takes in.
_TUBE = 0.8
_ELLIPSOID_ROWS, _ELLIPSOID_AXES = 4_000, 8


class Valleys(NamedTuple):
    """Strengths are z scores: about how many standard errors a valley lies below its lower peak."""

    merges: list[float]  # k - 1, weakest first: joining across each in turn leaves one peak fewer
    depth: float  # of the weakest valley: 0 is flat, 1 is empty


class Shapes:
    """A sample of the table, with whole-number columns blurred over their step.

    Unblurred, the empty space between a rating of 3 and one of 4 would count as a valley.
    """

    def __init__(self, points: Points) -> None:
        self.points = points.sample(sample_rows(points.n, VALLEY_ROWS))
        self.blurred = self.points.matrix - self.points.origin
        random = np.random.default_rng(0)
        for column in self.blurred.T:
            values = np.unique(column)
            if 1 < len(values) < len(column) / 2:
                column += np.median(np.diff(values)) * random.uniform(-0.5, 0.5, len(column))
        self.few = sample_rows(self.points.n, _ELLIPSOID_ROWS)
        self.flattened = self.blurred[self.few] / math.sqrt(points.variance)
        if points.width > _ELLIPSOID_AXES:
            from sklearn.decomposition import PCA

            axes = min(_ELLIPSOID_AXES, len(self.few))
            self.flattened = PCA(axes, random_state=0).fit_transform(self.flattened)

    def labels(self, centers: Floats) -> Labels:
        return nearest(self.points.matrix, centers).labels

    def valleys(self, centers: Floats, labels: Labels, segments: Ints) -> Valleys:
        """The valleys between neighbouring clusters, among those listed in `segments`."""
        if len(segments) < 2:
            return Valleys([], 0.0)
        centers = centers[segments] - self.points.origin
        members = [np.flatnonzero(labels == segment) for segment in segments]
        squares = cdist(centers, self.blurred, "sqeuclidean")
        for own, rows in zip(squares, members, strict=True):
            # Measure a row from its center as it would be without that row. In many dimensions
            # each row pulls its center towards itself, which digs a false valley.
            own[rows] *= (len(rows) / max(len(rows) - 1, 1)) ** 2
        apart = cdist(centers, centers, "sqeuclidean")
        pairs = _neighbours(apart)
        counts = [
            _along(squares[a], squares[b], apart[a, b], members[a], members[b]) for a, b in pairs
        ]
        (in_tube, depths), (in_pair, _) = map(_deepest, np.swapaxes(counts, 0, 1))
        strengths = np.sqrt(in_tube * in_pair)
        # Single linkage on the valleys. The offset is there because scipy reads 0 as "no edge".
        graph = np.zeros_like(apart)
        graph[pairs[:, 0], pairs[:, 1]] = strengths + 1
        merges = np.sort(minimum_spanning_tree(graph).data - 1)
        return Valleys(merges.tolist(), float(depths.min()))

    def ellipsoid_fit(self, labels: Labels) -> float | None:
        """The integrated completed likelihood per row of a Gaussian mixture started from the
        labels: BIC less the uncertainty of membership (Biernacki, Celeux and Govaert 2000)."""
        from sklearn.mixture import GaussianMixture

        table = self.flattened
        labels = np.unique(labels[self.few], return_inverse=True)[1].astype(np.uint16)
        (n, width), sizes = table.shape, np.bincount(labels)
        means = np.array([table[labels == c].mean(axis=0) for c in range(len(sizes))])
        offsets = table - means[labels]
        pooled = offsets.T @ offsets / n
        floor = 0.01 * np.trace(pooled) / width
        if floor < 1e-20:
            return None
        scatters = np.array(
            [offsets[labels == c].T @ offsets[labels == c] for c in range(len(sizes))]
        )
        shapes = (scatters + width * pooled) / (sizes + width)[:, None, None] + floor * np.eye(
            width
        )
        precisions = np.linalg.inv(shapes)
        mixture = GaussianMixture(
            len(sizes),
            weights_init=sizes / n,
            means_init=means,
            precisions_init=(precisions + precisions.transpose(0, 2, 1)) / 2,
            reg_covar=floor,
            max_iter=5,
            init_params="random_from_data",
            random_state=0,
        ).fit(table)
        certainty = np.log(mixture.predict_proba(table).max(axis=1)).mean()
        return float(certainty - mixture.bic(table) / (2 * n))

    def probe(self, k: int) -> list[float]:
        """The valleys of a quick fit, to see whether there are more peaks than searched for."""
        best = best_of(self.points, k, range(2), FitSettings(max_iter=30))
        return self.valleys(best.centers, best.labels, np.unique(best.labels).astype(int)).merges


def _neighbours(apart: Floats) -> Ints:
    """Each center with its nearest few, and whatever more it takes to connect them all."""
    linked = minimum_spanning_tree(apart / apart.max() + 1).toarray() > 0
    nearest_few = np.argsort(apart, axis=1, kind="stable")[:, 1 : _NEIGHBOURS + 1]
    np.put_along_axis(linked, nearest_few, True, axis=1)
    return np.argwhere(np.triu(linked | linked.T, 1))


def _along(to_a: Floats, to_b: Floats, apart: float, a: Ints, b: Ints) -> Ints:
    """Two histograms along the line from center a (at 0) to center b (at 1), from -0.5 to 1.5.

    One counts every row in a tube around the line. A convex slice of a log-concave density has
    one peak, so it shows no false valley, but a third cluster can fill a true one. The other
    counts the rows of a and b, and errs the other way: two adjoining cells always have a waist.
    """
    if not (len(a) and len(b) and apart):
        return np.zeros((2, 2 * _BINS), np.int64)
    position = 0.5 + (to_a - to_b) / (2 * apart)
    off_line = to_a - position**2 * apart
    ranks = ((rows, int(_TUBE * (len(rows) - 1))) for rows in (a, b))
    radius = max(np.partition(off_line[rows], rank)[rank] for rows, rank in ranks) + 1e-9 * apart
    # The first and last bin collect what lies beyond the range.
    bins = np.clip((position + 0.5) * _BINS + 1, 0, 2 * _BINS + 1).astype(np.int64)
    groups = bins[off_line <= radius], np.concatenate([bins[a], bins[b]])
    return np.array([np.bincount(group, minlength=2 * _BINS + 2)[1:-1] for group in groups])


def _deepest(histograms: Ints) -> tuple[Floats, Floats]:
    """For each histogram, the window between the centers that most surely holds fewer rows than a
    window on each side of it: its likelihood-ratio z score, and its depth."""
    running = np.pad(histograms.cumsum(axis=1), ((0, 0), (1, 0)))
    windows = running[:, _WINDOW:] - running[:, :-_WINDOW]
    left = np.maximum.accumulate(windows, axis=1)
    right = np.maximum.accumulate(windows[:, ::-1], axis=1)[:, ::-1]
    between = np.arange(_BINS // 2 - _WINDOW // 2 + 1, 3 * _BINS // 2 - _WINDOW // 2)
    valley = windows[:, between]
    peak = np.maximum(valley, np.minimum(left[:, between - _WINDOW], right[:, between + _WINDOW]))
    level = np.maximum((peak + valley) / 2, 0.5)
    evidence = 2 * (xlogy(peak, peak / level) + xlogy(valley, valley / level))
    best = np.arange(len(histograms)), evidence.argmax(axis=1)
    return np.sqrt(np.maximum(evidence[best], 0)), (peak - valley)[best] / np.maximum(peak[best], 1)
