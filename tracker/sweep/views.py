"""The views of a sample that `--scale auto` searches. `core.candidate` describes them."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from tracker.core.arrays import Floats, sample_rows
from tracker.core.axes import unit_length
from tracker.core.recipe import Recipe
from tracker.data import discrete, scaling
from tracker.data.prepare import fit_recipe
from tracker.data.table import Table
from tracker.data.transformer import Transformer
from tracker.numerics import lenses
from tracker.numerics.evidence.blur import MOST_LEVELS, blurred
from tracker.numerics.groups.propose import AXES

_SCALED_ROWS = 20_000
# In the weighted view, beside a number's 1; it is the view in which measurements lead.
_TEXT_WEIGHT = 0.4


class View(NamedTuple):
    recipe: Recipe  # to which a projection is added if this view wins
    matrix: Callable[[], Floats]


def views(table: Table, sample: Table) -> dict[str, View]:
    """Those that suit the table, the plainest first."""
    larger = table.rows(sample_rows(len(table), _SCALED_ROWS))
    fit = partial(fit_recipe, larger)
    if table.is_embedding:
        return _of_embedding(sample, fit("cosine"))
    return _of_columns(sample, fit(scaling.FENCED), fit(scaling.UNSKEWED))


def _of_embedding(sample: Table, recipe: Recipe) -> dict[str, View]:
    matrix = Transformer(recipe)(sample.features)
    return {
        "cosine": View(recipe, lambda: matrix),
        "shared": View(recipe, partial(lenses.shared, matrix, np.arange(matrix.shape[1]))),
        "angle": View(recipe, partial(_angles, matrix)),
    }


def _of_columns(sample: Table, plain: Recipe, unskewed: Recipe) -> dict[str, View]:
    values, column = discrete.encoded(sample, plain)
    question = discrete.questions(values, column)
    standard, logged = (Transformer(recipe)(sample.features) for recipe in (plain, unskewed))
    numeric = np.array([feature.category is None for feature in plain.features])
    units = (standard * [f.scale for f in plain.features] + [f.center for f in plain.features])[
        :, numeric
    ]
    # Beside measurements, each level of a rating or a category would be a perfectly tight group.
    stepped = np.array([len(np.unique(each)) <= MOST_LEVELS for each in values.T])
    for matrix in (standard, logged) if 0 < stepped.mean() < 1 else ():
        matrix[:, stepped] = blurred(matrix[:, stepped])

    def weighted() -> Floats:
        beyond_chance = discrete.ties(values, question) ** 2 - discrete.chance(values) ** 2 / 2
        weights = np.sqrt(np.maximum(beyond_chance, 1e-3)) * np.where(numeric, 1, _TEXT_WEIGHT)
        return np.asarray(logged * weights)

    found = {"standard": View(plain, lambda: standard)}
    if question[-1] >= 2:  # with two columns, each would be no more than the other's image
        found["shared"] = View(plain, partial(lenses.shared, standard, question))
        found["unskewed"] = View(unskewed, partial(lenses.shared, logged, question))
        found["weighted"] = View(unskewed, weighted)
        found["angle"] = View(plain, partial(_angles, standard))
    else:
        found["unskewed"] = View(unskewed, lambda: logged)
    if numeric.any():
        found["units"] = View(plain, lambda: units)
    if numeric.sum() > 2:
        found["cosine"] = View(unskewed, partial(unit_length, units))
    return found


def _angles(matrix: Floats) -> Floats:
    return unit_length(lenses.principal(matrix, AXES))
