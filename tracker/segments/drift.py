"""Noticing that new rows differ from the ones that a sweep saw."""

from collections import defaultdict
from collections.abc import Mapping

import numpy as np

from tracker.core.arrays import Flags, Floats
from tracker.core.recipe import Recipe
from tracker.data.table import Column


class Drift:
    """Running sums of new rows' prepared values, to compare with the training rows'."""

    def __init__(self, recipe: Recipe) -> None:
        self.features = recipe.features
        self.means = np.array([feature.mean for feature in self.features])
        self.sums, self.squares = np.zeros((2, len(self.features)))
        self.gaps = dict.fromkeys(recipe.columns, 0)
        self.rows = self.unlabelled = self.outliers = 0
        self.notes: list[str] = []  # on how the file was read

    def add(self, matrix: Floats, columns: Mapping[str, Column], usable: Flags, far: Flags) -> None:
        offsets = (matrix if usable.all() else matrix[usable]) - self.means
        self.sums += np.ones(len(offsets)) @ offsets
        self.squares += np.einsum("ij,ij->j", offsets, offsets)
        for name, column in columns.items():
            self.gaps[name] += int(np.count_nonzero(column.gaps() & usable))
        self.rows += len(offsets)
        self.unlabelled += len(matrix) - len(offsets)
        self.outliers += int(np.count_nonzero(far & usable))

    def warnings(self) -> list[str]:
        n, found = self.rows, {}
        for feature, total, squares in zip(self.features, self.sums, self.squares, strict=True):
            if not (n and feature.deviation) or feature.category is not None:
                continue
            shift = total / n / feature.deviation
            spread = max(squares / n - (total / n) ** 2, 0) ** 0.5 / feature.deviation
            if self.gaps[feature.column] > n * (1 + feature.missing) / 2 and n >= 10:
                found[feature.column] = f"is missing in {self.gaps[feature.column] / n:.0%} of rows"
            # Half a deviation matters; the second term is what chance could add for few rows.
            elif abs(shift) > 0.5 + 4 / n**0.5:
                side = "above" if shift > 0 else "below"
                found[feature.column] = f"averages {abs(shift):,.1f} deviations {side} the sweep's"
            elif n >= 100 and (spread > 5 or 0 < spread < 0.05):
                found[feature.column] = f"spreads {spread:.2g} times as widely as in the sweep"
        notes = [f"Drift: '{name}' {what}. Check its units." for name, what in found.items()]
        notes += self._unknown_values() if n else []
        if self.outliers > 0.05 * n + 5:
            notes.append(f"Drift: {self.outliers / n:.0%} of rows are outliers; 1% is usual.")
        return notes

    def _unknown_values(self) -> list[str]:
        """Text features whose values have no indicator far more often than in the sweep."""
        lost: dict[str, float] = defaultdict(float)
        for feature, total in zip(self.features, self.sums, strict=True):
            if feature.category is not None:
                lost[feature.column] -= total / self.rows
        return [
            f"Drift: '{name}' has missing or unknown values in {share:.0%} more of the rows than "
            "in the sweep. Check their spelling."
            for name, share in lost.items()
            if share > 0.1 + 0.5 / self.rows**0.5
        ]
