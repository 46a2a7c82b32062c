"""Where an inertia curve bends."""

import itertools
import math
from collections.abc import Collection, Mapping

from tracker.specs import Pick

# The curve must fall at least this many times faster into an elbow than out of it.
_LEAST_BEND = 1.3
# Keeps a curve that reaches zero, or stands still, from making an infinite bend.
_FLOOR = 1e-9


def bends(inertia: Mapping[int, float]) -> dict[int, float]:
    """For each inner k: the log of how many times steeper the curve is before k than after it.

    Slopes are taken on log-log axes, where data without clusters gives a straight line. Only
    neighbouring values count, so the range searched cannot move a bend.
    """
    floor = max(inertia.values()) * _FLOOR**2
    slopes = [
        max(math.log(max(inertia[a], floor) / max(inertia[b], floor)) / math.log(b / a), _FLOOR)
        for a, b in itertools.pairwise(sorted(inertia))
    ]
    inner = zip(sorted(inertia)[1:], itertools.pairwise(slopes), strict=False)
    found = {k: math.log(before / after) for k, (before, after) in inner}
    last = max(inertia)
    if slopes and inertia[last] <= floor and last not in found:
        found[last] = math.log(slopes[-1] / _FLOOR) if slopes[-1] > _FLOOR else 0.0
    return found


def elbow(inertia: Mapping[int, float], allowed: Collection[int]) -> Pick:
    found = {k: bend for k, bend in bends(inertia).items() if k in allowed}
    if not found:
        return Pick(None, "an elbow needs a k on each side of it")
    sharp = [k for k, bend in found.items() if bend >= math.log(_LEAST_BEND)]
    if not sharp:
        return Pick(None, "no elbow: the inertia falls smoothly")

    def ratio_of_drops(k: int) -> float:
        # Undoing the log k axis favours early bends: late ones are made of small, noisy drops.
        return found[k] + math.log(math.log(k / (k - 1)) / math.log((k + 1) / k))

    k = max(sharp, key=ratio_of_drops)
    return Pick(k, f"the inertia falls {times(found[k])} faster before k = {k} than after it")


def times(bend: float) -> str:
    return f"{math.exp(bend):.1f}×" if bend < math.log(100) else "over 100×"


def kneedle(inertia: Mapping[int, float]) -> Pick:
    """The first knee of Satopää et al. (2011), at sensitivity 1. It moves with the range."""
    ks, low, high = sorted(inertia), min(inertia.values()), max(inertia.values())
    if len(ks) >= 3 and high > low:
        above = [(high - inertia[k]) / (high - low) - (k - ks[0]) / (ks[-1] - ks[0]) for k in ks]
        peak = None
        for i in range(1, len(ks) - 1):
            if above[i - 1] <= above[i] >= above[i + 1]:
                peak = i
            if peak is not None and above[i + 1] < above[peak] - 1 / (len(ks) - 1):
                return Pick(ks[peak], "farthest below the line between the curve's ends")
    return Pick(None, "no knee: the curve stays near the line between its ends")
