"""`--truth`: how the segments meet known labels."""

from collections import Counter

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tracker.core.arrays import Floats, Ints, Labels
from tracker.data import profiles
from tracker.data.table import Column
from tracker.selection.agreement import adjusted_rand

_MOST_SHOWN, _MOST_CLASSES = 30, 2_000


class Truth:
    def __init__(self, column: Column) -> None:
        self.column, self.shown = column.name, profiles.categories(column, _MOST_SHOWN)[0]
        self.classes = profiles.categories(column, _MOST_CLASSES, fewest_rows=1)[0]

    def values(self, column: Column) -> Ints:
        """Each row's class; one more for all others, and -1 where it is unknown."""
        found = pc.index_in(column.labels(), pa.array(self.classes, pa.string()))
        return np.where(column.gaps(), -1, np.asarray(found.fill_null(len(self.classes)), np.int64))

    def sums(self, values: Ints, labels: Labels, weights: Floats, k: int) -> Floats:
        """(k, classes) counts."""
        known, width = values >= 0, len(self.classes) + 1
        cells = labels[known].astype(np.int64) * width + values[known]
        return np.bincount(cells, minlength=k * width).reshape(k, width).astype(float)

    def summary(self, sums: Floats) -> tuple[float, list[dict[str, int]]]:
        """The adjusted Rand index, and each cluster's rows by class."""
        shown = [*self.shown, "(other)"]
        table = np.add.reduceat(sums, np.arange(len(shown)), axis=1)
        rows = [{shown[j]: int(row[j]) for j in np.flatnonzero(table.any(axis=0))} for row in table]
        pairs = Counter({(c, j): int(sums[c, j]) for c, j in np.argwhere(sums).tolist()})
        return adjusted_rand(pairs), rows
