"""The verdict on small curves written by hand."""

import pytest

from tracker import KtrackError
from tracker.core.curve import Point
from tracker.core.run import MEASURES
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


def verdict(points, **constraints):
    inits = InitComparison("random", False, None, "", [])
    return decide(points, [], inits, [], Constraints(**constraints))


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
