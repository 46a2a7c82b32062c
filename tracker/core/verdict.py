"""The answer: how many clusters, and which init."""

from dataclasses import dataclass, field
from typing import Literal

type Structure = Literal["clear", "weak", "none"]
COMBINED = "combined"


@dataclass(frozen=True)
class Pick:
    """One criterion's answer."""

    k: int | None
    reason: str
    label: str = ""  # the criterion's name for people


@dataclass(frozen=True, kw_only=True)
class Verdict:
    k: int
    runner_up: int | None
    finest: int | None  # the largest k whose segments all reproduce and are big enough to use
    structure: Structure
    headline: str
    reasons: list[str]
    criteria: dict[str, Pick] = field(repr=False)
    notes: list[str]
    init: str
    init_tie: bool
    init_p_value: float | None
    init_reason: str
    rule: int  # the version of the rule that gave it
    method: str = COMBINED


@dataclass(frozen=True)
class Standing:
    """What the evidence says of one k, be it recommended or not."""

    k: int
    structure: Structure
    headline: str
    reasons: list[str]


@dataclass(frozen=True, kw_only=True)
class InitSummary:
    """One init's runs. Over several k the inertias, which cannot be averaged, are None."""

    init: str
    runs: int
    mean_excess: float
    share_best: float
    mean_iterations: float
    mean_seconds: float
    best_inertia: float | None = None
    mean_inertia: float | None = None
    worst_inertia: float | None = None
    inertia_spread: float | None = None
    starts_for_99: int | None = None


@dataclass(frozen=True)
class InitComparison:
    """Over one k or all of them."""

    init: str
    tie: bool
    p_value: float | None
    reason: str
    table: list[InitSummary]
