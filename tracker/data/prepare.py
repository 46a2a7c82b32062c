"""Fitting a recipe to a table."""

import hashlib
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tracker.core.arrays import Floats
from tracker.core.limits import FEWEST_ROWS_KEPT, check_table
from tracker.core.recipe import Feature, Recipe
from tracker.core.sweep import ColumnRole
from tracker.data.io.numbers import likely_code
from tracker.data.roles import Column, Table
from tracker.data.transformer import Transformer, usable_rows
from tracker.errors import KtrackError, spell

# Values of a text feature that get an indicator. The rest share the all-zero corner.
_MOST_CATEGORIES = 30
_RAREST_CATEGORY = 0.01


@dataclass(frozen=True)
class Prepared:
    matrix: Floats
    recipe: Recipe
    transformer: Transformer
    table: Table  # only the rows that are in the matrix
    roles: list[ColumnRole]
    notes: list[str]

    def dataset_id(self) -> str:
        content = hashlib.sha256(repr(self.matrix.shape).encode())
        content.update(self.matrix.data)
        return content.hexdigest()


def prepare(table: Table, method: str, missing: tuple[str, ...]) -> Prepared:
    notes = list(table.notes)
    used = table.features
    usable = usable_rows(used)
    if usable.sum() < 2:
        raise KtrackError(f"{table.label} has fewer than two rows with values to cluster on.")
    if not usable.all():
        notes.append(f"Rows left out for lacking most of their features: {(~usable).sum():,}.")
        table = replace(table, columns=[column.rows(usable) for column in table.columns])
        used = table.features

    features = tuple(feature for column in used.values() for feature in _fit(column, method))
    check_table(int(usable.sum()), len(features))
    written = {
        name: raw
        for name, raw in table.as_written.items()
        if name in used and raw.split() == name.split() and raw != name
    }
    whole = [feature.name for feature in features] == [column.name for column in table.columns]
    recipe = Recipe(method, features, missing, written, whole and not table.named_columns)
    transformer = Transformer(recipe)
    matrix = transformer(used)
    variances = np.array([feature.deviation for feature in features]) ** 2
    if not 0 < variances.sum() * len(matrix) < 1e290:
        raise KtrackError(f"The features of {table.label} do not vary, or are too large to square.")
    roles = [_role(column, recipe) for column in table.columns]
    return Prepared(matrix, recipe, transformer, table, roles, notes + _code_notes(used))


def _code_notes(used: Mapping[str, Column]) -> list[str]:
    columns = defaultdict(list)
    for name, column in used.items():
        if column.numbers is not None and (code := likely_code(column.numbers)):
            columns[f"{code:.0f}"].append(name)
    return [
        f"{code} repeats, apart from all other values, in '{names[0]}'"
        + f" and {len(names) - 1} more columns" * (len(names) > 1)
        + f". It was clustered as a number; if it means 'missing', pass --missing {code}."
        for code, names in columns.items()
    ]


def distinct_rows(matrix: Floats, enough: int) -> int:
    """How many different rows there are, counting no further than `enough`."""
    seen: set[bytes] = set()
    rows = matrix.view(f"V{matrix.strides[0]}").ravel()
    for start in range(0, len(rows), 10_000):
        seen.update(rows[start : start + 10_000].tolist())
        if len(seen) >= enough:
            break
    return min(len(seen), enough)


def _fit(column: Column, method: str) -> list[Feature]:
    if column.numbers is None:
        return _indicators(column.name, column.text)
    gaps = column.gaps()
    if gaps.all():
        return [Feature(column.name)]
    fill = float(np.median(column.numbers[~gaps], overwrite_input=True))
    values = np.where(gaps, fill, column.numbers) if gaps.any() else column.numbers
    unit = _log_unit(values) if method == "log" else None
    values = np.arcsinh(values / unit) if unit else values
    if np.abs(values).max() > 1e140:
        raise KtrackError(
            f"Column '{column.name}' has values too large to square; try {spell('scale', 'log')}."
        )
    mean, deviation = float(values.mean()), float(values.std())
    # Scaling would blow mere rounding, as in 0.1 + 0.2 beside 0.3, up into a feature.
    center, scale = mean, deviation if deviation > 1e-14 * abs(mean) else 1.0
    if method == "none":
        center, scale = 0.0, 1.0
    elif method == "robust":
        low, center, high = np.percentile(values, [25, 50, 75]).tolist()
        scale = high - low if high - low > 1e-14 * abs(center) else scale
    moments = (mean - center) / scale, deviation / scale
    return [Feature(column.name, None, fill, unit, center, scale, *moments)]


def _log_unit(values: Floats) -> float:
    """asinh is a logarithm above this size and a straight line below it.

    Taken from the data, so that cents and euros give one result. With values of both signs a small
    unit would tear them into two groups at zero.
    """
    sizes = np.abs(values[values != 0])
    return float(np.quantile(sizes, 0.5 if values.min() < 0 else 0.01)) if len(sizes) else 1.0


def _indicators(name: str, text: pa.ChunkedArray) -> list[Feature]:
    """Left at 0 and 1: two rows that differ are then as far apart as in a standardised column
    on average, whereas standardising would put a rare value many deviations out."""
    counts = pc.value_counts(text.drop_null()).flatten()
    shares = np.asarray(counts[1]) / len(text)
    common = np.flatnonzero(shares >= max(_RAREST_CATEGORY, FEWEST_ROWS_KEPT / len(text)))
    ranked = sorted((-shares[i], counts[0][i].as_py()) for i in common)[:_MOST_CATEGORIES]
    if not ranked:
        raise KtrackError(
            f"{spell('features')}: no value of text column '{name}' repeats in 1% of the rows."
        )
    return [
        Feature(name, value, mean=float(-share), deviation=float(np.sqrt(-share * (1 + share))))
        for share, value in ranked
    ]


def _role(column: Column, recipe: Recipe) -> ColumnRole:
    filled, reason = 0, column.reason
    if column.role == "feature" and column.numbers is not None:
        filled = int(column.gaps().sum())
        reason = f"{filled:,} missing filled with the median" if filled else ""
    elif column.role == "feature":
        count = len(recipe.columns[column.name])
        reason = f"one-hot, {count} values"
    return ColumnRole(column.name, column.role, reason, filled)
