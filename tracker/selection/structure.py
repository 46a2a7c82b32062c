"""Whether the table has clusters at all, and whether those of one k are clearly apart."""

import math

from tracker.selection import elbow
from tracker.selection.curve import Curve, peaks
from tracker.specs import ALL_VALLEYS, NO_INERTIA, Row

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
    return bool(row["inertia"] <= NO_INERTIA * row["bcss"] and row["smallest_cluster"] > 1)


def is_clear(curve: Curve, k: int) -> bool:
    row = curve.rows[k]
    parted = (row.get("separation") or 0) >= ALL_VALLEYS and row["valley_depth"] >= _CLEAR_DEPTH
    return parted or is_exact(curve, k) or _is_far_apart(row)


def _is_far_apart(row: Row) -> bool:
    """For a handful of rows, which can never make a valley significant."""
    empty_valleys = row.get("valley_depth") == 1 and row.get("n_segments") == row["k"]
    return bool(empty_valleys and row["smallest_cluster"] > 2 and (row["silhouette"] or 0) > 0.75)


def is_clustered(curve: Curve, favourite: int) -> bool:
    if not any("valleys" in row for row in curve.rows.values()):  # an unfinished sweep
        return elbow.elbow(curve.inertia, curve.rows).k is not None
    if is_clear(curve, favourite):
        return True
    row, gap = curve.rows[favourite], curve.values("gap")
    risen = {1, favourite} <= gap.keys() and gap[favourite] - gap[1] > row["gap_se"]
    parted = has_valleys(curve) or (risen and (row["separation"] or 0) >= FAINT_VALLEYS)
    bent = max(curve.bends.values(), default=0) >= _SOME_BEND
    steady = max(curve.peak_support.values(), default=0) >= STEADY_SUPPORT
    # Unless the range has run past the valleys, nothing shows whether they would have lasted.
    lasting = len(curve.rows) < 6 or _has_lone_valley(curve.rows[max(curve.rows)])
    return parted and (bent or steady or lasting)


def has_valleys(curve: Curve) -> bool:
    all_parted = max(curve.values("separation").values(), default=0) >= ALL_VALLEYS
    return all_parted or any(map(_has_lone_valley, curve.rows.values()))


def _has_lone_valley(row: Row) -> bool:
    return peaks(row.get("valleys", []), _LONE_VALLEY) > 1
