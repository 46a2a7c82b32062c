"""A recipe as steps on arrays: the one way in which rows become points.

But for filling, each step is a function of numpy or scikit-learn, so the exported model is the same
steps. Only unit length needs scikit-learn here, whose import takes longer than most tables do.
"""

from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import partial
from operator import methodcaller
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tracker.core.arrays import Floats, Ints
from tracker.core.recipe import Recipe
from tracker.data.io.cells import FAILED, FALSE, MISSING, TRUE
from tracker.data.table import Column

type Step = Callable[[Floats], Floats]

_BLOCK_CELLS = 400_000
# So far below its unit, asinh leaves a value as it is, to the last bit.
_NO_LOG = 2.0**500


class Lookup(NamedTuple):
    spellings: list[str]
    indicators: Floats  # a row for each, NaN if it is a gap; then zeros, for any other value


class Transformer:
    """`lookups` turn text columns into indicators. `scaling` and `fill` then give one value
    for each feature, and `placing` turns those into a point."""

    def __init__(self, recipe: Recipe) -> None:
        self.recipe, self.scaling, self.placing = recipe, _scaling(recipe), _placing(recipe)
        self.lookups = {
            column: lookup(categories, recipe.missing)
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
        return self.fill(self.scale(self.encode(columns, rows)))

    def scale(self, encoded: Floats) -> Floats:
        return _through(self.scaling, encoded)

    def fill(self, scaled: Floats) -> Floats:
        """From the donor that is nearest in the values that a row has."""
        if not np.isnan(scaled.sum()):
            return scaled
        donors, rows = np.array(self.recipe.donors), np.flatnonzero(np.isnan(scaled).any(axis=1))
        gaps, filled, middle = np.isnan(scaled[rows]), scaled.copy(), donors.mean(axis=0)
        # Products lose their precision far from zero.
        own, theirs = np.where(gaps, 0, scaled[rows] - middle), (donors - middle).T
        nearest = (~gaps @ theirs**2 - 2 * own @ theirs).argmin(axis=1)
        filled[rows] = np.where(gaps, donors[nearest], scaled[rows])
        return filled

    def place(self, scaled: Floats) -> Floats:
        return np.ascontiguousarray(_through(self.placing, scaled))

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


def _through(steps: list[Step], values: Floats) -> Floats:
    for step in steps:
        values = step(values)
    return values


def _scaling(recipe: Recipe) -> list[Step]:
    open_ended = -np.inf, np.inf
    numbers = [
        (*(f.fences or open_ended), f.log_unit or _NO_LOG, f.center, f.scale)
        for f in recipe.features
    ]
    low, high, unit, center, scale = np.array(numbers, float).T.copy()
    steps: list[Step] = [partial(np.clip, a_min=low, a_max=high)] * bool(np.isfinite(low).any())
    if (unit != _NO_LOG).any():
        back = np.where(unit == _NO_LOG, _NO_LOG, 1)
        steps += [methodcaller("__truediv__", unit), np.arcsinh, methodcaller("__imul__", back)]
    return [*steps, methodcaller("__sub__", center), methodcaller("__itruediv__", scale)]


def _placing(recipe: Recipe) -> list[Step]:
    steps: list[Step] = []
    if recipe.unit_length:
        from sklearn.preprocessing import normalize

        steps.append(normalize)
    if recipe.projection:
        steps.append(partial(np.dot, b=np.array(recipe.projection)))
    return steps


def lookup(categories: list[str], missing: tuple[str, ...]) -> Lookup:
    """A value that the sweep saw means itself; then come its other spellings, then the gaps."""
    own = dict(zip(categories, np.eye(len(categories)), strict=True))
    gap = np.full(len(categories), np.nan)
    meant = {each: gap for mark in (*MISSING, *FAILED, *missing) for each in _spellings(mark)}
    sides = [{*words, number, f"{number}.0"} for words, number in ((TRUE, "1"), (FALSE, "0"))]
    # Alone, F might be female and N north.
    if own.keys() <= sides[0] | sides[1]:
        meant |= {each: own[c] for side in sides for c in own if c in side for each in side}
    meant |= {each: own[c] for c in reversed(categories) for each in _spellings(c)} | own
    known = sorted(meant)
    return Lookup(known, np.array([*map(meant.get, known), np.zeros(len(categories))]))


def _spellings(value: str) -> set[str]:
    """Readers and writers differ: the cell TRUE may arrive as True, and 007 as 7 or 7.0."""
    with suppress(ValueError):
        return {value, str(float(value)), str(float(value)).removesuffix(".0")}
    return {value, value.lower(), value.upper(), value.title(), value.capitalize()}
