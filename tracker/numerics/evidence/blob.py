"""Would one blob look the same as the table?

Two kinds of blob are tried: one with the table's marginals and correlations (a Gaussian copula),
and a round one with its distances from the middle, which may be a ring. The test knows nothing of
the search for groups, so trying many recipes cannot sway it.
"""

import math
from collections.abc import Callable

import numpy as np

from tracker.core.arrays import Flags, Floats, Ints
from tracker.core.axes import unit_length
from tracker.core.ranks import rank_scores
from tracker.core.run import FitSettings
from tracker.numerics import lenses
from tracker.numerics.evidence import valleys
from tracker.numerics.evidence.blur import MOST_LEVELS, blurred
from tracker.numerics.kmeans import Points, best_of, inertia_of

ROWS = 1_000
_FEWEST_ROWS, _MOST_COLUMNS, _AXES = 30, 200, 5
_KS = (8, 6, 4, 3, 2)
_BLOBS, _TUNING_STEPS = 15, 12
# A blob's correlations are matched only so closely: an error, in log inertia, on top of chance.
_MISMATCH = 0.005
# Taken off a single column's z score, since every column has had a try.
_MANY_COLUMNS = 1.5


def lumpiness(values: Floats, column: Ints) -> float | None:
    """By how many deviations the k-means inertias of the table stand out from both blobs'.

    values: (rows, features), NaN where missing. The indicators of one `column` share its number.
    """
    values = _most_related(_one_per_column(values, column))
    if len(values) < _FEWEST_ROWS or values.shape[1] < 2:
        return None
    random, ranks, gaps = np.random.default_rng(0), rank_scores(values), np.isnan(values)
    tighter = _excess(ranks, _copula(ranks, gaps, random))
    standard = np.nan_to_num((values - np.nanmean(values, axis=0)) / np.nanstd(values, axis=0))
    different = np.abs(_excess(standard, _round(standard, random)))
    return float(min(max(tighter.max(), *map(_parted, values.T)), different.max()))


def _parted(column: Floats) -> float:
    """The valley within one measured column, which a copula would only copy."""
    column = column[~np.isnan(column)]
    if len(np.unique(column)) <= MOST_LEVELS:
        return -math.inf
    points = Points(blurred(column[:, None]))
    (low,), (high,) = best_of(points, 2, range(2), FitSettings()).centers
    counts = valleys.histogram((points.matrix[:, 0] - low) / (high - low))
    return float(valleys.deepest(counts[None]).strengths[0]) - _MANY_COLUMNS


def _excess(table: Floats, draw: Callable[[], Floats]) -> Floats:
    """For each k, by how many deviations the table's inertia lies below that of drawn ones."""
    spreads = lenses.principal(table, _AXES).std(axis=0)

    def log_inertias(table: Floats) -> list[float]:
        # With the table's own spreads, so that only the shape can differ.
        rows = lenses.principal(table, len(spreads))
        points = Points(rows / rows.std(axis=0) * spreads[: rows.shape[1]])
        fits = (best_of(points, k, range(3), FitSettings()) for k in _KS)
        return [math.log(inertia_of(points, fit) + 1e-3 * points.total) for fit in fits]

    theirs = np.array([log_inertias(draw()) for _ in range(_BLOBS)])
    errors = np.hypot(theirs.std(axis=0, ddof=1), _MISMATCH)
    return np.asarray((theirs.mean(axis=0) - log_inertias(table)) / errors)


def _copula(ranks: Floats, gaps: Flags, random: np.random.Generator) -> Callable[[], Floats]:
    ordered = np.nan_to_num(np.sort(np.where(gaps, np.nan, ranks), axis=0))
    wanted = ranks.T @ ranks / len(ranks)
    root, rank = _root(wanted), min(len(ranks) - 1, len(wanted))

    def draw() -> Floats:
        noise, drawn = random.normal(size=(len(ranks), rank)), np.empty(gaps.shape)
        normal = np.linalg.qr(noise - noise.mean(axis=0))[0] @ root[:, -rank:].T
        np.put_along_axis(drawn, np.where(gaps, np.inf, normal).argsort(axis=0), ordered, axis=0)
        return drawn

    # Ties and gaps weaken correlations, so those of the normal values behind them must be
    # stronger: Ruscio and Kaczetow's (2008) iteration, in smaller steps as it settles.
    for step in range(_TUNING_STEPS):
        drawn = draw()
        root = _root(root @ root.T + (wanted - drawn.T @ drawn / len(drawn)) / max(1, step - 3))
    return draw


def _root(correlations: Floats) -> Floats:
    """A square root of the nearest matrix that correlations can have."""
    squares, vectors = np.linalg.eigh(correlations)
    return unit_length(vectors * np.sqrt(np.maximum(squares, 1e-6)))


def _round(table: Floats, random: np.random.Generator) -> Callable[[], Floats]:
    rows = lenses.principal(table, _AXES)
    radii = np.linalg.norm(rows / rows.std(axis=0), axis=1, keepdims=True)
    return lambda: radii * unit_length(random.normal(size=rows.shape)) * rows.std(axis=0)


def _one_per_column(values: Floats, column: Ints) -> Floats:
    """A text column's values become their places along the table's main axis."""
    if not (is_text := np.bincount(column)[column] > 1).any():
        return values
    along = lenses.principal(rank_scores(values), 1)[:, 0]
    ones = values == 1
    places = np.where(is_text, along @ ones / np.maximum(ones.sum(axis=0), 1), 1)
    return np.add.reduceat(values * places, np.unique(column, return_index=True)[1], axis=1)


def _most_related(values: Floats) -> Floats:
    scores = rank_scores(values)
    ties = np.sum((lenses.principal(scores, _AXES).T @ scores) ** 2, axis=0)
    kept = np.argsort(-ties, kind="stable")[:_MOST_COLUMNS]
    return values[:, kept[scores[:, kept].any(axis=0)]]
