"""One answer for k. docs/method.md explains the rule and how its constants were fixed."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, replace

from tracker.errors import KtrackError, suggestion
from tracker.limits import DEFAULT_MAX_K, WIDEST_DEFAULT_K
from tracker.selection import elbow
from tracker.selection.criteria import CRITERIA, Curve, peaks
from tracker.specs import ALL_VALLEYS, Row, Structure, Verdict

COMBINED = "combined"
# The score of a k is its bend, plus these times its peak support, silhouette and ellipsoid fit.
_PEAKS_WEIGHT, _SILHOUETTE_WEIGHT, _ELLIPSOID_WEIGHT = 2.6, 1.7, 0.45
# Valley strengths, beside ALL_VALLEYS. Noise seldom makes one this strong anywhere on the curve,
_LONE_VALLEY = 4.0
# and seldom has even such faint ones where the gap statistic has also risen.
_FAINT_VALLEYS = 1.75
_CLEAR_DEPTH = 0.5
# Any cut through a ring or a shell leaves a valley, but neither such a bend nor such support.
_SOME_BEND, _STEADY_SUPPORT = math.log(1.5), 0.5


@dataclass(frozen=True)
class Constraints:
    method: str = COMBINED
    between: tuple[int, ...] | None = None
    min_rows: float = 0


def most_peaks(probes: Iterable[list[float]]) -> list[float]:
    return max(probes, key=lambda valleys: peaks(valleys, ALL_VALLEYS), default=[])


def widened_range(probe: list[float]) -> int:
    """The largest k for a default sweep, given the valleys that a probe at a large k found."""
    found = peaks(probe, ALL_VALLEYS)
    return DEFAULT_MAX_K if found < DEFAULT_MAX_K - 2 else min(found * 3 // 2 + 2, WIDEST_DEFAULT_K)


def decide(rows: list[Row], probe: list[float], constraints: Constraints) -> Verdict:
    """`rows` are the best run of each k, in order, with whatever evidence is stored."""
    curve = _constrained(rows, constraints)
    picks = {name: replace(each.pick(curve), label=each.label) for name, each in CRITERIA.items()}
    scores = _scores(curve)
    ranked = sorted((k for k in curve.allowed if k > 1), key=lambda k: -scores[k]) or [1]
    clustered = _is_clustered(curve, max(scores, key=lambda k: (k > 1, scores[k])))
    stability = curve.values("stability")
    if not clustered and stability:
        ranked.sort(key=lambda k: -stability.get(k, 0))

    k, method, notes = ranked[0], constraints.method, []
    if method != COMBINED:
        if method not in picks:
            hint = suggestion(method, [COMBINED, *picks])
            raise KtrackError(f"--method: no criterion '{method}'. {hint}")
        if (picked := picks[method].k) is None:
            notes.append(f"{method} picks no k ({picks[method].reason}), so all evidence decides.")
            method = COMBINED
        k = picked or k
    structure: Structure = "none" if not clustered else "clear" if _is_clear(curve, k) else "weak"
    reasons = _reasons(curve, k, structure)
    if method not in (COMBINED, "elbow"):  # an elbow is among the reasons anyway
        reasons.insert(0, f"{CRITERIA[method].label}: {picks[method].reason}.")
    headline = _headline(curve, k, structure, method)
    runner_up = next((other for other in ranked if other != k), None)
    notes += _range_notes(curve, k, structure, probe)
    return Verdict(k, runner_up, structure, method, headline, reasons, picks, notes)


def _constrained(rows: list[Row], constraints: Constraints) -> Curve:
    between = constraints.between
    inside = [row for row in rows if between is None or row["k"] in between]
    if not inside:
        raise KtrackError(f"--between: this sweep has k from {rows[0]['k']} to {rows[-1]['k']}.")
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
        return _is_clear(curve, k) and curve.segments(k) not in smaller

    whole = (k for k in allowed if curve.segments(k) == k and curve.rows[k]["smallest_cluster"] > 1)
    sound = sorted({*whole, *filter(earns_its_outliers, allowed)})
    if not any(k > 1 for k in sound):
        sound = [k for k in allowed if k == 1 or curve.segments(k) > 1]
    return replace(curve, allowed=sound if any(k > 1 for k in sound) else allowed)


def _smallest(row: Row) -> int:
    return int(row.get("smallest_segment") or row["smallest_cluster"])


def _scores(curve: Curve) -> dict[int, float]:
    bends, fits = elbow.bends(curve.inertia), _ellipsoid_fits(curve)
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
        k: fit * min((curve.rows[k]["separation"] or 0) / _FAINT_VALLEYS, 1)
        for k, fit in zip(icl, fits, strict=True)
    }


def _is_exact(curve: Curve, k: int) -> bool:
    """The table is copies of k points."""
    row = curve.rows[k]
    return bool(k > 1 and row["explained"] > 1 - 1e-12 and row["smallest_cluster"] > 1)


def _is_clear(curve: Curve, k: int) -> bool:
    row = curve.rows[k]
    parted = (row.get("separation") or 0) >= ALL_VALLEYS and row["valley_depth"] >= _CLEAR_DEPTH
    return parted or _is_exact(curve, k) or _is_far_apart(row)


def _is_far_apart(row: Row) -> bool:
    """For a handful of rows, which can never make a valley significant."""
    empty_valleys = row.get("valley_depth") == 1 and row.get("n_segments") == row["k"]
    return bool(empty_valleys and row["smallest_cluster"] > 2 and (row["silhouette"] or 0) > 0.75)


def _is_clustered(curve: Curve, favourite: int) -> bool:
    if not any("valleys" in row for row in curve.rows.values()):  # an unfinished sweep
        return elbow.elbow(curve.inertia, curve.rows).k is not None
    if _is_clear(curve, favourite):
        return True
    row, gap = curve.rows[favourite], curve.values("gap")
    risen = {1, favourite} <= gap.keys() and gap[favourite] - gap[1] > row["gap_se"]
    parted = _has_valleys(curve) or (risen and (row["separation"] or 0) >= _FAINT_VALLEYS)
    bent = max(elbow.bends(curve.inertia).values(), default=0) >= _SOME_BEND
    steady = max(curve.peak_support.values(), default=0) >= _STEADY_SUPPORT
    # Unless the range has run past the valleys, nothing shows whether they would have lasted.
    lasting = len(curve.rows) < 6 or _has_lone_valley(curve.rows[max(curve.rows)])
    return parted and (bent or steady or lasting)


def _has_valleys(curve: Curve) -> bool:
    all_parted = max(curve.values("separation").values(), default=0) >= ALL_VALLEYS
    return all_parted or any(map(_has_lone_valley, curve.rows.values()))


def _has_lone_valley(row: Row) -> bool:
    return peaks(row.get("valleys", []), _LONE_VALLEY) > 1


def _headline(curve: Curve, k: int, structure: Structure, method: str) -> str:
    count = curve.segments(k)
    segments = f"{count} segment{'s' * (count > 1)}" + " and a few outliers" * (count < k)
    if method != COMBINED:
        found = "No natural clusters. " * (structure == "none")
        return f"{found}{CRITERIA[method].label} picks k = {k}."
    if k == 1:
        return "k = 1: no split was tried, or none is allowed."
    if structure == "none":
        split = "most stable" if curve.values("stability") else "best-scoring"
        return f"No natural clusters. If you need segments anyway, the {split} split is k = {k}."
    return f"k = {k}: {segments}, {'not all ' * (structure == 'weak')}clearly separated."


def _reasons(curve: Curve, k: int, structure: Structure) -> list[str]:
    if k == 1:
        return []
    row, reasons = curve.rows[k], []
    if structure == "none" and _has_valleys(curve):
        reasons.append("The rows thin out in places, but not at an elbow, nor under finer splits.")
    elif structure == "none":
        reasons.append("At no k do the rows thin out between clusters by more than chance would.")
    elif structure == "clear":
        reasons.append("The rows thin out sharply between every pair of neighbouring segments.")
    elif "valleys" in row:
        count = peaks(row["valleys"], ALL_VALLEYS)
        reasons.append(
            f"They form {count} dense groups; segments within a group touch."
            if 1 < count < curve.segments(k)
            else "The rows thin out only a little between some of the segments."
        )
    bend = elbow.bends(curve.inertia).get(k, 0)
    if structure != "none" and elbow.elbow(curve.inertia, [k]).k:
        reasons.append(f"The inertia falls {elbow.times(bend)} faster before k = {k} than after.")
    if structure != "none" and curve.peak_support.get(k, 0) >= _STEADY_SUPPORT:
        reasons.append("Finer splits show the same number of density peaks.")
    stable = row.get("stability")
    again = "" if stable is None else f"; refits on resampled rows match it {stable:.0%}"
    return [*reasons, f"k = {k} explains {row['explained']:.0%} of the variance{again}."]


def _range_notes(curve: Curve, k: int, structure: Structure, probe: list[float]) -> list[str]:
    last, found = max(curve.rows), peaks(probe, ALL_VALLEYS)
    if found > last:
        wider = found * 3 // 2 + 2
        return [f"The range is too short: about {found} density peaks show. Try --k 1-{wider}."]
    own = peaks(curve.rows[k].get("valleys", []), ALL_VALLEYS)
    if structure != "none" and own > 1 and own not in curve.rows:
        return [f"{own} density peaks show, but k = {own} was not tried. Try --k 1-{last}."]
    if k == last > 1 and structure != "none" and not _is_exact(curve, k):
        return [f"k = {k} is the largest tried, so the range may be too short. Try --k 1-{2 * k}."]
    return []
