"""Smoothing away the gaps that a column has merely by being discrete, or by being filled."""

import numpy as np

from tracker.core.arrays import Flags, Floats

# A column with no more values than this is a rating or a category rather than a measurement.
MOST_LEVELS = 10
# In deviations. A yes/no column passes it when about one row in eight says yes.
_WIDEST_STEP = 3
# A value that is this many times as common as any other is a pile, such as zeros among amounts.
_PILE = 10


def blurred(matrix: Floats) -> Floats:
    random = np.random.default_rng(0)
    return np.column_stack([_blurred(column, random) for column in matrix.T])


def redrawn(matrix: Floats, filled: Flags) -> Floats:
    """Rows that were filled from one donor huddle, so they get their column's values at random."""
    random, matrix = np.random.default_rng(0), matrix.copy()
    for column, gaps in zip(matrix.T, filled.T, strict=True):
        if 0 < gaps.sum() < len(gaps):
            column[gaps] = random.choice(column[~gaps], gaps.sum())
    return matrix


def _blurred(column: Floats, random: np.random.Generator) -> Floats:
    values, counts = np.unique(column, return_counts=True)
    if len(values) > MOST_LEVELS and counts.max() > _PILE * np.sort(counts)[-2]:
        # Spread from where it lies into the thick of the other rows, which leaves no gap.
        pile = column == values[counts.argmax()]
        others = random.choice(column[~pile], len(column))
        return np.where(
            pile, column + (others - column) * np.sqrt(random.random(len(column))), column
        )
    if not 1 < len(values) < len(column) / 2:
        return column
    step, shifts = np.median(np.diff(values)), random.uniform(-0.5, 0.5, len(column))
    if step <= _WIDEST_STEP * column.std():
        return np.asarray(column + step * shifts)
    # Blurring every row of a rare flag would drown the other columns, so only flagged rows move.
    return np.asarray(column - (column - np.median(column)) * (shifts + 0.5))
