"""The few rows that a report plots, chosen so that tables which share rows choose the same ones."""

import numpy as np

from tracker.arrays import Floats, Ints
from tracker.data.numbers import likely_code
from tracker.data.roles import Table
from tracker.preparation import Preparation
from tracker.specs import Row

PLOT_ROWS = 2_000
_MIX = np.uint64(0x9E3779B97F4A7C15)


def choose(table: Table) -> tuple[Ints, list[str]]:
    """The rows with the lowest hashes of their numbers, and those hashes as keys."""
    import pandas as pd

    numeric = [column.numbers for column in table.columns if column.numbers is not None]
    columns = numeric or [np.asarray(column.labels()) for column in table.columns]
    keys = np.zeros(len(columns[0]), np.uint64)
    for values in columns:
        if values.dtype == float:
            # Gaps add nothing, nor does the order of columns; single precision forgives rounding.
            # A code counts as a gap, so that a row has one key with and without --missing.
            gaps = np.isnan(values) | (values == (likely_code(values) or np.nan))
            with np.errstate(over="ignore"):
                keys += pd.util.hash_array(values.astype(np.float32)) * ~gaps
        else:
            keys += pd.util.hash_array(values)
    # Copies of one row are told apart, or one common row could fill the sample.
    order = np.argsort(keys)
    firsts = np.searchsorted(keys[order], keys[order])
    keys[order] += (np.arange(len(keys)) - firsts).astype(np.uint64) * _MIX
    rows = np.argpartition(keys, min(PLOT_ROWS, len(keys)) - 1)[:PLOT_ROWS]
    rows = rows[np.argsort(keys[rows])]
    return rows, [f"{key:016x}" for key in keys[rows].tolist()]


class Projection:
    """Two axes to draw on: the features in their own units if there are two, else the first two
    principal components."""

    def __init__(self, sample: Floats, preparation: Preparation) -> None:
        self.preparation = preparation
        self.names = [feature.name for feature in preparation.features]
        self.components: Floats | None = None
        if len(self.names) > 2:
            from sklearn.decomposition import PCA

            with np.errstate(invalid="ignore"):
                model = PCA(2, random_state=0).fit(sample)
            self.components, self.mean = model.components_, model.mean_
            shares = np.nan_to_num(model.explained_variance_ratio_)
            self.names = [f"Component {i} ({s:.0%} of variance)" for i, s in enumerate(shares, 1)]

    def __call__(self, matrix: Floats) -> Floats:
        if self.components is not None:
            return np.asarray((matrix - self.mean) @ self.components.T)
        features = self.preparation.features
        values = matrix * [f.scale for f in features] + [f.center for f in features]
        for column, feature in zip(values.T, features, strict=True):
            if feature.log_unit:
                column[:] = np.sinh(column) * feature.log_unit
        return np.column_stack([values, np.zeros(len(values))])[:, :2]

    def stored(self, sample: Floats, keys: list[str]) -> Row:
        x, y = ([float(f"{value:.10g}") for value in axis] for axis in self(sample).T)
        return {"axes": self.names, "x": x, "y": y, "keys": keys}
