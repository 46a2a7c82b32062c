"""Noticing that new rows differ from the ones that a sweep saw."""

from typing import NamedTuple

import numpy as np

from tracker.core.arrays import Flags, Floats
from tracker.core.recipe import Recipe

_NAMED = 3


class _Change(NamedTuple):
    size: float  # 1 is just worth a warning
    words: str


class Drift:
    """Running sums of new rows' scaled values, to compare with the training rows'."""

    def __init__(self, recipe: Recipe, rate: float) -> None:
        self.recipe, self.rate = recipe, rate
        self.means = np.array([feature.mean for feature in recipe.features])
        self.sums, self.squares = np.zeros((2, len(self.means)))
        self.gaps = np.zeros(len(recipe.columns))
        self.rows = self.unlabelled = self.outliers = 0

    def add(self, matrix: Floats, gaps: Flags, usable: Flags, far: Flags) -> None:
        offsets = (matrix if usable.all() else matrix[usable]) - self.means
        self.sums += np.ones(len(offsets)) @ offsets
        self.squares += np.einsum("ij,ij->j", offsets, offsets)
        self.gaps += gaps[usable].sum(axis=0) if gaps.any() else 0
        self.rows += len(offsets)
        self.unlabelled += len(matrix) - len(offsets)
        self.outliers += int(np.count_nonzero(far & usable))

    def merge(self, other: Drift) -> None:
        for name in ("sums", "squares", "gaps", "rows", "unlabelled", "outliers"):
            setattr(self, name, getattr(self, name) + getattr(other, name))

    def warnings(self) -> list[str]:
        if not self.rows:
            return []
        changes = {name: self._change(j) for j, name in enumerate(self.recipe.columns)}
        ranked = sorted((n for n in changes if changes[n].size > 1), key=changes.__getitem__)[::-1]
        named = "; ".join(f"'{name}' {changes[name].words}" for name in ranked[:_NAMED])
        count = f" in {len(ranked)} columns, most of all" * (len(ranked) > _NAMED)
        notes = [f"Drift{count}: {named}. Check units and spelling."] * bool(ranked)
        if self.outliers > min(5 * self.rate, 0.6) * self.rows + 5:
            notes.append(
                f"Drift: {self.outliers / self.rows:.0%} of rows are outliers; "
                f"{self.rate * 100:g}% is usual."
            )
        return notes

    def _change(self, column: int) -> _Change:
        """The column's largest. The second term of each limit is what chance could add."""
        n, at = self.rows, self.recipe.starts[column]
        feature = self.recipe.features[at]
        if feature.category is not None:
            lost = -self.sums[at : at + len(self.recipe.columns[feature.column])].sum() / n
            words = f"has unknown values in {lost:.0%} more of the rows than in the sweep"
            changes = [_Change(lost / (0.1 + 0.5 / n**0.5), words)]
        else:
            mean, deviation = self.sums[at] / n, feature.deviation or np.inf
            shift = abs(mean) / deviation
            spread = max(self.squares[at] / n - mean**2, 0) ** 0.5 / deviation
            side = "above" if mean > 0 else "below"
            words = f"averages {shift:,.1f} deviations {side} the sweep's"
            changes = [_Change(shift / (0.5 + 4 / n**0.5), words)]
            if n >= 100 and spread > 0:
                words = f"spreads {spread:.2g} times as widely as in the sweep"
                changes.append(_Change(max(spread / 5, 0.05 / spread), words))
        missing = self.gaps[column] / n
        if n >= 10 and missing > (1 + feature.missing) / 2:
            return _Change(1 + missing, f"is missing in {missing:.0%} of rows")
        return next((each for each in changes if each.size > 1), changes[0])
