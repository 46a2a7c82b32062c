"""A fitted preparation as plain data: what is stored with a sweep and replayed on new rows."""

from dataclasses import dataclass

from tracker.specs import Row


@dataclass(frozen=True)
class Feature:
    """One column of the prepared matrix."""

    column: str
    category: str | None = None  # set for the 0/1 indicator of one value of a text column
    fill: float = 0.0
    log_unit: float | None = None  # set under --scale log
    center: float = 0.0
    scale: float = 1.0
    # Of the prepared training values, to notice drift.
    mean: float = 0.0
    deviation: float = 0.0

    @property
    def name(self) -> str:
        return self.column if self.category is None else f"{self.column}={self.category}"


@dataclass(frozen=True)
class Preparation:
    """value → fill if missing → asinh(value / log_unit) if logged → (value − center) / scale."""

    method: str
    features: tuple[Feature, ...]
    missing: tuple[str, ...]
    as_written: dict[str, str]  # column names that the table has with stray spaces
    positional: bool  # the table had no names, and all its columns are numeric features

    @classmethod
    def from_stored(cls, stored: Row) -> "Preparation":
        features = tuple(Feature(**feature) for feature in stored["features"])
        frozen: Row = {"features": features, "missing": tuple(stored["missing"])}
        return cls(**stored | frozen)

    @property
    def columns(self) -> list[str]:
        return list(dict.fromkeys(feature.column for feature in self.features))

    @property
    def text_columns(self) -> set[str]:
        return {feature.column for feature in self.features if feature.category is not None}


def most_gaps(columns: int) -> int:
    """A row that lacks more than half of the columns would be mostly invented."""
    return columns // 2
