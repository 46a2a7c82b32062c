"""The curve: the best run of each k, with the evidence on it."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, fields
from typing import Any, NamedTuple

from tracker.core.run import Run, measure

# Noise seldom parts all neighbouring clusters by density valleys of this strength, a z score.
ALL_VALLEYS = 3.0


def _known(doc: str) -> Any:
    return measure(doc, default=None)


@dataclass(frozen=True, kw_only=True)
class Evidence:
    """Measured once per k. Everything is None while a sweep is unfinished."""

    k: int
    n_segments: int | None = None
    separation: float | None = _known("The weakest density valley between segments, as a z score")
    valley_depth: float | None = _known("The shallowest valley between neighbours: 0 flat, 1 empty")
    icl: float | None = _known("How well Gaussian ellipsoids fit, per row; higher is better")
    gap: float | None = _known("Mean log inertia of structureless references minus the log inertia")
    gap_se: float | None = _known("The gap's standard error")
    stability: float | None = _known("Mean Jaccard similarity of the segments under resampling")
    agreement: float | None = _known("Mean adjusted Rand index to the votes of --scale auto")
    adjusted_rand: float | None = _known("Agreement with --truth: 1 is perfect, 0 is chance")
    outcome_explained: float | None = _known("The share of --outcome's variance between segments")
    resampled_rows: int | None = None
    valleys: list[float] | None = None


@dataclass(frozen=True, kw_only=True)
class Point(Evidence, Run):
    pass


class Survey(NamedTuple):
    """What was known before the first run."""

    probe: list[float]  # the valleys of a quick fit at a large k
    lumpiness: float | None = None
    distilled: bool = False
    has_text: bool = False
    searched: bool = False  # the votes chose the recipe, and so have a say on k


EVIDENCE = {each.name: each for each in fields(Evidence) if each.metadata}
# Reads one measure off a point.
type Reader = Callable[[Point], float | None]


def curve_of(runs: Iterable[Run], evidence: Iterable[Evidence]) -> dict[int, Point]:
    ranked = sorted(runs, key=lambda run: run.rank, reverse=True)
    # Estimates from a sample never stand beside exact values.
    best = {run.k: run for run in ranked if run.scored_rows == ranked[-1].scored_rows}
    found = {each.k: vars(each) for each in evidence}
    return {k: Point(**vars(best[k]) | found.get(k, {})) for k in sorted(best)}


def values_of(curve: dict[int, Point], read: Reader) -> dict[int, float]:
    """One measure by k, where it is known."""
    return {k: value for k, point in curve.items() if (value := read(point)) is not None}
