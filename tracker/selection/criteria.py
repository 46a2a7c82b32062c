"""Every single rule for k, declared once. `--method`, MLflow and every display follow."""

import itertools
from collections.abc import Callable, Collection
from dataclasses import dataclass
from functools import cached_property
from typing import TypeAlias

from tracker.selection import elbow
from tracker.specs import Pick, Row

# Peaks are counted at every valley strength up to this, so that no single threshold decides.
_SURE = 4.0
# A count is believed if it holds while the clusters are cut finer, over this many values of k.
_FINER = 4
_WORTHWHILE_SHARE = 0.05


@dataclass(frozen=True)
class Curve:
    """The best run of each k with its evidence, and the values of k that may be picked."""

    rows: dict[int, Row]
    allowed: Collection[int]

    def values(self, measure: str) -> dict[int, float]:
        return {k: row[measure] for k, row in self.rows.items() if row.get(measure) is not None}

    def segments(self, k: int) -> int:
        """How many clusters of k are more than a few outliers."""
        return int(self.rows[k].get("n_segments") or k)

    @cached_property
    def inertia(self) -> dict[int, float]:
        # One cluster's inertia is the total, which every run knows; it lets k = 2 be an elbow.
        two = self.rows.get(2)
        return ({1: two["inertia"] + two["bcss"]} if two else {}) | self.values("inertia")

    @cached_property
    def peak_support(self) -> dict[int, float]:
        """From 0 to 1: how steadily k and the next few finer runs show k's number of peaks."""
        valleys = [(k, row["valleys"]) for k, row in self.rows.items() if "valleys" in row]
        return {
            k: sum(_steadiness(finer, self.segments(k)) for _, finer in valleys[i : i + _FINER])
            / _FINER
            for i, (k, _) in enumerate(valleys)
            if self.segments(k) > 1
        }


def _steadiness(valleys: list[float], count: int) -> float:
    """The share of strengths from 0 to `_SURE` at which these valleys leave `count` peaks."""
    strongest = [min(valley, _SURE) for valley in reversed(valleys)] + [0] * count
    return (strongest[count - 2] - strongest[count - 1]) / _SURE


def peaks(valleys: list[float], strength: float) -> int:
    """The groups left once neighbours without a valley of this strength are joined."""
    return 1 + sum(valley >= strength for valley in valleys)


Rule: TypeAlias = Callable[[Curve], Pick]


@dataclass(frozen=True)
class Criterion:
    name: str
    label: str
    pick: Rule


def _extreme(values: dict[int, float], curve: Curve, sign: int, reason: str) -> Pick:
    candidates = [k for k in values if k in curve.allowed]
    if not candidates:
        return Pick(None, "not measured in this sweep")
    k = max(candidates, key=lambda k: sign * values[k])
    return Pick(k, reason.format(values[k]))


def _highest(measure: str) -> Rule:
    return lambda curve: _extreme(curve.values(measure), curve, 1, "highest, at {:,.3f}")


def _lowest(measure: str) -> Rule:
    return lambda curve: _extreme(curve.values(measure), curve, -1, "lowest, at {:,.3f}")


def _kneedle(curve: Curve) -> Pick:
    pick = elbow.kneedle(curve.values("inertia"))
    return pick if pick.k in (None, *curve.allowed) else Pick(None, f"k = {pick.k} is ruled out")


def _bcss(curve: Curve) -> Pick:
    explained = curve.values("explained")
    for k, following in itertools.pairwise(explained):
        gain = (explained[following] - explained[k]) / (following - k)
        if k in curve.allowed and gain < _WORTHWHILE_SHARE:
            return Pick(k, f"explains {explained[k]:.0%}; one more cluster adds {gain:.1%}")
    return Pick(None, f"each further cluster still explains over {_WORTHWHILE_SHARE:.0%}")


def _gap(curve: Curve) -> Pick:
    gap, error = curve.values("gap"), curve.values("gap_se")
    for k, following in itertools.pairwise(gap):
        if k in curve.allowed and gap[k] >= gap[following] - error[following]:
            return Pick(k, "the first k within one standard error of the next")
    return Pick(None, "still rising at the last k" if gap else "not measured in this sweep")


def _peaks(curve: Curve) -> Pick:
    support = {k: share for k, share in curve.peak_support.items() if share >= 0.25}
    if not support.keys() & set(curve.allowed):
        return Pick(None, "no steady number of density peaks")
    return _extreme(support, curve, 1, "the number of dense groups that finer splits keep showing")


CRITERIA = {
    criterion.name: criterion
    for criterion in (
        Criterion("elbow", "Elbow", lambda curve: elbow.elbow(curve.inertia, curve.allowed)),
        Criterion("peaks", "Density peaks", _peaks),
        Criterion("icl", "Ellipsoid fit", _highest("icl")),
        Criterion("silhouette", "Silhouette", _highest("silhouette")),
        Criterion("calinski_harabasz", "Calinski-Harabasz", _highest("calinski_harabasz")),
        Criterion("davies_bouldin", "Davies-Bouldin", _lowest("davies_bouldin")),
        Criterion("bcss", "BCSS gain", _bcss),
        Criterion("kneedle", "Kneedle", _kneedle),
        Criterion("bic", "BIC", _lowest("bic")),
        Criterion("gap", "Gap", _gap),
        Criterion("stability", "Stability", _highest("stability")),
    )
}
