"""Whether the values of k that a sweep tries reach far enough."""

from collections.abc import Iterable

from tracker.core.curve import ALL_VALLEYS
from tracker.core.limits import DEFAULT_MAX_K, WIDEST_DEFAULT_K
from tracker.core.verdict import Structure
from tracker.selection.curve import Curve, peaks
from tracker.selection.structure import is_exact


def most_peaks(probes: Iterable[list[float]]) -> list[float]:
    return max(probes, key=lambda valleys: peaks(valleys, ALL_VALLEYS), default=[])


def widened_range(probe: list[float], voted: int) -> int:
    """The largest k for a default sweep, given the valleys that a probe at a large k found and
    the number of groups that won the vote."""
    found = peaks(probe, ALL_VALLEYS)
    wider = 0 if found < DEFAULT_MAX_K - 2 else min(_room_for(found), WIDEST_DEFAULT_K)
    return max(DEFAULT_MAX_K, wider, voted + 2)


def range_notes(curve: Curve, k: int, structure: Structure, probe: list[float]) -> list[str]:
    last, found = max(curve.rows), peaks(probe, ALL_VALLEYS)
    if found > last:
        wider = _room_for(found)
        return [f"The range is too short: about {found} density peaks show. Try --k 1-{wider}."]
    own = peaks(curve.rows[k].valleys or [], ALL_VALLEYS)
    if structure != "none" and own > 1 and own not in curve.rows:
        return [f"{own} density peaks show, but k = {own} was not tried. Try --k 1-{last}."]
    if k == last > 1 and structure != "none" and not is_exact(curve, k):
        return [f"k = {k} is the largest tried, so the range may be too short. Try --k 1-{2 * k}."]
    return []


def _room_for(count: int) -> int:
    return count * 3 // 2 + 2
