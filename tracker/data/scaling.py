"""Fitting one column: its indicators if it is text, else how its numbers are scaled."""

import math
from dataclasses import replace

import numpy as np
import pyarrow.compute as pc

from tracker.core.arrays import Floats
from tracker.core.limits import ALWAYS_A_SEGMENT, FEWEST_ROWS_KEPT, smallest_segment
from tracker.core.recipe import SCALES, Feature
from tracker.data.table import Column
from tracker.errors import KtrackError, spell

# Beside the named scales, the two that `--scale auto` builds on. Both standardise, but keep
# outliers within fences and yes/no columns one apart; the second takes logs of skewed columns.
FENCED, UNSKEWED = "fenced", "unskewed"
# Values of a text feature that get an indicator. The rest share the all-zero corner.
_MOST_CATEGORIES = 30
_RAREST_CATEGORY = 0.01


def fit(column: Column, method: str, weights: Floats | None) -> list[Feature]:
    if column.numbers is None:
        return indicators(column)
    values, present = column.numbers, ~column.gaps()
    if not present.any():
        return [Feature(column.name)]
    if not present.all():
        values, weights = values[present], None if weights is None else weights[present]
    bounds = None if method in SCALES else fences(values)
    values = values.clip(*bounds) if bounds else values
    if method != "log" and np.abs(values).max() > 1e140:
        raise KtrackError(
            f"Column '{column.name}' has values too large to square; try {spell('scale', 'log')}."
        )
    is_flag = method not in SCALES and len(np.unique(values)) == 2
    logged = method == "log" or (method == UNSKEWED and not is_flag and _is_skewed(values))
    unit = _log_unit(values) if logged else None
    values = np.arcsinh(values / unit) if unit else values
    mean = float(np.average(values, weights=weights))
    deviation = math.sqrt(np.average((values - mean) ** 2, weights=weights))
    # Scaling would blow mere rounding, as in 0.1 + 0.2 beside 0.3, up into a feature.
    center, scale = mean, deviation if deviation > 1e-14 * abs(mean) else 1.0
    if method in ("none", "cosine"):
        center, scale = 0.0, 1.0
    elif method == "robust":
        low, center, high = quartiles(values, weights).tolist()
        scale = high - low if high - low > 1e-14 * abs(center) else scale
    elif is_flag and scale == deviation:  # as far apart as two values of a text column
        scale = float(np.ptp(values)) / math.sqrt(2)
    if weights is not None:  # new rows come without weights
        mean, deviation = float(values.mean()), float(values.std())
    moments = (mean - center) / scale, deviation / scale
    return [
        Feature(
            column.name, None, bounds, unit, center, scale, *moments, 1 - len(values) / len(present)
        )
    ]


def remeasured(feature: Feature, column: Column) -> Feature:
    """On the same scale, but with this column's fences and moments."""
    if feature.category is not None:
        same = next(
            (each for each in indicators(column) if each.category == feature.category), None
        )
        return same or replace(feature, mean=0.0, deviation=0.0)
    assert column.numbers is not None
    if not len(values := column.numbers[~column.gaps()]):
        return replace(feature, missing=1.0)
    bounds, missing = feature.fences and fences(values), 1 - len(values) / len(column)
    values = values.clip(*bounds) if bounds else values
    values = np.arcsinh(values / feature.log_unit) if feature.log_unit else values
    values = (values - feature.center) / feature.scale
    mean, deviation = float(values.mean()), float(values.std())
    return replace(feature, fences=bounds, missing=missing, mean=mean, deviation=deviation)


def quartiles(values: Floats, weights: Floats | None) -> Floats:
    if weights is None:
        return np.percentile(values, [25, 50, 75])
    return np.percentile(values, [25, 50, 75], weights=weights, method="inverted_cdf")


def fences(values: Floats) -> tuple[float, float] | None:
    """Half a range beyond the range that is left without the few most extreme rows.

    Each end of that is a mean of several rows, since the fences are stored.
    """
    skipped = math.ceil(max(min(10, len(values) / 50), smallest_segment(len(values)), 3)) - 1
    if len(values) < 4 * (skipped + FEWEST_ROWS_KEPT):
        return None
    ranks = np.arange(skipped, skipped + FEWEST_ROWS_KEPT)
    ordered = np.partition(values, [*ranks, *~ranks])
    low, high = float(ordered[ranks].mean()), float(ordered[~ranks].mean())
    return (low - (high - low) / 2, high + (high - low) / 2) if high > low else None


def admitting_groups(feature: Feature, column: Column, stands_for: Floats | None) -> Feature:
    """With the fences moved out around rows that lie together beyond them, if those are enough.
    In a long table a whole segment can be rarer than what the fences take for outliers."""
    if feature.fences is None or column.numbers is None:
        return feature
    ends = []
    for side, fence in zip((-1, 1), feature.fences, strict=True):
        beyond = side * (column.numbers - fence)
        weights = None if stands_for is None else stands_for[beyond > 0]
        count = len(beyond := beyond[beyond > 0])
        if (
            count >= 2 * FEWEST_ROWS_KEPT
            and (count if weights is None else weights.sum()) >= ALWAYS_A_SEGMENT
        ):
            near, _, far = quartiles(beyond, weights).tolist()
            # A tail, unlike a group, is at its densest next to the fence.
            fence += side * (far + 2 * (far - near)) * (near > 2 * (far - near))
        ends.append(fence)
    return replace(feature, fences=(ends[0], ends[1]))


def _is_skewed(values: Floats) -> bool:
    """Bulmer's rule for "highly skewed"."""
    offsets = (values - values.mean()) / (values.std() or 1)
    return bool(abs(np.mean(offsets**3)) > 1)


def _log_unit(values: Floats) -> float:
    """asinh is a logarithm above this size and a straight line below it.

    Taken from the data, so that cents and euros give one result. With values of both signs a small
    unit would tear them into two groups at zero.
    """
    sizes = np.abs(values[values != 0])
    return float(np.quantile(sizes, 0.5 if values.min() < 0 else 0.01)) if len(sizes) else 1.0


def indicators(column: Column) -> list[Feature]:
    """Left at 0 and 1: two rows that differ are then as far apart as in a standardised column
    on average, whereas standardising would put a rare value many deviations out."""
    values, counts = pc.value_counts(column.labels().drop_null()).flatten()
    common = np.asarray(counts) >= max(_RAREST_CATEGORY * len(column), FEWEST_ROWS_KEPT)
    shares = np.asarray(counts) / max(pc.sum(counts).as_py() or 0, 1)
    ranked = sorted((-shares[i], values[i].as_py()) for i in np.flatnonzero(common))
    return [
        Feature(column.name, value, mean=float(-share), deviation=math.sqrt(-share * (1 + share)))
        for share, value in ranked[:_MOST_CATEGORIES]
    ]
