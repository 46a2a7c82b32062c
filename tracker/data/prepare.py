"""Fitting a recipe to a table, and preparing the table by it."""

import hashlib
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from tracker.core.arrays import Floats, sample_rows
from tracker.core.limits import check_table
from tracker.core.recipe import Feature, Recipe
from tracker.core.sweep import ColumnRole
from tracker.data import gaps, scaling
from tracker.data.table import EMBEDDING, Column, Table
from tracker.data.transformer import Transformer
from tracker.errors import KtrackError, spell


@dataclass(frozen=True)
class Prepared:
    matrix: Floats
    recipe: Recipe
    transformer: Transformer
    table: Table
    roles: list[ColumnRole]

    def dataset_id(self) -> str:
        content = hashlib.sha256(repr(self.matrix.shape).encode())
        content.update(self.matrix.data)
        if (weights := self.table.weights) is not None:
            content.update(np.ascontiguousarray(weights).data)
        return content.hexdigest()


def usable_part(table: Table) -> Table:
    """The rows that can be clustered."""
    lacking = gaps.per_row(table.features)
    most = gaps.most_gaps(lacking, len(table.features))
    tests = {"lacking most of their features": lacking <= most}
    if table.weights is not None:
        tests["having no weight"] = table.weights > 0
    usable = np.all(list(tests.values()), axis=0)
    if usable.sum() < 2:
        raise KtrackError(f"{table.label} has fewer than two rows with values to cluster on.")
    notes = [
        f"Rows left out for {why}: {(~ok).sum():,}." for why, ok in tests.items() if not ok.all()
    ]
    return replace(
        table.rows(usable) if notes else table, notes=table.notes + notes, most_gaps=most
    )


def fit_recipe(table: Table, method: str) -> Recipe:
    used = table.features
    fitted = {name: scaling.fit(column, method, table.weights) for name, column in used.items()}
    if rare := [name for name, own in fitted.items() if not own]:
        raise KtrackError(
            f"{spell('features')}: no value of text column '{rare[0]}' repeats in 1% of the rows."
        )
    features = tuple(feature for own in fitted.values() for feature in own)
    if not 0 < sum(feature.deviation**2 for feature in features) * len(table) < 1e290:
        raise KtrackError(f"The features of {table.label} do not vary, or are too large to square.")
    return _completed(table, features, method=method, unit_length=method == "cosine")


def carried_over(recipe: Recipe, table: Table) -> Recipe:
    """The same space, with the fences, donors and spellings of this table."""
    features = (scaling.remeasured(each, table.features[each.column]) for each in recipe.features)
    kept = ("method", "unit_length", "projection", "distilled")
    return _completed(table, tuple(features), **{name: getattr(recipe, name) for name in kept})


def _completed(table: Table, features: tuple[Feature, ...], **space: Any) -> Recipe:
    used = table.features
    lists = {column.element[0] for column in used.values() if column.element}
    whole = [feature.name for feature in features] == [column.name for column in table.columns]
    recipe = Recipe(
        **space,
        features=features,
        donors=[],
        most_gaps=table.most_gaps,
        missing=table.missing,
        query=table.query,
        dialect=table.dialect,
        notations={c.name: c.notation for c in table.columns if c.notation} | table.notations,
        codes={name: column.codes for name, column in used.items() if column.codes},
        elements={c.name: c.element for c in table.columns if c.element and c.element[0] in lists},
        as_written={
            name: raw
            for name, raw in table.as_written.items()
            if name in used and raw.split() == name.split() and raw != name
        },
        positional=whole and not table.named_columns,
    )
    transformer = Transformer(recipe)
    values = transformer.encode(used, sample_rows(len(table), gaps.DONOR_ROWS))
    return replace(recipe, donors=gaps.donors(transformer.scale(values)))


def prepare(table: Table, recipe: Recipe) -> Prepared:
    check_table(len(table), len(recipe.features))
    transformer = Transformer(recipe)
    roles = [_role(column, recipe) for column in table.columns]
    return Prepared(transformer(table.features), recipe, transformer, table, roles)


def distinct_rows(matrix: Floats, enough: int) -> int:
    """How many different rows there are, counting no further than `enough`."""
    seen: set[bytes] = set()
    rows = matrix.view(f"V{matrix.strides[0]}").ravel()
    for start in range(0, len(rows), 10_000):
        seen.update(rows[start : start + 10_000].tolist())
        if len(seen) >= enough:
            break
    return min(len(seen), enough)


def _role(column: Column, recipe: Recipe) -> ColumnRole:
    if column.role != "feature":
        return ColumnRole(column.name, column.role, column.reason, 0)
    filled, count = int(column.gaps().sum()), len(recipe.columns[column.name])
    parts = [
        EMBEDDING * (column.reason == EMBEDDING),
        f"one-hot, {count} values" * bool(count),
        "gaps filled from similar rows" * bool(filled),
    ]
    return ColumnRole(column.name, column.role, "; ".join(filter(None, parts)), filled)
