"""A recipe as scikit-learn transformers: the one way in which rows become points."""

from collections.abc import Mapping
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from sklearn import config_context
from sklearn.compose import ColumnTransformer
from sklearn.frozen import FrozenEstimator
from sklearn.impute import KNNImputer
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import FunctionTransformer, Normalizer, StandardScaler

from tracker.core.arrays import Flags, Floats, Ints
from tracker.core.recipe import Recipe
from tracker.data.table import Column

_BLOCK_CELLS = 400_000
# What pandas' missing values become as text.
_NO_TEXT = ("", "nan", "None", "<NA>")


class Lookup(NamedTuple):
    spellings: list[str]
    indicators: Floats  # a row for each, NaN if it is a gap; then zeros, for any other value


class Transformer:
    """`lookups` turn text columns into indicators. `scaling` and `filling` then give one value
    for each feature, and `placing` turns those into a point."""

    def __init__(self, recipe: Recipe) -> None:
        self.recipe, self.scaling, self.placing = recipe, _scaling(recipe), _placing(recipe)
        donors = np.array(recipe.donors, float)
        self.filling = KNNImputer(n_neighbors=1, copy=False).fit(donors)
        self.lookups = {
            column: _lookup(categories, recipe.missing)
            for column, categories in recipe.columns.items()
            if categories
        }

    def __call__(self, columns: Mapping[str, Column]) -> Floats:
        """(rows, axes), built a block at a time so that no second matrix is needed."""
        n, features = len(next(iter(columns.values()))), self.recipe.features
        matrix = np.empty(
            (n, len(self.recipe.projection[0] if self.recipe.projection else features))
        )
        step = max(256, _BLOCK_CELLS // len(features))
        for rows in (slice(start, start + step) for start in range(0, n, step)):
            points = self.place(self.scaled(columns, rows))
            np.add(points, 0.0, out=matrix[rows])  # -0.0 and 0.0 must be one dataset
        return matrix

    def scaled(self, columns: Mapping[str, Column], rows: slice | Ints) -> Floats:
        """(rows, features), without gaps."""
        with config_context(assume_finite=True):
            values = self.scaling.transform(self.encode(columns, rows))
            return np.asarray(self.filling.transform(values) if np.isnan(values.sum()) else values)

    def place(self, scaled: Floats) -> Floats:
        with config_context(assume_finite=True):
            return np.ascontiguousarray(self.placing.transform(scaled))

    def encode(self, columns: Mapping[str, Column], rows: slice | Ints) -> Floats:
        """(rows, features) in the table's own units, NaN where missing."""
        return np.vstack(
            [self._encode(name, columns[name], rows) for name in self.recipe.columns]
        ).T

    def _encode(self, name: str, column: Column, rows: slice | Ints) -> Floats:
        if name not in self.lookups:
            assert column.numbers is not None
            return column.numbers[rows]
        spellings, indicators = self.lookups[name]
        text = column.rows(rows).labels().fill_null("")
        found = pc.index_in(text, pa.array(spellings, pa.string())).fill_null(-1)
        return np.asarray(indicators[np.asarray(found)].T)


def function(call: Any, **arguments: object) -> FunctionTransformer:
    return FunctionTransformer(call, kw_args=arguments)


def scaler(center: Floats, scale: Floats) -> StandardScaler:
    fitted = StandardScaler(copy=False).fit([center])
    fitted.scale_, fitted.var_ = scale, np.square(scale)
    return fitted


def _scaling(recipe: Recipe) -> Pipeline:
    open_ended = -np.inf, np.inf
    numbers = [
        (*(f.fences or open_ended), f.log_unit or 0, f.center, f.scale) for f in recipe.features
    ]
    low, high, unit, center, scale = np.array(numbers, float).T
    steps = [function(np.clip, a_min=low, a_max=high)] if np.isfinite(low).any() else []
    if (logged := unit > 0).any():
        log = make_pipeline(scaler(0 * unit[logged], unit[logged]), function(np.arcsinh))
        steps += _on_some(log, logged)
    return make_pipeline(*steps, scaler(center, scale))


def _placing(recipe: Recipe) -> Pipeline:
    steps = [Normalizer()] if recipe.unit_length else []
    if recipe.projection:
        steps.append(function(np.dot, b=np.array(recipe.projection)))
    return make_pipeline(*steps, FunctionTransformer())


def _on_some(step: Any, chosen: Flags) -> list[Any]:
    """Apply a fitted step to some columns, and keep the order of all."""
    parts = [("chosen", FrozenEstimator(step), chosen), ("others", "passthrough", ~chosen)]
    order = np.argsort(np.argsort(~chosen, kind="stable"))
    apart = ColumnTransformer(parts).fit(np.zeros((1, len(chosen))))
    return [apart, function(np.take, indices=order, axis=1)]


def _lookup(categories: list[str], missing: tuple[str, ...]) -> Lookup:
    rows = list(np.eye(len(categories)))
    meant = {other: np.nan * rows[0] for gap in (*_NO_TEXT, *missing) for other in _spellings(gap)}
    meant |= {
        other: row for c, row in zip(categories, rows, strict=True) for other in _spellings(c)
    }
    meant |= dict(zip(categories, rows, strict=True))
    known = sorted(meant)
    return Lookup(known, np.array([*map(meant.get, known), 0 * rows[0]]))


def _spellings(value: str) -> set[str]:
    """Readers differ: the cell TRUE may arrive as True, and 007 as 7 or 7.0."""
    if value.lower() in ("true", "false"):
        return {value.lower(), value.upper(), value.title()}
    with suppress(ValueError):
        return {value, str(float(value)), str(float(value)).removesuffix(".0")}
    return {value}
