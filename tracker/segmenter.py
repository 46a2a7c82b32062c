"""Giving new rows the segments of a stored sweep."""

import itertools
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa

from tracker.arrays import Flags, Floats, Ints, Labels
from tracker.data import layout
from tracker.data.numbers import NumberReader, as_text
from tracker.data.prepare import transform, usable_rows
from tracker.data.roles import PREDICTED, Column, Table, match_name
from tracker.data.sources import Source, explaining
from tracker.errors import KtrackError, suggestion
from tracker.numerics.kmeans import nearest
from tracker.preparation import Preparation
from tracker.specs import Reading

_ADDED = (*PREDICTED, "segment_name")


class Drift:
    """Running sums of new rows' prepared values, to compare with the training rows'."""

    def __init__(self, preparation: Preparation) -> None:
        self.features = preparation.features
        self.means = np.array([feature.mean for feature in self.features])
        self.sums, self.squares = np.zeros((2, len(self.features)))
        self.gaps = dict.fromkeys(preparation.columns, 0)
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
            if self.gaps[feature.column] > n / 2 and n >= 10:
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


@dataclass(frozen=True)
class Segmenter:
    """Arrays have one entry per segment."""

    preparation: Preparation
    centroids: Floats
    numbers: Ints
    outlier_distances: Floats
    names: list[str | None]

    def label(self, source: Source, reading: Reading, drift: Drift) -> Iterator[pa.Table]:
        """The source's columns with the segments added, a batch at a time."""
        reader, rows = self.number_reader(reading, source.separator), 0
        with explaining(source.label):
            for batch, following in itertools.pairwise(itertools.chain(source.batches(), [None])):
                table = pa.Table.from_batches([batch])
                names = self._find(table.column_names, source.label, source.named_columns)
                cells = {name: table[found] for name, found in names.items()}
                if not rows:
                    reader.survey(cells)
                columns = {name: self._read(name, cells[name], reader, rows) for name in names}
                end = min(layout.totals(table) if following is None else (), default=len(table))
                yield self._labelled(table, columns, end, drift)
                rows += len(table)
        if not rows:
            raise KtrackError(f"{source.label} has no rows.")

    def number_reader(self, reading: Reading, separator: str | None) -> NumberReader:
        reading = replace(reading, missing=(*reading.missing, *self.preparation.missing))
        return NumberReader(reading, separator)

    def segments_of(self, table: Table) -> Ints:
        """Each row's segment, or 0 for an outlier, which is in none of them."""
        by_name = {column.name: column for column in table.columns}
        names = self._find(list(by_name), f"--align: {table.label}", named=True)
        columns = {name: by_name[found] for name, found in names.items()}
        for name, column in columns.items():
            if column.numbers is None and name not in self.preparation.text_columns:
                raise KtrackError(f"--align: column '{name}' no longer holds numbers.")
        found, distance, _ = nearest(transform(self.preparation, columns), self.centroids)
        return np.where(self._too_far(found, distance), 0, self.numbers[found])

    def _too_far(self, found: Labels, distance: Floats) -> Flags:
        # The slack keeps rounding from flagging the rows of a segment without any spread.
        return distance > self.outlier_distances[found] * (1 + 1e-9) + 1e-12

    def _find(self, present: list[str], label: str, named: bool) -> dict[str, str]:
        """Feature → the new table's column. Without a header, position is all there is."""
        wanted = self.preparation.columns
        # In a table that was labelled before, a feature called `distance` has been renamed.
        found = {
            name: f"{name}_input"
            if name in _ADDED and f"{name}_input" in present
            else match_name(name, present)
            for name in wanted
        }
        if absent := [name for name in wanted if not found[name]]:
            if not named and len(present) == len(wanted):
                return dict(zip(wanted, present, strict=True))
            listed = ", ".join(f"'{name}'" for name in absent[:10])
            others = [name for name in present if name not in found.values()]
            hint = suggestion(absent[0], others) if others else ""
            hint = hint if hint.startswith("Did") else ""
            raise KtrackError(f"{label} lacks the feature {listed}. {hint}".strip())
        return {name: str(column) for name, column in found.items()}

    def _read(self, name: str, cells: pa.ChunkedArray, reader: NumberReader, row: int) -> Column:
        if name in self.preparation.text_columns:
            return Column(name, "feature", "", text=as_text(cells, reader.reading.missing))
        return Column(name, "feature", "", reader.require(name, cells, reader.read(cells), row))

    def _labelled(
        self, table: pa.Table, columns: Mapping[str, Column], end: int, drift: Drift
    ) -> pa.Table:
        """Rows from `end` on are totals."""
        matrix = transform(self.preparation, columns)
        usable = usable_rows(columns) & (np.arange(len(table)) < end)
        found, distance, _ = nearest(matrix, self.centroids)
        far = self._too_far(found, distance)
        drift.add(matrix, columns, usable, far)
        added = [pa.array(values, mask=~usable) for values in (self.numbers[found], distance, far)]
        if any(self.names):
            added.append(pa.array(self.names, pa.string()).take(pa.array(found, mask=~usable)))
        names = table.column_names
        for new in _ADDED[: len(added)]:  # a table that was labelled before keeps its old labels
            old = new
            while old in names:
                old += "_input"
            names = [old if name == new else name for name in names]
        return pa.table([*table.columns, *added], [*names, *_ADDED[: len(added)]])
