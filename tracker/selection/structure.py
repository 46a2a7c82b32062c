"""Whether the table has clusters at all, and whether those of one k are clearly apart."""

import math

from tracker.core.curve import ALL_VALLEYS, Point, Survey
from tracker.core.limits import DEFAULT_MAX_K
from tracker.core.run import NO_INERTIA
from tracker.core.verdict import Structure
from tracker.selection import elbow
from tracker.selection.curve import Curve, peaks

# Valley strengths, beside ALL_VALLEYS. Noise seldom makes one this strong anywhere on the curve.
_LONE_VALLEY = 4.0
# A z score, which about one blob in a hundred reaches.
_UNLIKE_A_BLOB = 3.0
_CLEAR_DEPTH = 0.5
_SOME_BEND, STEADY_SUPPORT = math.log(1.5), 0.5


def is_exact(curve: Curve, k: int) -> bool:
    """The table is copies of k points."""
    row = curve.rows[k]
    return bool(row.inertia <= NO_INERTIA * row.bcss and row.smallest_cluster > 1)


def is_clear(curve: Curve, k: int) -> bool:
    row = curve.rows[k]
    parted = (row.separation or 0) >= ALL_VALLEYS and (row.valley_depth or 0) >= _CLEAR_DEPTH
    return parted or is_exact(curve, k) or _is_far_apart(row)


def structure_at(curve: Curve, k: int, clustered: bool) -> Structure:
    return "none" if not clustered else "clear" if is_clear(curve, k) else "weak"


def _is_far_apart(row: Point) -> bool:
    """For a handful of rows, which can never make a valley significant."""
    empty_valleys = row.valley_depth == 1 and row.n_segments == row.k
    return bool(empty_valleys and row.smallest_cluster > 2 and (row.silhouette or 0) > 0.75)


def is_lumpy(lumpiness: float | None) -> bool:
    return (lumpiness or 0) >= _UNLIKE_A_BLOB


def is_clustered(curve: Curve, favourite: int, survey: Survey) -> bool:
    # Categories have valleys between them, and so has a space that was fitted to groups.
    false_valleys = survey.has_text or survey.distilled
    if is_lumpy(survey.lumpiness) or (false_valleys and survey.lumpiness is not None):
        return is_lumpy(survey.lumpiness)
    if not any(row.n_segments for row in curve.rows.values()):  # an unfinished sweep
        return elbow.elbow(curve.inertia, curve.rows).k is not None
    # Unrelated yes/no columns make exact copies too, which only the blob test tells apart.
    by_chance = is_exact(curve, favourite) and survey.lumpiness is not None
    if is_clear(curve, favourite) and not by_chance and curve.bends.get(favourite, math.inf) > 0:
        return True
    # Any cut through a ring leaves a valley, but those do not last under finer cuts.
    last = max(curve.rows)
    finest = survey.probe if last < DEFAULT_MAX_K else curve.rows[last].valleys or []
    lasting = (
        max(curve.peak_support.values(), default=0) >= STEADY_SUPPORT
        or peaks(finest, _LONE_VALLEY) > 1
    )
    bent = survey.lumpiness is None and max(curve.bends.values(), default=0) >= _SOME_BEND
    return has_valleys(curve) and (lasting or bent)


def has_valleys(curve: Curve) -> bool:
    all_parted = max(curve.values(lambda p: p.separation).values(), default=0) >= ALL_VALLEYS
    return all_parted or any(map(_has_lone_valley, curve.rows.values()))


def _has_lone_valley(row: Point) -> bool:
    return peaks(row.valleys or [], _LONE_VALLEY) > 1
