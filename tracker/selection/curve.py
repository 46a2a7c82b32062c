"""A sweep's best runs, as every rule for k sees them."""

from collections.abc import Collection
from dataclasses import dataclass
from functools import cached_property

from tracker.core.curve import Point, Reader, values_of
from tracker.selection import elbow

# Peaks are counted at every valley strength up to this, so that no single threshold decides.
_SURE = 4.0
# A count is believed if it holds while the clusters are cut finer, over this many values of k.
_FINER = 4


@dataclass(frozen=True)
class Curve:
    """The best run of each k with its evidence, and the values of k that may be picked."""

    rows: dict[int, Point]
    allowed: Collection[int]

    def values(self, measure: Reader) -> dict[int, float]:
        return values_of(self.rows, measure)

    def segments(self, k: int) -> int:
        """How many clusters of k are more than a few outliers."""
        return self.rows[k].n_segments or k

    @cached_property
    def inertia(self) -> dict[int, float]:
        # One cluster's inertia is the total, which every run knows; it lets k = 2 be an elbow.
        two = self.rows.get(2)
        return ({1: two.inertia + two.bcss} if two else {}) | self.values(lambda p: p.inertia)

    @cached_property
    def bends(self) -> dict[int, float]:
        return elbow.bends(self.inertia)

    @cached_property
    def peak_support(self) -> dict[int, float]:
        """From 0 to 1: how steadily k and the next few finer runs show k's number of peaks."""
        valleys = [(k, row.valleys) for k, row in self.rows.items() if row.valleys is not None]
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
