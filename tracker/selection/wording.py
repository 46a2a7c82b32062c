"""A verdict in plain words."""

from tracker.core.curve import ALL_VALLEYS, Survey
from tracker.core.verdict import Pick, Structure
from tracker.selection import elbow
from tracker.selection.curve import Curve, peaks
from tracker.selection.structure import STEADY_SUPPORT, has_valleys, is_lumpy
from tracker.selection.usable import BIG_ENOUGH


def headline(
    curve: Curve, k: int, structure: Structure, finest: int | None, pick: Pick | None
) -> str:
    """`pick` is given if one criterion decided."""
    count = curve.segments(k)
    segments = f"{count} segment{'s' * (count > 1)}" + " and a few outliers" * (count < k)
    if pick:
        found = "No natural clusters. " * (structure == "none")
        return f"{found}{pick.label} picks k = {k}."
    if k == 1:
        return "k = 1: no split was tried, or none is allowed."
    if structure == "none":
        split = "most stable" if curve.values(lambda p: p.stability) else "best-scoring"
        split = "finest stable" if k == finest else split
        return f"No natural clusters. If you need segments anyway, the {split} split is k = {k}."
    return f"k = {k}: {segments}, {'not all ' * (structure == 'weak')}clearly separated."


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
