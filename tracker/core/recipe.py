"""A fitted recipe as plain data. `data.transformer` turns it into what prepares rows."""

from dataclasses import dataclass, field
from functools import cached_property
from itertools import accumulate

# The recipes that `--scale` names, each for plain k-means.
SCALES = {
    "standard": "Each feature was standardised to mean 0 and standard deviation 1.",
    "robust": "Each feature was centred on its median and divided by its interquartile range.",
    "log": "Each feature was put on a log scale and then standardised.",
    "cosine": "Each row was scaled to length 1.",
    "none": "The features were clustered in their own units.",
}
# The unit of a column of durations, which are counted in seconds.
DURATION = "durations"


@dataclass(frozen=True)
class Notation:
    """How a column's numbers are written, as far as its table shows."""

    decimal: str | None = None
    unit: str | None = None  # or currency


@dataclass(frozen=True)
class Feature:
    """value → kept within the fences → asinh(value / log_unit) → (value − center) / scale."""

    column: str
    category: str | None = None  # set for the 0/1 indicator of one value of a text column
    fences: tuple[float, float] | None = None
    log_unit: float | None = None
    center: float = 0.0
    scale: float = 1.0
    # Of the scaled training values, to notice drift.
    mean: float = 0.0
    deviation: float = 0.0
    missing: float = 0.0  # a share

    @property
    def name(self) -> str:
        return self.column if self.category is None else f"{self.column}={self.category}"


@dataclass(frozen=True, kw_only=True)
class Recipe:
    """Scale each feature → fill gaps from the nearest donor → unit length → projection."""

    method: str
    features: tuple[Feature, ...]
    donors: list[list[float]]  # means of groups of similar rows, scaled
    most_gaps: int  # a row that lacks more columns than this gets no segment
    unit_length: bool = False
    projection: list[list[float]] | None = None  # (features, axes)
    distilled: bool = False  # the projection was fitted to groups
    # How the table is read.
    missing: tuple[str, ...]
    query: str | None = None  # derives columns, also for new rows
    dialect: str | None = None  # of the query, if a database ran it
    notations: dict[str, Notation] = field(default_factory=dict)
    codes: dict[str, tuple[float, ...]] = field(default_factory=dict)  # a column's own "missing"
    elements: dict[str, tuple[str, int]] = field(default_factory=dict)  # their list and place
    as_written: dict[str, str]  # column names that the table has with stray spaces
    positional: bool  # the table had no names, and all its columns are numeric features

    @cached_property
    def columns(self) -> dict[str, list[str]]:
        """Each column that it reads, with its categories; numbers have none."""
        found: dict[str, list[str]] = {feature.column: [] for feature in self.features}
        for feature in self.features:
            found[feature.column] += [] if feature.category is None else [feature.category]
        return found

    @cached_property
    def starts(self) -> list[int]:
        """The position of each column's first feature."""
        widths = (len(categories) or 1 for categories in self.columns.values())
        return [*accumulate(widths, initial=0)][:-1]
