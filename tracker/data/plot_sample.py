"""The few rows that a report plots, and by which sweeps are compared."""

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from tracker.core.arrays import Floats, Ints, Labels
from tracker.core.axes import principal_axes
from tracker.core.segment import Sample
from tracker.data.gaps import likely_codes
from tracker.data.io.names import folded
from tracker.data.prepare import Prepared
from tracker.data.table import INDEX, Column, Table

PLOT_ROWS = 2_000
_MIX = np.uint64(0x9E3779B97F4A7C15)


class Plot:
    """Drawn on the features in their own units if there are two, else on principal components."""

    def __init__(self, prepared: Prepared, profiled: Ints) -> None:
        self.rows, self.keys = _recognisable(prepared.table)
        self.plotted = self.rows[: min(PLOT_ROWS, len(prepared.matrix))]
        self.axes = [feature.name for feature in prepared.recipe.features]
        rows = np.concatenate([self.plotted, profiled])
        if len(self.axes) > 2:
            plotted = prepared.matrix[self.plotted]
            axes = principal_axes(plotted, 2)
            places = (prepared.matrix[rows] - plotted.mean(axis=0)) @ axes
            shares = places[: len(plotted)].var(axis=0) / (plotted.var(axis=0).sum() or 1)
            self.axes = [f"Component {i} ({s:.0%} of variance)" for i, s in enumerate(shares, 1)]
        else:
            places = prepared.transformer.encode(prepared.table.features, rows)
        self.places = pd.DataFrame(places, rows).reindex(columns=[0, 1], fill_value=0.0)

    def middles(self, labels: Labels, k: int) -> Floats:
        """(k, 2): where each cluster lies."""
        means = self.places.groupby(labels[self.places.index]).mean()
        return np.asarray(means.reindex(range(k)).fillna(0))

    def sample(self, labels: dict[int, list[int]]) -> Sample:
        axes = self.places.to_numpy()[: len(self.plotted)].T.tolist()
        x, y = ([None if np.isnan(v) else float(f"{v:.10g}") for v in axis] for axis in axes)
        return Sample(self.axes, x, y, self.keys, labels)


def _recognisable(table: Table) -> tuple[Ints, list[str]]:
    """For each way of knowing a row, the rows with the lowest hashes, which tables that share rows
    therefore share, and those hashes. Only the first are plotted, so no id leads to a point."""
    ways = {
        "features": table.with_role("feature"),
        "numbers": [c for c in table.columns if c.numbers is not None and c.role != "id"],
        "id": [c for c in table.with_role("id") if c.reason != INDEX][:1],
    }
    sums = {way: np.zeros(len(table.columns[0]), np.uint64) for way in ways if ways[way]}
    for column in table.columns:
        if among := [way for way in sums if any(column is other for other in ways[way])]:
            hashes = _hashes(column)
            for way in among:
                sums[way] += hashes
    lowest = {way: _lowest(keys) for way, keys in sums.items()}
    keys = [f"{way}:{key:016x}" for way, rows in lowest.items() for key in sums[way][rows].tolist()]
    return np.concatenate(list(lowest.values())), keys


def _hashes(column: Column) -> NDArray[np.uint64]:
    """Mixed with the column's name, so that it matters which column holds a value."""
    values, gaps = column.numbers, column.gaps()
    if values is None or column.role == "id":
        values = np.asarray(column.labels().fill_null(""))
    else:
        # A code counts as a gap, so that a row has one key with and without --missing.
        gaps = gaps | np.isin(values, likely_codes(values))
        with np.errstate(over="ignore"):
            values = values.astype(np.float32)  # forgives rounding
    name = pd.util.hash_array(np.array([folded(column.name)], object)) | np.uint64(1)
    return np.asarray(pd.util.hash_array(values, categorize=False) * name * ~gaps)


def _lowest(keys: NDArray[np.uint64]) -> Ints:
    # Copies of one row are told apart, or one common row could fill the sample.
    order = np.argsort(keys)
    firsts = np.searchsorted(keys[order], keys[order])
    keys[order] += (np.arange(len(keys)) - firsts).astype(np.uint64) * _MIX
    rows = np.argpartition(keys, min(PLOT_ROWS, len(keys)) - 1)[:PLOT_ROWS]
    return rows[np.argsort(keys[rows])]
