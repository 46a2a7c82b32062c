"""Which discrete columns take part: text, flags, and numbers that mostly have one value.

Any clustering can split the rows by such a column perfectly, so one counts only if it is related
to some other column.
"""

import math
from dataclasses import replace

import numpy as np

from tracker.core.arrays import Flags, Floats, Ints, sample_rows
from tracker.core.ranks import rank_scores
from tracker.core.recipe import Recipe
from tracker.core.sweep import Role
from tracker.data import scaling
from tracker.data.prepare import fit_recipe
from tracker.data.table import IDLE, TEXT, UNRELATED, Column, Table
from tracker.data.transformer import Transformer

_ROWS, _MOST_PARTNERS = 2_000, 1_000
# In a long table any correlation is significant; one below this is still too faint to matter.
_FAINTEST = 0.2


def admit(table: Table, *, choosing: bool) -> Table:
    """Without `choosing`, text takes part only where there are no numbers, and then all of it."""
    if table.is_embedding or (table.features and not choosing):
        return table
    rows = sample_rows(len(table), _ROWS)
    texts = {c.name for c in table.columns if c.reason == TEXT}
    table = _with(table, texts, "feature", "")
    sample = table.rows(rows)
    discrete = {name for name, column in sample.features.items() if _is_discrete(column)}
    if not choosing or not discrete:
        return table
    values, column = encoded(sample)
    strongest = ties(values, questions(values, column))
    names = list(sample.features)
    unrelated = discrete - {names[j] for j in column[strongest > max(chance(values), _FAINTEST)]}
    if len(unrelated) == len(sample.features):
        return table
    return _with(table, unrelated, "describe", UNRELATED)


def without_text(table: Table) -> Table:
    texts = {name for name, column in table.features.items() if column.numbers is None}
    return _with(table, texts, "describe", IDLE)


def encoded(table: Table, recipe: Recipe | None = None) -> tuple[Floats, Ints]:
    """The features in their own units with NaN for gaps, and the position of each one's column."""
    transformer = Transformer(recipe or fit_recipe(table, scaling.FENCED))
    widths = [len(categories) or 1 for categories in transformer.recipe.columns.values()]
    return transformer.encode(table.features, slice(None)), np.repeat(range(len(widths)), widths)


def questions(values: Floats, column: Ints) -> Ints:
    """Like `column`, but a run of 0/1 columns of which no row has two counts as one."""
    is_dummy = _are_flags(values) & (np.bincount(column)[column] == 1)
    starts, taken = np.diff(column, prepend=-1) > 0, np.ones(len(values), bool)
    for j, ones in enumerate(values.T == 1):
        joins = is_dummy[j] and not (ones & taken).any()
        starts[j] &= not joins
        taken = ones | (taken & joins) | ~is_dummy[j]
    starts[0] = True
    return np.asarray(np.cumsum(starts) - 1)


def ties(values: Floats, question: Ints) -> Floats:
    """Each feature's strongest correlation with another question. Ranks keep a few far rows from
    making one. Two yes/no features with an empty combination only restate each other, as a city
    does its country and one dummy another."""
    scores, partners = rank_scores(values), sample_rows(len(question), _MOST_PARTNERS)
    correlations = np.abs(scores.T @ scores[:, partners]) / len(scores)
    correlations[question[:, None] == question[partners]] = 0
    flags = np.flatnonzero(_are_flags(values))
    among = np.flatnonzero(np.isin(partners, flags))
    sides = [(values == side).astype(np.float32) for side in (0, 1)]
    counts = [a[:, flags].T @ b[:, partners[among]] for a in sides for b in sides]
    correlations[np.ix_(flags, among)] *= np.all(counts, axis=0)
    return np.asarray(correlations.max(axis=1))


def chance(values: Floats) -> float:
    """A tie that chance seldom makes: the largest of so many normal deviates, and one more."""
    rows, width = values.shape
    return (math.sqrt(2 * math.log(min(width, _MOST_PARTNERS) + 1)) + 1) / math.sqrt(rows)


def _are_flags(values: Floats) -> Flags:
    return np.asarray(np.isin(np.nan_to_num(values), (0, 1)).all(axis=0))


def _is_discrete(column: Column) -> bool:
    if column.numbers is None:
        return True
    counts = np.unique(column.numbers[~column.gaps()], return_counts=True)[1]
    # Half one value, and by more than chance: in a short table, a third of the rows can look so.
    return bool(len(counts) <= 2 or 2 * counts.max() >= counts.sum() + 2 * counts.sum() ** 0.5)


def _with(table: Table, names: set[str], role: Role, reason: str) -> Table:
    columns = [
        replace(c, role=role, reason=reason) if c.name in names else c for c in table.columns
    ]
    return replace(table, columns=columns)
