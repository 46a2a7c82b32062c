"""The verdict on small curves written by hand."""

import pytest

from tracker import KtrackError
from tracker.core.curve import Point, Survey
from tracker.core.run import MEASURES
from tracker.core.segment import Segment
from tracker.core.verdict import InitComparison
from tracker.selection.verdict import Constraints, decide

BENT = [1000, 500, 100, 88, 78, 70, 63]
SMOOTH = [1000 / k for k in range(1, 8)]


def curve(inertias, peaks=1, strength=8.0, depth=1.0, **by_k):
    """`peaks` groups are parted by valleys; every other cut has none."""
    points = {}
    for k, inertia in enumerate(inertias, 1):
        valleys = sorted(([strength] * (peaks - 1) + [0.0] * k)[: k - 1])
        values = dict.fromkeys(MEASURES) | {
            "inertia": inertia,
            "bcss": inertias[0] - inertia,
            "explained": 1 - inertia / inertias[0],
            "smallest_cluster": 600 // k,
            "n_segments": k,
            "valleys": valleys,
            "separation": min(valleys, default=None),
            "valley_depth": depth if k <= peaks else 0,
        }
        values |= {name: each[k - 1] for name, each in by_k.items()}
        points[k] = Point(k=k, init="random", seed=0, **values)
    return points


def verdict(points, segments=(), survey=None, **constraints):
    inits = InitComparison("random", False, None, "", [])
    return decide(points, list(segments), inits, survey or Survey([]), Constraints(**constraints))


def test_a_bend_with_deep_valleys_is_clear():
    found = verdict(curve(BENT, peaks=3))
    assert (found.k, found.structure, found.criteria["elbow"].k) == (3, "clear", 3)


def test_shallow_valleys_are_weak():
    found = verdict(curve(BENT, peaks=3, depth=0.2))
    assert (found.k, found.structure) == (3, "weak")


def test_a_smooth_curve_without_valleys_has_no_structure():
    found = verdict(curve(SMOOTH, stability=[None, 0.5, 0.6, 0.9, 0.5, 0.4, 0.4]))
    assert (found.k, found.structure, found.criteria["elbow"].k) == (4, "none", None)


def test_limits_and_single_criteria_overrule():
    points = curve(BENT, peaks=3, silhouette=[None, 0.6, 0.5, 0.4, 0.7, 0.3, 0.2])
    assert verdict(points).k == 3
    assert verdict(points, min_rows=250).k == 2
    assert verdict(points, between=[6, 7]).k in (6, 7)
    assert verdict(points, method="silhouette").k == 5
    assert "gap picks no k" in verdict(points, method="gap").notes[0]
    with pytest.raises(KtrackError, match="no k qualifies"):
        verdict(points, min_rows=400)


def test_a_best_k_at_the_end_of_the_range_is_doubted():
    assert "too short" in verdict(curve(BENT[:3], peaks=3)).notes[0]


def segments(k, shares, stabilities):
    blank = {"description": "", "silhouette": None, "outlier_distance": 1, "x": 0, "y": 0}
    blank |= {"silhouettes": [], "truth": None, "centroid": []}
    return [
        Segment(
            k=k,
            cluster=c,
            segment=c + 1,
            size=int(600 * share),
            share=share,
            stability=stable,
            **blank,
        )
        for c, (share, stable) in enumerate(zip(shares, stabilities, strict=True))
    ]


def test_a_lumpy_table_is_weak_without_valleys_and_follows_the_votes():
    points = curve(SMOOTH, agreement=[0, 0.3, 0.4, 0.5, 0.7, 0.6, 0.5])
    found = verdict(points, survey=Survey([], 8.0, distilled=True, searched=True))
    assert (found.k, found.structure, found.criteria["vote"].k) == (5, "weak", 5)


def test_valleys_in_a_space_fitted_to_groups_prove_nothing():
    assert verdict(curve(BENT, peaks=3), survey=Survey([], 1.0, distilled=True)).structure == "none"


def test_the_finest_usable_cut_is_the_k_without_structure_and_stands_beside_it_otherwise():
    cuts = segments(2, [0.5] * 2, [0.99] * 2) + segments(4, [0.25] * 4, [0.8] * 4)
    cuts += segments(5, [0.2] * 5, [0.9] * 4 + [0.7]) + segments(
        6, [0.2] * 4 + [0.16, 0.04], [0.9] * 6
    )
    offered, found = verdict(curve(SMOOTH), cuts), verdict(curve(BENT, peaks=3), cuts)
    assert (offered.k, offered.finest, found.k, found.finest) == (4, 4, 3, 4)
    assert "k = 4 is the finest cut" in found.reasons[-1]


def test_a_small_unstable_segment_is_never_recommended():
    points, shares = curve(BENT, peaks=3, depth=0.2), [0.5, 0.465, 0.035]
    assert verdict(points, segments(3, shares, [0.9, 0.9, 0.9])).k == 3
    assert verdict(points, segments(3, shares, [0.9, 0.9, 0.5])).k != 3
