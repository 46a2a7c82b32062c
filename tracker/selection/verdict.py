"""One answer for k. docs/method.md explains the rule and how its constants were fixed."""

import math
from dataclasses import dataclass, replace

from tracker.errors import KtrackError, suggestion
from tracker.selection import wording
from tracker.selection.criteria import CRITERIA
from tracker.selection.curve import Curve
from tracker.selection.ranges import range_notes
from tracker.selection.structure import FAINT_VALLEYS, is_clear, is_clustered
from tracker.specs import Row, Structure, Verdict, format_ks

COMBINED = "combined"
# The score of a k is its bend, plus these times its peak support, silhouette and ellipsoid fit.
_PEAKS_WEIGHT, _SILHOUETTE_WEIGHT, _ELLIPSOID_WEIGHT = 2.6, 1.7, 0.45


@dataclass(frozen=True)
class Constraints:
    method: str = COMBINED
    between: tuple[int, ...] | None = None
    min_rows: float = 0


def decide(rows: list[Row], probe: list[float], constraints: Constraints) -> Verdict:
    """`rows` are the best run of each k, in order, with whatever evidence is stored."""
    curve = _constrained(rows, constraints)
    picks = {name: replace(each.pick(curve), label=each.label) for name, each in CRITERIA.items()}
    scores = _scores(curve)
    ranked = sorted((k for k in curve.allowed if k > 1), key=lambda k: -scores[k]) or [1]
    clustered = is_clustered(curve, max(scores, key=lambda k: (k > 1, scores[k])))
    stability = curve.values("stability")
    if not clustered and stability:
        ranked.sort(key=lambda k: -stability.get(k, 0))

    method, notes = constraints.method, []
    if method not in (COMBINED, *picks):
        hint = suggestion(method, [COMBINED, *picks])
        raise KtrackError(f"--method: no criterion '{method}'. {hint}")
    pick = picks.get(method)
    if pick and pick.k is None:
        notes.append(f"{method} picks no k ({pick.reason}), so all evidence decides.")
        method, pick = COMBINED, None
    k = (pick and pick.k) or ranked[0]

    structure: Structure = "none" if not clustered else "clear" if is_clear(curve, k) else "weak"
    reasons = wording.reasons(curve, k, structure)
    if pick and method != "elbow":  # an elbow is among the reasons anyway
        reasons.insert(0, f"{pick.label}: {pick.reason}.")
    headline = wording.headline(curve, k, structure, pick)
    runner_up = next((other for other in ranked if other != k), None)
    notes += range_notes(curve, k, structure, probe)
    return Verdict(k, runner_up, structure, method, headline, reasons, picks, notes)


def _constrained(rows: list[Row], constraints: Constraints) -> Curve:
    between = constraints.between
    inside = [row for row in rows if between is None or row["k"] in between]
    if not inside:
        raise KtrackError(f"--between: this sweep tried k = {format_ks([r['k'] for r in rows])}.")
    allowed = [row["k"] for row in inside if _smallest(row) >= constraints.min_rows]
    splits = [row for row in inside if row["k"] > 1]
    if not allowed or (splits and allowed == [1]):
        most = max(map(_smallest, splits or inside))
        raise KtrackError(
            f"--min-size: no k qualifies; the best has {most:,} rows in its smallest."
        )
    curve = Curve({row["k"]: row for row in rows}, allowed)

    def earns_its_outliers(k: int) -> bool:
        # One far row takes a center for itself, so three real clusters can need k = 4.
        smaller = (curve.segments(other) for other in curve.rows if other < k)
        return is_clear(curve, k) and curve.segments(k) not in smaller

    whole = (k for k in allowed if curve.segments(k) == k and curve.rows[k]["smallest_cluster"] > 1)
    sound = sorted({*whole, *filter(earns_its_outliers, allowed)})
    if not any(k > 1 for k in sound):
        sound = [k for k in allowed if k == 1 or curve.segments(k) > 1]
    return replace(curve, allowed=sound if any(k > 1 for k in sound) else allowed)


def _smallest(row: Row) -> int:
    return int(row.get("smallest_size") or row["smallest_cluster"])


def _scores(curve: Curve) -> dict[int, float]:
    bends, fits = curve.bends, _ellipsoid_fits(curve)
    return {
        k: bends.get(k, 0)
        + _PEAKS_WEIGHT * curve.peak_support.get(k, 0)
        + _SILHOUETTE_WEIGHT * (curve.rows[k]["silhouette"] or 0)
        + _ELLIPSOID_WEIGHT * fits.get(k, 0)
        for k in curve.rows
    }


def _ellipsoid_fits(curve: Curve) -> dict[int, float]:
    """From 0 to 4.6, for how close each k comes to the best ICL.

    More ellipsoids go on fitting better when a cluster is curved or skewed. So the last k, where
    the ICL may still be rising, gets no more than the one before, and any k gets less if its
    weakest valley is not even faint.
    """
    icl = {k: value for k, value in curve.values("icl").items() if k > 1}
    best = max(icl.values(), default=0)
    fits = [math.log1p(1 / (0.01 + best - value)) for value in icl.values()]
    if fits:
        fits[-1] = min(fits[-2:])
    return {
        k: fit * min((curve.rows[k]["separation"] or 0) / FAINT_VALLEYS, 1)
        for k, fit in zip(icl, fits, strict=True)
    }
