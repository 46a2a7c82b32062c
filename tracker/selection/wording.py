"""A verdict in plain words."""

from tracker.core.curve import ALL_VALLEYS, Survey
from tracker.core.display import percent
from tracker.core.segment import Segment
from tracker.core.verdict import Pick, Structure
from tracker.selection import elbow
from tracker.selection.curve import Curve, peaks
from tracker.selection.structure import STEADY_SUPPORT, has_valleys, is_lumpy
from tracker.selection.usable import BIG_ENOUGH

_SEPARATION = {
    "clear": "clearly separated",
    "weak": "not all clearly separated",
    "none": "cut from a table without natural clusters",
}


def headline(
    clusters: list[Segment],
    curve: Curve,
    k: int,
    structure: Structure,
    finest: int | None,
    pick: Pick | None,
) -> str:
    """`pick` is given if one criterion decided."""
    if pick:
        found = "No natural clusters. " * (structure == "none")
        return f"{found}{pick.label} picks k = {k}.{_left_over(clusters, k)}"
    if k == 1:
        return "k = 1: no split was tried, or none is allowed."
    if structure == "none":
        split = "most stable" if curve.values(lambda p: p.stability) else "best-scoring"
        split = "finest stable" if k == finest else split
        offer = f"If you need segments anyway, the {split} split is k = {k}."
        return f"No natural clusters. {offer}{_left_over(clusters, k)}"
    return segments_at(clusters, curve, k, structure)


def segments_at(clusters: list[Segment], curve: Curve, k: int, structure: Structure) -> str:
    count = curve.segments(k)
    segments = f"{count} segment{'s' * (count > 1)}"
    what = f"k = {k}: {segments}" if count == k else segments
    how = f", {_SEPARATION[structure]}" * (count > 1)
    return f"{what}{how}.{_left_over(clusters, k)}"


def _left_over(clusters: list[Segment], k: int) -> str:
    if not (small := [each for each in clusters if each.k == k and not each.segment]):
        return ""
    rows, share = sum(each.size for each in small), sum(each.share for each in small)
    verb = "is" if len(small) == 1 else "are"
    return (
        f" Of the {k} clusters, {len(small)} {verb} too small to count "
        f"({rows:,} row{'s' * (rows != 1)}, {percent(share)})."
    )


def reasons(
    curve: Curve, k: int, structure: Structure, finest: int | None, survey: Survey
) -> list[str]:
    if k == 1:
        return []
    row, reasons = curve.rows[k], []
    if structure == "none" and survey.lumpiness is not None:
        reasons.append("One blob with the same columns and correlations would look the same.")
    elif structure == "none" and has_valleys(curve):
        reasons.append("The rows thin out in places, but not at an elbow, nor under finer splits.")
    elif structure == "none":
        reasons.append("At no k do the rows thin out between clusters by more than chance would.")
    elif structure == "clear":
        reasons.append("The rows thin out sharply between every pair of neighbouring segments.")
    elif row.valleys is not None:
        count = peaks(row.valleys, ALL_VALLEYS)
        reasons.append(
            f"They form {count} dense groups; segments within a group touch."
            if 1 < count < curve.segments(k)
            else "The segments overlap, but the table is lumpier than one blob would be."
            if is_lumpy(survey.lumpiness)
            else "The rows thin out only a little between some of the segments."
        )
    bend = curve.bends.get(k, 0)
    if structure != "none" and elbow.elbow(curve.inertia, [k]).k:
        reasons.append(f"The inertia falls {elbow.times(bend)} faster before k = {k} than after.")
    if structure != "none" and curve.peak_support.get(k, 0) >= STEADY_SUPPORT:
        reasons.append("Finer splits show the same number of density peaks.")
    stable = row.stability
    again = "" if stable is None else f"; refits on resampled rows match it {stable:.0%}"
    reasons.append(f"k = {k} explains {row.explained:.0%} of the variance{again}.")
    if finest and (finest > k or structure == "none"):
        usable = f"all reproduce under resampling and hold {BIG_ENOUGH:.0%} of the rows"
        reasons.append(f"k = {finest} is the finest cut whose segments {usable}.")
    return reasons
