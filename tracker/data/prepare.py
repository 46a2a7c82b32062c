"""Fitting a recipe to a table, and preparing the table by it."""

import hashlib
from collections import Counter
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
    most = gaps.most_gaps(gaps.per_row(table.features), len(table.features))
    if len(usable := within(table, most)) < 2:
        raise KtrackError(f"{table.label} has fewer than two rows with values to cluster on.")
    return usable


def within(table: Table, most_gaps: int) -> Table:
    tests = {"lacking most of their features": gaps.per_row(table.features) <= most_gaps}
    if table.weights is not None:
        tests["having no weight"] = table.weights > 0
    failing = Counter({why: len(ok) - int(np.count_nonzero(ok)) for why, ok in tests.items()})
    kept = table.rows(np.asarray(np.all([*tests.values()], axis=0))) if failing.total() else table
    return replace(kept, left_out=table.left_out + failing, most_gaps=most_gaps)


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


def with_rare_groups(recipe: Recipe, table: Table) -> Recipe:
    columns = table.features
    features = (
        scaling.admitting_groups(f, columns[f.column], table.stands_for) for f in recipe.features
    )
    return replace(recipe, features=tuple(features))


def restandardised(recipe: Recipe, moments: Floats) -> Recipe:
    """By all rows: `moments` are the weight, sum and sum of squares of each scaled feature."""
    means, squares = moments[1:] / np.where(moments[0] > 0, moments[0], 1)
    is_number = np.array([feature.category is None for feature in recipe.features])
    deviations = np.sqrt((squares - means**2).clip(0))
    means, deviations = means * is_number, np.where(is_number & (deviations > 1e-7), deviations, 1)
    features = (
        replace(each, center=each.center + mean * each.scale, scale=each.scale * deviation)
        for each, mean, deviation in zip(
            recipe.features, means.tolist(), deviations.tolist(), strict=True
        )
    )
    return replace(
        recipe, features=tuple(features), donors=((recipe.donors - means) / deviations).tolist()
    )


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
    roles = roles_in(table, recipe, gaps_in(table))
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


def gaps_in(table: Table) -> Counter[str]:
    return Counter({name: int(np.count_nonzero(c.gaps())) for name, c in table.features.items()})


def roles_in(table: Table, recipe: Recipe, filled: Counter[str]) -> list[ColumnRole]:
    return [_role(column, recipe, filled[column.name]) for column in table.columns]


def _role(column: Column, recipe: Recipe, filled: int) -> ColumnRole:
    if column.role != "feature":
        return ColumnRole(column.name, column.role, column.reason, 0)
    count = len(recipe.columns[column.name])
    parts = [
        EMBEDDING * (column.reason == EMBEDDING),
        f"one-hot, {count} values" * bool(count),
        "gaps filled from similar rows" * bool(filled),
    ]
    return ColumnRole(column.name, column.role, "; ".join(filter(None, parts)), filled)
