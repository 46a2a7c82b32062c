"""What usual rows are like, as plain data. `segments.anomalies` fits it and scores rows by it."""

from dataclasses import dataclass
from typing import NamedTuple

OUTLIER_RATE = 0.01


@dataclass(frozen=True)
class Axis:
    """value → asinh((value − median) / unit) → standardised. An indicator is left as it is."""

    column: str
    category: str | None
    median: float
    unit: float
    center: float
    scale: float
    lowest: float  # each the mean of the few most extreme rows
    highest: float
    is_whole: bool


@dataclass(frozen=True)
class Component:
    """An ellipsoid around a group of similar rows."""

    mean: list[float]
    whitener: list[list[float]]
    energy: float  # at its middle: the negative log density
    # Along each axis, to say what is usual.
    middles: list[float]
    deviations: list[float]


@dataclass(frozen=True)
class Watched:
    """A column of few values, in which another one is news."""

    column: str
    values: list[str]
    is_number: bool
    others: float  # the share of rows that had another


class Flagged(NamedTuple):
    """What the default rate flags among the sweep's own rows, each scored as if it were new."""

    rows: int
    columns: dict[str, int]  # by the first column of their reason


@dataclass(frozen=True, kw_only=True)
class Detector:
    rows: int
    axes: list[Axis]
    projection: list[list[float]] | None  # of a wide table
    components: list[Component]
    # An energy, and minus the common logarithm of the share of held-out rows above it.
    calibration: list[tuple[float, float]]
    watched: list[Watched]
    flagged: Flagged
