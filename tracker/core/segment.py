"""What is kept about the clusters of the best run of each k."""

from dataclasses import dataclass
from typing import Literal

ARRIVED, DEPARTED, UNLABELLED = "arrived", "departed", "no segment"


@dataclass(frozen=True, kw_only=True)
class Segment:
    k: int
    cluster: int
    segment: int | None  # its number; None for a cluster of a few outliers
    size: int
    share: float
    description: str
    silhouette: float | None
    stability: float | None
    outlier_distance: float
    x: float
    y: float
    silhouettes: list[float]
    truth: dict[str, int] | None
    centroid: list[float]
    name: str | None = None
    rule: str | None = None
    rule_precision: float | None = None
    rule_coverage: float | None = None
    outcome: float | None = None
    outcome_low: float | None = None
    outcome_high: float | None = None
    earlier: dict[str, int] | None = None  # rows by their segment in the sweep aligned with

    @property
    def number(self) -> int:
        return self.segment or 0


@dataclass(frozen=True, kw_only=True)
class Profile:
    """One column within one segment, in original units."""

    k: int
    segment: int
    position: int
    column_name: str
    value: str
    kind: Literal["number", "date", "share"]
    is_feature: bool
    n_rows: int
    mean: float
    q1: float | None
    median: float | None
    q3: float | None
    effect: float


@dataclass(frozen=True)
class Sample:
    """A few rows, which other sweeps can recognise. The first ones are plotted."""

    axes: list[str]
    x: list[float | None]
    y: list[float | None]
    keys: list[str]
    labels: dict[int, list[int]]  # by k: each row's cluster

    def plotted(self, k: int) -> list[int]:
        return self.labels[k][: len(self.x)]


@dataclass(frozen=True)
class Move:
    """The rows that went from one segment to another between two tables."""

    was: str  # a segment's number, ARRIVED or UNLABELLED
    now: str  # a segment's number, DEPARTED or UNLABELLED
    size: int


@dataclass(frozen=True, kw_only=True)
class Moves:
    k: int
    old: str
    new: str
    counts: list[Move]

    def sides(self) -> tuple[list[str], list[str]]:
        """The old and the new values, segments first."""
        old, new = {each.was for each in self.counts}, {each.now for each in self.counts}
        numbers = sorted((each for each in old | new if each.isdecimal()), key=int)
        return (
            [*numbers, *[UNLABELLED] * (UNLABELLED in old), ARRIVED],
            [*numbers, *[UNLABELLED] * (UNLABELLED in new), DEPARTED],
        )
