"""A fitted recipe as plain data. `data.transformer` turns it into what prepares rows."""

from dataclasses import dataclass
from functools import cached_property


@dataclass(frozen=True)
class Feature:
    """value → fill if missing → asinh(value / log_unit) if logged → (value − center) / scale."""

    column: str
    category: str | None = None  # set for the 0/1 indicator of one value of a text column
    fill: float = 0.0
    log_unit: float | None = None
    center: float = 0.0
    scale: float = 1.0
    # Of the prepared training values, to notice drift.
    mean: float = 0.0
    deviation: float = 0.0

    @property
    def name(self) -> str:
        return self.column if self.category is None else f"{self.column}={self.category}"


@dataclass(frozen=True)
class Recipe:
    method: str
    features: tuple[Feature, ...]
    missing: tuple[str, ...]
    as_written: dict[str, str]  # column names that the table has with stray spaces
    positional: bool  # the table had no names, and all its columns are numeric features

    @cached_property
    def columns(self) -> dict[str, list[str]]:
        """Each column that it reads, with its categories; numbers have none."""
        found: dict[str, list[str]] = {feature.column: [] for feature in self.features}
        for feature in self.features:
            found[feature.column] += [] if feature.category is None else [feature.category]
        return found


def most_gaps(columns: int) -> int:
    """A row that lacks more than half of the columns would be mostly invented."""
    return columns // 2
