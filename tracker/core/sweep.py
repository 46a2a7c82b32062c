"""A sweep: as planned, as the engine finishes it, as stored, and as read."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from datetime import datetime
from functools import cached_property
from typing import Any, Literal

from tracker.core.candidate import Candidate
from tracker.core.curve import Evidence, Point, Survey, curve_of
from tracker.core.detector import Detector
from tracker.core.identity import digest
from tracker.core.recipe import SCALES, Recipe
from tracker.core.run import Run
from tracker.core.segment import Moves, Profile, Sample, Segment
from tracker.core.verdict import InitComparison, Standing, Verdict

type Role = Literal["feature", "id", "describe", "truth", "weight", "outcome", "set aside"]


@dataclass(frozen=True)
class ColumnRole:
    column: str
    role: Role
    reason: str
    filled: int


@dataclass(frozen=True, kw_only=True)
class Grid:
    """The options, as they were settled for one table."""

    k: list[int]
    init: list[str]
    seeds: int
    scale: str
    quick: bool
    truth: str | None
    algorithm: str
    max_iter: int
    aligned: bool = False
    outcome: str | None = None  # what is averaged: the column, or `column = value`
    outcome_is_share: bool = False

    @property
    def plain(self) -> dict[str, str]:
        """The settings that are one word each."""
        names = ("scale", "seeds", "algorithm", "max_iter", "quick")
        return {name: str(getattr(self, name)) for name in names}


@dataclass(frozen=True, kw_only=True)
class Plan:
    fingerprint: str
    dataset: str
    dataset_id: str
    n_rows: int
    n_features: int
    total_ss: float
    source: str | None  # a digest of the file's path
    options: Grid
    recipe: Recipe
    roles: list[ColumnRole]
    notes: list[str]
    probe: list[float]
    lumpiness: float | None  # see `numerics.evidence.blob`
    command: str
    location: str | None  # the file or database, without a password
    given: dict[str, Any] | None  # the options that were given
    git_commit: str | None
    tags: dict[str, str]
    note: str | None
    versions: dict[str, str]
    planned_runs: int

    @property
    def survey(self) -> Survey:
        has_text = any(self.recipe.columns.values())
        searched = self.recipe.method not in SCALES
        return Survey(self.probe, self.lumpiness, self.recipe.distilled, has_text, searched)


@dataclass(frozen=True, kw_only=True)
class Outcome:
    candidates: list[Candidate]
    evidence: list[Evidence]
    clusters: list[Segment]
    profiles: list[Profile]
    sample: Sample
    verdict: Verdict
    detector: Detector | None
    decision: Decision | None  # inherited from the sweep aligned with


@dataclass(frozen=True, kw_only=True)
class Sweep(Plan):
    id: int
    name: str
    uid: str
    created_at: datetime
    finished_at: datetime | None

    def state(self, decisions: int) -> str:
        return digest(self.uid, decisions, self.tags, self.note)[:16]

    @property
    def resume_hint(self) -> str:
        return f"Run it again to resume: {self.command}"


@dataclass(frozen=True)
class Decision:
    k: int
    why: str
    names: dict[str, str]  # by segment number
    decided_at: datetime


@dataclass(frozen=True)
class History:
    """What is stored about one sweep. The bulky parts are read when they are called for."""

    sweep: Sweep
    runs: list[Run]
    candidates: list[Candidate]
    evidence: list[Evidence]
    clusters: list[Segment]
    verdict: Verdict | None  # None while it is unfinished
    decisions: list[Decision]  # oldest first
    sample: Callable[[], Sample]
    profiles: Callable[[int], list[Profile]]
    detector: Callable[[], Detector | None]
    moves: Moves | None  # the latest

    @cached_property
    def curve(self) -> dict[int, Point]:
        return curve_of(self.runs, self.evidence)

    def segments(self, k: int) -> list[Segment]:
        """In order, each with the name that the latest decision for this k gave it."""
        names = next((each.names for each in reversed(self.decisions) if each.k == k), {})
        found = sorted((c for c in self.clusters if c.k == k and c.segment), key=lambda c: c.number)
        return [replace(each, name=names.get(str(each.segment))) for each in found]

    @property
    def state(self) -> str:
        """Changes with everything that can be added to a finished sweep."""
        return digest(self.sweep.state(len(self.decisions)), self.moves)

    def outliers(self, k: int) -> list[Segment]:
        return [each for each in self.clusters if each.k == k and each.segment is None]


@dataclass(frozen=True)
class Analysis:
    """A sweep's history and what follows from it."""

    history: History
    verdict: Verdict
    recipe_reason: str | None  # why `--scale auto` chose the recipe
    inits: InitComparison  # over all k
    inits_by_k: dict[int, InitComparison]
    cautions: list[str]  # what could change the reader's mind
    notes: list[str]  # what was done
    standing: Callable[[int], Standing]

    @property
    def sweep(self) -> Sweep:
        return self.history.sweep

    @property
    def decision(self) -> Decision | None:
        return self.history.decisions[-1] if self.history.decisions else None

    @property
    def chosen_k(self) -> int:
        """The k that report, predict and export follow."""
        return self.decision.k if self.decision else self.verdict.k

    @property
    def chosen(self) -> Standing:
        return self.standing(self.chosen_k)


@dataclass(frozen=True)
class Agreement:
    a: str
    b: str
    shared_rows: int
    adjusted_rand: float | None


@dataclass(frozen=True)
class Overlap:
    """How many sampled rows lie in one segment of the leading sweep and in one of another.
    None stands for the clusters that are too small to be segments."""

    sweep: str
    leading_segment: int | None
    segment: int | None
    rows: int


@dataclass(frozen=True)
class Comparison:
    analyses: list[Analysis]
    differences: dict[str, list[str]]  # by setting, its value in each sweep
    agreement: list[Agreement]
    inits: InitComparison
    winner: Analysis | None
    reason: str  # why it wins, or why none does
    support: list[float] | None  # each sweep's agreement with the votes of all
    overlaps: list[Overlap]

    @property
    def leading(self) -> Analysis:
        return self.winner or self.analyses[0]
