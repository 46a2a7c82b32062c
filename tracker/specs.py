"""Frozen values that cross layers."""

import hashlib
import json
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple, TypeAlias

# A stored row, by column name.
Row: TypeAlias = dict[str, Any]
Structure: TypeAlias = Literal["clear", "weak", "none"]

INITS = ("k-means++", "random")
REFINED = "refined"
SCALES = ("standard", "robust", "log", "none")
ALGORITHMS = ("lloyd", "minibatch")
# Part of every run's key. Raise it when a change to the numerics alters stored values.
ENGINE = 2
# A start has reached the best inertia when it is within this share of it.
SAME_OPTIMUM = 1e-4
# An inertia within this share of the total is zero but for rounding.
NO_INERTIA = 1e-24
# Noise seldom parts all neighbouring clusters by density valleys of this strength, a z score.
ALL_VALLEYS = 3.0


def digest(*parts: object) -> str:
    """A stable name for plain data."""
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()


def format_ks(ks: Sequence[int]) -> str:
    unbroken = len(ks) > 1 and ks[-1] - ks[0] + 1 == len(ks)
    return f"{ks[0]}-{ks[-1]}" if unbroken else ",".join(map(str, ks))


class Start(NamedTuple):
    """One cell of a sweep's grid."""

    k: int
    init: str
    seed: int


@dataclass(frozen=True)
class FitSettings:
    algorithm: str = "lloyd"
    max_iter: int = 300
    tol: float = 1e-4


@dataclass(frozen=True)
class Reading:
    """What a file cannot say about itself."""

    sheet: str | None = None
    missing: tuple[str, ...] = ()
    decimal: str | None = None
    header: bool | None = None
    skip_bad_rows: bool = False


@dataclass(frozen=True)
class Overrides:
    """Column roles that the user named."""

    features: tuple[str, ...] = ()
    ignore: tuple[str, ...] = ()
    ids: tuple[str, ...] = ()
    truth: str | None = None


@dataclass(frozen=True)
class Pick:
    """One criterion's answer."""

    k: int | None
    reason: str
    label: str = ""  # the criterion's name for people


@dataclass(frozen=True)
class Verdict:
    k: int
    runner_up: int | None
    structure: Structure
    method: str
    headline: str
    reasons: list[str]
    criteria: dict[str, Pick] = field(repr=False)
    notes: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class InitVerdict:
    """Which init to use, over one k or all of them."""

    init: str
    tie: bool
    p_value: float | None
    reason: str
    table: list[Row]


@dataclass(frozen=True)
class History:
    """What is stored about one sweep."""

    sweep: Row
    curve: list[Row]  # the best run of each k, with its evidence
    init_summaries: list[Row]  # per k and init
    runs: list[Row]
    clusters: list[Row]  # of the best run of each k; `segment` is None for a few outliers
    decisions: list[Row]  # oldest first

    def at(self, k: int) -> Row:
        return next(row for row in self.curve if row["k"] == k)

    def segments(self, k: int) -> list[Row]:
        """In order, each with the name that the latest decision for this k gave it."""
        names: Row = next((d["names"] for d in reversed(self.decisions) if d["k"] == k), {})
        rows = [row for row in self.clusters if row["k"] == k and row["segment"] is not None]
        rows.sort(key=lambda row: row["segment"])
        return [row | {"name": names.get(str(row["segment"]))} for row in rows]

    def outliers(self, k: int) -> list[Row]:
        return [row for row in self.clusters if row["k"] == k and row["segment"] is None]


@dataclass(frozen=True)
class Analysis:
    """A sweep's history and what follows from it."""

    history: History
    verdict: Verdict
    init: InitVerdict  # over all k
    init_by_k: dict[int, InitVerdict]
    cautions: list[str]  # what could change the reader's mind
    notes: list[str]  # what was done

    @property
    def name(self) -> str:
        return str(self.history.sweep["name"])

    @property
    def decision(self) -> Row | None:
        return self.history.decisions[-1] if self.history.decisions else None

    @property
    def chosen_k(self) -> int:
        """The k that report, predict and export follow."""
        return int(self.decision["k"]) if self.decision else self.verdict.k
