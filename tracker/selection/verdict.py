"""One answer for k. docs/method.md explains the rule; benchmarks/weights.py checks it."""

import math
from dataclasses import dataclass, replace

from tracker.core.candidate import MOST_GROUPS
from tracker.core.curve import ALL_VALLEYS, Point, Survey
from tracker.core.parsing import format_ks, one_of
from tracker.core.segment import Segment
from tracker.core.verdict import COMBINED, InitComparison, Verdict
from tracker.errors import KtrackError, spell
from tracker.selection import usable, wording
from tracker.selection.criteria import CRITERIA
from tracker.selection.curve import Curve, peaks
from tracker.selection.ranges import range_notes
from tracker.selection.structure import is_clear, is_clustered, structure_at

# Stored with each verdict. Raise it with any change that could give a sweep another one.
RULE = 2
# The score of a k is its bend, plus these times its peak support, silhouette and ellipsoid fit.
_PEAKS_WEIGHT, _SILHOUETTE_WEIGHT, _ELLIPSOID_WEIGHT = 2.6, 1.7, 0.45
# Under `--scale auto`, its agreement with the votes takes the ellipsoid fit's place.
_VOTE_WEIGHT = 10.0
_FAINT_VALLEY = 1.75


@dataclass(frozen=True)
class Constraints:
    method: str = COMBINED
    between: list[int] | None = None
    min_rows: float = 0


def decide(
    points: dict[int, Point],
    clusters: list[Segment],
    inits: InitComparison,
    survey: Survey,
    constraints: Constraints | None = None,
) -> Verdict:
    constraints = constraints or Constraints()
    curve = _constrained(points, clusters, constraints)
    picks = {name: replace(each.pick(curve), label=each.label) for name, each in CRITERIA.items()}
    scores = _scores(curve, survey)
    ranked = sorted((k for k in curve.allowed if k > 1), key=lambda k: -scores[k]) or [1]
    clustered = is_clustered(curve, max(scores, key=lambda k: (k > 1, scores[k])), survey)
    segments = [each for each in clusters if each.segment]
    finest = usable.finest(segments, ranked)
    if not clustered:
        ranked.sort(key=lambda k: (k != finest, -(curve.rows[k].stability or 0)))
    slivers = usable.with_slivers(segments)
    ranked.sort(key=lambda k: k in slivers and not (clustered and is_clear(curve, k)))

    method, notes = one_of(constraints.method, "method", [COMBINED, *picks]), []
    pick = picks.get(method)
    if pick and pick.k is None:
        notes.append(f"{method} picks no k ({pick.reason}), so all evidence decides.")
        method, pick = COMBINED, None
    k = (pick and pick.k) or ranked[0]

    structure = structure_at(curve, k, clustered)
    reasons = wording.reasons(curve, k, structure, finest, survey)
    if pick and method != "elbow":  # an elbow is among the reasons anyway
        reasons.insert(0, f"{pick.label}: {pick.reason}.")
    return Verdict(
        k=k,
        runner_up=next((other for other in ranked if other != k), None),
        finest=finest,
        structure=structure,
        headline=wording.headline(clusters, curve, k, structure, finest, pick),
        reasons=reasons,
        criteria=picks,
        notes=notes + range_notes(curve, k, structure, survey.probe),
        init=inits.init,
        init_tie=inits.tie,
        init_p_value=inits.p_value,
        init_reason=inits.reason,
        rule=RULE,
        method=method,
    )


def _constrained(points: dict[int, Point], clusters: list[Segment], limits: Constraints) -> Curve:
    inside = [k for k in points if limits.between is None or k in limits.between]
    if not inside:
        raise KtrackError(f"{spell('between')}: this sweep tried k = {format_ks(list(points))}.")
    smallest = {k: point.smallest_cluster for k, point in points.items()}
    smallest |= {c.k: c.size for c in sorted(clusters, key=lambda c: -c.size) if c.segment}
    allowed = [k for k in inside if smallest[k] >= limits.min_rows]
    splits = [k for k in inside if k > 1]
    if not allowed or (splits and allowed == [1]):
        most = max(smallest[k] for k in splits or inside)
        raise KtrackError(
            f"{spell('min_size')}: no k qualifies; the best has {most:,} rows in its smallest."
        )
    curve = Curve(points, allowed)

    def earns_its_outliers(k: int) -> bool:
        # One far row takes a center for itself, so three real clusters can need k = 4.
        smaller = (curve.segments(other) for other in curve.rows if other < k)
        return is_clear(curve, k) and curve.segments(k) not in smaller

    whole = (k for k in allowed if curve.segments(k) == k and curve.rows[k].smallest_cluster > 1)
    sound = sorted({*whole, *filter(earns_its_outliers, allowed)})
    if not any(k > 1 for k in sound):
        sound = [k for k in allowed if k == 1 or curve.segments(k) > 1]
    return replace(curve, allowed=sound if any(k > 1 for k in sound) else allowed)


def _scores(curve: Curve, survey: Survey) -> dict[int, float]:
    votes = curve.values(lambda p: p.agreement)
    # Mixtures were among the voters, but those count only so far.
    if survey.searched and votes and peaks(survey.probe, ALL_VALLEYS) <= MOST_GROUPS:
        weight, shapes = _VOTE_WEIGHT, votes
    else:
        weight, shapes = _ELLIPSOID_WEIGHT, _ellipsoid_fits(curve)
    return {
        k: curve.bends.get(k, 0)
        + _PEAKS_WEIGHT * curve.peak_support.get(k, 0)
        + _SILHOUETTE_WEIGHT * (curve.rows[k].silhouette or 0)
        + weight * shapes.get(k, 0)
        for k in curve.rows
    }


def _ellipsoid_fits(curve: Curve) -> dict[int, float]:
    """From 0 to 4.6, for how close each k comes to the best ICL.

    More ellipsoids go on fitting better when a cluster is curved or skewed. So the last k, where
    the ICL may still be rising, gets no more than the one before, and any k gets less if its
    weakest valley is not even faint.
    """
    icl = {k: value for k, value in curve.values(lambda p: p.icl).items() if k > 1}
    best = max(icl.values(), default=0)
    fits = [math.log1p(1 / (0.01 + best - value)) for value in icl.values()]
    if fits:
        fits[-1] = min(fits[-2:])
    return {
        k: fit * min((curve.rows[k].separation or 0) / _FAINT_VALLEY, 1)
        for k, fit in zip(icl, fits, strict=True)
    }
