"""Where an inertia curve bends."""

import itertools
import math
from collections.abc import Collection, Mapping

from tracker.core.run import NO_INERTIA
from tracker.core.verdict import Pick

# The curve must fall at least this many times faster into an elbow than out of it.
_LEAST_BEND = 1.3
# Keeps a curve that stands still from making an infinite bend.
_LEAST_SLOPE = 1e-9
# The bend at a k that leaves no inertia: sharp, but far-apart groups of a few points can beat it.
_EXACT_BEND = math.log(100)


def bends(inertia: Mapping[int, float]) -> dict[int, float]:
    """For each inner k: the log of how many times steeper the curve is before k than after it.

    Slopes are taken on log-log axes, where data without clusters gives a straight line. Only
    neighbouring values count, so the range searched cannot move a bend.
    """
    floor = max(inertia.values()) * NO_INERTIA
    exact = min((k for k, value in inertia.items() if value <= floor), default=math.inf)
    ks = [k for k in sorted(inertia) if k <= exact]

    def slope(a: int, b: int) -> float:
        ratio = 2 if b == exact else inertia[a] / inertia[b]  # zero has no logarithm
        return max(math.log(ratio) / math.log(b / a), _LEAST_SLOPE)

    slopes = itertools.starmap(slope, itertools.pairwise(ks))
    inner = zip(ks[1:], itertools.pairwise(slopes), strict=False)
    found = {k: math.log(before / after) for k, (before, after) in inner}
    return found | {k: _EXACT_BEND for k in ks[1:] if k == exact}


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
