"""Every single rule for k, declared once. `--method`, MLflow and every display follow."""

import itertools
from collections.abc import Callable
from typing import NamedTuple

from tracker.core.curve import Reader
from tracker.core.verdict import Pick
from tracker.selection import elbow
from tracker.selection.curve import Curve

_WORTHWHILE_SHARE = 0.05


type Rule = Callable[[Curve], Pick]


class Criterion(NamedTuple):
    label: str
    pick: Rule


def _extreme(values: dict[int, float], curve: Curve, sign: int, reason: str) -> Pick:
    candidates = [k for k in values if k in curve.allowed]
    if not candidates:
        return Pick(None, "undefined at the k allowed" if values else "not measured in this sweep")
    k = max(candidates, key=lambda k: sign * values[k])
    return Pick(k, reason.format(values[k]))


def _highest(measure: Reader) -> Rule:
    return lambda curve: _extreme(curve.values(measure), curve, 1, "highest, at {:,.3f}")


def _lowest(measure: Reader) -> Rule:
    return lambda curve: _extreme(curve.values(measure), curve, -1, "lowest, at {:,.3f}")


def _kneedle(curve: Curve) -> Pick:
    pick = elbow.kneedle(curve.values(lambda p: p.inertia))
    return pick if pick.k in (None, *curve.allowed) else Pick(None, f"k = {pick.k} is ruled out")


def _bcss(curve: Curve) -> Pick:
    explained = curve.values(lambda p: p.explained)
    for k, following in itertools.pairwise(explained):
        gain = (explained[following] - explained[k]) / (following - k)
        if k in curve.allowed and gain < _WORTHWHILE_SHARE:
            return Pick(k, f"explains {explained[k]:.0%}; one more cluster adds {gain:.1%}")
    return Pick(None, f"no k allowed is followed by a gain under {_WORTHWHILE_SHARE:.0%}")


def _gap(curve: Curve) -> Pick:
    gap, error = curve.values(lambda p: p.gap), curve.values(lambda p: p.gap_se)
    for k, following in itertools.pairwise(gap):
        if k in curve.allowed and gap[k] >= gap[following] - error[following]:
            return Pick(k, "the first k within one standard error of the next")
    unsettled = "no k allowed is within one standard error of the next"
    return Pick(None, unsettled if gap else "not measured in this sweep")


def _peaks(curve: Curve) -> Pick:
    support = {k: share for k, share in curve.peak_support.items() if share >= 0.25}
    if not support.keys() & set(curve.allowed):
        return Pick(None, "no steady number of density peaks")
    return _extreme(support, curve, 1, "the steadiest number of dense groups")


CRITERIA = {
    "elbow": Criterion("Elbow", lambda curve: elbow.elbow(curve.inertia, curve.allowed)),
    "peaks": Criterion("Density peaks", _peaks),
    "icl": Criterion("Ellipsoid fit", _highest(lambda p: p.icl)),
    "silhouette": Criterion("Silhouette", _highest(lambda p: p.silhouette)),
    "calinski_harabasz": Criterion("Calinski-Harabasz", _highest(lambda p: p.calinski_harabasz)),
    "davies_bouldin": Criterion("Davies-Bouldin", _lowest(lambda p: p.davies_bouldin)),
    "bcss": Criterion("BCSS gain", _bcss),
    "kneedle": Criterion("Kneedle", _kneedle),
    "bic": Criterion("BIC", _lowest(lambda p: p.bic)),
    "gap": Criterion("Gap", _gap),
    "vote": Criterion("Vote", _highest(lambda p: p.agreement)),
    "stability": Criterion("Stability", _highest(lambda p: p.stability)),
}
