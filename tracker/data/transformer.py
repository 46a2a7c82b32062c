"""A recipe as scikit-learn transformers: the one way in which rows become points."""

from collections.abc import Mapping
from contextlib import suppress
from functools import partial
from typing import Any

import numpy as np
import pyarrow.compute as pc
from sklearn import config_context
from sklearn.compose import ColumnTransformer
from sklearn.frozen import FrozenEstimator
from sklearn.impute import SimpleImputer
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import FunctionTransformer, OrdinalEncoder, StandardScaler

from tracker.core.arrays import Flags, Floats, Ints
from tracker.core.recipe import Recipe, most_gaps
from tracker.data.roles import Column

_BLOCK_CELLS = 400_000
# What pandas' missing values become as text.
_NO_TEXT = ("", "nan", "None", "<NA>")


class Transformer:
    """`encoders` turn text columns into indicators, and `steps` turn all values into points."""

    def __init__(self, recipe: Recipe) -> None:
        self.recipe, self.steps = recipe, _steps(recipe)
        self.encoders = {
            column: _encoder(categories, recipe.missing)
            for column, categories in recipe.columns.items()
            if categories
        }

    def __call__(self, columns: Mapping[str, Column]) -> Floats:
        """(rows, features), built a block at a time so that no second matrix is needed."""
        n, width = len(next(iter(columns.values()))), len(self.recipe.features)
        matrix, step = np.empty((n, width)), max(256, _BLOCK_CELLS // width)
        with config_context(assume_finite=True):
            for rows in (slice(start, start + step) for start in range(0, n, step)):
                points = self.steps.transform(self.encode(columns, rows))
                np.add(points, 0.0, out=matrix[rows])  # -0.0 and 0.0 must be one dataset
        return matrix

    def encode(self, columns: Mapping[str, Column], rows: slice | Ints) -> Floats:
        """(rows, features) in the table's own units, NaN where missing."""
        return np.vstack(
            [self._encode(name, columns[name], rows) for name in self.recipe.columns]
        ).T

    def _encode(self, name: str, column: Column, rows: slice | Ints) -> Floats:
        if name not in self.encoders:
            assert column.numbers is not None
            return column.numbers[rows]
        text = column.rows(rows).labels().fill_null("")
        # Cut short, since numpy gives every text the room of the longest.
        longest = max(map(len, self.encoders[name][2].categories_[0]))
        text = pc.utf8_slice_codeunits(text, 0, longest + 2)
        distinct = text.unique()
        indicators = self.encoders[name].transform(np.array(distinct.to_pylist())[:, None])
        return np.asarray(indicators[np.asarray(pc.index_in(text, distinct))].T)


def usable_rows(columns: Mapping[str, Column]) -> Flags:
    gaps = sum((column.gaps() for column in columns.values()), np.int16(0))
    return np.asarray(gaps <= most_gaps(len(columns)))


def function(call: Any, **arguments: object) -> FunctionTransformer:
    return FunctionTransformer(call, kw_args=arguments)


def scaler(center: Floats, scale: Floats) -> StandardScaler:
    fitted = StandardScaler(copy=False).fit([center])
    fitted.scale_, fitted.var_ = scale, np.square(scale)
    return fitted


def _steps(recipe: Recipe) -> Pipeline:
    numbers = [(f.fill, f.log_unit or 0, f.center, f.scale) for f in recipe.features]
    fill, unit, center, scale = np.array(numbers, float).T
    steps = [SimpleImputer(copy=False).fit([fill])]
    if (logged := unit > 0).any():
        log = make_pipeline(scaler(0 * unit[logged], unit[logged]), function(np.arcsinh))
        steps += _on_some(log, logged)
    return make_pipeline(*steps, scaler(center, scale))


def _on_some(step: Any, chosen: Flags) -> list[Any]:
    """Apply a fitted step to some columns, and keep the order of all."""
    parts = [("chosen", FrozenEstimator(step), chosen), ("others", "passthrough", ~chosen)]
    order = np.argsort(np.argsort(~chosen, kind="stable"))
    apart = ColumnTransformer(parts).fit(np.zeros((1, len(chosen))))
    return [apart, function(np.take, indices=order, axis=1)]


def _encoder(categories: list[str], missing: tuple[str, ...]) -> Pipeline:
    """Looks each value up in a table: its indicators, NaN for a gap, zeros if it is unknown."""
    rows = list(np.eye(len(categories)))
    meant = {other: np.nan * rows[0] for gap in (*_NO_TEXT, *missing) for other in _spellings(gap)}
    meant |= {
        other: row for c, row in zip(categories, rows, strict=True) for other in _spellings(c)
    }
    meant |= dict(zip(categories, rows, strict=True))
    known = sorted(meant)
    position = OrdinalEncoder(dtype=np.int64, handle_unknown="use_encoded_value", unknown_value=-1)
    return make_pipeline(
        function(np.asarray, dtype="str"),
        function(np.strings.strip),
        position.fit(np.array(known)[:, None]),
        function(np.ravel),
        function(partial(np.take, np.array([*map(meant.get, known), 0 * rows[0]])), axis=0),
    )


def _spellings(value: str) -> set[str]:
    """Readers differ: the cell TRUE may arrive as True, and 007 as 7 or 7.0."""
    if value.lower() in ("true", "false"):
        return {value.lower(), value.upper(), value.title()}
    with suppress(ValueError):
        return {value, str(float(value)), str(float(value)).removesuffix(".0")}
    return {value}
