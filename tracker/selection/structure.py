"""Whether the table has clusters at all, and whether those of one k are clearly apart."""

import math

from tracker.core.curve import ALL_VALLEYS, Point
from tracker.core.run import NO_INERTIA
from tracker.selection import elbow
from tracker.selection.curve import Curve, peaks

# Valley strengths, beside ALL_VALLEYS. Noise seldom makes one this strong anywhere on the curve,
_LONE_VALLEY = 4.0
# and seldom has even such faint ones where the gap statistic has also risen.
FAINT_VALLEYS = 1.75
_CLEAR_DEPTH = 0.5
# Any cut through a ring or a shell leaves a valley, but neither such a bend nor such support.
_SOME_BEND, STEADY_SUPPORT = math.log(1.5), 0.5


def is_exact(curve: Curve, k: int) -> bool:
    """The table is copies of k points."""
    row = curve.rows[k]
    return bool(row.inertia <= NO_INERTIA * row.bcss and row.smallest_cluster > 1)


def is_clear(curve: Curve, k: int) -> bool:
    row = curve.rows[k]
    parted = (row.separation or 0) >= ALL_VALLEYS and (row.valley_depth or 0) >= _CLEAR_DEPTH
    return parted or is_exact(curve, k) or _is_far_apart(row)


def _is_far_apart(row: Point) -> bool:
    """For a handful of rows, which can never make a valley significant."""
    empty_valleys = row.valley_depth == 1 and row.n_segments == row.k
    return bool(empty_valleys and row.smallest_cluster > 2 and (row.silhouette or 0) > 0.75)


def is_clustered(curve: Curve, favourite: int) -> bool:
    if not any(row.n_segments for row in curve.rows.values()):  # an unfinished sweep
        return elbow.elbow(curve.inertia, curve.rows).k is not None
    if is_clear(curve, favourite):
        return True
    row, gap = curve.rows[favourite], curve.values(lambda p: p.gap)
    risen = {1, favourite} <= gap.keys() and gap[favourite] - gap[1] > (row.gap_se or 0)
    parted = has_valleys(curve) or (risen and (row.separation or 0) >= FAINT_VALLEYS)
    bent = max(curve.bends.values(), default=0) >= _SOME_BEND
    steady = max(curve.peak_support.values(), default=0) >= STEADY_SUPPORT
    # Unless the range has run past the valleys, nothing shows whether they would have lasted.
    lasting = len(curve.rows) < 6 or _has_lone_valley(curve.rows[max(curve.rows)])
    return parted and (bent or steady or lasting)


def has_valleys(curve: Curve) -> bool:
    all_parted = max(curve.values(lambda p: p.separation).values(), default=0) >= ALL_VALLEYS
    return all_parted or any(map(_has_lone_valley, curve.rows.values()))


def _has_lone_valley(row: Point) -> bool:
    return peaks(row.valleys or [], _LONE_VALLEY) > 1
