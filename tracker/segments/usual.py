"""Fitting a detector: what a sweep's rows are usually like, and how strange new ones will seem."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from tracker.core.arrays import Floats, Singles
from tracker.core.axes import principal_axes
from tracker.core.detector import OUTLIER_RATE, Axis, Component, Detector, Flagged, Watched
from tracker.core.limits import FEWEST_ROWS_KEPT
from tracker.data import naming, profiles
from tracker.data.table import CONSTANT, IDLE, TEXT, UNRELATED, Table
from tracker.data.transformer import Transformer
from tracker.numerics import density
from tracker.segments.anomalies import RARE, Scorer, Space

ROWS, _FEWEST_ROWS = 10_000, 20
_MOST_AXES, _PROJECTED_AXES = 64, 31
_MOST_VALUES = 50
# Values are as they are within about this many deviations of the median, and logarithmic beyond.
_LINEAR_DEVIATIONS = 1.5


def detector(sample: Table, transformer: Transformer) -> Detector | None:
    """Flags and counts that the segments leave aside take part too."""
    if len(sample) < _FEWEST_ROWS:
        return None
    aside = {
        c.name: c.numbers for c in sample.columns if c.reason == UNRELATED and c.numbers is not None
    }
    values = np.column_stack([transformer.encode(sample.features, slice(None)), *aside.values()])
    names = [(f.column, f.category) for f in transformer.recipe.features] + [
        (n, None) for n in aside
    ]
    axes = [_axis(*name, column) for name, column in zip(names, values.T, strict=True)]
    scaled, projection = Space(axes, None).scaled(values), None
    if len(axes) > _MOST_AXES:
        whole = np.nan_to_num(scaled[:: -(-len(scaled) // 2_000)]).astype(float)
        projection = _rounded(principal_axes(whole, min(_PROJECTED_AXES, len(whole) // 5)))
    holed = Space(axes, projection).points(scaled)
    matrix = np.nan_to_num(holed).astype(float)
    if (gaps := np.isnan(holed)).any():
        matrix = _filled(holed, density.fit(matrix)[0]) * gaps + matrix

    fitted, groups = density.fit(matrix)
    present = np.nan_to_num(scaled)
    components = [
        Component(
            _rounded(mean), _rounded(whitener), float(energy), _rounded(present[rows].mean(axis=0)),
            _rounded(np.sqrt(present[rows].var(axis=0) + density.LEAST_VARIANCE)),
        )
        for mean, whitener, energy, rows in zip(*fitted, groups, strict=True)
    ]  # fmt: skip
    energies = density.held_out(matrix, holed)
    found = Detector(
        rows=len(sample),
        axes=axes,
        projection=projection,
        components=components,
        calibration=_calibration(energies.astype(float)),
        watched=list(_watched(sample)),
        flagged=Flagged(0, {}),
    )
    scorer = Scorer(found, [], sample.missing)
    rows = scorer.calibrated(energies) > -np.log10(OUTLIER_RATE)
    oddest = scorer.oddest(scaled[rows], density.energy(fitted, holed[rows])[1])[0]
    columns = Counter(axes[each[0]].column for each in oddest)
    return replace(found, flagged=Flagged(int(rows.sum()), dict(columns.most_common())))


def _axis(column: str, category: str | None, values: Floats) -> Axis:
    values = np.sort(values[~np.isnan(values)]) if not np.isnan(values).all() else np.zeros(1)
    if category is not None:
        center = float(np.arcsinh(values).mean())
        return Axis(column, category, 0.0, 1.0, center, 1.0, 0.0, 1.0, is_whole=True)
    # Means of a few rows each, so that no single row's value is stored.
    low, median, high = (float(np.mean(part)) for part in _around(values, 0.1, 0.5, 0.9))
    unit = _LINEAR_DEVIATIONS * ((high - low) / 2.56 or float(values.std()) or abs(median) or 1.0)
    squashed = np.arcsinh((values - median) / unit)
    ends = (float(np.mean(part)) for part in _around(values, 0, 1))
    moments = float(squashed.mean()), max(float(squashed.std()), 0.01)
    return Axis(
        column, None, median, unit, *moments, next(ends), next(ends), not np.any(values % 1)
    )


def _around(ordered: Floats, *shares: float) -> Iterator[Floats]:
    for share in shares:
        first = max(round(share * (len(ordered) - FEWEST_ROWS_KEPT)), 0)
        yield ordered[first : first + FEWEST_ROWS_KEPT]


def _filled(holed: Singles, rough: density.Ellipsoids) -> Floats:
    """For each row, the mean of the rows in its group that have the value."""
    groups = np.eye(len(rough.means))[density.energy(rough, holed)[1]]
    means = groups.T @ np.nan_to_num(holed) / np.maximum(groups.T @ ~np.isnan(holed), 1)
    return np.asarray(groups @ means)


def _calibration(energies: Floats) -> list[tuple[float, float]]:
    """The i-th strangest of n rows is exceeded by a new row with the chance i / (n + 1)."""
    n = len(energies)
    places = np.unique(np.geomspace(1, n, 200).round().astype(int))[::-1]
    # Of equal energies the lowest score counts: a row like many others is not strange.
    levels, firsts = np.unique(np.sort(energies)[n - places], return_index=True)
    return list(zip(levels.tolist(), np.log10((n + 1) / places[firsts]).tolist(), strict=True))


def _watched(sample: Table) -> Iterator[Watched]:
    for column in sample.columns:
        is_candidate = column.role == "feature" or column.reason in (
            CONSTANT,
            IDLE,
            TEXT,
            UNRELATED,
        )
        is_edition = column.role != "feature" and naming.EDITION.fullmatch(
            naming.words(column.name)
        )
        if not is_candidate or is_edition or column.is_date or column.gaps().all():
            continue
        if column.numbers is None:
            values, codes = profiles.categories(column, _MOST_VALUES)
            if values and (others := float(np.mean(codes >= len(values)))) < RARE:
                yield Watched(column.name, values, False, others)
        elif column.reason == CONSTANT and np.count_nonzero(~column.gaps()) >= _FEWEST_ROWS:
            yield Watched(column.name, [f"{np.nanmin(column.numbers):.12g}"], True, 0.0)


def _rounded(values: Any) -> list[Any]:
    return list(np.round(values.astype(float), 5).tolist())
