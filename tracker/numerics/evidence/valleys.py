"""Do the rows thin out between two clusters?"""

from typing import NamedTuple

import numpy as np

from tracker.core.arrays import Floats, Ints

# Along the line between two centers: bins per center distance, and bins per window.
_BINS, _WINDOW = 40, 12
# The share of a cluster's rows that the tube around that line takes in.
_TUBE = 0.8
# A third cluster whose center is this many deviations off the line does not lie between the two.
_ASIDE = 4.5


class Cluster(NamedTuple):
    rows: Ints  # its own
    squares: Floats  # squared distances from its center to every row of the table


class Valleys(NamedTuple):
    strengths: Floats  # z scores: about how many standard errors one lies below its lower peak
    depths: Floats  # 0 is flat, 1 is empty


def cluster(rows: Ints, squares: Floats) -> Cluster:
    """Measures each own row from the center as that would be without the row. In many dimensions
    each row pulls its center towards itself, which digs a false valley."""
    squares[rows] *= (len(rows) / max(len(rows) - 1, 1)) ** 2
    return Cluster(rows, squares)


def place(to_a: Floats, to_b: Floats, apart: float) -> tuple[Floats, Floats]:
    """From squared distances to a and b, and between them: the position along the line from a (at
    0) to b (at 1), and the squared distance from that line."""
    position = 0.5 + (to_a - to_b) / (2 * apart)
    return position, to_a - position**2 * apart


def histograms(a: Cluster, b: Cluster, apart: float, centers_off: Floats | float = 0) -> Ints:
    """Two histograms along the line from center a to center b, from -0.5 to 1.5.

    One counts every row in a tube around the line. A convex slice of a log-concave density has
    one peak, so it shows no false valley, but a third cluster can fill a true one. The other
    counts the rows of a and b, and errs the other way: two adjoining cells always have a waist.

    In many dimensions a tube around a wide cluster takes in whole tight ones that lie far aside.
    `centers_off`, the squared distance from the line to each row's center, keeps those out.
    """
    if not (len(a.rows) and len(b.rows) and apart):
        return np.zeros((2, 2 * _BINS), np.int64)
    position, off_line = place(a.squares, b.squares, apart)
    ranks = ((rows, int(_TUBE * (len(rows) - 1))) for rows in (a.rows, b.rows))
    radius = max(np.partition(off_line[rows], rank)[rank] for rows, rank in ranks) + 1e-9 * apart
    variance = max(position[a.rows].var(), position[b.rows].var(), 1e-9) * apart
    in_tube = (off_line <= radius) & (centers_off <= _ASIDE**2 * variance)
    groups = position[in_tube], position[np.concatenate([a.rows, b.rows])]
    return np.array([histogram(positions) for positions in groups])


def histogram(positions: Floats) -> Ints:
    # The first and last bin collect what lies beyond the range.
    bins = np.clip((positions + 0.5) * _BINS + 1, 0, 2 * _BINS + 1).astype(np.int64)
    return np.bincount(bins, minlength=2 * _BINS + 2)[1:-1]


def measure(pairs: list[Ints]) -> Valleys:
    """The valley of each pair of clusters, from its `histograms`."""
    in_tube, in_pair = map(deepest, np.swapaxes(pairs, 0, 1))
    return Valleys(np.sqrt(in_tube.strengths * in_pair.strengths), in_tube.depths)


def deepest(counts: Ints) -> Valleys:
    """For each histogram, the window between the centers that most surely holds fewer rows than a
    window on each side of it, by the likelihood ratio."""
    running = np.pad(counts.cumsum(axis=1), ((0, 0), (1, 0)))
    windows = running[:, _WINDOW:] - running[:, :-_WINDOW]
    left = np.maximum.accumulate(windows, axis=1)
    right = np.maximum.accumulate(windows[:, ::-1], axis=1)[:, ::-1]
    between = np.arange(_BINS // 2 - _WINDOW // 2 + 1, 3 * _BINS // 2 - _WINDOW // 2)
    valley = windows[:, between]
    peak = np.maximum(valley, np.minimum(left[:, between - _WINDOW], right[:, between + _WINDOW]))
    level = np.maximum((peak + valley) / 2, 0.5)
    evidence = 2 * sum(rows * np.log(np.maximum(rows, 1) / level) for rows in (peak, valley))
    best = np.arange(len(counts)), np.argmax(evidence, axis=1)
    depths = (peak - valley) / np.maximum(peak, 1)
    return Valleys(np.sqrt(np.maximum(evidence, 0))[best], depths[best])
